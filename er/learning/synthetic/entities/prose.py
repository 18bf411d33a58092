"""Things told of at length: articles against their summaries, and catalogues with no model numbers."""

from typing import NamedTuple

from anyascii import anyascii

from er.learning.synthetic.draft import DraftRow, noise_level
from er.learning.synthetic.languages import Language, usable_phrases
from er.learning.synthetic.parties import coined_word
from er.learning.synthetic.random_source import RandomSource
from er.learning.synthetic.spelling.typos import mistype


class Lexicon:
    """Words in order of frequency: real ones first, then as many coined ones as a table of this size needs."""

    def __init__(self, rng: RandomSource, languages: list[Language], rows: int) -> None:
        self.rng = rng
        real = [word for each in languages for word in each.words if word.isalpha()]
        listed = usable_phrases(rng, "catalogue", "publications") | usable_phrases(rng, "catalogue", "products")
        real += " ".join(
            each for name in ("qualities", "methods", "subjects", "features") for each in listed[name]
        ).split()
        rng.shuffle(real)
        coined = (anyascii(coined_word(rng, rng.pick(languages))) for _ in range(600 + 6 * rows))
        self.words = list(dict.fromkeys(word.lower() for word in (*real, *coined)))

    def topic(self, size: int) -> tuple[str, ...]:
        return tuple(
            self.rng.pick(self.words) if self.rng.chance(0.4) else self.rng.skewed(self.words) for _ in range(size)
        )

    def text(self, topic: tuple[str, ...], length: int, on_topic: float) -> str:
        rng = self.rng
        words = (rng.skewed(topic) if rng.chance(on_topic) else rng.skewed(self.words) for _ in range(length))
        return " ".join(word + "." * rng.chance(0.08) if rng.chance(0.98) else rng.digits(2) for word in words)


class Articles:
    """Each has a subject of its own, and shares a field's words with many others."""

    def __init__(self, rng: RandomSource, languages: list[Language], rows: int) -> None:
        self.rng, self.lexicon = rng, Lexicon(rng, languages, rows)
        self.fields = [self.lexicon.topic(12) for _ in range(2 + rows // rng.pick([5, 30]))]
        self.sibling_rate = rng.pick([0, 0.05, 0.2])
        self.lengths = rng.pick([25, 60, 200]), rng.pick([8, 15, 40, 80])
        self.on_topic = rng.pick([0.2, 0.35, 0.5]), rng.pick([0.35, 0.5, 0.8])
        self.has_titles = rng.chance(0.3), rng.chance(0.3)
        self.is_record = rng.chance(0.3)

    def new(self) -> tuple[str, ...]:
        words = [*self.lexicon.topic(14), *self.rng.sample(self.rng.pick(self.fields), 8)]
        self.rng.shuffle(words)
        return tuple(words)

    def sibling(self, topic: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(word if self.rng.chance(0.5) else other for word, other in zip(topic, self.new(), strict=True))

    def original(self, topic: tuple[str, ...]) -> DraftRow:
        return self._told(topic, 0)

    def retold(self, topic: tuple[str, ...], carefully: bool) -> DraftRow:
        if self.is_record:
            return {
                "place": " ".join(topic[:2]).title(),
                "person": " ".join(topic[2:4]).title(),
                "city": topic[4].title(),
            }
        return self._told(topic, 1)

    def _told(self, topic: tuple[str, ...], side: int) -> DraftRow:
        length = 4 + int(self.lengths[side] * self.rng.lognormvariate(0, 0.5))
        title = {"title": self.lexicon.text(topic, self.rng.between(3, 8), 0.6)} if self.has_titles[side] else {}
        return title | {"text": self.lexicon.text(topic, length, self.on_topic[side])}


class Title(NamedTuple):
    maker: str
    words: tuple[str, ...]
    version: str
    edition: str


class Catalogue:
    """Books, games or software in two shops, each of which pads the title in its own way and sets its own price."""

    def __init__(self, rng: RandomSource, languages: list[Language], rows: int) -> None:
        self.rng, self.lexicon = rng, Lexicon(rng, languages, rows)
        self.words = usable_phrases(rng, "catalogue", "titles")
        self.makers = [" ".join(self.lexicon.topic(rng.pick([1, 1, 2]))) for _ in range(3 + rows // 12)]
        self.sibling_rate = rng.trait("near_misses", {0.05: 1, 0.2: 2, 0.4: 1})
        self.noise = noise_level(rng)
        self.columns = [
            name for name, chance in {"specification": 0.8, "brand": 0.6, "price": 0.8}.items() if rng.chance(chance)
        ]
        self.gap_rates = [{name: rng.pick([0, 0, 0.1, 0.9 * side]) for name in self.columns} for side in (0, 1)]
        self.padding = rng.pick([0, 1, 2]), rng.pick([1, 3, 6])
        self.maker_rates = rng.pick([0, 0.3, 0.9]), rng.pick([0.3, 0.9])
        self.lengths = rng.pick([20, 60, 150]), rng.pick([10, 30, 60])
        self.price_spread = rng.pick([0.05, 0.15, 0.3])
        self._prices: dict[Title, float] = {}

    def new(self) -> Title:
        rng = self.rng
        version = rng.pick(
            ["", "", str(rng.between(1, 12)), f"{rng.between(1, 9)}.{rng.pick('005')}", f"20{rng.between(15, 26)}"]
        )
        edition = rng.pick(self.words["editions"]) * rng.chance(0.4)
        return Title(rng.skewed(self.makers), self.lexicon.topic(rng.between(1, 5)), version, edition)

    def sibling(self, title: Title) -> Title:
        other = self.new()
        renamed = title._replace(words=(*title.words[:-1], other.words[0]))
        return self.rng.pick([title._replace(version=other.version), title._replace(edition=other.edition), renamed])

    def original(self, title: Title) -> DraftRow:
        return self._listing(title, 0, carefully=True)

    def retold(self, title: Title, carefully: bool) -> DraftRow:
        return self._listing(title, 1, carefully)

    def _listing(self, title: Title, side: int, carefully: bool) -> DraftRow:
        rng, slip = self.rng, 0.06 * self.noise * (not carefully)
        words = [
            word[:4] if rng.chance(slip) else mistype(rng, word) if rng.chance(slip / 3) else word
            for word in title.words
        ]
        words += [rng.pick([title.version, title.version.removesuffix(".0")]), rng.pick(title.edition.split("="))]
        words = [word for at, word in enumerate(words) if word and not (at and rng.chance(slip))]
        words = [title.maker] * rng.chance(self.maker_rates[side]) + words
        for _ in range(rng.between(0, self.padding[side])):
            extra = rng.pick([rng.skewed(self.words["padding"])] * 3 + [rng.digits(6), rng.skewed(self.lexicon.words)])
            words.insert(rng.pick([1, len(words), len(words), len(words)]), extra)
        price = self._prices.setdefault(title, rng.lognormvariate(3.6, 1.1)) * rng.lognormvariate(
            0, self.price_spread * side
        )
        length = 3 + int(self.lengths[side] * rng.lognormvariate(0, 0.6))
        facts = {
            "specification": self.lexicon.text((*title.words, title.maker), length, 0.12),
            "brand": title.maker,
            "price": f"{price:.0f}{rng.pick(['.00', '.99', '.95'])}",
        }
        return {"title": " ".join(words)} | {
            name: facts[name] * (not rng.chance(gaps)) for name, gaps in self.gap_rates[side].items()
        }
