"""How often a word stands in the partner too. That tells names from filler and legal forms, in any language."""

from itertools import product

import numpy as np
import polars as pl

from er.fields.comparison import Parameters
from er.fields.spelling import look_up
from er.fields.words.index import WordIndex

# How many sure pairs count as much as the first guess for one word, and for a class of words.
WORD_PRIOR_STRENGTH = 2
CLASS_PRIOR_STRENGTH = 10
MANY_NOTES = 50
PARTY, PARTY_WITH_CAPITAL = 0.4, 0.1


class TokenWeights:
    def __init__(self, index: WordIndex, free_text: frozenset[str], party: np.ndarray | None) -> None:
        """`party` is the probability that each of the notes' words names one, where the notes tell of payments."""
        self.index = index
        words, theirs = index.their_words, index.theirs
        self.word = theirs.word
        place, is_known = look_up(index.my_words["word"], words["word"])
        in_records, in_notes = index.in_records[place] * is_known, np.bincount(self.word, minlength=words.height)
        # A word far commoner in the notes than in the records is filler, even if some record has it.
        supply = (in_records + 1) / index.record_rows / (in_notes / index.note_rows)
        self.plausible = np.minimum(1, 2 * supply).astype(np.float32)  # for each of the vocabulary
        linked = np.zeros(theirs.size, bool)
        linked[index.held.item[index.held.credit >= 0.8]] = True
        # Among many notes, a word that hardly any other has is more likely a name than filler.
        rare = ((in_notes <= 1 + index.note_rows / 500) & (index.note_rows >= MANY_NOTES))[self.word]
        letters = words["word"].str.len_chars().to_numpy()
        self.linked, capital = linked, theirs.capital
        if party is not None:
            capital = (party >= PARTY) | (capital & (party >= PARTY_WITH_CAPITAL))
            rare &= party >= PARTY_WITH_CAPITAL
        self.unknown_name = rare & ~linked & (letters >= 3)[self.word]
        flags = capital, linked, (letters == 1)[self.word], rare
        classes: list[tuple] = list(product(theirs.sources, *[(False, True)] * len(flags)))
        self.kind = theirs.source.astype(np.min_scalar_type(len(classes)))  # a place among the classes
        for flag in flags:
            self.kind = 2 * self.kind + flag
        self.kinds = ["/".join(map(str, each)) for each in classes]
        self.usual = np.array([_usual(name in free_text or party is not None, *rest) for name, *rest in classes])
        self._remembered: dict[str, tuple[object, np.ndarray]] = {}

    def of_notes(self, parameters: Parameters) -> np.ndarray:
        """For each word of each note, the probability that its partner explains it."""
        learned = parameters.token_weights.get("notes")
        if "notes" not in self._remembered or self._remembered["notes"][0] is not learned:
            by_class = parameters.token_weights.get("classes", {})
            usual = np.array([by_class.get(kind, usual) for kind, usual in zip(self.kinds, self.usual, strict=True)])
            own = _per_word(self.index.their_words, learned).astype(np.float32)[self.word]
            guessed = usual.astype(np.float32)[self.kind] * self.plausible[self.word]
            self._remembered["notes"] = learned, np.where(np.isnan(own), guessed, own)
        return self._remembered["notes"][1]

    def of_column(self, name: str, parameters: Parameters) -> np.ndarray:
        """For each word of the records, how much a note that lacks it lacks."""
        learned = parameters.token_weights.get(key := f"records:{name}")
        if key not in self._remembered or self._remembered[key][0] is not learned:
            kept = np.nan_to_num(_per_word(self.index.my_words, learned), nan=1.0)
            self._remembered[key] = learned, (np.clip(self.index.rarity, 2, 6) * kept**2).astype(np.float32)
        return self._remembered[key][1]

    def learn_notes(self, item: np.ndarray, explained: np.ndarray, parameters: Parameters) -> None:
        kind, plausible, size = self.kind[item], self.plausible[self.word[item]], len(self.kinds)
        by_class = (np.bincount(kind, explained, size) + CLASS_PRIOR_STRENGTH * self.usual) / (
            np.bincount(kind, plausible, size) + CLASS_PRIOR_STRENGTH
        )
        by_class = np.minimum(by_class, 0.98)
        parameters.token_weights["classes"] = dict(zip(self.kinds, by_class.tolist(), strict=True))
        parameters.token_weights["notes"] = _rates(
            self.index.their_words, self.word[item], explained, by_class[kind] * plausible
        )

    def learn_column(self, name: str, word: np.ndarray, kept: np.ndarray, parameters: Parameters) -> None:
        usual = (kept.sum() + 1) / (len(kept) + 1)
        rates = _rates(self.index.my_words, word, kept, np.full(len(word), usual))
        parameters.token_weights[f"records:{name}"] = {
            word: float(np.clip(rate / usual, 0.2, 1.2)) for word, rate in rates.items()
        }


def _usual(in_free_text: bool, capital: bool, linked: bool, initial: bool, rare: bool) -> float:
    if not in_free_text:
        return 0.85 if linked else 0.7
    if initial:
        return 0.7 if capital else 0.15
    return (0.85 if capital else 0.6) if linked else (0.55 if capital else 0.3 if rare else 0.08)


def _rates(vocabulary: pl.DataFrame, word: np.ndarray, hit: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """The share of hits of each word seen often enough, drawn towards the guess for it."""
    seen = np.bincount(word)
    often = np.flatnonzero(seen >= 4)
    hits, guessed = np.bincount(word, hit)[often], np.bincount(word, guess)[often] / seen[often]
    rates = (hits + WORD_PRIOR_STRENGTH * guessed) / (seen[often] + WORD_PRIOR_STRENGTH)
    return dict(zip(vocabulary["word"].gather(often), rates.tolist(), strict=True))


def _per_word(vocabulary: pl.DataFrame, rates: dict[str, float] | None) -> np.ndarray:
    if not rates:
        return np.full(vocabulary.height, np.nan)
    return np.array([rates.get(word, np.nan) for word in vocabulary["word"].to_list()])
