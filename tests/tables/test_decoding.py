"""Which encoding a file is read in, and what the user is told of it."""

import pytest

from er.errors import UserError
from er.profiling import stream
from er.tables.read import read_table

OFX = (
    "OFXHEADER:100\nENCODING:USASCII\nCHARSET:{}\n\n<OFX><STMTRS><CURDEF>EUR"
    "<STMTTRN><DTPOSTED>20250103<TRNAMT>-5.00<NAME>{}</STMTTRN></STMTRS></OFX>"
)
XML = '<?xml version="1.0" encoding="{}"?><rows><row date="2025-01-03" amount="5.00" name="{}"/></rows>'
HTML = '<html><meta content="text/html; charset={}"><table><tr><td>name<td>amount<tr><td>{}<td>5.00</table></html>'


@pytest.fixture
def read(tmp_path):
    def read(data, encoding=None):
        (tmp_path / "bank.csv").write_bytes(data)
        return read_table(tmp_path / "bank.csv", encoding=encoding)

    return read


@pytest.mark.parametrize("layout", [OFX, XML, HTML], ids=["ofx", "xml", "html"])
@pytest.mark.parametrize(
    ("declared", "real", "name"),
    [
        ("1252", "cp1252", "Così è più"),
        ("ISO-8859-1", "cp1252", "O’Neil €"),
        ("ISO-8859-2", "iso-8859-2", "Śląska"),
        ("windows-1257", "cp1257", "Bērziņš"),
        ("Big5", "big5", "台北"),
        ("1252", "cp1252", "JOSÉ’S"),
        ("GBK", "gbk", "50元"),
        ("1252", "utf-8", "Così è più"),
        ("1252", "utf-8", "Zoé"),
        ("1251", "utf-8", "Иван"),
        ("GBK", "utf-8", "台北"),
        ("1252", "utf-16", "Così è più"),
    ],
)
@pytest.mark.parametrize("named", [None, "cp1251"])
def test_what_a_file_says_of_itself_wins(read, layout, declared, real, name, named):
    declared = f"windows-{declared}" if layout == XML and declared.isdecimal() else declared
    table = read(layout.format(declared, name).encode(real), named)
    assert name in table.frame.row(0)
    assert table.remarks == ()


def test_the_user_can_correct_a_declaration_that_does_not_fit(read):
    assert "Śląska" in read(XML.format("UTF-8", "Śląska").encode("iso-8859-2"), "iso-8859-2").frame.row(0)


@pytest.mark.parametrize(("name", "encoding"), [("JOSÉ’S", "cp1252"), ("50元", "gbk")])
def test_a_named_encoding_wins_over_letters_that_are_utf8_by_chance(read, name, encoding):
    data = f"name,amount\n{name},5.00\n".encode(encoding)
    assert name not in data.decode("utf-8")
    assert read(data, encoding).frame[0, 0] == name


def test_only_a_guess_is_reported(read):
    text = "name,amount\nBäckerei Müller,5.00\n"
    (remark,) = read(text.encode("cp1252")).remarks
    assert "1252" in remark
    assert "--encoding" in remark
    assert (
        read(text.encode("cp1252"), "cp1252").remarks
        == read(text.encode()).remarks
        == read(b"a,b\n1,2\n").remarks
        == ()
    )


@pytest.mark.parametrize("name", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused_even_where_it_is_not_needed(read, name):
    with pytest.raises(UserError, match="Unknown encoding"):
        read("name\nZoé\n".encode(), name)


def test_a_file_read_in_parts_keeps_its_first_guess(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "PART_BYTES", 200)
    names = ["Ada"] * 40 + ["Оплата по счёту Иван Петров"] * 9 + ["Ada"] * 40 + ["я"]
    (tmp_path / "a.csv").write_bytes("".join(f"{name},5.00\n" for name in ["name", *names]).encode("cp1251"))
    parts = list(stream.read_parts(tmp_path / "a.csv"))
    assert [name for part in parts for name in part.frame[:, 0]][-len(names) :] == names
    assert sum("--encoding" in remark for part in parts for remark in part.remarks) == 1
