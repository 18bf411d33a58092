"""Two registers of people, with relatives at one address and strangers of one name."""

from typing import NamedTuple

from anyascii import anyascii

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row, near_miss_rate, noise_level
from er.learning.synthetic.languages import Language
from er.learning.synthetic.parties import coined_word, new_person
from er.learning.synthetic.spelling.dates import DateStyle, draw_start
from er.learning.synthetic.spelling.names import nickname, to_ascii
from er.learning.synthetic.spelling.typos import mistype, recase, swap_neighbours, wrong_digit

_COLUMN_CHANCES = {"born": 0.7, "personal_id": 0.45, "email": 0.35, "phone": 0.35, "city": 0.75, "region": 0.3}
_HOME = ("house", "street", "building", "postcode", "city", "region")


class Person(NamedTuple):
    given: str
    family: str
    born: int
    personal_id: str
    phone: str
    home: tuple[str, ...]


class People:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice, self.languages = dice, languages
        self.sibling_rate = near_miss_rate(dice, rows)
        self.error_rate = noise_level(dice) * dice.pick([0.06, 0.12, 0.18])
        self.columns = ["given", "family"] + [name for name, chance in _COLUMN_CHANCES.items() if dice.chance(chance)]
        if dice.chance(0.7) or len(self.columns) < 4:
            self.columns += ["house", "street", "postcode", "building"][: dice.between(2, 4)]
        self.joined_names = [dice.chance(0.3), dice.chance(0.3)]
        self.joined_addresses = [dice.chance(0.35), dice.chance(0.35)]
        self.dates = [DateStyle(dice, languages[0])] * 2
        if dice.chance(0.4):
            self.dates[1] = DateStyle(dice, languages[0])
        self.cases = [dice.weighted({"kept": 5, "lower": 2, "upper": 1}) for _ in range(2)]
        self.regions = [dice.letters(dice.between(2, 3)) for _ in range(8)]
        self.today, self.id_length = draw_start(dice), dice.between(6, 11)
        self.gap_rate, self.move_rate = dice.pick([0, 0.02, 0.1]), dice.pick([0, 0, 0.05, 0.2])
        self.ascii_rate = dice.pick([0, 0, 0.3, 1])

    def new(self) -> Person:
        dice, language = self.dice, self.dice.pick(self.languages)
        name, born = new_person(dice, language), self.today - dice.between(6000, 32000)
        return Person(name.given, name.core, born, dice.digits(self.id_length), dice.digits(9), self._home(language))

    def sibling(self, person: Person) -> Person:
        dice, other = self.dice, self.new()
        roll = dice.random()
        if roll < 0.2:
            return other._replace(given=person.given, family=person.family)
        if roll < 0.3 or other.given == person.given:
            return other._replace(home=person.home)
        if roll < 0.36 and "born" in self.columns:
            return other._replace(given=person.given, family=person.family, home=person.home, born=person.born - 10_000)
        born = person.born if roll < 0.42 else other.born
        phone = dice.pick([person.phone, other.phone])
        return other._replace(family=person.family, home=person.home, born=born, phone=phone)

    def original(self, person: Person) -> Row:
        row = self._row(person, side=0)
        for column in self.columns:
            if self.dice.random() < self.gap_rate / 2:
                row[column] = ""
        return self._lay_out(row, side=0)

    def retold(self, person: Person, carefully: bool) -> Row:
        dice = self.dice
        if dice.chance(self.move_rate) and not carefully:
            person = person._replace(home=self._home(dice.pick(self.languages)))
        if dice.chance(self.error_rate / 2):
            person = person._replace(born=person.born + dice.pick([-365, -30, -1, 1, 10, 365, dice.between(1, 9000)]))
        row = self._row(person, side=1)
        if dice.chance(self.ascii_rate):
            row = {column: to_ascii(dice, value) for column, value in row.items()}
        for column in self.columns:
            if dice.random() < self.error_rate * (0.3 if carefully else 1) and column != "born":
                row[column] = self._spoil(column, row[column])
            elif dice.random() < self.gap_rate and not carefully:
                row[column] = ""
        for first, second in (("given", "family"), ("street", "building")):
            if second in row and dice.chance(self.error_rate / 3):
                row[first], row[second] = row[second], row[first]
        return self._lay_out(row, side=1)

    def _home(self, language: Language) -> tuple[str, ...]:
        dice = self.dice
        street = dice.pick(language.phrases["streets"]).format(dice.pick(language.family_names))
        building = f"{coined_word(dice, language)} {dice.pick(language.words)}" if dice.chance(0.7) else ""
        house, city = str(dice.skewed(range(1, 400))), dice.skewed(language.cities)
        return house, street, building, dice.digits(5), city, dice.skewed(self.regions)

    def _row(self, person: Person, side: int) -> Row:
        facts = dict(zip(_HOME, person.home, strict=True))
        facts |= {"given": person.given, "family": person.family, "personal_id": person.personal_id}
        if "born" in self.columns:
            facts["born"] = self.dates[side].write(person.born)
        if "email" in self.columns:
            user = anyascii(f"{person.given[: 1 + person.born % 2 * 20]}.{person.family}").lower().replace(" ", "")
            facts["email"] = (
                f"{user}{person.personal_id[: person.born % 3]}@example.{('com', 'org')[person.born % 5 < 2]}"
            )
        phone = person.phone
        spellings = ["0" + phone, f"+44 {phone[:3]} {phone[3:]}", f"(0{phone[:2]}) {phone[2:5]}-{phone[5:]}"]
        facts["phone"] = self.dice.pick(spellings) if side else spellings[0]
        return {column: facts[column] for column in self.columns}

    def _spoil(self, column: str, value: str) -> str:
        dice, roll = self.dice, self.dice.random()
        if roll < 0.15:
            return self._row(self.new(), side=1)[column]
        if column == "given" and roll < 0.45:
            return dice.pick([nickname(dice, value), value[:1]])
        if value.isdecimal():
            return dice.pick([wrong_digit, swap_neighbours])(dice, value)
        if roll > 0.85 and " " in value:
            return dice.pick([value.replace(" ", ""), value.rpartition(" ")[0], value[: value.rindex(" ") + 3]])
        return mistype(dice, mistype(dice, value) if roll > 0.7 else value)

    def _lay_out(self, row: Row, side: int) -> Row:
        if self.joined_names[side]:
            row = {"full_name": f"{row.pop('given')} {row.pop('family')}"} | row
        if self.joined_addresses[side] and "street" in row:
            row["address"] = " ".join(filter(None, (row.pop(part, "") for part in _HOME[:4])))
        return {column: recase(value, self.cases[side]) for column, value in row.items()}
