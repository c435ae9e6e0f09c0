"""The context that tools, checks and arbiters get: one task's view of the run, fixed when the work began."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ..board import digest
from ..board.messages import RUNNER, Answer, Evidence, Message, ModelCall, Started, Submission, ToolCall
from ..errors import Mistake, Trespass
from ..plugin import Changes, Outcome, Ran, TestRun
from ..workspace import Sandbox, Toolchain, Tree, apply_edit, clean_path, run_tests, toolchains
from .graph import Job, review_tests
from .run import Run

T = TypeVar("T", bound=BaseModel)


class Desk:
    """Implements `crewboard.Context`."""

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
        most_seconds: float = math.inf,
    ) -> None:
        """`sees` names the visible jobs, and `instead` stands in for some of their outputs.

        `key` sets this piece of work apart in the journal. Evidence is posted in reply to the message `about`.
        `most_seconds` shortens the time that any run of tests may take.
        """
        self.engine, self.job, self.key, self.author, self.about = run, job, key, author, about
        self.outputs = run.outputs(sees) | dict(instead or {})
        own = self.outputs.get(job.name)
        self.changes: dict[str, str | None] = dict(own.files) if own else {}
        self.notes: list[str] = []
        self._off_record, self._most_seconds = off_record, most_seconds
        self._shown: dict[str, str] = {}
        self._laid: tuple[dict[str, str | None], Tree] | None = None
        self.request = run.board.started.request
        self.task, self.item, self.against = job.name, job.item, against
        self._others = run.tree({name: out for name, out in self.outputs.items() if name != job.name})

    @property
    def authority(self) -> Submission | None:
        return self.outputs.get(self.engine.crew.authority or "")

    @property
    def toolchains(self) -> Mapping[str, Toolchain]:
        return toolchains()

    @property
    def small(self) -> bool:
        agents = self.engine.crew.agents
        agent = agents.get(self.author) or agents.get(self.job.task.agent or "")
        return agent is not None and self.engine.gateway.traits(agent.model).small

    @property
    def tree(self) -> Tree:
        # Laying over costs as much as the repository is large, and a search reads every file.
        if self._laid is None or self._laid[0] != self.changes:
            self._laid = dict(self.changes), self._others.overlay(self.changes | self._shown)
        return self._laid[1]

    def board(self) -> Sequence[Message]:
        def visible(message: Message) -> bool:
            if isinstance(message, ModelCall | ToolCall):
                return False
            return (
                isinstance(message, Started) or self.task in (message.task, message.to) or message.task in self.outputs
            )

        return [message for message in list(self.engine.board.messages) if visible(message)]

    def output(self, task: str | None = None) -> Submission | None:
        return self.outputs.get(task or self.task)

    def paths(self, task: str | None = None) -> list[str]:
        if task is None:
            return sorted(self.tree)
        files = self.changes if task == self.task else self.outputs[task].files if task in self.outputs else {}
        return sorted(path for path, hashed in files.items() if hashed)

    def read(self, path: str, *, original: bool = False, version: Submission | None = None) -> str:
        base = self.engine.base
        tree = base.overlay(version.files) if version else base if original else self.tree
        path = path if path in tree else clean_path(path)
        if path not in tree:
            raise Mistake(f"There is no file {path}.")
        return tree.text(path)

    def edit(self, path: str, old: str, new: str) -> None:
        self.write(path, apply_edit(self.read(path), old, new))

    def write(self, path: str, content: str | None) -> None:
        base = self.engine.base
        try:
            path = path if path in base else clean_path(path)
            self.engine.scopes().permit(self.task, path, content)
        except Mistake as mistake:
            raise Trespass(str(mistake)) from None
        if any(path == each.subject for name in self.engine.graph for each in review_tests(self.engine.state, name)):
            raise Trespass(f"You may not change {path}: it is a reviewer's test.")
        if "\0" in (content or ""):
            raise Mistake(f"{path} would hold a NUL character. Only text can be written.")
        hashed = None if content is None else self.tree.store(path, self.engine.board.redact(content))
        # A clash with a file that this task cannot see would otherwise surface only at delivery.
        self.engine.tree(self.engine.outputs(self.engine.graph)).overlay({**self.changes, path: hashed})
        if hashed == base.hashes.get(path):
            self.changes.pop(path, None)
        else:
            self.changes[path] = hashed

    def run(self, command: str | Sequence[str], changes: Changes | None = None, *, timeout: float = 60) -> Ran:
        return self.engine.wait(self.sandbox().run(command, self.scratch(changes), timeout=timeout))

    def test(self, targets: Sequence[str] = (), changes: Changes | None = None, *, timeout: float = 60) -> TestRun:
        repo = self.engine.board.started.repo
        command = repo.test_command if repo else None
        return self.run_tests(command, self.scratch(changes), targets, timeout)

    def check(self) -> Outcome:
        from .checks import try_own_checks

        return try_own_checks(self)

    def ask(self, prompt: str, answer: type[T], *, model: str | None = None, temperature: float | None = None) -> T:
        from .turns import consult

        return consult(self, prompt, answer, model, temperature)

    def attempt(self, task: str, number: int) -> dict[str, str] | None:
        from .turns import attempt

        if task not in self.engine.graph or not self.engine.graph[task].writes:
            raise Mistake(f"{task} is not a task that writes files.")
        made = attempt(self.engine, self.engine.graph[task], number)
        if made is None:
            return None
        tree = self.engine.base.overlay(made.files)
        return {path: tree.text(path) for path, hashed in made.files.items() if hashed}

    def question(self, text: str, *, to: str = "user", choices: Sequence[str] = ()) -> Answer:
        from .people import put_question

        return put_question(self, f"{self.key}/ask/{digest(to, text, list(choices))}", text, to, tuple(choices))

    def note(self, text: str, **data: Any) -> int:
        self.notes.append(text)
        if self._off_record:
            return 0
        board = self.engine.board
        # Work that is resumed gathers its evidence again.
        for earlier in board.all(Evidence):
            if (earlier.task, earlier.reply_to, earlier.text) == (self.task, self.about, text):
                return earlier.id
        return board.post(Evidence(task=self.task, reply_to=self.about, text=text, data=data)).id

    def also_shows(self, path: str, text: str) -> None:
        """Make visible a file that is no task's output."""
        self._shown[path] = self._others.store(path, text)
        self._laid = None

    def scratch(self, changes: Changes | None) -> Tree:
        tree = self.tree
        stored = {
            clean_path(path): text if text is None else tree.store(path, text) for path, text in (changes or {}).items()
        }
        return tree.overlay(stored)

    def sandbox(self) -> Sandbox:
        from .packages import sandbox_for

        return sandbox_for(self)

    def run_tests(self, command: str | None, tree: Tree, targets: Sequence[str], timeout: float) -> TestRun:
        def test() -> TestRun:
            return self.engine.wait(run_tests(sandbox, tree, command=command, targets=targets, timeout=timeout))

        sandbox, timeout = self.sandbox(), min(timeout, self._most_seconds)
        if self.key.startswith(GATE):
            return test()
        files = digest(dict(tree.hashes))
        return self.engine.once(("test", id(sandbox), command, files, self._most_seconds, *targets), test)


GATE = "gate/"
"""Work whose key starts with this uses no result from before."""
