"""The context in which an arbiter hears a recorded dispute. It holds neither the label nor the reference solution."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ..board.messages import Answer, Evidence, Message, Objection, Submission
from ..errors import Mistake, UsageError
from ..plugin import Case, Changes, Outcome, Project, Ran, TestRun
from ..workspace import toolchains
from .dispute_workspace import DisputeWorkspace
from .grading import tree_of

T = TypeVar("T", bound=BaseModel)
R = TypeVar("R")


class RecordedContext:
    """Implements `crewboard.Context`, for use on a thread other than `loop`'s."""

    task = "code"
    against = None
    item = None
    small = False
    effort = "medium"
    given = None

    def __init__(self, workspace: DisputeWorkspace, program: str, loop: asyncio.AbstractEventLoop) -> None:
        self._workspace, self._loop = workspace, loop
        self._module = workspace.dispute_set.module
        self._files = {**workspace.files, self._module: program}
        self.toolchains = toolchains()
        self.project = Project(self.toolchains["python"])
        self.request = workspace.dispute_set.spec
        self.authority = Submission(id=1, task="spec", text="As the request says.")
        self._outputs = [self.authority, Submission(id=2, task="code"), Submission(id=3, task="tests")]
        self._messages: list[Message] = list(self._outputs)
        self.witnesses: set[int] = set()

    def open_case(self, test: str) -> Case:
        """Run the test, as the runner would have, and object with what it said."""
        subject = self._workspace.test_id(test)
        said = next((case.message for case in self.test(list(self._workspace.files)).cases if case.id == subject), "")
        claim = f"{subject} fails: {said}"
        objection = Objection(
            id=4, task="tests", to="code", claim=claim, key=subject, submission=2, source="check", subject=subject
        )
        self._messages.append(objection)
        return Case(objection, "", self._outputs[1], self.authority)

    def board(self) -> Sequence[Message]:
        return self._messages

    def output(self, task: str | None = None) -> Submission | None:
        return next((output for output in self._outputs if output.task == (task or self.task)), None)

    def paths(self, task: str | None = None) -> list[str]:
        return sorted(path for path in self._files if task in (None, "code" if path == self._module else "tests"))

    def read(self, path: str, *, original: bool = False) -> str:
        if original or path not in self._files:
            raise Mistake(f"There is no file {path}.")
        return self._files[path]

    def write(self, path: str, content: str | None) -> None:
        raise Mistake("An arbiter writes no files.")

    def run(self, command: str | Sequence[str], changes: Changes | None = None, *, timeout: float = 60) -> Ran:
        with tree_of(self._with(changes)) as tree:
            return self._wait(self._workspace.sandbox.run(command, tree, timeout=timeout))

    def test(self, targets: Sequence[str] = (), changes: Changes | None = None, *, timeout: float = 60) -> TestRun:
        return self._wait(self._workspace.test(self._with(changes), targets, timeout))

    def check(self) -> Outcome:
        return Outcome(summary="The code has no checks of its own.")

    def ask(
        self,
        prompt: str,
        answer: type[T],
        *,
        model: str | None = None,
        temperature: float | None = None,
        shell: bool = False,
    ) -> T:
        if not (eval_model := self._workspace.eval_model):
            raise Mistake("No model may be called.")
        return self._wait(eval_model.ask(prompt, answer, header="arbiter", model=model, temperature=temperature))

    def attempt(self, task: str, number: int) -> dict[str, str] | None:
        if task != self.task or (program := self._wait(self._workspace.witness(number))) is None:
            return None
        self.witnesses.add(number)
        return {self._module: program}

    def question(self, text: str, *, to: str = "user", choices: Sequence[str] = (), optional: bool = False) -> Answer:
        raise UsageError("an arbiter that asks questions cannot be scored", "name another with --arbiter")

    def note(self, text: str, **data: Any) -> int:
        self._messages.append(Evidence(id=len(self._messages) + 1, task=self.task, text=text, data=data))
        return len(self._messages)

    def _with(self, changes: Changes | None) -> dict[str, str]:
        return {path: text for path, text in {**self._files, **(changes or {})}.items() if text is not None}

    def _wait(self, work: Coroutine[Any, Any, R]) -> R:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
