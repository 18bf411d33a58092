"""The typo model: which codes are a few typos apart, and how likely one is a miscopy of the other."""

import math

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein, Prefix

from er.fields.code.checks import characters, is_valid, stem_of
from er.fields.code.vocabulary import PLAIN, SIZE
from er.fields.spelling import SpellingKeys, edits, keyed, sharing_keys

LOOK_ALIKES = ("0ODQ8B69G", "1IL7", "5S", "2Z", "UV")
BLURRED = {character: group[0] for group in LOOK_ALIKES for character in group[1:]}
AS_DIGITS = dict(zip("OQDILSZBG", "000115286", strict=True))
LONG = 12  # shorter codes are too alike to allow for two slips
END = 7
MOST_PER_KEY = 6  # in a denser series, a mistyped code tells nothing

SHORTEST = 4
MOST_SLIPS = 6
SERIES_DIGITS = 2
# One slip in so many, per character of the code, is any one given slip of this kind.
RARITY = {"look_alikes": 4, "swaps": 4, "dropped": 5, "wrong": 40}
# A code that cannot have been issued needs a slip even as a stranger's.
STRANGERS_SLIP = 0.03

FULL, SLIPS, WRONG, VALID, DEPTH, WAYS = map(pl.col, ("full", "slips", "wrong", "valid", "depth", "ways"))


