"""The review page's server: its routes, its guard, and the thread that serves it on loopback.

Fragments of HTML go out, and verdicts come in as JSON. The thread lets it work inside a notebook's event loop too.
"""

import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hmac import compare_digest
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Body, FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.types import ASGIApp

from er.errors import UserError
from er.matching import result_table, shipped_model
from er.reviewing.answers import Answers, ConflictError, Verdict
from er.reviewing.overview import STATIC, overview, render, title
from er.reviewing.question import OTHER, Finder, Role, candidates, next_question, question, show_row, table_of
from er.reviewing.queue import DOUBTFUL
from er.reviewing.session import Review
from er.tables.workbook import write_result

LOOPBACK = "127.0.0.1"
FAREWELL_SECONDS = 3
MOST_FOUND, MOST_LISTED = 6, 25
LARGEST_BODY = 1_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def listen(port: int = 0) -> socket.socket:
    """Port 0 takes any free one."""
    if not 0 <= port <= 65535:
        raise UserError(f"The port must be between 0 and 65535, not {port}.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"Cannot listen on port {port}: {cause}. Leave out --port to take a free one.") from None


@contextmanager
def serving(review: Review, listener: socket.socket, retrain: Callable[[], str]) -> Iterator[str]:
    """The page's address, with its token, for as long as the block lasts."""
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    config = uvicorn.Config(
        build_app(review, port, token, retrain),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=FAREWELL_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="er-review-server", daemon=True)
    with review:
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{port}/?token={token}"
        finally:
            server.should_exit = True
            thread.join()


def build_app(review: Review, port: int, token: str, retrain: Callable[[], str]) -> FastAPI:
    """`retrain` trains on the workspace's verdicts, and says what came of it."""
    app = FastAPI(openapi_url=None, default_response_class=HTMLResponse)
    app.add_middleware(Guard, port=port, token=token)
    app.mount("/static", StaticFiles(directory=STATIC))
    inputs, training = review.inputs, Lock()
    answers = Answers(review.store, inputs, review.settings.cardinality)
    finders = {role: Finder(table_of(inputs, role)) for role in OTHER}

    def check_row(role: Role, row: int) -> None:
        if not 0 <= row < len(table_of(inputs, role).ids):
            raise UserError(f"{title(table_of(inputs, role))} has no such row.")

    @app.exception_handler(UserError)
    def explain(_: Request, error: UserError) -> Response:
        return PlainTextResponse(str(error), 409 if isinstance(error, ConflictError) else 400)

    @app.get("/")
    def page() -> str:
        return render("page.html", token=token, names=[title(inputs.left), title(inputs.right)])

    @app.get("/state", response_class=JSONResponse)
    def state() -> dict[str, Any]:
        snapshot = review.snapshot()
        return {
            "verdicts": snapshot.verdicts.height,
            "doubtful": snapshot.queue.filter(kind=DOUBTFUL).height,
            "revision": snapshot.revision,
            "model": snapshot.run.model.name,
            "trained": snapshot.run.model is not shipped_model(),
            "updating": snapshot.is_stale,
            "trouble": review.trouble,
        }

    @app.get("/next")
    def ask_next() -> str:
        snapshot = review.snapshot()
        return render("question.html", question=next_question(snapshot), model=snapshot.run.model.name)

    @app.get("/question")
    def ask_about(role: Role, row: int) -> str:
        check_row(role, row)
        snapshot = review.snapshot()
        return render("question.html", question=question(snapshot, role, row), model=snapshot.run.model.name)

    @app.get("/partners")
    def find_partners(role: Role, row: int, query: str) -> str:
        check_row(role, row)
        snapshot = review.snapshot()
        found = finders[OTHER[role]].find(query, snapshot.decided.pairs[OTHER[role]])
        shown = candidates(snapshot, role, row, found[:MOST_FOUND].tolist(), [])
        return render("partners.html", candidates=shown, count=len(found))

    @app.get("/rows")
    def list_rows(query: str = "") -> str:
        snapshot, tables = review.snapshot(), {}
        for role, finder in finders.items():
            found = finder.find(query, snapshot.decided.pairs[role])
            rows = [show_row(snapshot, role, row) for row in found[:MOST_LISTED].tolist()]
            tables[finder.table.label] = {"name": title(finder.table), "count": len(found), "rows": rows}
        return render("rows.html", tables=[tables["left"], tables["right"]], query=query.strip())

    @app.get("/overview")
    def show_overview() -> str:
        snapshot = review.snapshot()
        figures = overview(inputs, snapshot.decided)
        return render("progress.html", overview=figures, checks=snapshot.spot_checks, model=snapshot.run.model.name)

    @app.post("/verdicts", response_class=JSONResponse)
    def record(verdicts: Annotated[list[Verdict], Body(min_length=1)]) -> dict[str, int | None]:
        return {"batch": answers.save(verdicts)}

    @app.post("/undo", response_class=JSONResponse)
    def undo(batch: Annotated[int, Body(embed=True, ge=1, lt=2**63)]) -> dict[str, int]:
        return {"replaced": answers.undo(batch)}

    @app.post("/retrain", response_class=PlainTextResponse)
    def train() -> str:
        if not training.acquire(blocking=False):
            raise UserError("Training is already running.")
        try:
            outcome = retrain()
            review.settled()
        finally:
            training.release()
        return outcome

    @app.get("/result.{extension}")
    def download(extension: Literal["csv", "xlsx"]) -> Response:
        result = result_table(inputs, review.settled().decided.pairs)
        with TemporaryDirectory() as folder:
            path = Path(folder, f"result.{extension}")
            write_result(path, result, inputs)
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), headers=headers, media_type="application/octet-stream")

    return app


class Guard(BaseHTTPMiddleware):
    """Only the person who started the server may use it, and only from its own page.

    The token travels in the address, as a cookie would go to every other port of this machine too.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        super().__init__(app)
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.token = token

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._refusal(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if host not in self.hosts:
            return PlainTextResponse("This page answers only at the address that er review printed.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not compare_digest(request.query_params.get("token", "").encode(), self.token.encode()):
            return PlainTextResponse("Open the whole address that er review printed, with its token.", 403)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            return PlainTextResponse(f"A request must state its length, of {LARGEST_BODY:,} bytes at most.", 413)
        return None
