"""The formats that can be read. Each has a module with `read(document) -> Table`, and an entry in `FORMATS`."""

import re
from dataclasses import dataclass, replace
from importlib import import_module

from er.tables.document import Document
from er.tables.table import Table

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: str
    magic: tuple[bytes, ...] = ()
    """How a binary file starts."""
    signature: str | None = None
    """A pattern found near the start of a text file."""

    def recognises(self, document: Document) -> bool:
        if self.signature:
            is_binary = any(document.data.startswith(format_.magic) for format_ in FORMATS)
            return not is_binary and re.search(self.signature, document.head) is not None
        return document.data.startswith(self.magic)


TELEGRAM_HTML = Format("chat", "", signature=r'(?s)\A<.*<div class="page_body chat_page">')
TELEGRAM_JSON = Format(
    "chat",
    "",
    signature=r'\A\{\s*(?:"about":\s*"[^"]*Telegram|[^\[{]*"messages":\s*\[\s*\{\s*"id":\s*-?\d+,\s*"type":\s*"(?:message|service)")',
)
SLACK = Format("chat", "", signature=r'(?s)\A\[\s*\{(?=.*"type":\s*"message").*"ts":\s*"\d{9,10}\.\d+"')
# Content decides before the extension, because banks call a CSV file ".xls" and MT940 ".txt".
FORMATS = (
    Format("parquet", ".parquet .pq", magic=(b"PAR1",)),
    Format("archive", ".zip", magic=ZIP_MAGIC),
    Format("spreadsheet", ".xlsx .xlsm .xlsb .ods", magic=(b"\xd0\xcf\x11\xe0",)),
    Format("ofx", ".ofx .qfx .qbo", signature=r"(?is)\A(?:OFXHEADER|(?=<).*<\??OFX[\s>])"),
    Format("camt", ".camt .052 .053 .054", signature=r"(?s)\A(?=<).*<(?:\w+:)?BkToCstmr"),
    TELEGRAM_HTML,
    TELEGRAM_JSON,
    SLACK,
    Format(
        "html",
        ".html .htm",
        signature=r"(?is)\A(?:<\?xml[^>]*>\s*)?(?>(?><!--.*?-->)\s*)*"
        r"<(?:!doctype html|(?:html|head|meta|body|table)[\s>]"
        r"|(?:div|style|title|link|script|center|span|font|form|br|p|b|h\d)\b.*<table)",
    ),
    # A chat's lines may start with <name>, but they close no tag.
    Format(
        "xml",
        ".xml",
        signature=r"(?s)\A(?:<\?xml|<!--|<!DOCTYPE|<[^\W\d][^<>]*>\s*<[^\W\d](?:[^<>]*>\s*<\w|.*(?:</[^\W\d]|/>)))",
    ),
    Format("qif", ".qif", signature=r"(?i)\A!(?:Type ?:|Account\s*[\r\n]|Option:|Clear:)"),
    Format(
        "mt940",
        ".sta .mt940 .mt942 .940 .swi",
        signature=r"(?s)(?:\A|[\r\n@\x01]|\{4:):20:.*[\r\n@]:(?:25|6[01][FM]?):",
    ),
    Format("bai2", ".bai .bai2", signature=r"\A01,[^,]*,[^,]*,\d{6},[^\r\n]*[\r\n/]\s*(?:02|88),"),
    Format("jsonl", ".jsonl .ndjson .json", signature=r'\A(?:```\w*\s+)?(?:(?:\[\s*)?\{\s*"[^"]*"\s*:|\[\s*\[\s*")'),
    Format("delimited", ".csv .tsv .tab .psv .xls"),
    Format("text", ".txt .text"),
)
SUFFIXES = {suffix: format_ for format_ in FORMATS for suffix in format_.suffixes.split()}
_UNREADABLE = {
    b"%PDF": "it is a PDF. Download the statement as CSV, OFX, MT940 or CAMT instead",
    b"{\\rtf": "it is rich text (RTF). Save it as plain text",
    b"MIME-Version:": "it is an email or a web archive. Save its table as XLSX or CSV",
    b"7z\xbc\xaf": "it is a 7z archive. Unpack it first",
    b"Rar!\x1a": "it is a RAR archive. Unpack it first",
}


def read_document(document: Document) -> Table:
    for magic, cause in _UNREADABLE.items():
        if document.data.startswith(magic):
            raise document.error(cause)
    by_name = SUFFIXES.get(document.suffix, SUFFIXES[".txt"])
    chosen = next((format_ for format_ in FORMATS if format_.recognises(document)), by_name)
    table: Table = import_module(f"{__name__}.{chosen.module}").read(document)
    return table if chosen.magic else replace(table, remarks=(*document.remarks, *table.remarks))
