"""Serve the review page on loopback, from a thread, so that it also works inside a notebook's event loop."""

import os
import secrets
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn

from er.errors import UserError
from er.reviewing.app import build_app
from er.reviewing.session import Review

LOOPBACK = "127.0.0.1"
FAREWELL_SECONDS = 3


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