def near_codes(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """The ids, as `mine` and `theirs`, of codes that end alike but for one slip, or are long and share most parts."""
    parts = sharing_keys(_part_keys(mine), _part_keys(theirs), MOST_PER_KEY)
    return pl.concat([_ending_alike(mine, theirs), parts]).unique()


def _ending_alike(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    ends = _ends(mine), _ends(theirs)
    near = sharing_keys(_end_keys(ends[0]), _end_keys(ends[1]), MOST_PER_KEY)
    my_place, their_place = near["mine"].to_numpy(), near["theirs"].to_numpy()
    my_end, their_end = ends[0][my_place], ends[1][their_place]
    # Most ends that share a key have lost one character and gained another elsewhere, which is two slips.
    differs = (my_end ^ their_end).view(np.uint8).reshape(-1, 8)
    count = np.count_nonzero(differs, axis=1)
    swapped = (count == 2) & ((differs[:, 1:] == differs[:, :-1]) & (differs[:, 1:] > 0)).any(axis=1)
    kept = (count <= 1) | swapped | (mine["size"].to_numpy()[my_place] != theirs["size"].to_numpy()[their_place])
    return pl.DataFrame({"mine": mine["id"].gather(my_place[kept]), "theirs": theirs["id"].gather(their_place[kept])})


def _ends(codes: pl.DataFrame) -> np.ndarray:
    """Each code's last characters as the bytes of one number, with letters read as the digits that they look like."""
    written = characters(codes, PLAIN.str.tail(END).str.replace_many(AS_DIGITS), 8, fill=" ")
    return (written * (written != ord(" "))).view(">u8").ravel().astype(np.uint64)


def _end_keys(ends: np.ndarray) -> SpellingKeys:
    """Each end, and the end without each one character; `id` is its place."""
    keys = [ends, *((ends >> (bits + 8) << bits) | (ends & (2**bits - 1)) for bits in range(0, 8 * END, 8))]
    return SpellingKeys(np.tile(np.arange(len(ends), dtype=np.uint32), len(keys)), np.concatenate(keys))


def _part_keys(codes: pl.DataFrame) -> SpellingKeys:
    """With look-alikes made equal: the whole code, and for a long one, what is left when a stretch is mistyped."""
    blurred = codes.filter(SIZE >= 6).select("id", "size", PLAIN.str.replace_many(BLURRED))
    parts = (PLAIN.str.head(-4), PLAIN.str.head(4) + PLAIN.str.tail(5), PLAIN.str.head(-END) + PLAIN.str.tail(3))
    long = (pl.when(SIZE >= LONG).then(f"{place}:" + part) for place, part in enumerate(parts))
    return keyed(blurred, PLAIN, *long)


def find_slips(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """Codes of two vocabularies that are a few slips apart, also where only the end of an account was written.

    `slips` counts the edits, and `wrong` those that are no look-alike, swap or dropped character. `valid` is 1
    when both codes pass their check, 0 when one cannot have been issued, else null. `neighbour` marks codes that
    are more likely two than one. `crowd` is how many records a stranger's code would resemble as much.
    """
    mine, theirs = (codes.filter(SIZE >= SHORTEST) for codes in (mine, theirs))
    near = _counted(_aligned(near_codes(mine, theirs), mine, theirs))
    near = _priced(_placed(_checked(near), mine))
    both_valid = VALID.eq_missing(1)
    next_in_series = DEPTH.le(SERIES_DIGITS + both_valid) & (pl.col("dropped") == 0) & VALID.ne_missing(0)
    is_instalment = FULL.str.contains(r"^\d+-?OF-?\d+$")
    neighbour = next_in_series | (both_valid & (WRONG > 0)) | (FULL.str.len_chars() < 6) | is_instalment
    near = near.select("mine", "theirs", "slips", "wrong", "valid", "ways", "crowd", neighbour=neighbour)
    return near.filter(~pl.col("neighbour") | (SLIPS == 1) | (both_valid & (SLIPS <= 3)))


def _aligned(near: pl.DataFrame, mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    """`full` and `plain`, the two texts to compare: a number much shorter than an account stands for its end."""
    near = near.join(mine.select("scheme", mine="id", full="plain", record="plain"), on="mine").join(
        theirs.select("plain", "numeric", theirs="id", their_scheme="scheme"), on="theirs"
    )
    written = PLAIN.str.strip_chars_start("0")
    is_end = pl.col("numeric") & (FULL.str.len_chars() > PLAIN.str.len_chars() + 1)
    return near.with_columns(
        plain=pl.when(is_end).then(written).otherwise(PLAIN),
        full=pl.when(is_end).then(FULL.str.tail(written.str.len_chars())).otherwise(FULL),
        scheme=pl.when(~is_end).then(pl.coalesce("scheme", "their_scheme")),
    ).filter(FULL != PLAIN, FULL.str.len_chars() >= SHORTEST)


def _counted(near: pl.DataFrame) -> pl.DataFrame:
    """The pairs that slips can explain, with the count of each kind."""
    size = FULL.str.len_chars().cast(pl.Int32)
    near = near.with_columns(slips=edits(near["full"], near["plain"], MOST_SLIPS))
    near = near.filter(SLIPS.le(pl.when(size >= LONG).then(MOST_SLIPS).when(size >= 6).then(2).otherwise(1)))
    full, plain = (near[name].str.replace_many(BLURRED) for name in ("full", "plain"))
    unlike = edits(full, plain, MOST_SLIPS)
    without_swaps = process.cpdist(full.to_list(), plain.to_list(), scorer=Levenshtein.distance, dtype=np.int32)
    near = near.with_columns(
        look_alikes=SLIPS - unlike, swaps=without_swaps - unlike, dropped=(size - PLAIN.str.len_chars()).abs()
    ).with_columns(wrong=(SLIPS - pl.sum_horizontal("look_alikes", "swaps", "dropped")).clip(0))
    allowed = pl.when(size >= LONG).then(2 + pl.col("scheme").is_not_null()).otherwise(pl.when(SLIPS == 1).then(1))
    return near.filter(SLIPS - pl.col("look_alikes") <= allowed.fill_null(0))


def _checked(near: pl.DataFrame) -> pl.DataFrame:
    """Add `valid`. Without check digits, a letter for the digit that it looks like still gives a slip away."""
    passes = is_valid(near["full"], near["scheme"]) & is_valid(near["plain"], near["scheme"])
    misread = FULL.str.replace_many(AS_DIGITS) == PLAIN.str.replace_many(AS_DIGITS)
    valid = pl.when(pl.col("scheme").is_not_null()).then(pl.Series(passes)).when(misread).then(False)
    return near.with_columns(valid=valid.cast(pl.Int8))


def _placed(near: pl.DataFrame, mine: pl.DataFrame) -> pl.DataFrame:
    """Add `depth`, how far from the end the codes part, and `density`, the records per possible code there."""
    scheme = pl.when(pl.col("valid") == 1).then("scheme")
    stems = {name: stem_of(pl.col(name), scheme) for name in ("full", "plain", "record")}
    full, plain, record = near.select(**stems)
    common = process.cpdist(full.to_list(), plain.to_list(), scorer=Prefix.similarity, dtype=np.int32)
    depth = np.maximum(full.str.len_chars().to_numpy() - common, 1)
    beginning = record.str.head(pl.Series(-depth))
    others = np.zeros(near.height)
    by_stem = (near["valid"] == 1).fill_null(False).to_numpy()
    for form, chosen in ((PLAIN, ~by_stem), (stem_of(PLAIN, pl.col("scheme")), by_stem)):
        if chosen.any():
            issued, start = mine.select(form).to_series().sort(), beginning.filter(chosen)
            others[chosen] = (issued.search_sorted(start + "~") - issued.search_sorted(start)).to_numpy() - 1.0
    return near.with_columns(depth=depth, density=np.minimum((np.maximum(others, 0) + 0.3) * 0.1**depth, 1))


def _priced(near: pl.DataFrame) -> pl.DataFrame:
    """Add `ways`, the spellings that are as likely as this one, and `crowd`."""
    size = FULL.str.len_chars().cast(pl.Float64)
    of_kind = {kind: (rarity * size) ** pl.col(kind) for kind, rarity in RARITY.items()}
    orders = SLIPS.replace_strict({count: math.factorial(count) for count in range(MOST_SLIPS + 1)})
    near = near.with_columns(ways=math.prod(of_kind.values(), start=pl.lit(1)) / orders)
    # Where a stranger's code falls does not depend on the record, so rivals differ by their slips alone.
    density = pl.when(WAYS.min().over("theirs") == WAYS).then("density").max().over("theirs")
    # Series also vary in their middles, such as a year or a branch, which a count of beginnings cannot see.
    elsewhere = 0.01 + 3e-4 * of_kind["wrong"]
    issued = pl.when(VALID == 0).then(STRANGERS_SLIP).otherwise(1)
    return near.with_columns(crowd=(WAYS * density + elsewhere) * issued)
