"""Finding the codes that may be a few slips apart, by joins on keys."""

import numpy as np
import polars as pl

from er.fields.code.checks import characters
from er.fields.code.vocabulary import PLAIN, SIZE
from er.fields.spelling import Keys, keyed, sharing_keys

LOOK_ALIKES = ("0ODQ8B69G", "1IL7", "5S", "2Z", "UV")
BLURRED = {character: group[0] for group in LOOK_ALIKES for character in group[1:]}
AS_DIGITS = dict(zip("OQDILSZBG", "000115286", strict=True))
LONG = 12  # shorter codes are too alike to allow for two slips
END = 7
MOST_PER_KEY = 6  # in a denser series, a mistyped code tells nothing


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


def _end_keys(ends: np.ndarray) -> Keys:
    """Each end, and the end without each one character; `id` is its place."""
    keys = [ends, *((ends >> (bits + 8) << bits) | (ends & (2**bits - 1)) for bits in range(0, 8 * END, 8))]
    return Keys(np.tile(np.arange(len(ends), dtype=np.uint32), len(keys)), np.concatenate(keys))


def _part_keys(codes: pl.DataFrame) -> Keys:
    """With look-alikes made equal: the whole code, and for a long one, what is left when a stretch is mistyped."""
    blurred = codes.filter(SIZE >= 6).select("id", "size", PLAIN.str.replace_many(BLURRED))
    parts = (PLAIN.str.head(-4), PLAIN.str.head(4) + PLAIN.str.tail(5), PLAIN.str.head(-END) + PLAIN.str.tail(3))
    long = (pl.when(SIZE >= LONG).then(f"{place}:" + part) for place, part in enumerate(parts))
    return keyed(blurred, PLAIN, *long)
