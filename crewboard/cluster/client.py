"""The submitter's side: handing runs to the workers, and waiting for them. No key or setting leaves this machine."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..api.batch import FINISHED, BatchInterrupted, BatchResult, Outcome
from ..api.batch_entries import Entry
from ..api.driver import Interrupted
from ..api.options import INTERRUPTED, Options, Result, flags, read_limits
from ..api.starting import RunRequest, begin, new_id
from ..api.user_input import answer_question, post_message
from ..board import Board, Journal, SqliteJournal
from ..board.messages import Message, UserMessage
from ..errors import CrewError
from ..report.next_steps import Commands
from ..settings import load_settings
from . import queue
from .fetching import fetch
from .journal import UserJournal, store
from .runs import DatabaseRuns

POLL_SECONDS = 0.25
PAUSING_SECONDS = 10.0
"""An interrupted submitter waits this long for the workers to pause its runs."""


class Client:
    """Submits runs to a cluster, and fetches each into the folder `out` when it stops.

    Of the `options`, only the model, its address, the effort and the limits are sent with a run.
    """

    def __init__(self, runs: DatabaseRuns, options: Options) -> None:
        settings = load_settings(flags(options))
        self.runs, self.out = runs, settings.out
        self._secrets = [*settings.secrets(), *runs.database.address.secrets]
        self._asked: dict[str, Any] = read_limits(options.get("limits")).model_dump(exclude_none=True)
        self._asked |= {name: getattr(settings, name) for name in ("model", "base_url") if options.get(name)}
        self._asked |= {"effort": settings.effort} if settings.effort else {}

    def submit(self, run_request: RunRequest, run: str | None = None, key: str | None = None) -> str:
        """Queue a new run, and return its id. If one has that `key` already, return that one's."""
        run = run or new_id(run_request)
        with closing(SqliteJournal(":memory:", create=True)) as draft:
            board = self._board(draft)
            board.post_all(begin(run_request, run, draft, self.out))
            hashes = store(self.runs.database, map(draft.get, board.started.contents))
            queue.submit(self.runs.database, run, draft.entries(), hashes, self._asked, key)
        return (key and self.runs.with_key(key)) or run

    def resume(self, run: str) -> None:
        """Queue a run again, unless it is accepted or under way."""
        record = self.runs.summary(run)
        if record["status"] == "running" and self._asked:
            raise CrewError(f"{run} is under way, so its model and limits cannot change", "resume it once it stops")
        if record["status"] not in ("accepted", "running"):
            queue.resume(self.runs.database, run, self._asked, len(self.runs.board(run).messages))

    def say(self, run: str, text: str, to: str | None = None) -> UserMessage:
        """Add a message to a run, which its worker finds at the next step. A paused run stays paused."""
        board = self._board(UserJournal(self.runs.database, run))
        return post_message(board, text, to, Commands(run, database=str(self.runs), out=self.out))

    def answer(self, run: str, said: str, *, approval: bool = False, question: int | None = None) -> None:
        """Answer the question that a run waits for, and queue it again."""
        entries = self.runs.board(run).journal.entries()
        with closing(SqliteJournal(":memory:", create=True)) as draft:
            draft.append(1, entries)
            answer_question(self._board(draft), said, approval=approval, question=question)
            if not queue.resume(self.runs.database, run, self._asked, len(entries), draft.entries(len(entries))):
                raise CrewError(f"{run} is under way, so the answer was not taken", "answer once it has paused")

    async def follow(self, run: str, after: int = 0, watcher: Callable[[Message], None] | None = None) -> Result:
        """Give `watcher` a run's messages past `after` until it stops, then fetch it. Cancelling pauses the run."""
        board = self.runs.board(run)
        if watcher:
            for message in board.messages[after:]:
                watcher(message)
            board.watch(watcher)
        try:
            while await asyncio.to_thread(self.runs.running, run):
                board.refresh()
                await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError:
            await self._pause([run])
            raise Interrupted(replace(fetch(self.runs, run, self.out), exit_code=INTERRUPTED)) from None
        board.refresh()
        return fetch(self.runs, run, self.out)

    def enter(self, entry: Entry) -> tuple[str, bool]:
        """Submit or resume the run for a batch's line. Return its id, and whether it had finished already."""
        if (run := self.runs.with_key(entry.key)) is None:
            return self.submit(entry.run_request, entry.new_id(), entry.key), False
        status = self.runs.summary(run)["status"]
        if status not in (*FINISHED, "running"):
            self.resume(run)
        return run, status in FINISHED

    async def batch(
        self, entries: Sequence[Entry], concurrency: int | None, on_outcome: Callable[[Outcome], None]
    ) -> BatchResult:
        """Keep `concurrency` runs submitted, or else all, and fetch each as it stops. Cancelling pauses them."""
        waiting, under_way = list(reversed(entries)), dict[str, Entry]()
        outcomes: dict[str, Outcome] = {}

        def collect(run: str, entry: Entry, skipped: bool = False) -> None:
            outcomes[entry.key] = self._outcome(run, entry, skipped)
            on_outcome(outcomes[entry.key])

        try:
            while waiting or under_way:
                while waiting and len(under_way) < (concurrency or len(entries)):
                    run, finished = self.enter(entry := waiting.pop())
                    if finished:
                        collect(run, entry, skipped=True)
                    else:
                        under_way[run] = entry
                    await asyncio.sleep(0)
                await asyncio.sleep(POLL_SECONDS if under_way else 0)
                for run in sorted(under_way.keys() - await asyncio.to_thread(self.runs.unstopped, list(under_way))):
                    collect(run, under_way.pop(run))
                    await asyncio.sleep(0)
        except asyncio.CancelledError:
            await self._pause(under_way)
            for run, entry in under_way.items():
                outcomes[entry.key] = Outcome(entry.line, self.runs.summary(run))
            told = [outcomes.get(e.key) or Outcome.unstarted(e, "paused", "not started: interrupted") for e in entries]
            raise BatchInterrupted(BatchResult(told, interrupted=True)) from None
        return BatchResult([outcomes[entry.key] for entry in entries])

    def _outcome(self, run: str, entry: Entry, skipped: bool) -> Outcome:
        try:
            return Outcome(entry.line, fetch(self.runs, run, self.out).summary, self.out / run, skipped)
        except (CrewError, OSError) as error:
            told = {"status": "error", "reason": f"it was not fetched: {error}", "hint": getattr(error, "hint", "")}
            return Outcome(entry.line, self.runs.summary(run) | told)

    async def _pause(self, runs: Collection[str]) -> None:
        queue.pause(self.runs.database, runs)
        deadline = time.monotonic() + PAUSING_SECONDS
        while self.runs.unstopped(runs) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)

    def _board(self, journal: Journal) -> Board:
        board = Board(journal)
        board.hide(self._secrets)
        return board
