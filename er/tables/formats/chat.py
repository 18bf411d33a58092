"""The exports of WhatsApp, Telegram and Slack: one note for each message that a person wrote."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from html.parser import HTMLParser
from itertools import pairwise
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import polars as pl

from er.errors import UserError
from er.fields.date.cells import ORDERS
from er.fields.locales import pattern
from er.fields.text import plain
from er.tables import limits
from er.tables.document import Document
from er.tables.formats import FORMATS, SLACK, TELEGRAM_HTML, TELEGRAM_JSON
from er.tables.formats.html import feed_page
from er.tables.formats.log import Log, Note, dates_in, log_table

SlackUsers: TypeAlias = Mapping[str, dict[str, Any]]

_SYSTEM, _NO_WORDS = "written by the app", "a message without words"

_DATE = r"(\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\.?|\d\d?[- ][^\W\d]{3,9}\.?[- ]\d{2,4})"
# Words such as "à", "klo", "下午" and "de la tarde" stand around the time.
_TIME = r"[^\d\[\]:]{0,14}?\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?[^\d\[\]:-]{0,16}?"
_STAMP = re.compile(rf"\[?(?:{_DATE}[, ]{_TIME}|{_TIME},? {_DATE})(?:\] ?(?:- )?| - |: )")
_SENDER = re.compile(r'(?:~ ?)?([^:"“”„«»]{1,60}):(?: |$)')
_INVISIBLE = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
# An iPhone puts one before the words that it adds itself.
_MARKS = "\u200e\u200f"
_LONGEST_STAMP = 64
_ATTACHMENT = re.compile(
    r"^<[^<>\d]{4,40}>$|<[^<>:]{2,30}: [^<>]{1,200}\.\w{2,5}>|^[A-Z]{3}-\d{8}-WA\d+\.\w+(?: \([^()]*\))?"
    rf"|(?i:\({pattern('logs.attached')}\)$|<{pattern('logs.edited')}\.?>$)"
)
_DELETED = re.compile(rf"(?i){pattern('logs.deleted')}\.?|null")
_MONEY = re.compile(r"[$£€¥₹]|\d[.,]\d\d\b")
_FIRST_CHAT_YEAR = 2009

_JSON_PIECE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}]', re.S)
_SLACK_MARKUP = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
_SLACK_WRITTEN = {
    None,
    "bot_message",
    "me_message",
    "thread_broadcast",
    "reply_broadcast",
    "file_share",
    "file_comment",
}


def is_chat(document: Document) -> bool:
    known = next((format_ for format_ in FORMATS if format_.recognises(document)), None)
    return known.module == "chat" if known else is_whatsapp(document)


def read(document: Document, users: SlackUsers | None = None) -> Log:
    if TELEGRAM_HTML.recognises(document):
        return _telegram_page(document)
    if TELEGRAM_JSON.recognises(document):
        return _telegram(document)
    if SLACK.recognises(document):
        return log_table(document, [_slack_note(document, each, users or {}) for each in _objects(_json(document))])
    return _whatsapp(document)


def _message(line: int, text: str, day: str | None, sender: str | None, is_system: bool = False) -> Note:
    why = _SYSTEM if is_system else None if text.strip() else _NO_WORDS
    return Note(line, text.strip(), day, " ".join((sender or "").split()) or None, why)


def is_whatsapp(document: Document) -> bool:
    """Notes that each start with their date and time are no chat, unless the same few names follow."""
    lines = [line for line in document.head.splitlines() if line.strip()]
    stamps = _stamps(lines[:3])
    if not any(stamps):
        return False
    stamped = [line[stamp[1] :] for line, stamp in zip(lines, _stamps(lines), strict=True) if stamp]
    senders = [found[1] for line in stamped if (found := _SENDER.match(line))]
    if senders and re.search(r"WhatsApp\b", "".join(stamped[:3])):
        return True
    return 2 * len(senders) >= len(stamped) and len(set(senders)) <= max(3, 0.8 * len(senders))


def _stamps(lines: list[str]) -> list[tuple[str, int] | None]:
    """For each line that starts a message: its date, and where the rest of the line begins."""
    starts = [line[:_LONGEST_STAMP] for line in lines]
    # Character by character, so that places in the line stay what they were.
    letters = list(set("".join(starts)))
    forms = zip(letters, plain(pl.Series(letters, dtype=pl.String)), strict=True)
    table = {ord(letter): "\0" if _INVISIBLE.match(letter) else (form or " ")[0] for letter, form in forms}
    stamps: list[tuple[str, int] | None] = []
    for start in (start.translate(table) for start in starts):
        if found := _STAMP.match(start.replace("\0", "")):
            end = found.end()
            while end - start.count("\0", 0, end) < found.end():
                end += 1
        stamps.append((found[1] or found[2], end) if found else None)
    return stamps


def _whatsapp(document: Document) -> Log:
    lines, stamps = document.lines, _stamps(document.lines)
    dates = _whatsapp_dates([stamp[0] for stamp in stamps if stamp])
    starts = [(at, stamp) for at, stamp in enumerate(stamps) if stamp and stamp[0] in dates]
    ends = [*(at for at, _ in starts), len(lines)]
    notes = [Note(at + 1, line.strip()) for at, line in enumerate(lines[: ends[0]]) if line.strip()]
    for (at, (day, begins)), end in zip(starts, ends[1:], strict=True):
        rest = lines[at][begins:]
        found = _SENDER.match(rest)
        first = rest[found.end() :] if found else rest
        words = [_own_words(first, lines[at][0] in _MARKS), *(_own_words(line) for line in lines[at + 1 : end])]
        text, sender = "\n".join(filter(None, words)), found and _INVISIBLE.sub("", found[1])
        note = _message(at + 1, text, dates[day], sender, is_system=not found)
        note.text = note.text or _INVISIBLE.sub("", first)
        notes.append(note)
    return log_table(document, notes)


def _own_words(line: str, is_media: bool = False) -> str:
    """A line of a message without what the app added to it."""
    added = re.search(f"[{_MARKS}][^{_MARKS}]*$", line) if is_media else re.match(f"[{_MARKS}].*", line)
    # In Hebrew and Arabic, and in pasted text, such marks also stand before what people wrote.
    if added and added[0][0] == "\u200e" and not _MONEY.search(added[0]):
        line = line[: added.start()]
    line = _ATTACHMENT.sub("", _INVISIBLE.sub("", line).strip()).strip()
    return "" if _DELETED.fullmatch(line) else line


def _whatsapp_dates(written: list[str]) -> dict[str, str]:
    """Each date as ISO if only one order keeps the messages in sequence; otherwise as written."""
    distinct = list(dict.fromkeys(written))
    readings = {order: tuple(day for day, _, _ in dates_in(distinct, order)) for order in ORDERS}

    def faults(days: tuple[date | None, ...]) -> int:
        known = list(filter(None, days))
        too_early = sum(day.year < _FIRST_CHAT_YEAR for day in known)
        return too_early + sum(later < earlier for earlier, later in pairwise(known))

    def rank(days: tuple[date | None, ...]) -> tuple[int, timedelta]:
        known = list(filter(None, days)) or [date.min]
        return faults(days), max(known) - min(known)

    year_first = readings.pop("ymd")
    # Few phones put a short year first. Read the other way, their days would be years apart.
    is_year_first = all(rank(year_first) < rank(days) for days in readings.values())
    best, *others = [year_first] if is_year_first else sorted(dict.fromkeys(readings.values()), key=faults)
    is_open = bool(others) and faults(others[0]) == faults(best)
    return {cell: cell if is_open else day.isoformat() for cell, day in zip(distinct, best, strict=True) if day}


class _Object(dict[str, Any]):
    """A JSON object that knows the line on which it starts."""

    line = 0


def _json(document: Document) -> Any:
    text = "\n".join(document.lines)
    lines = _lines_of_objects(text)

    def located(pairs: list[tuple[str, Any]]) -> _Object:
        found = _Object(pairs)
        found.line = next(lines)
        return found

    try:
        return json.loads(text, object_pairs_hook=located, parse_int=str, parse_float=str, strict=False)
    except json.JSONDecodeError as error:
        raise document.error(f"not valid JSON ({error.msg})", error.lineno) from None
    except RecursionError:
        raise limits.too_deep(document.name) from None


def _lines_of_objects(text: str) -> Iterator[int]:
    """The line on which each object starts, in the order in which they end."""
    opened, line, last = [], 1, 0
    for piece in _JSON_PIECE.finditer(text):
        if piece[0] == "{":
            line, last = line + text.count("\n", last, piece.start()), piece.start()
            opened.append(line)
        elif piece[0] == "}":
            yield opened.pop()


def _objects(value: object) -> list[_Object]:
    return [item for item in value if isinstance(item, _Object)] if isinstance(value, list) else []


def _string(value: object, *keys: str) -> str:
    """The text that these keys lead to, or else "". Half of an escaped character becomes "?"."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _telegram(document: Document) -> Log:
    """One chat, or those of a whole account."""
    export = _json(document)
    listed = (export.get(key) for key in ("chats", "left_chats"))
    chats = [chat for each in listed if isinstance(each, dict) for chat in _objects(each.get("list"))] or [export]
    names = [_string(chat, "name") or _string(chat, "type") for chat in chats]
    if len(chats) > 1 and document.sheet not in names:
        some = ", ".join(f'"{name}"' for name in names[:20])
        raise UserError(f"{document.name} has several chats: {some}. Choose one with --sheet.")
    notes = []
    for chat in (chat for chat, name in zip(chats, names, strict=True) if len(chats) == 1 or name == document.sheet):
        for message in _objects(chat.get("messages")):
            # Formatted text is a list of plain and marked pieces.
            pieces = message["text"] if isinstance(message.get("text"), list) else [message.get("text")]
            text = "".join(_string(piece) or _string(piece, "text") for piece in pieces)
            day, sender = _string(message, "date")[:10] or None, _string(message, "from")
            notes.append(_message(message.line, text, day, sender, message.get("type") == "service"))
    return log_table(document, notes)


