"""The review page's server: its guard, and the thread that serves it on loopback.

The thread lets it work inside a notebook's event loop too.
"""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from hmac import compare_digest
from threading import Thread

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.types import ASGIApp

from er.errors import UserError
from er.reviewing.answers import ConflictError
from er.reviewing.overview import STATIC, render
from er.reviewing.routes import actions, questions, views
from er.reviewing.session import Review
from er.reviewing.training import Train, Training
from er.tables.ledger import file_name

LOOPBACK = "127.0.0.1"
FAREWELL_SECONDS = 3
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
def serving(review: Review, listener: socket.socket, train: Train) -> Iterator[str]:
    """The page's address, with its token, for as long as the block lasts."""
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    training = Training(review, train)
    config = uvicorn.Config(
        build_app(review, training, port, token),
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
    training.wait()  # which stops at its next step, now that the review has ended


def build_app(review: Review, training: Training, port: int, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, default_response_class=HTMLResponse)
    app.add_middleware(Guard, port=port, token=token)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.include_router(questions(review))
    app.include_router(views(review, training))
    app.include_router(actions(review, training))

    @app.exception_handler(UserError)
    def explain(_: Request, error: UserError) -> Response:
        return PlainTextResponse(str(error), 409 if isinstance(error, ConflictError) else 400)

    @app.get("/")
    def page() -> str:
        return render("page.html", token=token, names=[file_name(review.inputs.left), file_name(review.inputs.right)])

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
