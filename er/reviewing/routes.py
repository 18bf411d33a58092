"""What the page can ask of its server. Fragments of HTML go out, and what a person decides comes in as JSON."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field

from er.fields.comparison import OTHER, Role
from er.matching import shipped_model
from er.reviewing import lists, question, ticks
from er.reviewing.answers import Answers, ConflictError, Verdict
from er.reviewing.overview import overview, render
from er.reviewing.rows import row_numbers, table_of
from er.reviewing.session import Review, Snapshot
from er.reviewing.training import Training, what_changed
from er.tables.ledger import file_name
from er.tables.reconciliation import reconcile_balances
from er.tables.workbook import write_result
from er.workspace.aliases import TypedAliases
from er.workspace.close import close_period
from er.workspace.periods import Periods

MOST_FOUND = 6


class Ticks(BaseModel):
    role: Role
    id: str
    ticked: list[str] = Field(min_length=1)


class Answer(BaseModel):
    verdicts: list[Verdict] = Field(min_length=1)
    seen: list[int] = []


class Alias(BaseModel):
    phrase: str
    party: str | None = None  # None removes it, and an empty one turns off a learned alias


class Closing(BaseModel):
    name: str
    comment: str = ""
    revision: str = ""  # that of the figures which the person has seen


def _located(review: Review, role: Role, row_id: str, *others: str) -> tuple[Snapshot, int, list[int]]:
    """The snapshot, and there the numbers of a row and of some rows of the other table."""
    snapshot = review.snapshot()
    own, other = (table_of(snapshot.run.inputs, each) for each in (role, OTHER[role]))
    return snapshot, row_numbers(own, [row_id])[0], row_numbers(other, list(others)) if others else []


def _names(snapshot: Snapshot) -> dict[str, str]:
    return {table.label: file_name(table) for table in (snapshot.run.inputs.left, snapshot.run.inputs.right)}


def questions(review: Review) -> APIRouter:
    router = APIRouter()

    @router.get("/next")
    def ask_next() -> str:
        snapshot = review.snapshot()
        said = {"unsure": snapshot.to_review["verdict"].count(), "closed": snapshot.run.inputs.period.name}
        return render("question.html", question=question.next_question(snapshot), **said)

    @router.get("/question")
    def ask_about(role: Role, id: str, first: str | None = None) -> str:
        snapshot, row, others = _located(review, role, id, *filter(None, [first]))
        return render("question.html", question=question.question_about(snapshot, role, row, *others))

    @router.get("/alike")
    def ask_about_alike(role: Role, id: str) -> str:
        snapshot, row, _ = _located(review, role, id)
        return render("alike.html", candidates=question.alike_candidates(snapshot, role, row))

    @router.get("/partners")
    def find_partners(role: Role, id: str, query: str, start: int = 0) -> str:
        snapshot, row, _ = _located(review, role, id)
        found = lists.found_rows(snapshot, OTHER[role], query).tolist()
        page = lists.Page.at(start, len(found), MOST_FOUND)
        shown = question.candidates(snapshot, role, [(row, each) for each in found[page.start : page.end]])
        return render("partners.html", candidates=shown, page=page)

    @router.post("/sums")
    def add_up(said: Ticks) -> str:
        snapshot, row, ticked = _located(review, said.role, said.id, *said.ticked)
        return render("sums.html", group=ticks.ticked_group(snapshot, said.role, row, ticked), names=_names(snapshot))

    @router.post("/choice")
    def move_or_split(said: Ticks) -> str:
        """Empty if there is nothing to choose."""
        snapshot, row, ticked = _located(review, said.role, said.id, *said.ticked)
        choice = ticks.choice(snapshot, said.role, row, ticked)
        return render("choice.html", choice=choice, names=_names(snapshot)) if choice else ""

    return router


def views(review: Review, training: Training) -> APIRouter:
    router = APIRouter()

    @router.get("/state", response_class=JSONResponse)
    def state() -> dict[str, Any]:
        snapshot = review.snapshot()
        return {
            "verdicts": snapshot.verdicts.height,
            "doubtful": snapshot.to_review.height,
            "unsure": snapshot.to_review["verdict"].count(),
            "revision": str(snapshot.revision),
            "closed": snapshot.run.inputs.period.name,
            "model": snapshot.run.model.name,
            "trained": snapshot.run.model is not shipped_model(),
            "updating": snapshot.is_stale,
            "training": training.is_running,
            "training_status": training.status,
            "trouble": review.trouble,
        }

    @router.get("/rows")
    def list_rows(query: str = "", which: lists.Which = "unmatched", left: int = 0, right: int = 0) -> str:
        return render("rows.html", **lists.row_lists(review.snapshot(), query, which, {"left": left, "right": right}))

    @router.get("/verdicts")
    def list_verdicts(query: str = "", which: str = "", start: int = 0) -> str:
        snapshot = review.snapshot()
        past = review.store.past(snapshot.run.inputs)
        return render("verdicts.html", **lists.verdict_list(snapshot, past, query, which, start))

    @router.get("/differences")
    def list_differences(start: int = 0) -> str:
        snapshot = review.settled()
        return render("differences.html", names=_names(snapshot), **lists.difference_list(snapshot, start))

    @router.get("/aliases")
    def list_aliases() -> str:
        return render("aliases.html", aliases=lists.alias_list(review))

    @router.get("/overview")
    def show_overview() -> str:
        snapshot = review.snapshot()
        figures = overview(snapshot.run.inputs, snapshot.decided, snapshot.labels)
        return render("progress.html", overview=figures, checks=snapshot.spot_checks, model=snapshot.run.model.name)

    @router.get("/period")
    def show_period() -> str:
        snapshot = review.settled()
        inputs = snapshot.run.inputs
        found = reconcile_balances(snapshot.run.result(), inputs)
        waiting = snapshot.to_review.height
        return render("period.html", found=found, period=inputs.period, waiting=waiting, revision=snapshot.revision)

    @router.get("/result.{extension}")
    def download(extension: Literal["csv", "xlsx"]) -> Response:
        run = review.settled().run
        with TemporaryDirectory() as folder:
            path = Path(folder, f"result.{extension}")
            write_result(path, run.result(), run.inputs)
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), headers=headers, media_type="application/octet-stream")

    return router


def actions(review: Review, training: Training) -> APIRouter:
    """These write to the workspace."""
    router = APIRouter(default_response_class=JSONResponse)
    answers = Answers(review.store, lambda: review.inputs, review.settings.cardinality)

    @router.post("/verdicts")
    def record(answer: Answer) -> dict[str, int | None]:
        return {"batch": answers.save(answer.verdicts, answer.seen)}

    @router.post("/undo")
    def undo(batch: Annotated[int, Body(embed=True, ge=1, lt=2**63)]) -> dict[str, int]:
        return {"replaced": answers.undo(batch)}

    @router.post("/withdraw")
    def withdraw(number: Annotated[int, Body(embed=True, ge=1, lt=2**63)]) -> str:
        answers.withdraw(number)
        return "The verdict is taken back."

    @router.post("/alias")
    def set_alias(alias: Alias) -> str:
        before, stored = review.settled(), TypedAliases(review.workspace)
        if alias.party is None:
            stored.remove(alias.phrase)
        else:
            stored.add(alias.phrase, alias.party)
        return f"The alias is {'saved' if alias.party else 'removed'}. {what_changed(before, review.settled())}"

    @router.post("/close")
    def close(closing: Closing) -> str:
        snapshot = review.settled()
        if closing.revision != str(snapshot.revision):
            raise ConflictError("Not closed: the result has changed meanwhile. Check these figures, then close again.")
        _, said = close_period(snapshot.run, closing.name.strip(), review.workspace, comment=closing.comment or None)
        review.settled()
        return " ".join(said)

    @router.post("/reopen")
    def reopen(closing: Closing) -> str:
        Periods(review.workspace).reopen(closing.name, review.inputs.period.books, comment=closing.comment or None)
        review.settled()
        return f"Reopened {closing.name}."

    @router.post("/retrain")
    def retrain() -> None:
        training.start()

    return router
