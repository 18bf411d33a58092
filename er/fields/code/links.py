"""Which codes of the notes may stand for which codes of the records."""

from collections.abc import Callable

import polars as pl

from er.fields.spelling import deletions, edits, keyed, sharing_keys

GRADES = ("same", "number", "tail", "extended", "typo", "typos", "neighbour")
TAIL_LENGTHS = range(4, 25)
SHORTEST_ACCOUNT = 8
TYPO_KEY = 7
LOOK_ALIKES = {"O": "0", "Q": "0", "D": "0", "I": "1", "L": "1", "S": "5", "Z": "2", "B": "8", "G": "6", "U": "V"}

CODE, PLAIN, DIGITS, SIZE = pl.col("code"), pl.col("plain"), pl.col("digits"), pl.col("size")


def code_vocabulary(codes: pl.Series) -> pl.DataFrame:
    """The distinct codes, sorted, with the forms in which they are compared."""
    forms = codes.unique().sort().to_frame("code").with_row_index("id")
    forms = forms.with_columns(
        plain=CODE.str.replace_all("-", "", literal=True),
        unpadded=CODE.str.replace_all(r"(^|-)0+(\d)", "${1}${2}"),
        digits=CODE.str.replace_all(r"\D", "").str.strip_chars_start("0"),
        runs=CODE.str.count_matches(r"\d+"),
        numeric=CODE.str.contains(r"^[\d-]+$"),
    ).with_columns(size=PLAIN.str.len_chars())
    return forms.with_columns(
        shape=pl.when(CODE.str.contains("@", literal=True))
        .then(pl.lit("@"))
        .when(pl.col("numeric") | (SIZE >= 12) | (pl.col("runs") > 2))
        .then(pl.format("{}{}", pl.col("numeric"), SIZE.clip(upper_bound=15)))
        .otherwise(CODE.str.replace_all(r"\d+", "#"))
    )


def link_codes(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """`mine`, `theirs` and the best `grade`, as a place in GRADES, for each two codes that may be one."""
    whole = (PLAIN, pl.col("unpadded"))
    same = _graded(sharing_keys(keyed(mine, *whole), keyed(theirs, *whole)), "same")
    # A code that stands in the other table as it is written is not a slip for another one.
    theirs = theirs.join(same, left_on="id", right_on="theirs", how="anti")
    short = pl.concat([_graded(_numbers(mine, theirs), "number"), _graded(_both_ways(_tails, mine, theirs), "tail")])
    theirs = theirs.join(short, left_on="id", right_on="theirs", how="anti")
    extended = _graded(_both_ways(_beginnings, mine, theirs), "extended")
    links = pl.concat([same, short, extended, _slips(mine, theirs)])
    return links.group_by("mine", "theirs").agg(pl.col("grade").min()).sort("theirs", "mine")


def _graded(links: pl.DataFrame, grade: str) -> pl.DataFrame:
    return links.select("mine", "theirs", grade=pl.lit(GRADES.index(grade), pl.Int8))


def _both_ways(
    link: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame], mine: pl.DataFrame, theirs: pl.DataFrame
) -> pl.DataFrame:
    return pl.concat([link(mine, theirs), link(theirs, mine).select(mine="theirs", theirs="mine")])


def _numbers(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """The same number with its prefix left out: 47 for INV-0047 or for 2025-0047."""

    def bare(prefixed: pl.DataFrame, plain: pl.DataFrame) -> pl.DataFrame:
        last = pl.when(pl.col("runs") <= 2).then(pl.col("unpadded").str.extract(r"-(\d{2,})$"))
        numbers = keyed(prefixed, pl.when(DIGITS != "").then(DIGITS), last)
        return sharing_keys(numbers, keyed(plain.filter("numeric"), DIGITS))

    long_number = pl.when((DIGITS.str.len_chars() >= 4) & (SIZE < 15) & (pl.col("runs") <= 2)).then(DIGITS)
    relabelled = sharing_keys(keyed(mine, long_number), keyed(theirs, long_number))
    return pl.concat([_both_ways(bare, mine, theirs), relabelled])


def _tails(whole: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """The end of an account number, masked or padded with zeros."""
    tail = PLAIN.str.strip_chars_start("0")
    tails = keyed(parts, pl.when(tail.str.len_chars() >= 4).then(tail).when(SIZE >= 4).then(PLAIN.str.tail(4)))
    lengths = [length for length in tails["key"].str.len_chars().unique() if length in TAIL_LENGTHS]
    ends = [pl.when(length < SIZE).then(PLAIN.str.tail(length)) for length in lengths or [4]]
    return sharing_keys(keyed(whole.filter(SIZE >= SHORTEST_ACCOUNT), *ends), tails, most=200)


def _beginnings(whole: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """A long number with a check digit added, or a mixed code that was cut short. INV-11 is not INV-112."""
    checked = sharing_keys(
        keyed(whole.filter(pl.col("runs") <= 2), DIGITS.str.head(-1)),
        keyed(parts, pl.when(DIGITS.str.len_chars() >= 5).then(DIGITS)),
    )
    mixed = parts.filter(~pl.col("numeric") & (SIZE >= 4))
    cut = [pl.when(length < SIZE).then(PLAIN.str.head(length)) for length in range(4, 13)]
    longer = whole.filter(~pl.col("numeric") & (SIZE <= 16) & ~CODE.str.contains(r"^[A-Z]+(-\d+)+$"))
    return pl.concat([checked, sharing_keys(keyed(longer, *cut), keyed(mixed, PLAIN))])


def _slips(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Mistyped codes, also where only the end of an account was written."""
    blurred = PLAIN.str.replace_many(LOOK_ALIKES)
    keys = [
        *deletions(pl.col("blurred").str.tail(TYPO_KEY), TYPO_KEY),
        *(pl.when(SIZE >= 12).then(pl.col("blurred").str.slice(start, 7) + "^") for start in (0, 4)),
    ]
    mine, theirs = (codes.filter(SIZE >= 4).with_columns(blurred=blurred) for codes in (mine, theirs))
    near = sharing_keys(keyed(mine, *keys), keyed(theirs, *keys))
    near = near.join(mine.select(mine="id", full="plain", full_blurred="blurred"), on="mine").join(
        theirs.select("plain", "blurred", "numeric", theirs="id"), on="theirs"
    )
    written = PLAIN.str.strip_chars_start("0")
    as_tail = pl.col("numeric") & (pl.col("full").str.len_chars() > PLAIN.str.len_chars() + 1)
    near = near.with_columns(
        plain=pl.when(as_tail).then(written).otherwise(PLAIN),
        full=pl.when(as_tail).then(pl.col("full").str.tail(written.str.len_chars())).otherwise("full"),
    )
    slips = pl.Series(edits(near["full"], near["plain"]))
    unlike = pl.Series(edits(near["full_blurred"], near["blurred"]))
    size = PLAIN.str.len_chars()
    near = near.with_columns(slips=slips, unlike=unlike)
    count = pl.min_horizontal("slips", "unlike")
    # Codes that differ only in their last digits are more often next in a series than mistyped.
    in_series = (pl.col("full").str.head(-2) == PLAIN.str.head(-2)) & (pl.col("unlike") > 0)
    grade = (
        pl.when((count <= 1) & (in_series | (size < 6)))
        .then(GRADES.index("neighbour"))
        .when(count <= 1)
        .then(GRADES.index("typo"))
        .when((count == 2) & (size >= 12) & ~in_series)
        .then(GRADES.index("typos"))
    )
    return near.select("mine", "theirs", grade=grade.cast(pl.Int8)).drop_nulls()
