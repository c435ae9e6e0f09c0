"""`crew view`: the report of every run, live, for a browser on this machine, with a way to speak to the run."""

import functools
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ..board import Board, JournalError
from ..board.messages import UserMessage
from ..board.views import ending
from ..errors import CrewError, UsageError
from .next_steps import commands_for
from .page import index_page, index_sections, report_page, run_sections
from .record import summary
from .runs import Runs, listing
from .timeline import timeline

LOOPBACK = "127.0.0.1"
BOARDS_KEPT = 8
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


LARGEST_BODY = 200_000


class Speaker(Protocol):
    """Carries what the user says on the page to a run. Both methods raise `CrewError`."""

    def say(self, run: str, text: str, to: str | None = None) -> UserMessage: ...

    def answer(self, run: str, said: str, *, question: int | None = None) -> None:
        """Answer a paused run's question, and have it go on."""


class _Said(BaseModel):
    text: str
    to: str = ""
    question: int | None = None
    """This is the id of the question that the text answers. Without one, the text is a plain message."""


class _Pages:
    def __init__(self, runs: Runs, speaker: Speaker, token: str) -> None:
        self._runs, self._speaker = runs, speaker
        self._token = token
        self._board = functools.lru_cache(BOARDS_KEPT)(runs.board)
        # A board must not grow while a page is drawn from it.
        self._lock = threading.Lock()

    def index(self, request: Request) -> Response:
        return HTMLResponse(index_page(self._records(), str(self._runs), self._token))

    def index_changes(self, request: Request) -> Response:
        return JSONResponse({"sections": index_sections(self._records(), str(self._runs), self._token)})

    def run(self, request: Request) -> Response:
        with self._reading(request) as (run, board, running):
            record = summary(board, running=running)
            return HTMLResponse(report_page(board, record, commands_for(self._runs, run), token=self._token))

    def run_changes(self, request: Request) -> Response:
        try:
            after = int(request.query_params.get("after", 0))
        except ValueError:
            raise HTTPException(400, "`after` must be the number of a message.") from None
        with self._reading(request) as (run, board, running):
            shown_running = request.query_params.get("status") == "running"
            if after == len(board.messages) and shown_running == (running and not ending(board)):
                return Response(status_code=204)
            sections = run_sections(board, summary(board, running=running), commands_for(self._runs, run), is_live=True)
            return JSONResponse({"sections": sections, "timeline": timeline(board, after)})

    async def say(self, request: Request) -> Response:
        _require_own_page(request)
        try:
            said = _Said.model_validate_json(await request.body())
        except ValidationError:
            raise HTTPException(400, "Send JSON with `text`, and perhaps `to` or `question`.") from None
        try:
            await run_in_threadpool(self._pass_on, request, said)
        except CrewError as error:
            return PlainTextResponse("; ".join(filter(None, [error.message, error.hint])), 409)
        return Response(status_code=204)

    def _pass_on(self, request: Request, said: _Said) -> None:
        if said.question is None:
            self._speaker.say(self._named(request), said.text, said.to or None)
        else:
            self._speaker.answer(self._named(request), said.text, question=said.question)

    def _named(self, request: Request) -> str:
        run: str = request.path_params["run"]
        if run not in self._runs.ids():
            raise HTTPException(404, "There is no such run.")
        return run

    def _records(self) -> list[dict[str, Any]]:
        return list(listing(self._runs, reversed(self._runs.ids())))

    @contextmanager
    def _reading(self, request: Request) -> Iterator[tuple[str, Board, bool]]:
        run = self._named(request)
        with self._lock:
            running, board = self._runs.running(run), self._board(run)
            board.refresh()
            yield run, board, running


def _require_own_page(request: Request) -> None:
    """Refuse a request that is not JSON of a bounded size from our own page.

    The token may have been seen in an address bar, so a page of any other origin is refused even with it.
    """
    headers = request.headers
    is_own = headers.get("origin") == f"http://{headers['host']}"
    if not is_own or headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "Only the page of `crew view` may speak to a run. From a script, use `crew say`.")
    length = headers.get("content-length", "")
    if headers.get("content-type") != "application/json" or not length.isdecimal() or int(length) > LARGEST_BODY:
        raise HTTPException(400, f"Send application/json, of {LARGEST_BODY:,} bytes at most.")


def application(runs: Runs, speaker: Speaker, token: str) -> Starlette:
    async def guard(request: Request, proceed: RequestResponseEndpoint) -> Response:
        # The token goes in each address, because a browser would hand a cookie to every other port of this machine too.
        if secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
            response = await proceed(request)
        else:
            response = PlainTextResponse("Open the address that `crew view` printed, with its token.", 403)
        response.headers.update(HEADERS)
        return response

    pages = _Pages(runs, speaker, token)
    return Starlette(
        routes=[
            Route("/", pages.index),
            Route("/changes", pages.index_changes),
            Route("/runs/{run}", pages.run),
            Route("/runs/{run}/changes", pages.run_changes),
            Route("/runs/{run}/say", pages.say, methods=["POST"]),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"], www_redirect=False),
            Middleware(BaseHTTPMiddleware, dispatch=guard),
        ],
        exception_handlers={JournalError: lambda request, error: PlainTextResponse(str(error), 503)},
    )


def serve(runs: Runs, speaker: Speaker, port: int, announce: Callable[[str, str], None]) -> None:
    """Serve until interrupted. `announce` gets the origin and the token, once connections are taken."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror}", "leave out --port to get a free one"
        ) from error
    with listener:
        token = secrets.token_urlsafe(24)
        # No access log: each address holds the token.
        config = uvicorn.Config(
            application(runs, speaker, token), log_level="warning", access_log=False, lifespan="off", ws="none"
        )
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}", token)
        uvicorn.Server(config).run(sockets=[listener])
