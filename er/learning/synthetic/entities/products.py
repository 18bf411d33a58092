"""Two shops' listings of the same goods, among sibling models."""

from typing import NamedTuple

from anyascii import anyascii

from er.learning.synthetic.dice import Dice
from er.learning.synthetic.draft import Row, noise_level
from er.learning.synthetic.languages import Language, usable_phrases
from er.learning.synthetic.parties import coined_word
from er.learning.synthetic.spelling.typos import mistype, wrong_digit


class Product(NamedTuple):
    brand: str
    series: str
    number: str
    colour: str


class Details(NamedTuple):
    type: str
    size: str
    features: list[str]
    price: float


class Products:
    def __init__(self, dice: Dice, languages: list[Language], rows: int) -> None:
        self.dice = dice
        self.words = usable_phrases(dice, "catalogue", "products")
        self.brands = [anyascii(coined_word(dice, dice.pick(languages))).title() for _ in range(3 + rows // 40)]
        self.sibling_rate = dice.trait("near_misses", {0.1: 1, 0.3: 2, 0.5: 1})
        self.typo_rate = 0.03 * noise_level(dice)
        chances = {"specification": 0.65, "price": 0.7, "brand": 0.25, "model": 0.15}
        self.columns = [column for column, chance in chances.items() if dice.chance(chance)]
        self.model_rates = dice.pick([1, 1, 0.9]), dice.pick([1, 0.9, 0.75, 0.4])
        self.gap_rates = dice.pick([0, 0, 0.3]), dice.pick([0, 0.2, 0.5])
        self.wordiness = dice.pick([2, 6, 14]), dice.pick([1, 3, 8])
        self.model_last = dice.chance(0.6), dice.chance(0.4)
        self.price_spread = dice.pick([0, 0.05, 0.15, 0.3])
        self._details: dict[tuple[str, str, str], Details] = {}

    def new(self) -> Product:
        dice, words = self.dice, self.words
        series = dice.letters(dice.between(1, 4)) if dice.chance(0.9) else dice.digits(3)
        number = str(dice.between(10, 999)) + dice.pick(["", "0", "00", dice.letters(1)])
        product = Product(dice.skewed(self.brands), series, number, dice.skewed(words["colours"]))
        size = f"{dice.between(2, 64)} {dice.pick(words['units'])}"
        details = Details(dice.pick(words["types"]), size, dice.sample(words["features"], 5), dice.lognormvariate(5, 1))
        self._details.setdefault(product[:3], details)
        return product

    def sibling(self, product: Product) -> Product:
        dice, details = self.dice, self._details[product[:3]]
        if dice.chance(0.35):
            return product._replace(colour=dice.pick(self.words["colours"]))
        number = wrong_digit(dice, product.number) if dice.chance(0.8) else product.number[:4] + dice.letters(1)
        other = product._replace(number=number)
        size = dice.pick([details.size, wrong_digit(dice, details.size, within_last=1)])
        self._details.setdefault(other[:3], details._replace(size=size, price=details.price * dice.uniform(0.7, 1.5)))
        return other

    def original(self, product: Product) -> Row:
        return self._listing(product, side=0, carefully=False)

    def retold(self, product: Product, carefully: bool) -> Row:
        return self._listing(product, side=1, carefully=carefully)

    def _listing(self, product: Product, side: int, carefully: bool) -> Row:
        dice, details = self.dice, self._details[product[:3]]
        colour, colour_code = product.colour.split("=")
        suffix = dice.pick([colour_code, colour_code, "/" + colour_code, ""]) if side else colour_code
        model = product.series + dice.pick(["", "-", "-", " "] if side else ["", "", "-"]) + product.number + suffix
        words = [word for word in details.features[:2] if dice.chance(0.5)]
        if dice.chance(0.7):
            words.append(dice.pick([details.size, details.size.replace(" ", "")]))
        words.append(dice.pick(details.type.split("=")))
        if carefully or dice.chance(0.55):
            words.insert(dice.pick([0, len(words)]), colour)
        if carefully or dice.chance(self.model_rates[side]):
            words = [*words, "-", model] if self.model_last[side] else [model, *words]
        elif dice.chance(0.3):
            words += ["-", dice.digits(7)]
        title = " ".join([mistype(dice, product.brand) if dice.chance(self.typo_rate) else product.brand, *words])
        price = details.price * (dice.lognormvariate(0, self.price_spread) if side else 1)
        facts = {"brand": product.brand, "model": model, "price": f"{price:.0f}{dice.pick(['.00', '.99', '.95'])}"}
        if "specification" in self.columns:
            facts["specification"] = self._specification(title, details, side)
        gap_rate = self.gap_rates[side]
        return {"title": title} | {column: "" if dice.chance(gap_rate) else facts[column] for column in self.columns}

    def _specification(self, title: str, details: Details, side: int) -> str:
        dice, words = self.dice, self.words
        points = [details.size] + [feature for feature in details.features if dice.chance(0.6)]
        for _ in range(dice.between(0, self.wordiness[side])):
            points.append(
                dice.pick([dice.pick(words["features"]), f"{dice.between(1, 900)} {dice.pick(words['units'])}"])
            )
        dice.shuffle(points)
        return ", ".join(points[: 2 * self.wordiness[side]]) if side else "; ".join([title, *points])
