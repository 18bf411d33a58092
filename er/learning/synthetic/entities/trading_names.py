"""A list of customers or suppliers against the way staff typed them."""

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import Language
from er.learning.synthetic.parties import Party, namesake_of, new_firm, new_person
from er.learning.synthetic.spelling.names import COMPLETE_FORMS, NAME_FORMS, write_name
from er.learning.synthetic.spelling.typos import recase


class TradingNames:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice, self.languages = dice, languages
        self.sibling_rate = dice.trait("near_misses", {0.05: 1, 0.2: 2, 0.4: 1})
        self.person_rate, self.typo_rate = dice.pick([0, 0, 0.3, 1]), dice.pick([0, 0.1, 0.4])
        self.forms = dice.habit({**NAME_FORMS, "given": 0.1, "family": 0.5}, 8)
        self.cases = dice.habit({"kept": 5, "upper": 1.5, "lower": 1.5})
        self._parties: dict[str, Party] = {}

    def new(self) -> str:
        dice = self.dice
        return self._register(
            (new_person if dice.chance(self.person_rate) else new_firm)(dice, dice.pick(self.languages))
        )

    def sibling(self, name: str) -> str:
        return self._register(namesake_of(self.dice, self._parties[name]))

    def original(self, name: str) -> Row:
        return {"title": self._parties[name].name}

    def retold(self, name: str, carefully: bool) -> Row:
        dice = self.dice
        form = dice.pick(COMPLETE_FORMS if carefully else self.forms)
        return {"title": recase(write_name(dice, self._parties[name], form, self.typo_rate), dice.pick(self.cases))}

    def _register(self, party: Party) -> str:
        name = f"{party.given} {party.core}"
        self._parties.setdefault(name, party)
        return name
