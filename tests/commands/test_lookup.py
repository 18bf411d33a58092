import io
import json
import random
import shutil

import polars as pl
import pytest
from filelock import FileLock
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import er
from er.cli import build_app
from er.joining import build
from er.joining.contents import Contents, Postings
from er.joining.index import Index
from er.joining.similarity import LookupModel
from er.settings import DEFAULT_ENCODER
from er.shipped import shipped_folder

REFERENCE = """id,name,city
a,Kestrel Bakery,Whitby
b,Kestrel Bakers,Leeds
c,Zenith Roofing,York
d,Marlow Tiles,Bath
e,Marlow Tiles,Bath
f,Harbour Storage Unit 100231,Hull
"""


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "reference.csv").write_text(REFERENCE)
    return tmp_path / "reference.csv"


@pytest.fixture
def folder(reference):
    er.index(reference, reference.parent / "index")
    return reference.parent / "index"


def verdicts(folder, query, **options):
    return [(hit.id, hit.decision) for hit in Index(folder).find(query, **options)]


def test_an_index_is_private_even_in_a_folder_that_was_not(reference, tmp_path):
    def open_to_others():
        return [path for path in (folder, *folder.glob("[!.]*")) if path.stat().st_mode & 0o077]

    (folder := tmp_path / "shared").mkdir()
    folder.chmod(0o755)
    er.index(reference, folder)
    assert not open_to_others()
    for path in (folder, *folder.iterdir()):  # as 0.1.0 left them
        path.chmod(0o755)
    er.index(reference, folder)
    assert not open_to_others()


def test_the_column_of_ids_can_be_indexed_too(tmp_path):
    products = pl.DataFrame({"sku": ["AB-1001", "AB-1002"], "name": ["red kettle", "blue kettle"]})
    er.index(products, tmp_path, right_id="sku", columns="sku,name")
    found = er.lookup(tmp_path, pl.DataFrame({"sku": ["ab 1002"], "name": ["Blue Kettle"]}))
    assert found.select("right_id", "decision").rows() == [("AB-1002", "match")]


def test_the_commands_write_ranked_rows(reference, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)

    (tmp_path / "q.csv").write_text("id,Name,city\n1,KESTREL BAKERY,whitby\n2,Zenith Roofng,York\n3,Xxqq,Ppff\n4,,\n")
    assert "6 added" in run("index", reference, "-o", tmp_path / "index").stderr
    done = run("lookup", tmp_path / "index", tmp_path / "q.csv", "--top", 2, "--threshold", 0.4)
    found = pl.read_csv(io.StringIO(done.stdout))
    assert found.columns[:8] == [
        "left_id",
        "right_id",
        "rank",
        "similarity",
        "similarity_name",
        "similarity_city",
        "confidence",
        "decision",
    ]
    assert found.select("left_id", "right_id", "rank", "decision").rows() == [
        (1, "a", 1, "match"),
        (1, "b", 2, "unmatched"),
        (2, "c", 1, "match"),
        (3, None, None, "unmatched"),
        (4, None, None, "unmatched"),
    ]
    assert found["similarity"][0] == found["similarity_city"][2] == 1 > found["similarity_name"][2]
    assert found["right_name"][2] == "Zenith Roofing"
    assert "2 matched, 0 to review, 2 unmatched" in done.stderr


def test_doubt_goes_to_review(folder):
    assert verdicts(folder, "Marlow Tiles", top=2) == [("d", "review"), ("e", "review")]
    assert verdicts(folder, "Kestrel Baker")[0][1] == "review"
    assert verdicts(folder, "Harbour Storage Unit 100232") == [("f", "review")]
    assert verdicts(folder, "Zenith Roofng", threshold=0.99) == []


def test_an_exact_match_comes_before_the_same_words_reordered(tmp_path):
    er.index(pl.DataFrame({"name": ["James Scott", "Scott James"]}), tmp_path)
    assert verdicts(tmp_path, "scott, james", top=2) == [("2", "match"), ("1", "unmatched")]


