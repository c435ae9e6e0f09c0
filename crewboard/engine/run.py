"""One run's parts, and the bridge between its event loop and the threads that do its work."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..board import Board
from ..board.messages import Question, Submission
from ..definition.crew import Crew
from ..gateway import Gateway
from ..turn import Halt
from ..turn.equipment import Equipment
from ..workspace import Sandbox, Scopes, Tree, toolchain_for
from .agenda import Agenda
from .graph import Graph, expand, review_tests
from .state import State

T = TypeVar("T")
Ask = Callable[[Question], str]
"""Puts a question to the user. With choices, the answer starts with one of them, and may go on with a reason."""


@dataclass
class Run:
    board: Board
    crew: Crew
    gateway: Gateway
    sandbox: Sandbox
    equipment: Equipment
    ask: Ask | None = None
    recorded: Board | None = None
    """In a replay, the board whose tool results and answers are used."""
    graph: Graph = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        started = self.board.started
        self.base = Tree(self.board.journal, started.base, started.modes)
        self.state = State(self.crew.authority)
        self._folded = 0
        self._loop = asyncio.get_running_loop()
        self._halted = False
        self._waits: set[asyncio.Task[Any]] = set()
        self._lock = threading.Lock()
        self._remembered: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def agenda(self) -> Agenda:
        """Catch up with the board. Only the event loop calls this, so the state has one writer."""
        for message in self.board.messages[self._folded :]:
            self.state.apply(message)
            self._folded += 1
        self.graph = expand(self.crew, self.board.started, self.state)
        return Agenda(self.crew, self.graph, self.state, self.gateway.limits.rounds or 0)

    def outputs(self, jobs: Iterable[str]) -> dict[str, Submission]:
        graph = self.graph
        return {name: out for name in jobs if not graph[name].skipped and (out := self.state.current(name))}

    def tree(self, outputs: Mapping[str, Submission]) -> Tree:
        return self.base.overlay({path: hashed for out in outputs.values() for path, hashed in out.files.items()})

    def scopes(self) -> Scopes:
        jobs = [job for job in self.graph.values() if not job.skipped]
        writes = {job.name: job.owns for job in jobs}
        examiners = {
            check.against: job.name
            for job in jobs
            for check in job.checks
            if check.against and check.against != job.name and job.task.agent
        }
        for job in jobs:
            own = self.outputs([job.name]).get(job.name)
            # Unless it writes tests of its own, a job may not steer the runner of a reviewer's test either.
            if (
                (tried := review_tests(self.state, job.name))
                and own
                and not any(map(toolchain_for(own.files).is_test, own.files))
            ):
                examiners.setdefault(job.name, tried[0].task)
        repo = self.board.started.repo
        return Scopes(writes, examiners, self.base, repo.test_command if repo else None)

    def once(self, key: object, make: Callable[[], T]) -> T:
        """What `make` returns, worked out once in this process."""
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key not in self._remembered:
                self._remembered[key] = make()
            made: T = self._remembered[key]
            return made

    def on_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """A daemon thread, not one of a pool: turns are many and long, and must not hold up an exit."""
        future: concurrent.futures.Future[T] = concurrent.futures.Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Exception as error:
                    future.set_exception(error)
                except BaseException as error:  # A plug-in's `sys.exit()` must not end the process.
                    future.set_exception(RuntimeError(f"stopped by {error!r}"))

        threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
        return asyncio.wrap_future(future)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """From a worker thread: run a coroutine on the loop. Raises `Halt` once the run has stopped."""

        async def tracked() -> T:
            task = asyncio.current_task()
            if self._halted or task is None:
                raise asyncio.CancelledError
            self._waits.add(task)
            try:
                return await coroutine
            finally:
                self._waits.discard(task)

        with contextlib.closing(coroutine):
            if self._halted:
                raise Halt
            try:
                return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()
            except concurrent.futures.CancelledError:
                raise Halt from None

    async def halt(self) -> None:
        """Abort every call and command in flight."""
        self._halted = True
        waits = list(self._waits)
        for task in waits:
            task.cancel()
        await asyncio.gather(*waits, return_exceptions=True)
