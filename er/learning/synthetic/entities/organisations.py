"""Bare names of organisations, most of whose words are shared with others."""

from typing import NamedTuple

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import Language, usable_phrases
from er.learning.synthetic.parties import coined_word, new_person
from er.learning.synthetic.spelling.names import initials, to_ascii
from er.learning.synthetic.spelling.typos import mistype

_CHANGES = {
    "head": 4,
    "padded": 2,
    "suffixed": 1.5,
    "kind_added": 1,
    "kind_dropped": 1.5,
    "located": 3,
    "reordered": 2,
    "abbreviated": 1,
    "acronym": 0.5,
    "respelled": 2,
    "headless": 0.7,
    "renamed": 0.5,
}


class Organisation(NamedTuple):
    namesake: str
    kinds: tuple[str, ...]
    head: str
    location: str


class Organisations:
    """Hospitals, parties, clubs and the like, as two encyclopaedias would title them."""

    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice, self.languages = dice, languages
        self.words = usable_phrases(dice, "catalogue", "organisations")
        self.heads = dice.sample(self.words["heads"], dice.pick([1, 1, 2, 5]))
        self.sibling_rate = dice.trait("near_misses", {0.03: 2, 0.1: 2, 0.3: 1})
        self.unchanged_rate = dice.trait("unchanged", {0.0: 3, 0.3: 2, 0.7: 1})
        self.changes = dice.habit(_CHANGES, 16)
        self.locations = [dice.pick(dice.pick(languages).cities) for _ in range(8 + rows // 15)]
        self.generic_rate = dice.pick([0, 0.1, 0.5])

    def new(self) -> Organisation:
        dice, language = self.dice, self.dice.pick(self.languages)
        head = dice.pick(self.heads)
        if dice.chance(self.generic_rate):
            kinds = tuple(sorted(dice.sample(self.words["kinds"], dice.between(1, 3))))
            return Organisation("", kinds, head, dice.skewed(self.locations))
        person = new_person(dice, language)
        namesakes = [coined_word(dice, language), person.core, person.name, dice.pick(language.cities)]
        namesake = f"St. {person.given}" if dice.chance(0.07) else dice.pick(namesakes)
        kinds = tuple(sorted(dice.sample(self.words["kinds"], dice.pick([0, 0, 1, 1, 2]))))
        return Organisation(namesake, kinds, head, dice.pick(self.locations) if dice.chance(0.12) else "")

    def sibling(self, body: Organisation) -> Organisation:
        dice, roll = self.dice, self.dice.random()
        if roll < 0.55:
            kept = body.kinds[:2] if roll < 0.3 else body.kinds[1:]
            return body._replace(kinds=tuple(sorted({*kept, dice.pick(self.words["kinds"])})))
        if roll < 0.65:
            return body._replace(head=dice.pick(self.words["heads"]))
        if body.location:
            return body._replace(location=dice.pick(self.locations))
        return body._replace(namesake=coined_word(dice, dice.pick(self.languages)))

    def original(self, body: Organisation) -> Row:
        name = " ".join([body.namesake, *body.kinds, _usual_head(body)])
        return {"title": f"{name} ({body.location})" if body.location else name}

    def retold(self, body: Organisation, carefully: bool) -> Row:
        dice = self.dice
        count = 0 if dice.chance(self.unchanged_rate) else dice.pick([1, 1, 1, 2, 2, 3])
        changes = {dice.pick(self.changes) for _ in range(count)}
        if carefully:
            changes -= {"kind_added", "kind_dropped", "renamed", "acronym", "headless"}
        namesake, kinds, head, location = body.namesake, list(body.kinds), _usual_head(body), body.location
        if "head" in changes:
            head = dice.pick([other for other in body.head.split("=") if other != head])
        if "kind_dropped" in changes and len(kinds) > (not namesake):
            kinds.pop(dice.between(0, len(kinds) - 1))
        if "kind_added" in changes:
            kinds.append(dice.pick(self.words["kinds"]))
        if "renamed" in changes:
            namesake = f"{coined_word(dice, self.languages[0])} {namesake.rpartition(' ')[2] * dice.chance(0.7)}"
        if "headless" in changes and namesake and kinds:
            head = ""
        if "located" in changes:
            location = dice.pick(self.locations) if not location else location * carefully
        words = [*kinds, head, "of", namesake] if "reordered" in changes and namesake else [namesake, *kinds, head]
        name = self._restyle(" ".join(words).split(), changes)
        if location:
            name = dice.pick(["{} ({})", "{} ({})", "{}, {}", "{} of {}"]).format(name, location)
        return {"title": name}

    def _restyle(self, words: list[str], changes: set[str]) -> str:
        dice = self.dice
        if "abbreviated" in changes:
            words = ["Saint" if w == "St." else w[:4] + "." if len(w) > 7 and dice.chance(0.5) else w for w in words]
        if "acronym" in changes and len(words) > 2:
            short = initials(" ".join(words))
            words = dice.pick([[*words, f"({short})"], [short[:-1], words[-1]], [short]])
        if "padded" in changes:
            word = dice.pick(self.words["padding"])
            words.insert(0 if word == "The" else dice.pick([0, -1]), word)
        if "suffixed" in changes:
            words.append(dice.pick(self.words["suffixes"]))
        name = " ".join(words)
        if "respelled" in changes:
            plain = to_ascii(dice, name).replace("'", "").replace(".", "").replace("-", " ")
            return plain if plain != name else mistype(dice, name)
        return name


def _usual_head(body: Organisation) -> str:
    synonyms = body.head.split("=")
    return synonyms[0] if len(body.namesake + body.location) % 3 else synonyms[len(body.kinds) % len(synonyms)]
