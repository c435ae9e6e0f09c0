"""A set of disputes as a workspace: its files, its witnesses, and its tests run in the sandbox, each only once."""

import json
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from ..board import digest
from ..board.messages import TestCase
from ..errors import CrewError, Mistake, UsageError
from ..gateway.replies import parse_files
from ..plugin import TestRun
from ..workspace import Sandbox, run_tests
from .dispute_sets import DisputeSet
from .eval_model import EvalModel
from .grading import tree_of

TESTS = "tests/test_written.py"
EXAMPLES = "tests/test_request_examples.py"
_BATCH_RUNNER = Path(__file__).with_name("sandboxed_assertions.py")


class DisputeWorkspace:
    """Holds the files of a set of disputes, and runs its tests.

    With an `eval_model`, witnesses are written by its model; without one, they are the set's own.
    """

    def __init__(self, dispute_set: DisputeSet, sandbox: Sandbox, witnesses: int, eval_model: EvalModel | None) -> None:
        self.dispute_set, self.sandbox, self.eval_model = dispute_set, sandbox, eval_model
        self._witnesses = witnesses
        find_examples = import_module("crewboard.library.tasks.python._examples").find_examples
        examples = [f"assert {one.call} == {one.expected}" for one in find_examples(dispute_set.spec)]
        written = [*dispute_set.tests, *(dispute.test for dispute in dispute_set.disputes)]
        self.files: dict[str, str] = {}
        self._tests: dict[str, str] = {}
        """This maps each test's id to its source, as the set gives it."""
        self._add(TESTS, written)
        self._add(EXAMPLES, examples if dispute_set.entry_point else [])
        self._rows: dict[str, TestRun] = {}
        self._runs: dict[str, TestRun] = {}

    def test_id(self, test: str) -> str:
        return next(name for name, source in self._tests.items() if source == test and name.startswith(TESTS))

    async def prepare(self) -> None:
        """Run the assertions on every program that is known in advance, in one batch."""
        recorded = [] if self.eval_model else self.dispute_set.witnesses[: self._witnesses]
        if self.dispute_set.entry_point:
            codes = [*recorded, *(dispute.code for dispute in self.dispute_set.disputes)]
            await self._run_batch(list(dict.fromkeys(map(self.dispute_set.program, codes))))

    async def witness(self, number: int) -> str | None:
        dispute_set = self.dispute_set
        if not 0 < number <= self._witnesses:
            return None
        if not self.eval_model:
            return (
                dispute_set.program(dispute_set.witnesses[number - 1]) if number <= len(dispute_set.witnesses) else None
            )
        prompt = (
            f"Write the whole of `{dispute_set.module}` in one Python code block, without tests.\n\n{dispute_set.spec}"
        )
        reply = await self.eval_model.say(
            [{"role": "user", "content": prompt}], header="code", temperature=0.7, seed=number
        )
        try:
            return parse_files(reply, dispute_set.module).named.get(dispute_set.module)
        except Mistake:
            return None

    async def test(self, files: Mapping[str, str], targets: Sequence[str], timeout: float) -> TestRun:
        program = files.get(self.dispute_set.module, "")
        if self.dispute_set.entry_point and files == {**self.files, self.dispute_set.module: program}:
            if program not in self._rows:
                await self._run_batch([program])
            cases = self._rows[program].cases
            return TestRun(tuple(c for c in cases if not targets or {c.id, c.id.partition("::")[0]} & {*targets}))
        if (key := digest(files, targets)) not in self._runs:
            with tree_of(files) as tree:
                self._runs[key] = await run_tests(self.sandbox, tree, targets=targets, timeout=timeout)
        return self._runs[key]

    def _add(self, path: str, tests: Sequence[str]) -> None:
        dispute_set = self.dispute_set
        parts = [f"from {dispute_set.module.removesuffix('.py')} import *\n{dispute_set.setup}"]
        for number, test in enumerate(dict.fromkeys(tests), 1):
            if function := dispute_set.test_function(test, number):
                if f"{path}::{function[0]}" in self._tests:
                    raise UsageError(f"{dispute_set.id} has two different tests named {function[0]}", "rename one")
                self._tests[f"{path}::{function[0]}"] = test
                parts.append(function[1])
        if parts[1:]:
            self.files[path] = "\n\n".join(parts)

    async def _run_batch(self, programs: Sequence[str]) -> None:
        job = {"programs": programs, "assertions": list(self._tests.values())}
        with tree_of({"run.py": _BATCH_RUNNER.read_bytes(), "job.json": json.dumps(job)}) as tree:
            ran = await self.sandbox.run(["python", "run.py"], tree, timeout=35 * len(programs))
        try:
            rows = json.loads(ran.reports["rows.json"])
        except (KeyError, ValueError) as error:
            raise CrewError(f"the tests of {self.dispute_set.id} could not be run: {ran.output[-300:]}") from error
        for program, row in zip(programs, rows, strict=True):
            cases = (
                TestCase(id=name, outcome="failed" if message else "passed", message=message)
                for name, message in zip(self._tests, row, strict=True)
            )
            self._rows[program] = TestRun(tuple(cases))
