"""The manual's examples and notebooks run as written and print what it shows, and its links lead somewhere.

A `text` block right after an `sh` or `python` block is all that the example prints, on standard output and standard
error together. To show less, shorten it in the example itself, with `head` or `grep`.
`REFRESH_DOCS=1 pytest tests/test_docs.py` rewrites those blocks. Then read the diff, and the prose around it.
"""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
LINES = r"(?:(?!```).*\n)*"
EXAMPLE = re.compile(rf"^```(?P<language>sh|python)\n(?P<code>{LINES})```(?:\n+```text\n(?P<shown>{LINES})```)?", re.M)
# The time of day, with any date before it, and how long something took.
TIME = re.compile(r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?|\b[\d.]+ (?:ms|s|seconds)\b")
# A confidence, or another figure below 2 that is no count. Its last digit depends on the machine and the threads.
FRACTION = re.compile(r"(?<![\w.])([01]\.\d+)")
SLACK = Decimal("0.001")


def read(page):
    return page.read_text(encoding="utf-8")


def short(path):
    return str(path.relative_to(ROOT))


def printed_by(example, folder):
    """Both streams, in the order in which a terminal would show them."""
    done = subprocess.run(
        [*RUNNERS[example["language"]], example["code"]],
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", "LOGNAME": "you"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{example['code']}\n{done.stdout}"
    return "".join(f"{line.rstrip()}\n" for line in done.stdout.splitlines())


def agree(shown, printed):
    """Whether two outputs are the same, but for times, the padding of columns and the last digit of a confidence."""
    ours, theirs = (FRACTION.split(TIME.sub("TIME", re.sub(" +", " ", text))) for text in (shown, printed))
    return ours[::2] == theirs[::2] and all(
        abs(Decimal(one) - Decimal(other)) <= SLACK for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )


def check_examples(page, folder, refresh=False):
    text = read(page)
    outputs = [(example, printed_by(example, folder)) for example in EXAMPLE.finditer(text)]
    for example, printed in reversed(outputs):
        if example["shown"] is None:
            continue
        assert printed, f"This prints nothing, so it needs no text block:\n{example['code']}"
        if refresh:
            text = text[: example.start("shown")] + printed + text[example.end("shown") :]
        elif not agree(example["shown"], printed):
            assert printed == example["shown"], f"{example['code']}If this output is right, run with REFRESH_DOCS=1."
    if refresh:
        page.write_text(text, encoding="utf-8")


def anchors(page):
    """The names that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)", re.sub(rf"^```.*\n{LINES}```", "", read(page), flags=re.M), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("data", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("corpus"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=short)
def test_examples_print_what_is_shown(page, folder):
    check_examples(page, folder, refresh=os.environ.get("REFRESH_DOCS") == "1")


@pytest.mark.parametrize(
    ("shown", "printed", "is_same"),
    [
        ("B1,0.9998,match", "B1,0.9997,match", True),
        ("0.97    match", "0.9701  match", True),
        ("09:15:02 Done in 0.4 s", "17:40:59 Done in 12.1 s", True),
        ("B1,0.9998,match", "B1,0.9968,match", False),
        ("B1,0.9998,match", "B1,0.9998,review", False),
        ("39 pairs", "38 pairs", False),
        ("a fee of 0.50", "a fee of 0.51", False),
        ("a fee of 0.50", "a fee of -0.50", False),
        ("2025-03-04", "2025-04-03", False),
        ("one\n", "one\ntwo\n", False),
    ],
)
def test_only_noise_is_forgiven(shown, printed, is_same):
    assert agree(shown, printed) == is_same


def test_a_stale_output_fails_until_it_is_refreshed(tmp_path):
    page = tmp_path / "page.md"
    text = "```sh\necho one\necho two >&2\n```\n\n```text\n{}```\n\nA sample:\n\n```text\nno output\n```\n"
    page.write_text(text.format("one\n"))
    with pytest.raises(AssertionError, match="REFRESH_DOCS"):
        check_examples(page, tmp_path)
    check_examples(page, tmp_path, refresh=True)
    assert read(page) == text.format("one\ntwo\n")
    check_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=short)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert [page.name for page in ROOT.glob("docs/*.md") if page != index and f"]({page.name}" not in read(index)] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=short)
def test_notebooks_run_and_draw_a_plot(path, folder):
    (folder / "notebooks").mkdir()
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": folder / "notebooks"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
