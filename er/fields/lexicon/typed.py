"""Helpers for the short word lists that are typed here because CLDR has nothing like them."""

from collections.abc import Mapping
from typing import TypeVar

from er.fields.characters import phrase_key

Meaning = TypeVar("Meaning")


def listed(phrases: str) -> frozenset[str]:
    """The keys of comma-separated phrases."""
    return frozenset(phrase_key(phrase) for phrase in phrases.split(","))


def by_phrase(lists: Mapping[Meaning, str]) -> dict[str, Meaning]:
    """A lexicon from each meaning's comma-separated phrases."""
    return {phrase: meaning for meaning, phrases in lists.items() for phrase in sorted(listed(phrases))}
