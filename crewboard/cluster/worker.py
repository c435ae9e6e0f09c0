"""A worker takes runs from the queue, keeps its lease, and takes over the runs of dead workers.

DBOS calls `_take` on a thread for each workflow. The runs themselves share one event loop, on a thread of its own, so
that neither a busy loop nor a database that is down keeps the worker from its heartbeat or from a signal.
"""

import asyncio
import math
import os
import secrets
import shutil
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from dbos import DBOS, DBOSPortableJSONSerializer

from ..api.batch import allow_open_files
from ..api.options import Options
from ..board import JournalError
from ..errors import UsageError
from ..gateway import Pool
from ..turn import load_crewai
from ..workspace import choose_sandbox
from . import liveness, queue
from .admission import Admission
from .claimed_run import work_on
from .database import Address, Database
from .schema import require_schema

T = TypeVar("T")
OnEvent = Callable[[str, str, str], None]
"""This callback gets an event's name, its run's id or "", and a line about it, on any thread."""

DEFAULT_CONCURRENCY = 4
POLL_SECONDS = 0.5
_LEAVING_SECONDS = 5.0


class Worker:
    """Works on a cluster's runs. A process can have only one, as DBOS is a singleton.

    The constructor raises `CrewError` for whatever would keep it from working.
    """

    def __init__(
        self, url: str, options: Options, on_event: OnEvent, *, lease: float, trusted: Sequence[str] = ()
    ) -> None:
        if not 1 <= lease < math.inf:
            raise UsageError("the lease must be at least 1 second")
        # The id is never the same twice, as DBOS would take a second process with one id for a restart.
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._address, self._lease, self._on_event = Address(url), lease, on_event
        self._pool = Pool()
        self._admission = Admission(options | {"pool": self._pool}, trusted)
        self._database = Database(self._address, math.inf)
        require_schema(self._database, create=True)
        outage = Database(self._address, math.inf, lambda text: on_event("outage", "", f"{text}; waiting for it"))
        self._heartbeat = liveness.Heartbeat(outage, self.id, lease)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="runs", daemon=True).start()
        self._on_loop(choose_sandbox(allow_none=not options.get("sandbox", True)))
        self._scratch = self._admission.settings.out / f".worker-{self.id}"
        try:
            self._scratch.mkdir(parents=True)
        except OSError as error:
            raise UsageError(f"cannot write in {self._scratch.parent}: {error.strerror}", "give --out DIR") from None
        self._run_tasks: dict[str, asyncio.Task[Any]] = {}
        self._draining, self._stopped = threading.Event(), threading.Event()

    def start(self, concurrency: int | None = None) -> None:
        """Begin to take runs. `concurrency` is the queue's, and so every worker's; None leaves it as it is."""
        load_crewai()  # Now, as it would starve the heartbeat for seconds.
        self._heartbeat.beat()
        self._every_beat(self._renew)
        # DBOS gets a ready engine, so that it holds no URL with a password that it might log.
        engine = sqlalchemy.create_engine(
            "postgresql+psycopg://", creator=self._connect_for_dbos, pool_size=2, max_overflow=0
        )
        DBOS(
            config={
                "name": queue.APPLICATION,
                "system_database_engine": engine,
                "application_version": queue.PROTOCOL,
                "executor_id": self.id,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )

        @DBOS.workflow(name=queue.WORKFLOW, max_recovery_attempts=None)
        def take_run(run: str) -> None:
            self._take(run)

        DBOS.listen_queues([queue.QUEUE])
        DBOS.launch()
        registered = DBOS.register_queue(
            queue.QUEUE,
            worker_concurrency=concurrency or DEFAULT_CONCURRENCY,
            polling_interval_sec=POLL_SECONDS,
            on_conflict="always_update" if concurrency else "never_update",
        )
        at_once = registered.worker_concurrency or DEFAULT_CONCURRENCY
        allow_open_files(at_once)
        self._every_beat(self._reap)
        self._on_event("ready", "", f"{self.id} takes up to {at_once} runs at once from {self._address}")

    def drain(self, seconds: float, hurry: threading.Event) -> None:
        """Take no more runs, wait for those under way for `seconds` or until `hurry` is set, and requeue the rest."""
        self._draining.set()
        self._on_event("draining", "", f"taking no more runs; waiting up to {seconds:g} s for {len(self._run_tasks)}")
        waiting = _in_background(lambda: DBOS.destroy(workflow_completion_timeout_sec=math.ceil(seconds) + 60))
        deadline = time.monotonic() + seconds
        while waiting.is_alive() and time.monotonic() < deadline and not hurry.wait(0.05):
            pass
        self._stopped.set()
        # If the database is down, the lease runs out instead.
        _in_background(self._leave_cluster).join(_LEAVING_SECONDS)
        with suppress(OSError):
            self._scratch.rmdir()
        self._on_event("stopped", "", f"{self.id} has stopped")

    def _connect_for_dbos(self) -> Any:
        connection = self._address.connect()
        # A worker that freezes inside one of DBOS's transactions must not keep its locks.
        limit = str(int(self._lease * 1000))
        connection.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [limit])
        connection.commit()
        return connection

    def _take(self, run: str) -> None:
        holder = secrets.token_hex(8)
        if not (claim := self._retry_until_done(lambda: queue.claim(self._database, run, self.id, holder))):
            return
        self._on_event("took", run, "taken over" if claim.takeovers else "taken")
        folder, record, fault = self._scratch / holder / run, None, "taken away"
        try:
            record = self._on_loop(self._drive(claim, folder))
        except Exception as error:
            fault = str(error)
        log = b""
        with suppress(OSError):
            log = (folder / "run.log").read_bytes()
        settled = self._retry_until_done(lambda: queue.settle(self._database, claim, record, log))
        if not settled:
            self._on_event("lost", run, "no longer this worker's")
        elif record:
            self._on_event(record["status"], run, f"{record['status']}: {record['reason']}")
        else:
            self._on_event("error", run, f"error: {fault}")
        # An error's hint may point to the log there.
        if not (settled and record and record["status"] == "error"):
            shutil.rmtree(folder.parent, ignore_errors=True)

    async def _drive(self, claim: queue.Claim, folder: Path) -> dict[str, Any]:
        task = asyncio.current_task()
        assert task is not None
        self._run_tasks[claim.holder] = task
        try:
            return await work_on(claim, self.id, self._database, self._admission, folder)
        finally:
            del self._run_tasks[claim.holder]

    def _renew(self) -> None:
        # The tasks are listed before the database is asked, or a run claimed in between would seem lost.
        run_tasks = self._run_tasks.copy()
        held = self._heartbeat.beat(draining=self._draining.is_set())
        for holder, task in run_tasks.items():
            if held.get(holder, True):
                self._loop.call_soon_threadsafe(_cancel_once, task)

    def _reap(self) -> None:
        if self._heartbeat.steady() and not self._draining.is_set():
            for run in liveness.reap(self._database, self.id, DBOS.recover_workflows):
                self._on_event("requeued", run, "queued again, as its worker has died")

    def _leave_cluster(self) -> None:
        for run in liveness.leave(self._database, self.id):
            self._on_event("requeued", run, "handed back")

        async def close() -> None:
            for task in (tasks := list(self._run_tasks.values())):
                _cancel_once(task)
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._pool.close()

        self._on_loop(close())

    def _every_beat(self, action: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stopped.wait(self._lease / liveness.BEATS_PER_LEASE):
                try:
                    action()
                except Exception as error:
                    self._on_event("fault", "", self._address.describe(error))

        _in_background(repeat)

    def _retry_until_done(self, move: Callable[[], T]) -> T:
        """Retry a change to the queue until it succeeds.

        Giving up would leave the run with a live worker that does not drive it.
        """
        while True:
            try:
                return move()
            except JournalError as error:
                self._on_event("fault", "", str(error))
                time.sleep(self._lease)

    def _on_loop(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


def _cancel_once(task: asyncio.Task[Any]) -> None:
    """Cancel a task unless it is being cancelled: a second time would cut short the saving that the first began."""
    if not task.cancelling():
        task.cancel()


def _in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