def test_accents_and_shortened_words_are_not_strangers(folder):
    assert verdicts(folder, "Zénith Rôofing") == [("c", "match")]
    assert verdicts(folder, "Zen Roofing") in ([("c", "match")], [("c", "review")])


def index_of(folder, **columns):
    er.index(pl.DataFrame(columns), folder)
    return Index(folder)


@pytest.mark.parametrize("headers", [("name", "city", "phone"), ("Firma", "Ort", "Telefon"), ("a", "b", "c")])
def test_only_columns_that_identify_a_row_get_it_accepted(tmp_path, headers):
    name, city, phone = headers
    cells = {
        city: ["Whitby", "Leeds", "York"],
        name: ["Kestrel Bakery", "Zenith Roofing", None],
        phone: ["01947 600112", "0113 4960721", "01904 555182"],
    }
    index = index_of(tmp_path, **cells)
    for query, expected in [
        ({name: "Zenith Roofing"}, ("2", "match")),
        ({name: "Zenith Roofng"}, ("2", "match")),
        ({phone: "0113 4960721"}, ("2", "match")),
        ({city: "Leeds"}, ("2", "review")),
        ({city: "Whitbey", name: None}, ("1", "review")),
        ({city: "York", name: "Quill Books"}, ("3", "review")),
    ]:
        assert [(hit.id, hit.decision) for hit in index.find(query)] == [expected], query


def test_half_a_name_is_not_accepted_and_nor_is_a_twin(tmp_path):
    index = index_of(
        tmp_path,
        first_name=["Robert", "Imogen"],
        last_name=["Hale", "Quill"],
        street=["12 Harbour Road", "7 Mill Lane"],
        born=["1980-03-04", "1991-11-23"],
    )
    twin = {"first_name": "Clara", "last_name": "Hale", "street": "12 Harbour Road", "born": "1980-03-04"}
    for query, expected in [
        ({"last_name": "Hale"}, "review"),
        ({"born": "1980-03-04"}, "review"),
        (twin, "review"),
        (twin | {"first_name": "Hale", "last_name": "Robert"}, "review"),
        ({"first_name": "Robert", "last_name": "Hale"}, "match"),
        (twin | {"first_name": "Bob"}, "match"),
    ]:
        assert [(hit.id, hit.decision) for hit in index.find(query)] == [("1", expected)], query
    assert index.find({"first_name": "Hale", "last_name": "Robert"})[0].confidence > 0.9


def test_a_rare_word_beats_a_common_one(tmp_path):
    firms = ["Alder Freight", "Corvid", "Dunmore Steel", "Zorvex Trading", "Ely Mills", "Zorvath Holdings Group"]
    countries = ["United Kingdom"] * 5 + ["GB"]
    together = index_of(tmp_path / "one", name=[f"{a} ({b})" for a, b in zip(firms, countries, strict=True)])
    apart = index_of(tmp_path / "two", name=firms, country=countries)
    assert together.find("Zorvath (United Kingdom)", threshold=0)[0].id == "6"
    assert apart.find({"name": "Zorvath", "country": "United Kingdom"})[0].id == "6"
    assert {hit.decision for hit in together.find("Quoral (United Kingdom)", top=6)} <= {"unmatched"}


def test_other_forms_of_a_name_are_found_among_many_that_are_spelled_more_like_it(tmp_path):
    meant = {
        "Peggy Hale": "Margaret Hale",
        "Peggy Qiull": "Margaret Quill",
        "Юрий Цой": "Yuri Tsoy",
        "طارق منصور": "Tarek Mansour",
    }
    tails = [first + second for first in "bdfgkmnprt" for second in ("an", "ock", "is")]
    decoys = [
        f"{head}{tail}" for head in ("Peggy Ha", "Peggy Qi", "Yuriy Ts", "Torq Mnsw", "Margaret W") for tail in tails
    ]
    index = index_of(tmp_path, name=(names := [*decoys, *meant.values()]))
    assert {query: names[index.find(query)[0].row] for query in meant} == meant


