"""One run's parts, and the bridge between its event loop and the threads that do its work."""

import asyncio
import concurrent.futures
import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..board import Board
from ..board.messages import Answer, Question, Submission
from ..definition.crew import Crew
from ..gateway import Gateway
from ..plugin import Outcome, TestRun
from ..threads import in_background
from ..turn import Halt
from ..turn.agent_resources import AgentResources
from ..workspace import Sandbox, Scopes, Tree, toolchain_for
from ..workspace.test_blocks import with_tests_of
from ..workspace.workers import run_began
from .agenda import Agenda
from .graph import Graph, expand, review_tests
from .new_project import stack_of
from .project import OpenProject
from .shared_test_runs import SharedTestRuns
from .state import State

T = TypeVar("T")
Ask = Callable[[Question], str]
"""Puts a question to the user. With choices, the answer starts with one of them, and may go on with a reason."""


@dataclass(frozen=True)
class Services:
    """A task's context calls these functions for work that needs further contexts. Each takes that context first."""

    sandbox: Callable[..., Sandbox]
    set_up: Callable[..., str]
    baseline: Callable[..., TestRun]
    check: Callable[..., Outcome]
    ask: Callable[..., Any]
    attempt: Callable[..., dict[str, str] | None]
    question: Callable[..., Answer]


@dataclass
class Run:
    board: Board
    crew: Crew
    gateway: Gateway
    resources: AgentResources
    services: Services
    ask: Ask | None = None
    recorded: Board | None = None
    """In a replay, the board whose tool results and answers are used."""
    test_runs: SharedTestRuns = field(default_factory=SharedTestRuns)
    graph: Graph = field(default_factory=dict, init=False)
    project: OpenProject = field(init=False)
    """The driver opens it before any work, off the event loop."""

    def __post_init__(self) -> None:
        started = self.board.started
        self.base = Tree(self.board.journal, started.base, started.modes, started.repo.links if started.repo else None)
        self.changed = None if started.change is None else self.base.overlay(started.change)
        """The files with the change that the run was given to judge, if it was given one."""
        self.state = State(self.crew.authority)
        self._folded = 0
        self._scopes: tuple[Graph, Scopes] | None = None
        self._loop = asyncio.get_running_loop()
        self._began = time.monotonic()
        self._halted = False
        self._waits: set[asyncio.Task[Any]] = set()
        self._lock = threading.Lock()
        self._remembered: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    @property
    def is_open(self) -> bool:
        """False if the run stopped before its project could be opened."""
        return hasattr(self, "project")

    def agenda(self) -> Agenda:
        """Catch up with the board. Only the event loop calls this, so the state has one writer."""
        for message in self.board.messages[self._folded :]:
            self.state.apply(message)
            self._folded += 1
        self.graph = expand(self.crew, self.board.started, self.state)
        return Agenda(self.crew, self.graph, self.state, self.gateway.limits.rounds or 0, self.gateway.agent_limits)

    def outputs(self, jobs: Iterable[str]) -> dict[str, Submission]:
        graph = self.graph
        return {name: out for name in jobs if not graph[name].skipped and (out := self.state.current(name))}

    def tree(self, outputs: Mapping[str, Submission]) -> Tree:
        return self.base.overlay(self.changes(outputs))

    def changes(self, outputs: Mapping[str, Submission]) -> dict[str, str | None]:
        """Gather the outputs' files. Where two tasks changed one file, each gives the blocks that it owns."""
        versions: dict[str, dict[str, str | None]] = defaultdict(dict)
        for name, output in outputs.items():
            for path, hashed in output.files.items():
                versions[path][name] = hashed
        return {path: self._combined(path, by_task) for path, by_task in versions.items()}

    def _combined(self, path: str, by_task: dict[str, str | None]) -> str | None:
        if len(by_task) > 1 and self.changed is not None:
            return self.changed.hashes.get(path)
        supplied = [by_task.pop(name) for name in list(by_task) if len(by_task) > 1 and self.fills_in(name)]
        if supplied and supplied[-1] and (own := list(by_task.values())[-1]):
            texts = (Tree(self.board.journal, {path: hashed}).text_or_empty(path) for hashed in (own, supplied[-1]))
            merged = self.scopes().with_supplied_settings(path, *texts)
            return own if merged is None else self.base.store(path, merged)
        tests = by_task.pop(self.scopes().tests_owner(path) or "", None) if len(by_task) > 1 else None
        *_, code = by_task.values()
        if not (tests and code):
            return code
        texts = (Tree(self.board.journal, {path: hashed}).text(path) for hashed in (code, tests))
        return self.base.store(path, with_tests_of(path, *texts))

    def fills_in(self, job: str) -> bool:
        return job in self.graph and self.graph[job].task.fills_in

    def is_small(self, model: str | None) -> bool:
        """Tell whether a model is tiny. It is settled once, so that a run keeps its tactics through a fallback."""
        return self.once(("small", model), lambda: self.gateway.traits(model).small)

    def scopes(self) -> Scopes:
        # The graph is made anew with each reading of the board, and a large change asks once for each of its files.
        graph, known = self.graph, self._scopes
        if known is None or known[0] is not graph:
            known = self._scopes = graph, self._make_scopes()
        return known[1]

    def _make_scopes(self) -> Scopes:
        jobs = [job for job in self.graph.values() if not job.skipped]
        writes = {job.name: job.owns for job in jobs if not job.task.fills_in}
        suppliers = {job.name: job.owns for job in jobs if job.task.fills_in}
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
        planned = stack_of(self.state.current(self.crew.authority), self.board.started.stack).commands.get("test")
        test = self.project.description.test if self.is_open and self.board.started.repo else planned
        supplied = {path for output in self.outputs(suppliers).values() for path in output.files}
        return Scopes(writes, examiners, self.base, test, suppliers, supplied)

    def once(self, key: object, make: Callable[[], T]) -> T:
        """Call `make` once for each key in this process, and return its cached result after that."""
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key not in self._remembered:
                self._remembered[key] = make()
            made: T = self._remembered[key]
            return made

    def on_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Run a function on a daemon thread.

        A pool would not do: turns are many and long, and must not delay an exit.
        """

        def call() -> T:
            try:
                return function(*arguments)
            except Exception:
                raise
            except BaseException as error:  # A plug-in's `sys.exit()` must not end the process.
                raise RuntimeError(f"stopped by {error!r}") from None

        return asyncio.wrap_future(in_background(call))

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the loop and wait for it from a worker thread. Raises `Halt` once the run has stopped."""

        async def tracked() -> T:
            task = asyncio.current_task()
            if self._halted or task is None:
                raise asyncio.CancelledError
            self._waits.add(task)
            run_began.set(self._began)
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
