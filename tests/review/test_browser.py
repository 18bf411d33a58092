import re
import shutil
from random import Random
from threading import Event
from zipfile import ZipFile

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import er
from er.learning.synthetic import generate
from er.learning.synthetic.private_ledger import private_ledger
from er.settings import Settings
from er.tables.inputs import read_inputs

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    # The headless shell is Chromium without its toolbars, which the whole browser builds again for every test.
    names = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    chromium = next(filter(None, map(shutil.which, names)), None)
    if chromium is None:
        pytest.fail("These tests need Chromium on PATH. `make test` installs it, as does `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def patient_page(browser):
    """Fails the test on a script error, a breach of the security policy, or a request to another place."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(sent.url))
        yield page
    assert faults == []


@pytest.fixture
def page(patient_page):
    """Does not wait for a person to see each question."""
    patient_page.context.add_init_script(
        "const later = setTimeout; setTimeout = (work, ms) => later(work, ms === 400 ? 0 : ms)"
    )
    return patient_page


@pytest.fixture(scope="module")
def paired():
    """Every row has a plain partner, so every question comes with a tick."""
    paid = {"Reed Clinic": "81.40", "Wong Bakery": "12.35", "Norby Gas": "57.18", "Ashby Garage": "240.90"}
    bank = pl.DataFrame({"id": list("abcd"), "date": "2025-03-14", "amount": paid.values(), "payee": paid.keys()})
    notes = pl.DataFrame({"note": [f"{payee} {amount} on 14 March 2025" for payee, amount in paid.items()]})
    return read_inputs(bank, notes, Settings())


def press(page, *keys):
    for key in keys:
        settle(page)
        page.keyboard.press(key)
    settle(page)


def settle(page):
    page.wait_for_function("() => $('#question[aria-busy]') && !$('[aria-busy=true]')", polling=50)


def asked(page):
    """The ids of the record and the note on the screen."""
    settle(page)
    shown = [page.locator(each).first for each in (".question", ".candidate")]
    return tuple(
        each.get_attribute("data-id")
        for each in sorted(shown, key=lambda it: it.get_attribute("data-role") != "record")
    )


def open_row(page, row_id):
    settle(page)
    page.get_by_role("button", name="Rows").click()
    page.get_by_label("Find any row").fill(row_id)
    expect(page.locator("#rows .content")).to_contain_text("found")
    page.get_by_role("button", name=f"Open {row_id}", exact=True).click()
    settle(page)


def search(page, text):
    press(page, "/")
    page.keyboard.type(text)
    press(page, "Enter")


def test_keys_give_verdicts_and_undo_takes_them_back_even_after_a_reload(serve, page, paired):
    client = serve(paired)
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
    expect(page.locator("#sum")).to_contain_text("2 rows of notes.csv")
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


def test_a_verdict_that_cannot_be_stored_is_not_shown_as_saved(serve, page, paired):
    client = serve(paired)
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
        expect(page.locator("#training")).to_contain_text(outcome, timeout=600_000)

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
        expect(page.locator("#training")).to_contain_text(re.compile("your result", re.IGNORECASE))
        expect(page.locator("#training")).not_to_contain_text("threshold 0")
        raise KeyboardInterrupt

    er.review(*tables, workspace=tmp_path, ready=use_page)
    assert er.models(tmp_path).select("model", "tables").rows() == [("v1", f"{tables[0]} and {tables[1]}")]


@pytest.fixture
def tabs(page):
    """Opens a tab for each server, all on the question about one row."""

    def open_tabs(row_id, *clients):
        pages = [page, page.context.new_page()]
        for tab, client in zip(pages, clients, strict=True):
            tab.goto(client.address)
            open_row(tab, row_id)
        return pages

    return open_tabs


@pytest.mark.parametrize("servers", [1, 2])
def test_a_second_tab_that_answers_differently_is_told_and_may_then_overrule(serve, tabs, servers):
    client = serve()
    first, second = tabs("N10", client, client if servers == 1 else serve())
    press(first, "a")
    press(second, "r")
    expect(second.get_by_role("alert")).to_contain_text(re.compile("Not saved.* confirmed B11 with N10"))
    expect(second.locator(".candidate").first).to_contain_text("Confirmed by")
    assert client.review.store.history()["verdict"].to_list() == ["match"]
    press(second, "r")
    assert client.verdicts() == [("B11", "N10", "no_match")]
    press(first, "z")
    expect(first.get_by_role("alert")).to_contain_text("Nothing to undo")
    expect(first.locator("#said")).not_to_contain_text("Undone")
    assert client.verdicts() == [("B11", "N10", "no_match")]


def test_a_stale_tab_cannot_give_a_note_a_second_payment(serve, tabs):
    bank = pl.DataFrame({"id": ["B1", "B2"], "date": ["2025-03-03", "2025-03-04"], "amount": "250.00", "payee": "Reed"})
    notes = pl.DataFrame({"id": ["N1"], "note": ["paid Reed 250 on 3 March 2025"]})
    client = serve(read_inputs(bank, notes, Settings()))
    first, second = tabs("N1", client, client)
    press(first, "a")
    given = client.verdicts()
    press(second, "ArrowDown", "a")
    expect(second.get_by_role("alert")).to_contain_text("Not saved")
    assert client.verdicts() == given and len(confirmed(client)) == 1


def test_the_same_answer_in_two_tabs_is_stored_once_and_undone_by_the_tab_that_stored_it(serve, tabs):
    client = serve()
    first, second = tabs("N10", client, client)
    press(first, "a")
    press(second, "a")
    expect(second.locator("#said")).to_contain_text("Already saved")
    press(second, "z")
    expect(second.get_by_role("alert")).to_contain_text("Nothing to undo")
    assert client.review.store.history().height == 1
    press(first, "z")
    expect(first.locator("#said")).to_contain_text("Undone")
    assert client.verdicts() == []


def test_a_verdict_from_er_audit_is_not_overruled_unseen(serve, page, demo_files):
    client = serve()
    page.goto(client.address)
    open_row(page, "N10")
    verdict = (*asked(page), "no_match")
    frame = pl.DataFrame([verdict], ["left_id", "right_id", "verdict"], orient="row")
    er.audit(*demo_files, frame, who=MARKUP, workspace=client.review.workspace)
    press(page, "a")
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP} rejected")
    assert client.verdicts() == [verdict]


def answers_given(page, client):
    settle(page)
    return client.review.store.history()["batch"].n_unique()


def test_a_double_click_or_a_held_key_answers_one_question_however_late_it_repeats(serve, page, paired):
    client = serve(paired)
    page.goto(client.address)
    settle(page)
    page.get_by_role("button", name="Accept").hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        assert answers_given(page, client) == 1
    for _ in range(3):
        page.keyboard.down("r")
        assert answers_given(page, client) == 2


def test_a_key_that_comes_as_the_next_question_appears_does_not_answer_it(serve, patient_page, paired):
    client, page = serve(paired), patient_page
    page.clock.install()
    page.goto(client.address)
    first = asked(page)
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    with page.expect_response("**/next?*"):
        page.keyboard.press("a")
    page.wait_for_function("() => !busy")
    page.keyboard.press("a")
    page.clock.resume()
    assert answers_given(page, client) == 1
    assert asked(page) != first
    press(page, "a")
    assert answers_given(page, client) == 2


def test_an_open_page_follows_training_and_a_rollback(serve, page, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    bank, notes, truth = private_ledger(240)
    client = serve(read_inputs(bank, notes, Settings()), threshold=None)
    workspace = client.review.workspace
    page.goto(client.address)
    settle(page)
    page.get_by_role("button", name="Overview").click()

    def downloaded():
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        er.match(bank, notes, workspace=workspace, output=tmp_path / "result.csv")
        assert download.value.path().read_text() == (tmp_path / "result.csv").read_text()
        return download.value.path().read_text()

    er.train(bank, notes, labels=truth, workspace=workspace)
    expect(page.locator("#state")).to_contain_text("model v1")
    trained = downloaded()
    er.models(workspace, rollback=True)
    assert downloaded() != trained
    expect(page.locator("#state")).not_to_contain_text("model v1")


def click(page, name):
    settle(page)
    page.get_by_role("button", name=name).first.click()
    settle(page)


def ticked(page):
    return page.locator(".candidate:has(:checked)").evaluate_all("cards => cards.map((card) => card.dataset.id)")


def confirmed(client):
    return {(left, right) for left, right, verdict in client.verdicts() if verdict == "match"}


def test_a_real_double_click_saves_one_answer_though_the_next_question_comes_between_its_clicks(
    serve, patient_page, paired
):
    client, page = serve(paired), patient_page
    page.goto(client.address)
    settle(page)
    page.get_by_role("button", name="Accept").dblclick(delay=200)
    assert answers_given(page, client) == 1


def test_a_tick_by_mouse_takes_the_place_of_the_suggestion_and_further_ones_add_to_it(serve, page, books):
    client = serve(books)
    page.goto(client.address)
    open_row(page, "N4")
    assert ticked(page) == ["B7"]
    page.locator("#search").fill("birch")
    page.get_by_role("checkbox", name="B3").check()
    expect(page.locator("#plan")).to_have_text("Accept saves: N4 matches B3, not B7.")
    page.get_by_role("checkbox", name="B4").check()
    expect(page.locator("#sum")).to_contain_text("The currencies differ")
    page.get_by_role("checkbox", name="B4").uncheck()
    click(page, "Accept")
    assert set(client.verdicts()) == {("B3", "N4", "match"), ("B7", "N4", "no_match")}


def test_a_second_instalment_joins_the_confirmed_one_and_can_be_rejected_alone(serve, page, books):
    client = serve(books)
    client.judge("B1", "N1")
    page.goto(client.address)
    open_row(page, "N1")
    search(page, "damson")
    press(page, "r")
    open_row(page, "N1")
    search(page, "20 June")
    expect(page.locator("#sum")).to_contain_text("No difference")
    press(page, "a")
    assert set(client.verdicts()) == {("B1", "N1", "match"), ("B2", "N1", "match"), ("B7", "N1", "no_match")}


def test_a_row_that_is_confirmed_elsewhere_is_moved_or_split_only_by_choice(serve, page, books):
    client = serve(books)
    client.judge("B8", "N5")
    page.goto(client.address)
    open_row(page, "N4")
    search(page, "elder")
    press(page, "a")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("B8 with N5.*-100.00.*2 rows.*58.10", re.DOTALL))
    press(page, "r", "Escape")
    assert client.verdicts() == [("B8", "N5", "match")]
    for choice, pairs in (("Move", {("B8", "N4")}), ("Split", {("B8", "N4"), ("B8", "N5")})):
        search(page, "elder")
        press(page, "a")
        click(page, choice)
        assert confirmed(client) == pairs
        press(page, "z")
        assert confirmed(client) == {("B8", "N5")}


def test_an_unsure_pair_still_counts_and_is_found_and_changed_among_the_verdicts(serve, page, books):
    client = serve(books)
    client.judge("B7", "N5", "no_match")
    page.goto(client.address)
    open_row(page, "N4")
    waiting = client.review.settled().decided.pairs.filter(decision="review").height
    press(page, "u")
    expect(page.locator("#state")).to_contain_text(f"{waiting} to review (1 unsure)")
    click(page, "Verdicts")
    page.get_by_label("Show").select_option("Unsure")
    expect(page.locator("#verdicts li")).to_have_text([re.compile("Marked unsure.*Damson", re.DOTALL)])
    click(page, "Change N4")
    press(page, "a")
    click(page, "Verdicts")
    page.get_by_label("Show").select_option("Rejected")
    click(page, "Change N5")
    assert (asked(page), ticked(page)) == (("B7", "N5"), [])
    press(page, "u")
    assert set(client.verdicts()) == {("B7", "N4", "match"), ("B7", "N5", "unsure")}


def test_alike_pairs_are_accepted_at_once_and_an_unticked_one_stays_open(serve, page, paired):
    client = serve(paired)
    page.goto(client.address)
    click(page, "List 4 alike pairs")
    page.get_by_role("checkbox", name="2 with b").uncheck()
    press(page, "a")
    assert sorted(client.verdicts()) == [("a", "1", "match"), ("c", "3", "match"), ("d", "4", "match")]
    assert asked(page) == ("b", "2")
    press(page, "z")
    assert (client.verdicts(), len(ticked(page))) == ([], 4)


def test_every_unmatched_row_can_be_reached_and_the_mouse_leads_back(serve, page):
    bank = pl.DataFrame({"id": [f"B{n}" for n in range(66)], "amount": [f"-{100 + 7 * n}.31" for n in range(66)]})
    bank = bank.with_columns(date=pl.lit("2025-03-14"), payee=pl.format("Shop {}", "id"))
    client = serve(read_inputs(bank, pl.DataFrame({"note": ["Shop B0 100.31 on 14 March 2025"]}), Settings()))
    page.goto(client.address)
    first = asked(page)
    for name in ("Rows", "Next", "Next"):
        click(page, name)
    expect(page.locator(".pager")).to_contain_text("51 to 65 of 65")
    click(page, "Open B65")
    click(page, "Back to the queue")
    assert asked(page) == first
    click(page, "Rows")
    expect(page.locator(".pager")).to_contain_text("51 to 65 of 65")


def test_the_alarm_of_a_lost_connection_clears_and_the_answer_can_be_given_again(serve, page, books):
    client = serve(books)
    page.goto(client.address)
    open_row(page, "N4")
    page.context.set_offline(True)
    press(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    page.context.set_offline(False)
    expect(page.locator("#alert")).to_be_hidden()
    expect(page.locator("#said")).to_contain_text("Not saved")
    press(page, "a")
    assert confirmed(client) == {("B7", "N4")}


def test_a_reloaded_page_follows_the_training_that_runs(serve, page, books):
    may_end, runs = Event(), []

    def train(progress):
        with progress.stage("Learning"):
            runs.append(may_end.wait(60))
        return "Promoted."

    client = serve(books, retrain=train)
    page.goto(client.address)
    click(page, "Overview")
    click(page, "Retrain")
    page.reload()
    click(page, "Overview")
    expect(page.locator("#training")).to_contain_text("Learning")
    expect(page.get_by_role("button", name="Retrain")).to_be_disabled()
    client.send("/retrain", {})
    may_end.set()
    expect(page.locator("#training")).to_contain_text("the same matches as before")
    assert runs == [True]


CLIPPED = """() => [...document.querySelectorAll("td, th, dd, button")].filter((each) => {
  const [own, card] = [each, each.closest(".card") ?? document.body].map((box) => box.getBoundingClientRect());
  return own.right > Math.min(card.right, innerWidth);
}).map((each) => each.textContent)"""


def test_no_amount_of_the_report_is_cut_off_at_any_width(page, tmp_path):
    bank = pl.DataFrame({"amount": ["-91250000000.25", "73400000000.25"], "payee": ["Reed Clinic", "Wong Bakery"]})
    notes = pl.DataFrame({"note": ["Paid Reed Clinic IDR 91,250,000,000.25", "Norby Gas IDR 5,000,000"]})
    er.match(bank, notes, report=tmp_path / "report.html", workspace=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("tr.all").first).to_contain_text("-91,250,000,000.25")
    for width in (375, 780, 1000, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(CLIPPED) == []


def test_a_printed_profile_has_every_typo_and_its_bars(page, tmp_path):
    names = ["".join(Random(seed).choices("abcdefghijklmnop", k=9)) for seed in range(41)]
    typos = [f"{name[:4]}z{name[5:]}" for name in names]
    er.profile(pl.DataFrame({"payee": names * 8 + typos}), report=tmp_path / "profile.html")
    page.goto((tmp_path / "profile.html").as_uri())
    page.emulate_media(media="print")
    assert page.locator("tr", has_text="→").count() == 41
    is_hiding = "(box) => box.scrollHeight > box.clientHeight + 1"
    assert page.evaluate(f"[...document.querySelectorAll('section :is(div, table)')].filter({is_hiding}).length") == 0
    expect(page.locator(".bar").first).to_have_css("print-color-adjust", "exact")


def test_a_month_is_finished_on_the_page(serve, page, books):
    client = serve(books)
    page.goto(client.address)
    open_row(page, "N4")
    click(page, "Add alias")
    expect(page.get_by_label("means this party")).to_have_value("Damson Grocers")
    page.get_by_label("This phrase").fill(MARKUP)
    press(page, "Enter", "c")
    page.keyboard.type("a run")  # its a, r, u and n are typed, not taken as verdicts
    press(page, "Enter")
    click(page, "Rows")
    page.get_by_label("Find any row").fill("fee")
    click(page, "No partner for B9")
    press(page, "Enter")
    expect(page.locator("#rows li")).to_contain_text(["Cleared by a person"])
    held = client.review.store.current(client.review.inputs).select("left_id", "right_id", "verdict", "comment")
    assert held.rows() == [(None, "N4", "no_partner", "a run"), ("B9", None, "no_partner", None)]
    click(page, "Undo")
    assert len(client.verdicts()) == 1
    click(page, "Aliases")
    expect(page.locator("#aliases li")).to_contain_text([MARKUP])
    click(page, "Period")
    click(page, "Close the period")
    page.get_by_label("Name, such as").fill("06:2025")
    press(page, "Enter")
    expect(page.get_by_role("dialog")).to_contain_text("cannot name a period")
    page.get_by_label("Name, such as").fill("June")
    page.get_by_role("button", name="Close it").dblclick()
    with page.expect_download() as download:
        click(page, "Download its workbook")
    assert download.value.suggested_filename == "June.xlsx"
    assert b"June, closed by" in b"".join(map((book := ZipFile(download.value.path())).read, book.namelist()))
    assert er.close(history=True, workspace=client.review.workspace).height == 1
    page.set_viewport_size({"width": 375, "height": 700})
    for view in ("Period", "Rows", "Verdicts", "Overview"):
        click(page, view)
        assert page.evaluate(CLIPPED) == []


def test_the_match_weights_follow_the_candidate_and_show_cells_as_text(serve, page):
    bank = pl.DataFrame({"id": ["a", "b"], "amount": ["81.40", "12.35"], "payee": [f"Reed {MARKUP}", "Wong Bakery"]})
    notes = pl.DataFrame({"id": ["x", "y"], "note": ["Reed 81.40", "Wong Bakery 12.35"]})
    page.goto(serve(read_inputs(bank, notes, Settings())).address)
    open_row(page, "x")
    weights = page.locator("#weights")
    expect(weights.locator("tr", has_text="same amount").locator(".for rect")).to_be_visible()
    expect(weights).to_contain_text("Reed <img src=x")
    search(page, "Wong")
    expect(weights.locator("tr", has_text="12.35 / 81.40").locator(".against rect")).to_be_visible()
    press(page, "w")
    expect(weights).to_be_hidden()
