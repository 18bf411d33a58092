"""Bookings, appointments and deliveries against sentences about them."""

from typing import NamedTuple

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row, near_miss_rate, noise_level
from er.learning.synthetic.languages import Language
from er.learning.synthetic.parties import new_firm, new_person
from er.learning.synthetic.spelling.dates import DateStyle, draw_start, write_time
from er.learning.synthetic.spelling.names import NAME_FORMS, write_name
from er.learning.synthetic.spelling.sentences import fill

_TIME_FORMS = {"24h": 5, "h": 1, "dot": 0.7}
_ENGLISH_TIME_FORMS = {"24h": 2, "12h": 5, "12h_tight": 2, "spoken": 2}


class Event(NamedTuple):
    day: int
    minutes: int
    place: int
    person: int
    size: int


class Events:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice, self.language = dice, languages[0]
        language = self.language
        self.sibling_rate, self.typo_rate = near_miss_rate(dice, rows), 0.03 * noise_level(dice)
        chances = {"time": 0.85, "city": 0.5, "count": 0.6, "code": 0.15}
        self.columns = ["date", *dice.pick([["place"], ["place"], ["person"], ["place", "person"]])]
        self.columns += [column for column, chance in chances.items() if dice.chance(chance)]
        self.places = [new_firm(dice, language) for _ in range(3 + rows // dice.pick([1, 3, 10]))]
        self.people = [new_person(dice, language) for _ in range(3 + rows // dice.pick([1, 1, 5]))]
        self.plates = [f"{dice.letters(2)}-{dice.digits(4)}" for _ in self.people]
        self.cities = [dice.pick(language.cities) for _ in range(dice.pick([2, 8, 40]))]
        self.start, self.span = draw_start(dice), max(dice.trait("span", {3: 1, 14: 3, 60: 2, 365: 1}), rows // 200)
        self.step = dice.pick([1, 15, 15, 30])
        self.rates = {column: dice.pick([1, 1, 0.95, 0.7]) for column in self.columns}
        self.rates |= {column: dice.pick([0, 0, 0.5]) for column in ("time", "person") if column not in self.columns}
        self.column_dates, self.dates = DateStyle(dice, language), DateStyle(dice, language, dice.pick([1, 3, 6]))
        self.time_forms = dice.habit(_ENGLISH_TIME_FORMS if language.code == "en" else _TIME_FORMS)
        self.name_forms = dice.habit(NAME_FORMS) + ["full"] * 8
        self.written_on, self.time_in_date = dice.chance(0.5), dice.chance(0.2)
        self.fragment_rate, self.aside_rate = dice.pick([0, 0, 0.4]), dice.pick([0, 0.4, 0.9])

    def new(self) -> Event:
        dice = self.dice
        day, minutes = self.start + dice.between(0, self.span - 1), dice.between(480, 1290) // self.step * self.step
        place, person = dice.skewed(range(len(self.places))), dice.between(0, len(self.people) - 1)
        return Event(day, minutes, place, person, dice.pick([1, 2, 2, 2, 3, 4, 4, 5, 6, 12]))

    def sibling(self, event: Event) -> Event:
        dice, other = self.dice, self.new()
        roll = dice.random()
        if roll < 0.35:
            return event._replace(day=event.day + dice.pick([-7, -1, 1, 2, 7]), size=dice.pick([event.size, 2]))
        if roll < 0.6 and "time" in self.columns:
            minutes = (event.minutes + dice.pick([-180, -90, 60, 120, 240])) % 1440
            return event._replace(minutes=minutes, size=other.size)
        place = (event.place + dice.between(1, len(self.places) - 1)) % len(self.places)
        person = (event.person + dice.between(1, len(self.people) - 1)) % len(self.people)
        return event._replace(place=place, person=person)

    def original(self, event: Event) -> Row:
        facts = self._facts(event)
        row = {column: facts[column] for column in self.columns}
        if self.time_in_date and "time" in row:
            row["date"] += " " + row.pop("time")
        return row

    def retold(self, event: Event, carefully: bool) -> Row:
        dice, language = self.dice, self.language
        today = event.day - dice.pick([0, 0, 0, 1, 1, 2, 4, 6, 11, -1])
        form = "full" if carefully else dice.pick(self.name_forms)
        facts = self._facts(event) | {
            "date": self.dates.relative(event.day, today) if self.written_on else self.dates.write(event.day),
            "time": write_time(event.minutes, dice.pick(self.time_forms)),
            "place": write_name(dice, self.places[event.place], form, self.typo_rate),
            "person": write_name(dice, self.people[event.person], form, self.typo_rate),
        }
        values = {field: facts[field] for field, rate in self.rates.items() if dice.chance(rate + carefully)}
        pieces = []
        if not dice.chance(self.fragment_rate):
            pieces.append(fill(dice.pick(language.phrases["events"]), values, " " if language.spaced else ""))
        pieces += values.values()
        if dice.chance(self.aside_rate):
            pieces.append(dice.pick(language.phrases["boilerplate"]))
        row = {"written_on": self.column_dates.write(today)} if self.written_on else {}
        return row | {"text": ", ".join(pieces)}

    def _facts(self, event: Event) -> Row:
        return {
            "date": self.column_dates.write(event.day),
            "time": write_time(event.minutes),
            "place": self.places[event.place].core,
            "person": self.people[event.person].name,
            "city": self.cities[event.place % len(self.cities)],
            "count": str(event.size),
            "code": self.plates[event.person],
        }
