"""The bytes of one input file, unpacked, and the text they hold."""

import codecs
import gzip
import io
import re
import sys
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

import chardet

from er.errors import UserError
from er.tables import limits

# Without a list, a few accented letters pass for some rare DOS or Mac code page, or for Big5.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# An OFX 1 header, an XML declaration or an HTML meta tag. One that is legible as ASCII is not in UTF-16.
_DECLARED_CHARSET = re.compile(
    rb"""(?is)\s*(?:OFXHEADER[^<]*?CHARSET\s?:|<\?xml[^>]*?encoding\s?=|(?=<).*?<meta\s[^<>]*?charset\s?=)[ "']*"""
    rb"((?:\d|cp|windows|iso|latin|utf-?8|shift|euc|gb|big5|koi8|tis|mac)[\w-]*)"
)
# A few letters are valid UTF-8 by chance: the "É’" of Windows-1252 reads as "ɒ", and the "元" of GBK as "Ԫ".
# These are the first bytes of Europe's Latin letters and of all longer characters, or else three letters in a row.
_UNMISTAKABLE_UTF8 = re.compile(rb"[\xc2-\xc5\xc8\xe0-\xf4]|[\x80-\xdf]{6}")
_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_CHARACTERS = 8192
_END_OF_FILE_MARKS = "\x1a\x00"


@dataclass(frozen=True)
class Document:
    name: str
    data: bytes
    suffix: str = ""
    """The lower-case extension, without any `.gz`."""
    sheet: str | None = None
    encoding: str | None = None
    """The encoding that the user named, for a file that does not state its own."""

    @cached_property
    def stated_encoding(self) -> str | None:
        """What the file says of itself. Unmistakable UTF-8 comes before a header, which banks forget to update."""
        if marked := next((name for mark, name in _BYTE_ORDER_MARKS.items() if self.data.startswith(mark)), None):
            return marked
        found = _DECLARED_CHARSET.match(self.data[:_HEAD_CHARACTERS])
        # OFX drops the prefixes. Files that claim Latin-1 use the euro sign and quotes of its Windows superset.
        declared = re.sub(r"(?i)^(?:iso[-_]?)?8859-1$", "cp1252", found[1].decode()) if found else ""
        declared = re.sub(r"^(?=8859)", "iso-", declared)
        named = next((name for name in (declared, self.encoding) if name and _is_valid(self.data, name)), None)
        is_utf8 = not self.data.isascii() and _is_valid(self.data, "utf-8")
        if is_utf8 and (not named or _UNMISTAKABLE_UTF8.search(self.data)):
            return "utf-8"
        return declared if named == declared else None

    @cached_property
    def used_encoding(self) -> str:
        if self.encoding:
            _check_known(self.encoding)
        encoding = (
            self.stated_encoding
            or self.encoding
            or chardet.detect(self.data, max_bytes=len(self.data), include_encodings=ENCODINGS)["encoding"]
        )
        if encoding is None:
            raise self.error("it is neither text nor a known table format")
        return encoding

    @property
    def remarks(self) -> tuple[str, ...]:
        """What to tell the user of how the text was decoded."""
        if self.stated_encoding or self.encoding or self.used_encoding.lower() in ("ascii", "utf-8"):
            return ()
        advice = "If letters look wrong, name the right one with --encoding"
        return (f"{self.name}: the encoding was guessed to be {self.used_encoding}. {advice}.",)

    @cached_property
    def text(self) -> str:
        """The decoded content, without a byte-order mark."""
        try:
            return self.data.decode(self.used_encoding).lstrip("\ufeff").rstrip(_END_OF_FILE_MARKS)
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            advice = "Save the file again as UTF-8" + ("" if self.stated_encoding else ", or name its --encoding")
            raise self.error(f"the text is not valid {self.used_encoding}. {advice}", line) from None

    @cached_property
    def head(self) -> str:
        """The start of the text, by which a format is recognised."""
        return self.text[:_HEAD_CHARACTERS].lstrip()

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(), which also breaks a note at form feeds and Unicode separators.
        return self.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def error(self, cause: str, line: int | None = None) -> UserError:
        return UserError(f"{self.name}, line {line}: {cause}." if line else f"Cannot read {self.name}: {cause}.")


def load(path: Path | None, name: str, sheet: str | None = None, encoding: str | None = None) -> Document:
    """The file at `path`, or standard input for None."""
    try:
        if path:
            limits.check_bytes(name, path.stat().st_size)
        data = path.read_bytes() if path else sys.stdin.buffer.read()
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}.") from None
    return from_bytes(name, data, format_suffix(path) if path else "", sheet, encoding)


def from_bytes(name: str, data: bytes, suffix: str, sheet: str | None, encoding: str | None) -> Document:
    if data.startswith(_GZIP_MAGIC):
        data = _gunzip(data, name)
    limits.check_bytes(name, len(data))
    if not data or data.isspace():
        raise UserError(f"{name} is empty.")
    return Document(name, data, suffix, sheet, encoding)


def format_suffix(path: PurePath) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or is a lock or backup that an editor or archiver left."""
    return name.startswith((".", "~", "__MACOSX")) or name.endswith(("~", "#"))


def _check_known(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f'Unknown encoding "{encoding}". Give one such as utf-8, cp1252 or cp932.') from None


def _is_valid(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except (LookupError, UnicodeError):
        return False
    return True


def _gunzip(packed: bytes, name: str) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(limits.unpacked_limit(len(packed)) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {name}: the gzip file is cut off or damaged ({error}).") from None
    limits.check_unpacked(name, len(packed), len(data))
    return data