def test_delimiters_part_words(folder):
    index = Index(folder)
    assert index.find("Tiles~Marlow", delimiters="~")[0].similarity == 1
    assert index.find("Tiles~Marlow", threshold=0)[0].similarity < 0.8


def test_query_columns_are_paired_by_name_or_as_told(folder):
    queries = pl.DataFrame({"firm": ["Zenith Roofing"]}).to_pandas()
    assert er.lookup(Index(folder), queries, on="firm=name")["right_id"].tolist() == ["c"]
    with pytest.raises(er.UserError, match="none of the indexed columns"):
        er.lookup(folder, queries)
    with pytest.raises(er.UserError, match='Did you mean "name"'):
        er.lookup(folder, queries, on="firm=nam")


def test_one_typo_is_found_among_many(tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioulmnrstbdk", k=rng.randint(4, 8))) for _ in range(400)]
    names = list(dict.fromkeys(" ".join(rng.sample(words, 3)) for _ in range(20_000)))
    er.index(pl.DataFrame({"name": names}), tmp_path)
    index = Index(tmp_path)
    for row, name in enumerate(names[:300]):
        at = rng.randrange(len(name))
        assert index.find(name[:at] + "x" + name[at + 1 :])[0].row == row


def test_an_update_files_only_the_rows_that_differ(reference, folder, monkeypatch):
    filed, add = [], Postings.add
    monkeypatch.setattr(Postings, "add", lambda self, texts, slots: (filed.append(texts), add(self, texts, slots)))
    files = sorted(folder.iterdir())
    assert er.index(reference, folder).row(0) == (1, 0, 0, 0, 6)
    assert sorted(folder.iterdir()) == files
    reference.write_text(REFERENCE.replace("c,Zenith Roofing", "g,Quill Books").replace("Leeds", "Derby"))
    assert er.index(reference, folder).row(0, named=True) == {
        "version": 2,
        "added": 1,
        "changed": 1,
        "removed": 1,
        "unchanged": 4,
    }
    assert filed[0] == ["Kestrel Bakers Derby", "Quill Books York"]
    assert verdicts(folder, "Zenith Roofing") == []
    assert verdicts(folder, "Quill Boooks")[0][0] == "g"
    assert len(list(folder.iterdir())) == len(files)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["alder", "birch", "Birch", "cedar", "damson", None]), min_size=1),
        min_size=2,
        max_size=3,
    )
)
def test_after_any_updates_the_index_holds_the_last_table(tmp_path_factory, tables):
    folder = tmp_path_factory.mktemp("index")
    for names in tables:
        er.index(pl.DataFrame({"name": names}, {"name": pl.String}), folder)
    index = Index(folder)
    for tree in ("alder", "birch", "cedar", "damson"):
        expected = [row for row, name in enumerate(tables[-1]) if (name or "").lower() == tree]
        assert [hit.row for hit in index.find(tree + "s", top=99, threshold=0.8)] == expected


def test_a_stale_index_is_refused_even_after_a_move(reference, folder, tmp_path_factory):
    moved = shutil.copytree(reference.parent, tmp_path_factory.mktemp("moved") / "copy")
    (moved / reference.name).write_text(REFERENCE.replace("York", "Yolk"))
    with pytest.raises(er.UserError, match="is stale"):
        Index(moved / "index")
    with pytest.warns(UserWarning, match="is stale"):
        er.lookup(moved / "index", pl.DataFrame({"name": ["x"]}), allow_stale=True)
    Index(folder, tell=pytest.fail)
    reference.unlink()
    with pytest.warns(UserWarning, match="is gone"):
        Index(folder)


def test_an_encoder_adds_meaning_and_another_one_is_noticed(tmp_path):
    reference = pl.DataFrame({"job": ["lawyer", "physics", "baker"]})
    er.index(reference, tmp_path, encoder=DEFAULT_ENCODER)
    assert verdicts(tmp_path, "attorney")[0][0] == "1"
    er.index(reference[1:], tmp_path)
    assert verdicts(tmp_path, "attorney") == []
    with pytest.raises(er.UserError, match="another encoder"):
        Index(tmp_path, encoder="none")
    manifest = json.loads((tmp_path / "index.json").read_text())
    (tmp_path / "index.json").write_text(json.dumps(manifest | {"encoder_mark": [0.5] * 8}))
    with pytest.raises(er.UserError, match="another encoder"):
        Index(tmp_path)
    assert er.index(reference[1:], tmp_path)["added"].item() == 2


