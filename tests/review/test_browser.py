import shutil

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import er
from er.learning.synthetic import generate
from er.matching.inputs import read_inputs
from er.settings import Settings

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.fail("These tests need Chromium on PATH. `make test` installs it, as does `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the security policy, or a request to another place."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(sent.url))
        yield page
    assert faults == []


def press(page, *keys):
    for key in keys:
        settle(page)
        page.keyboard.press(key)
    settle(page)


def settle(page):
    expect(page.locator("#question")).to_have_attribute("aria-busy", "false")


def asked(page):
    """The ids of the record and the note on the screen."""
    settle(page)
    return tuple(sorted(page.locator(each).first.get_attribute("data-id") for each in (".question", ".candidate")))


def open_row(page, row_id):
    settle(page)
    page.get_by_role("button", name="Rows").click()
    page.get_by_label("Find any row").fill(row_id)
    expect(page.locator("#row-list")).to_contain_text("found")
    page.get_by_role("button", name=f"Open {row_id}", exact=True).click()
    settle(page)


def search(page, text):
    press(page, "/")
    page.keyboard.type(text)
    press(page, "Enter")


def test_keys_give_verdicts_and_undo_takes_them_back_even_after_a_reload(serve, page):
    client = serve()
    page.goto(client.address)
    given = []
    for key, verdict in (("a", "match"), ("r", "no_match"), ("u", "unsure")):
        given.append((*asked(page), verdict))
        press(page, key)
        expect(page.locator("#said")).to_contain_text("Saved")
    assert set(given) <= set(client.verdicts())
    assert client.review.store.history()["confidence"].is_between(0, 1).all()
    page.reload()
    press(page, "z")
    assert asked(page) == given[2][:2]
    assert given[2] not in client.verdicts()
    press(page, "z", "z")
    assert client.verdicts() == []


def test_a_partner_found_by_hand_replaces_the_suggested_one(serve, page):
    client = serve()
    page.goto(client.address)
    open_row(page, "N10")
    expect(page.locator("#subject mark.agrees").first).to_have_text("Fenwick Glazing")
    search(page, "interest")  # its r, n and a are typed, not taken as verdicts
    assert client.verdicts() == []
    press(page, "a")
    assert set(client.verdicts()) == {("B37", "N10", "match"), ("B11", "N10", "no_match")}


def test_a_split_payment_is_gathered_from_several_searches(serve, page):
    client = serve()
    page.goto(client.address)
    open_row(page, "B37")
    for text in ("window cleaner", "marlow"):
        search(page, text)
        press(page, " ")
    expect(page.locator("#sum")).to_contain_text("add up to 890.00, which is 886.83 more")
    press(page, "a")
    page.get_by_role("button", name="Overview").click()
    expect(page.locator(".tile.match")).to_contain_text("2 confirmed by a person")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    result = pl.read_csv(download.value.path(), infer_schema=False).filter(left_id="B37")
    assert result.select("right_id", "decision").sort("right_id").rows() == [("N19", "match"), ("N39", "match")]
    assert result["group"].null_count() == 0


def test_spot_checks_are_marked_and_counted(serve, page):
    client = serve(threshold=0.5)
    page.goto(client.address)
    for _ in range(10):
        settle(page)
        if page.locator(".question").get_attribute("data-kind") == "spot_check":
            break
        press(page, "u")
    expect(page.locator(".why")).to_contain_text("Spot check")
    press(page, "a")
    page.get_by_role("button", name="Overview").click()
    expect(page.locator("#precision")).to_contain_text("1 right, 0 wrong, 0 unsure")
    expect(page.locator("#precision")).to_contain_text("between 2.5% and 100%")


def test_a_verdict_that_cannot_be_stored_is_not_shown_as_saved(serve, page):
    client = serve()
    page.goto(client.address)
    before = asked(page)
    client.review.workspace.write_text("a file stands where the workspace should")
    press(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("Cannot create the workspace")
    expect(page.locator("#said")).not_to_contain_text("Saved")
    assert asked(page) == before


def test_markup_in_cells_ids_headers_and_file_names_stays_text(serve, page, tmp_path):
    left, right = tmp_path / "<img src=x>.csv", tmp_path / "notes.csv"
    ids = [f'"{MARKUP}', "b"]
    bank = {"id": ids, "amount": ["12.50", "80.10"], f"payee {MARKUP}": [f"Ada Quill {MARKUP}", "Bo Marsh"]}
    pl.DataFrame(bank).write_csv(left)
    pl.DataFrame({"note": [f"paid Ada Quill £12.50 {MARKUP}", "sent Bo Marsh £80.10 for tickets"]}).write_csv(right)
    client = serve(read_inputs(left, right, Settings()))
    page.goto(client.address)
    open_row(page, "1")
    search(page, "quill")
    expect(page.locator("#subject")).to_contain_text(MARKUP)
    expect(page.locator(".candidate").first).to_contain_text(f"Ada Quill {MARKUP}")
    assert page.locator("body img, body script").count() == 0
    press(page, "a")
    assert client.verdicts() == [(ids[0], "1", "match")]
    er.match(left, right, report=tmp_path / "report.html", workspace=client.review.workspace)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("header")).to_contain_text(left.name)
    assert page.locator("img, script").count() == 0


def test_the_report_is_one_file_whose_totals_tie_back_to_the_bank(page, demo_files, tmp_path):
    result = er.match(*demo_files, report=tmp_path / "report.html", workspace=tmp_path)
    requests = []
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert requests == [page.url]
    assert str(demo_files[0].parent) not in page.content()
    expect(page.locator(".tile.match strong")).to_have_text(str(result.filter(decision="match").height))
    net = pl.read_csv(demo_files[0])["amount"].sum()
    expect(page.locator("tr.all").first.locator("td")).to_contain_text(["40", f"{net:,.2f}"])
    expect(page.locator("tr.current td").first).to_have_text(str(result.filter(decision="match").height))
    expect(page.locator("svg rect.match").last).to_be_visible()


def test_retrain_says_what_it_lacks_then_trains_on_the_verdicts(page, tmp_path, monkeypatch):
    scenario = generate(3, 120, "notes")
    tables = tmp_path / "left.parquet", tmp_path / "right.parquet"
    scenario.left.write_parquet(tables[0])
    scenario.right.write_parquet(tables[1])
    true = scenario.truth.select("left_id", "right_id").unique("left_id", maintain_order=True)
    true = true.unique("right_id", maintain_order=True).head(40)
    wrong = true.with_columns(pl.col("right_id").reverse(), verdict=pl.lit("no_match"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)

    def retrain(outcome):
        page.get_by_role("button", name="Retrain").click()
        expect(page.get_by_role("button", name="Retrain")).to_be_enabled(timeout=600_000)
        expect(page.locator("#outcome")).to_contain_text(outcome)

    def use_page(address):
        page.goto(address)
        settle(page)
        page.get_by_role("button", name="Overview").click()
        retrain("Too few")
        er.audit(*tables, pl.concat([true.with_columns(verdict=pl.lit("match")), wrong]), workspace=tmp_path)
        expect(page.locator("#state")).to_contain_text(f"{2 * true.height} saved")
        with monkeypatch.context() as remote:
            remote.setenv("MLFLOW_TRACKING_URI", address.split("/?")[0])
            retrain("Nothing was sent")
        retrain("v1")
        raise KeyboardInterrupt

    er.review(*tables, workspace=tmp_path, ready=use_page)
    assert er.models(tmp_path).select("model", "tables").rows() == [("v1", f"{tables[0]} and {tables[1]}")]