class _TelegramPage(HTMLParser):
    """Messages are `div`s. One that follows another by the same person does not name them again."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[Note] = []
        self.parts: list[dict[str, list[str]]] = []
        self.open: list[set[str]] = []
        self._into: list[str] | None = None
        self._depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "br":
            self.handle_data("\n")
        if tag != "div":
            return
        classes = set((dict(attrs).get("class") or "").split())
        around = self.open[-1] if self.open else set()
        self.open.append(classes)
        if "message" in classes:
            self.notes.append(Note(self.getpos()[0], "", set_aside=_SYSTEM if "service" in classes else None))
            self.parts.append({"text": [], "from_name": []})
        elif not self.notes or self._into is not None:
            return
        elif "date" in classes:
            self.notes[-1].date = self.notes[-1].date or dict(attrs).get("title")
        elif classes == {"from_name"} and "forwarded" not in around:
            self._into, self._depth = self.parts[-1]["from_name"], len(self.open)
        elif classes == {"text"} or "service" in around:
            self._into, self._depth = self.parts[-1]["text"], len(self.open)

    def handle_endtag(self, tag: str) -> None:
        if tag == "div" and self.open:
            self._into = None if len(self.open) == self._depth else self._into
            self.open.pop()

    def handle_data(self, data: str) -> None:
        if self._into is not None:
            self._into.append(data)


def _telegram_page(document: Document) -> Log:
    page = _TelegramPage()
    feed_page(page, document, "\n".join(document.lines))
    if page.open:
        raise document.error("the file ends in the middle of the chat", len(document.lines))
    notes, sender = [], None
    days = dates_in([note.date or "" for note in page.notes], "dmy")
    for note, parts, (day, _, _) in zip(page.notes, page.parts, days, strict=True):
        sender = "".join(parts["from_name"]).strip() or sender
        text = "".join(parts["text"])
        notes.append(_message(note.line, text, day.isoformat() if day else None, sender, bool(note.set_aside)))
    return log_table(document, notes)


def slack_users(document: Document) -> SlackUsers:
    """The people in an export's users.json, by their ids."""
    return {_string(user, "id"): user for user in _objects(_json(document))}


