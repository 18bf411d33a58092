"""Two bibliographies of the same papers."""

from typing import NamedTuple

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row, near_miss_rate, noise_level
from er.learning.synthetic.languages import Language, usable_phrases
from er.learning.synthetic.parties import coined_word, new_person
from er.learning.synthetic.spelling.names import initials, write_name
from er.learning.synthetic.spelling.typos import mistype

_TITLE_SHAPES = (
    "{quality} {method} of {subject}",
    "{name}: {quality} {method} for {subject} and {other}",
    "On the {method} of {subject} in {word} {other}",
    "{subject} and {other}: A {quality} {method}",
    "Towards {quality} {word} {method}",
    "{method} of {subject} Using the {name} {word}",
    "The {name} Study of {word} {subject}",
    "What {subject} Tell Us about {word} {method}",
)


class Publication(NamedTuple):
    title: str
    authors: tuple[int, ...]
    venue: str
    year: int


class Publications:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice, self.language = dice, languages[0]
        self.words = usable_phrases(dice, "catalogue", "publications")
        self.shapes = dice.ours(_TITLE_SHAPES)
        self.sibling_rate, self.noise = near_miss_rate(dice, rows), noise_level(dice)
        self.people = [new_person(dice, dice.pick(languages)) for _ in range(8 + rows)]
        subjects = self.words["subjects"]
        self.venues = [
            dice.pick(self.words["venues"]).format(dice.pick(subjects)) for _ in range(dice.pick([3, 6, 30]))
        ]
        self.first_year, self.years = dice.between(1970, 2012), dice.pick([3, 10, 14])
        self.columns = ["title"] + [column for column in ("authors", "journal", "year") if dice.chance(0.85)]
        self.author_forms = dice.habit({"full": 6, "initial": 3, "ascii": 2, "initial_last": 1}, 2)
        self.venue_form = dice.pick(["same", "acronym", "acronym", "short"])
        self.shuffles_authors, self.sentence_case = dice.chance(0.5), dice.chance(0.6)
        self.as_citation = dice.chance(0.12)

    def new(self) -> Publication:
        dice, words = self.dice, self.words
        title = dice.pick(self.shapes).format(
            quality=dice.pick(words["qualities"]),
            method=dice.pick(words["methods"]),
            subject=dice.pick(words["subjects"]),
            other=dice.pick(words["subjects"]),
            word=dice.pick(self.language.words).title(),
            name=coined_word(dice, self.language),
        )
        if len(self.columns) == 4 and dice.chance(0.03):
            title = dice.pick(words["columns"])
        authors = tuple(dice.sample(range(len(self.people)), dice.pick([1, 1, 2, 2, 3, 3, 4, 7])))
        return Publication(title, authors, dice.skewed(self.venues), self.first_year + dice.between(0, self.years))

    def sibling(self, paper: Publication) -> Publication:
        dice, other = self.dice, self.new()
        roll = dice.random()
        if roll < 0.35 and "year" in self.columns:
            # The journal version of a conference paper, or next year's editorial.
            return paper._replace(venue=other.venue, year=paper.year + dice.between(1, 3))
        if roll < 0.55:
            title = f"{paper.title}: {dice.pick(self.words['sequels'])}"
            return paper._replace(title=title, year=paper.year + dice.between(0, 2))
        if roll < 0.75:
            title = " ".join([*paper.title.split()[:-2], dice.pick(self.words["subjects"])])
            return other._replace(title=title, authors=tuple(dict.fromkeys(paper.authors[:1] + other.authors[1:])))
        return paper._replace(title=other.title)

    def original(self, paper: Publication) -> Row:
        authors = ", ".join(self.people[author].name for author in paper.authors)
        facts = {"title": paper.title, "authors": authors, "journal": paper.venue, "year": str(paper.year)}
        return {column: facts[column] for column in self.columns}

    def retold(self, paper: Publication, carefully: bool) -> Row:
        dice, slip = self.dice, 0.04 * self.noise
        title = paper.title.capitalize() if self.sentence_case else paper.title
        if dice.chance(2 * slip):
            title = mistype(dice, title)
        if dice.chance(slip) and not carefully:
            title = dice.pick([max(title.split(": "), key=len), f"{title} {dice.pick(self.words['remarks'])}"])
        names = [write_name(dice, self.people[one], dice.pick(self.author_forms), slip) for one in paper.authors]
        if self.shuffles_authors:
            dice.shuffle(names)
        if dice.chance(slip):
            names = names[: dice.between(0, 2)]
        venue = paper.venue
        if self.venue_form != "same":
            long_words = [word for word in venue.split() if len(word) > 2]
            short = " ".join(word[:4] + "." for word in long_words)
            venue = initials(" ".join(long_words)) if self.venue_form == "acronym" else short
        year = "" if dice.chance(slip) and not carefully else str(paper.year)
        facts = {"title": title, "authors": ", ".join(names), "journal": venue, "year": year}
        row = {column: facts[column] for column in self.columns}
        return {"text": ". ".join(filter(None, row.values()))} if self.as_citation else row
