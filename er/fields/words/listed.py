"""One table's words as arrays."""

import numpy as np
import polars as pl

from er.arrays import changes, in_whole_runs, numbered

# This bounds the memory of a step that looks at every word.
WORDS_AT_ONCE = 150_000


class WordList:
    """Every word in the order written. `word` is its place in the `vocabulary`, and `source` in the `sources`."""

    def __init__(self, words: pl.DataFrame) -> None:
        spellings, word = numbered(words["word"])
        self.vocabulary = pl.DataFrame({"word": pl.Series(spellings, dtype=pl.String)}).with_row_index("id")
        self.word, self.size = word.astype(np.uint32, copy=False), len(word)
        self.sources, self.source = numbered(words["source"])
        self.row, self.capital = words["row"].to_numpy(), words["capital"].to_numpy()
        # The word before stands right beside this one, in the same cell.
        self.follows = ~changes(self.row) & ~changes(self.source)
        self.follows[1:] &= np.diff(words["position"].to_numpy()) == 1

    def parts(self, size: int = WORDS_AT_ONCE) -> list[slice]:
        """Stretches of whole rows, with about `size` words each. Even no words make one."""
        return in_whole_runs(self.row, size)
