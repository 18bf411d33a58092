"""The free field :86: of an MT940 entry, in the ways that banks structure it."""

import re
from typing import NamedTuple

from er.tables.formats.entries import first_reference, joined

_WRAP_WIDTH = 65
_SEPA_KEYS = re.compile(r"(EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|IBAN|BIC|COAM|OAMT|PURP)\+")
_SLASH_KEYS = re.compile(
    r"/(ACCW|ADDR|BBAN|BENM|BIC|CDTRREF|CDTRREFTP|CNTP|CSID|EREF|IBAN|ID|IREF|ISDT|MARF|NAME|ORDP|PREF|PURP|REMI|RTRN"
    r"|SVCL|TRCD|TRTP|ULTB|ULTC|ULTD)(?=/)"
)


class Details(NamedTuple):
    description: str | None
    counterparty: str | None = None
    account: str | None = None
    reference: str | None = None


def read_details(lines: list[str]) -> Details:
    lines = [line[:_WRAP_WIDTH] + line[_WRAP_WIDTH:].rstrip() for line in lines]
    unwrapped = "".join(lines).strip()
    if numbered := re.match(r"\w{0,4}([?~<>^])\d\d", unwrapped):
        return _numbered(unwrapped, numbered[1])
    if _SLASH_KEYS.match(unwrapped):
        return _slashed(unwrapped)
    # A full line was broken wherever it reached the margin, even inside a word.
    return Details("".join(line if len(line) == _WRAP_WIDTH else f"{line} " for line in lines))


def _numbered(text: str, mark: str) -> Details:
    """German and Central European subfields: ?00 kind, ?20 to ?29 purpose, ?31 account, ?32 and ?33 name."""
    parts = _keyed(re.compile(re.escape(mark) + r"(\d\d)"), text)
    purpose = "".join(value for key, value in parts.items() if key[0] in "26")
    sepa = _keyed(_SEPA_KEYS, purpose)
    return Details(
        description=joined([parts.get("00"), _SEPA_KEYS.split(purpose)[0], sepa.get("SVWZ"), sepa.get("ABWA")]),
        counterparty=parts.get("32", "") + parts.get("33", ""),
        account=parts.get("38") or parts.get("31") or sepa.get("IBAN"),
        reference=first_reference(sepa.get("EREF"), sepa.get("KREF")),
    )


def _slashed(text: str) -> Details:
    """SWIFT code words, as Dutch banks use them: /NAME/..., /REMI/..., /CNTP/account/BIC/name/city."""
    parts = {key: value[1:].rstrip("/") for key, value in _keyed(_SLASH_KEYS, text).items()}
    account, _, name, *_ = [*parts.get("CNTP", "").split("/"), "", ""]
    remittance = re.sub(r"^(?:USTD//|STRD/\w*/)", "", parts.get("REMI", ""))
    return Details(
        description=joined([remittance, parts.get("RTRN")]) or (None if name or "NAME" in parts else text),
        counterparty=parts.get("NAME") or name or parts.get("ORDP") or parts.get("BENM"),
        account=parts.get("IBAN") or parts.get("BBAN") or account,
        reference=first_reference(parts.get("CDTRREF"), parts.get("EREF"), parts.get("PREF")),
    )


def _keyed(keys: re.Pattern[str], text: str) -> dict[str, str]:
    _, *pieces = keys.split(text)
    parts: dict[str, str] = {}
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        parts[key] = parts.get(key, "") + value
    return parts
