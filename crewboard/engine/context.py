"""What tools, checks and arbiters get: a thin front over a view of the board, files, commands and services."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ..board import digest
from ..board.messages import ARBITER, RUNNER, Answer, Message, Stack, Submission
from ..definition.crew import Effort
from ..plugin import Changes, Outcome, Project, Ran, TestRun, Variation
from ..workspace import Repetition, Toolchain, apply_edit, toolchains
from .audience import hears_message
from .commands import TaskCommands
from .files import TaskFiles
from .graph import Job
from .new_project import described, stack_of
from .run import Run
from .view import BoardView

T = TypeVar("T", bound=BaseModel)
_LATER = "Later, the user added this, which holds where it differs:"


class TaskContext:
    """This class implements `crewboard.Context`. `key` sets this piece of work apart in the journal."""

    def __init__(
        self,
        run: Run,
        job: Job,
        sees: Iterable[str],
        *,
        key: str,
        author: str = RUNNER,
        against: str | None = None,
        about: int | None = None,
        instead: Mapping[str, Submission] | None = None,
        off_record: bool = False,
        gate: int | None = None,
        most_seconds: float = math.inf,
    ) -> None:
        self.current_run, self.job, self.key, self.author = run, job, key, author
        later = [
            f"{_LATER}\n{each.text}"
            for each in run.state.said
            if author in (RUNNER, ARBITER) or hears_message(job, each, run.graph, run.state)
        ]
        self.request = "\n\n".join([run.board.started.request, *later])
        self.task, self.item, self.against = job.name, job.item, against
        self.is_at_the_gate = gate is not None
        self.view = BoardView(run, job.name, sees, instead, about, off_record)
        self.outputs = self.view.outputs
        self.files = TaskFiles(run, job.name, self.outputs)
        self.commands = TaskCommands(run, job.name, self.files, lambda: run.services.sandbox(self), gate, most_seconds)

    @property
    def authority(self) -> Submission | None:
        return self.outputs.get(self.current_run.crew.authority or "")

    @property
    def effort(self) -> Effort:
        return self.current_run.gateway.settings.effort or "medium"

    @property
    def given(self) -> Submission | None:
        change = self.current_run.board.started.change
        return None if change is None else Submission(files=change)

    @property
    def toolchains(self) -> Mapping[str, Toolchain]:
        return toolchains()

    @property
    def project(self) -> Project:
        project = self.current_run.project.description
        return project if project.is_repository else described(project, self.stack)

    @property
    def stack(self) -> Stack:
        return stack_of(self.authority, self.current_run.board.started.stack)

    @property
    def model(self) -> str | None:
        """The model of the agent at work or, for a check, of the task's agent. None is the run's own."""
        agents = self.current_run.crew.agents
        agent = agents.get(self.author) or agents.get(self.job.task.agent or "")
        return agent.model if agent else None

    @property
    def small(self) -> bool:
        staffed = self.author != RUNNER or self.job.task.agent is not None
        return staffed and self.current_run.is_small(self.model)

    def board(self) -> Sequence[Message]:
        return self.view.messages()

    def output(self, task: str | None = None) -> Submission | None:
        return self.outputs.get(task or self.task)

    def note(self, text: str, **data: Any) -> int:
        return self.view.note(text, data)

    def paths(self, task: str | None = None) -> list[str]:
        if task is None:
            return sorted(self.files.tree)
        submitted = self.outputs[task].files if task in self.outputs else {}
        files = self.files.changes.snapshot() if task == self.task else submitted
        return sorted(path for path, hashed in files.items() if hashed)

    def read(self, path: str, *, original: bool = False, version: Submission | None = None) -> str:
        base = self.current_run.base
        return self.files.read(path, base.overlay(version.files) if version else base if original else self.files.tree)

    def edit(self, path: str, old: str, new: str, *, everywhere: bool = False) -> None:
        self.files.write(path, apply_edit(self.read(path), old, new, everywhere=everywhere))

    def write(self, path: str, content: str | None) -> None:
        self.files.write(path, content)

    def move(self, path: str, to: str) -> None:
        self.files.move(path, to)

    def run(
        self,
        command: str | Sequence[str],
        changes: Changes | None = None,
        *,
        without: Collection[str] = (),
        timeout: float = 60,
        whole_output: bool = False,
    ) -> Ran:
        return self.commands.run(command, self.files.with_changes(changes, without), timeout, whole_output)

    def test(
        self,
        targets: Sequence[str] = (),
        changes: Changes | None = None,
        *,
        without: Collection[str] = (),
        timeout: float = 60,
        repeat: int = 0,
        vary: Collection[Variation] = (),
    ) -> TestRun:
        tree = self.files.with_changes(changes, without)
        repetition = Repetition(repeat, tuple(sorted(vary))) if repeat else None
        return self.commands.test(self.project.test, tree, targets, timeout, repetition, watch=not changes)

    def shell(self, command: str, *, timeout: float = 60, before: bool = False) -> Ran:
        return self.commands.shell(command, timeout, self.key, before=before)

    def baseline(self) -> TestRun:
        return self.current_run.services.baseline(self)

    def set_up(self) -> str:
        return self.current_run.services.set_up(self)

    def check(self) -> Outcome:
        return self.current_run.services.check(self)

    def ask(
        self,
        prompt: str,
        answer: type[T],
        *,
        model: str | None = None,
        temperature: float | None = None,
        shell: bool = False,
    ) -> T:
        value: T = self.current_run.services.ask(self, prompt, answer, model, temperature, shell)
        return value

    def attempt(self, task: str, number: int) -> dict[str, str] | None:
        return self.current_run.services.attempt(self, task, number)

    def question(self, text: str, *, to: str = "user", choices: Sequence[str] = (), optional: bool = False) -> Answer:
        key = f"{self.key}/ask/{digest(to, text, list(choices))}"
        return self.current_run.services.question(self, key, text, to, tuple(choices), optional)
