"""Bare codes, miscopied, among valid neighbours in their series."""

from typing import NamedTuple

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row
from er.learning.synthetic.languages import Language
from er.learning.synthetic.spelling.codes import luhn_digit
from er.learning.synthetic.spelling.typos import misread, swap_neighbours

_VIN_LETTERS = "ABCDEFGHJKLMNPRSTUVWXYZ"
_ALPHABET = _VIN_LETTERS + "0123456789"
# ISO 3779's values and weights for the check digit in ninth place.
_VIN_VALUES = dict(zip(_ALPHABET, map(int, "12345678123457923456789" + "0123456789"), strict=True))
_VIN_WEIGHTS = (8, 7, 6, 5, 4, 3, 2, 10, 9, 8, 7, 6, 5, 4, 3, 2)
_SLIPS = {"look_alike": 5, "swap": 2, "drop": 2, "any_key": 1, "double": 0.5}


class Serial(NamedTuple):
    series: str
    number: int


class Serials:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice = dice
        self.scheme = dice.trait("scheme", {"vin": 4, "luhn": 1.5, "serial": 3, "random": 1.5})
        self.sibling_rate = dice.trait("near_misses", {0.0: 1, 0.1: 2, 0.3: 2, 0.6: 1})
        self.typo_rate = dice.trait("typos", {0.05: 1, 0.2: 2, 0.5: 2, 0.9: 1})
        self.slips = dice.habit(_SLIPS, 8)
        self.restyle_rate = dice.pick([0, 0, 0.1, 0.6])
        self.makers = [dice.letters(3, _ALPHABET) for _ in range(dice.pick([1, 4, 15]))]
        self.length = dice.between(2, 7)
        self.series = [self._new_series() for _ in range(1 + rows // dice.pick([1, 10, 200]))]

    def new(self) -> Serial:
        series = self._new_series() if self.scheme == "random" else self.dice.pick(self.series)
        return Serial(series, self.dice.between(0, 999_999))

    def sibling(self, serial: Serial) -> Serial:
        return serial._replace(number=(serial.number + self.dice.pick([1, 1, 1, 2, 3, 7, 10, 25, 100])) % 10**6)

    def original(self, serial: Serial) -> Row:
        code = f"{serial.series}{serial.number:06}"
        if self.scheme == "vin":
            total = sum(_VIN_VALUES[character] * weight for character, weight in zip(code, _VIN_WEIGHTS, strict=True))
            code = code[:8] + "0123456789X"[total % 11] + code[8:]
        elif self.scheme == "luhn":
            code += luhn_digit(code)
        return {"code": code}

    def retold(self, serial: Serial, carefully: bool) -> Row:
        dice, code = self.dice, self.original(serial)["code"]
        if dice.chance(self.typo_rate):
            for _ in range(1 if carefully else dice.pick([1, 1, 1, 1, 2, 2, 3])):
                code = self._slip(code)
        if dice.chance(self.restyle_rate):
            code = dice.pick([code.lower(), code.replace("-", ""), f"{code[:3]} {code[3:-6]} {code[-6:]}"])
        return {"code": code}

    def _new_series(self) -> str:
        dice = self.dice
        match self.scheme:
            case "vin":
                return dice.pick(self.makers) + dice.letters(5, _ALPHABET) + dice.letters(2)
            case "luhn":
                return "35" + dice.digits(self.length)
            case "serial":
                return f"{dice.pick(self.makers)}-{dice.letters(self.length, _ALPHABET)}-"
        return dice.letters(self.length + 2, _ALPHABET)

    def _slip(self, code: str) -> str:
        dice, at = self.dice, self.dice.between(0, len(code) - 1)
        match dice.pick(self.slips):
            case "swap":
                return swap_neighbours(dice, code)
            case "drop":
                return code[:at] + code[at + 1 :]
            case "double":
                return code[: at + 1] + code[at:]
            case "any_key":
                return code[:at] + dice.pick("0123456789" if code[at].isdecimal() else _VIN_LETTERS) + code[at + 1 :]
        return misread(dice, code)
