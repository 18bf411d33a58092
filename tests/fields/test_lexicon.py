import json

from er.fields.lexicon.build import build
from er.fields.lexicon.cldr import PATH


def test_the_shipped_vocabulary_comes_from_cldr():
    shipped, rebuilt = json.loads(PATH.read_text(encoding="utf-8")), build()
    assert rebuilt.keys() == shipped.keys()
    # Each CLDR release changes a few words, so a newer Babel need not reproduce the file exactly.
    for name, section in shipped.items():
        same = sum(rebuilt[name].get(word) == meaning for word, meaning in section.items())
        assert same >= 0.8 * len(section), name
