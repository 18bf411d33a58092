"""The aliases that were typed on the review page. They last, like those in a file of settings."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from er.errors import UserError
from er.settings import Settings
from er.tables.phrases import phrase_words
from er.tables.write import replacing
from er.workspace.folder import create_workspace

ALIASES_FILE = "aliases.json"
FORMAT = 1


class TypedAliases:
    def __init__(self, workspace: Path) -> None:
        self.path = workspace / ALIASES_FILE

    def read(self) -> dict[str, str]:
        """From each phrase to its party. An empty party turns off a learned alias."""
        if not self.path.exists():
            return {}
        try:
            stored = json.loads(self.path.read_text(encoding="utf-8"))
            found, aliases = stored["format"], stored.get("aliases")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"Cannot read {self.path} ({error}). Restore it, or delete it.") from None
        if found != FORMAT:
            raise UserError(f"{self.path} has format {found}; this release reads {FORMAT}. Upgrade er.")
        return dict(Settings(aliases=aliases or {}).aliases)

    def add(self, phrase: str, party: str) -> None:
        """Takes the place of an alias for the same words."""
        self._change(phrase, Settings(aliases={" ".join(phrase.split()): " ".join(party.split())}).aliases)

    def remove(self, phrase: str) -> None:
        self._change(phrase, {})

    def _change(self, phrase: str, added: Mapping[str, str]) -> None:
        create_workspace(self.path.parent)
        try:
            lock = FileLock(self.path.with_suffix(".lock")).acquire()
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from None
        with lock, replacing(self.path, private=True) as draft:
            stored = {"format": FORMAT, "aliases": _without(self.read(), [phrase]) | dict(added)}
            draft.write_text(json.dumps(stored, indent=1, ensure_ascii=False), encoding="utf-8")


def with_typed_aliases(settings: Settings, workspace: Path) -> Settings:
    """The settings with the workspace's aliases. An alias in the settings overrules one of those."""
    stored = TypedAliases(workspace).read()
    return replace(settings, aliases=_without(stored, settings.aliases) | dict(settings.aliases))


def _without(aliases: Mapping[str, str], phrases: Iterable[str]) -> dict[str, str]:
    dropped = set(map(phrase_words, phrases))
    return {phrase: party for phrase, party in aliases.items() if phrase_words(phrase) not in dropped}