def _slack_note(document: Document, message: _Object, users: SlackUsers) -> Note:
    def name_of(user: object) -> str:
        return _string(user, "real_name") or _string(user, "profile", "real_name") or _string(user, "name")

    def spelled(found: re.Match[str]) -> str:
        return found[3] or name_of(users.get(found[2])) or found[2]

    user = users.get(_string(message, "user"), {})
    try:
        day = datetime.fromtimestamp(float(_string(message, "ts")), _zone(user)).date()
    except (ValueError, OverflowError, OSError):
        raise document.error('a message has no time in "ts"', message.line) from None
    sender = name_of(message.get("user_profile")) or name_of(user) or _string(message, "username")
    # Apps put their words in attachments.
    text = _string(message, "text") or "\n".join(
        _string(each, "text") or _string(each, "fallback") for each in _objects(message.get("attachments"))
    )
    text = re.sub("&(?:amp|lt|gt);", lambda found: html.unescape(found[0]), _SLACK_MARKUP.sub(spelled, text))
    is_system = (_string(message, "subtype") or None) not in _SLACK_WRITTEN
    return _message(message.line, text, day.isoformat(), sender or _string(message, "user"), is_system)


def _zone(user: dict[str, Any]) -> tzinfo:
    """Slack keeps times in UTC, where an evening in California is already the next day."""
    try:
        return ZoneInfo(_string(user, "tz"))
    except (KeyError, ValueError, OSError):
        return timezone(timedelta(seconds=int(offset))) if (offset := _string(user, "tz_offset")) else UTC