def test_a_failed_update_leaves_the_old_index(folder, monkeypatch):
    def fail_midway(self):
        yield "rows.parquet", memoryview(b"half")
        raise OSError(28, "No space left on device")

    files = sorted(folder.iterdir())
    monkeypatch.setattr(Contents, "parts", fail_midway)
    with pytest.raises(er.UserError, match="No space"):
        er.index(pl.DataFrame({"name": ["New"], "city": ["Ely"]}), folder)
    assert sorted(folder.iterdir()) == files
    assert verdicts(folder, "Zenith Roofing") == [("c", "match")]


def test_damage_and_newer_formats_are_refused(reference, folder):
    next(folder.glob("view-0*")).write_bytes(b"cut short")
    with pytest.raises(er.UserError, match="damaged"):
        Index(folder)
    (folder / "index.json").write_text('{"format": 99}')
    with pytest.raises(er.UserError, match="format 99"):
        Index(folder)
    er.index(reference, folder, rebuild=True)
    assert verdicts(folder, "Zenith Roofing") == [("c", "match")]


def test_nothing_of_the_users_is_overwritten(reference, folder, tmp_path):
    with pytest.raises(er.UserError, match="holds other files"):
        er.index(reference, tmp_path, rebuild=True)
    with pytest.raises(er.UserError, match="also an input"):
        er.lookup(folder, pl.DataFrame({"name": ["x"]}), output=reference)
    with FileLock(folder / ".lock"), pytest.raises(er.UserError, match="Another er index"):
        er.index(reference, folder)
    with pytest.raises(er.UserError, match="is a file, not an index"):
        Index(reference)
    with pytest.raises(er.UserError, match="first: firm=name, not name=firm"):
        er.lookup(folder, pl.DataFrame({"firm": ["x"]}), on="name=firm")
    with pytest.raises(er.UserError, match="holds no index"):
        Index(tmp_path)
    with pytest.raises(er.UserError, match="no column"):
        er.index(reference, tmp_path / "new", columns="nmae")
    assert not (tmp_path / "new").exists()


def test_columns_that_could_not_be_paired_by_name_are_named(folder):
    queries = pl.DataFrame({"customer": ["Zenith Roofing"], "city": ["Leeds"]})
    with pytest.warns(UserWarning, match="by city only. Not compared: customer of the queries, and name of the index"):
        er.lookup(folder, queries)
    said = []
    er.lookup(folder, queries, on="city", tell=said.append)
    er.lookup(folder, queries.select("city"), tell=said.append)
    assert said == ["1 queries: 0 matched, 1 to review, 0 unmatched."] * 2


def test_lines_set_aside_give_a_warning(reference, tmp_path):
    reference.write_text("Suppliers in March\n\n" + REFERENCE)
    with pytest.warns(UserWarning, match="set aside above the table: line 1"):
        er.index(reference, tmp_path / "index")
    with pytest.warns(UserWarning, match="set aside above the table: line 1"):
        er.lookup(tmp_path / "index", reference)


def test_the_model_is_refused_once_a_feature_has_gone(tmp_path):
    stored = (shipped_folder("models") / "lookup.json").read_text()
    (tmp_path / "lookup.json").write_text(stored.replace("log_shared", "log_vowels"))
    with pytest.raises(er.UserError, match="no longer computed: log_vowels"):
        LookupModel(tmp_path)


def test_a_small_build_gives_a_model_that_prefers_a_typo_to_a_stranger(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "TABLES", 12)
    build.build(tmp_path)
    index = Index(folder)
    typo, stranger = (
        max(LookupModel(tmp_path).odds(each.compared) for each in index.candidates({"name": name}, 1, ""))
        for name in ("zenith roofnig", "zenobia rowing")
    )
    assert typo > 1 > stranger
