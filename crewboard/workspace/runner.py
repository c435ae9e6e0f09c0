"""Running a project's tests in the sandbox, through its own command."""

import asyncio
import posixpath
import re
import secrets
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..plugin import TestRun
from .changed_lines import Watched
from .environment import Environment
from .prebuilding import prebuild
from .probing import probe_environment
from .records import RECORDS, Tally
from .repetition import Repetition
from .reports import JUNIT
from .results import FOUND_REPORTS, Execution, Expected, other_step, read_results
from .sandbox import ROOT, Sandbox
from .scripts import called_lines
from .toolchain import Toolchain, simple_commands, starts_with, toolchain_for, toolchains
from .tree import Tree

_PYTEST = (r"py\.?test", r"python[\d.]* (-\w+ )*-m ?pytest")
_UNITTEST = (r"python[\d.]* (-\w+ )*-m ?unittest", r"(python[\d.]* (-\w+ )*)?(\S*/)?manage\.py test")
_PROBED = (*_PYTEST, *_UNITTEST, r"node (\S+ )*--test", "jest", "vitest", "mocha", r"(cargo|go) test")
_MARKS = "__crew_reach__"
_WHOLE_OUTPUT = 8_000_000
# The pause sets the marker's time apart from that of any report, even by a file system's coarse clock.
_RUN_AND_COLLECT_JUNIT = f"""\
reports=${{CREW_JUNIT%/*}}
: >"$TMPDIR/.began"; sleep 0.02
/bin/sh -c "$0"; status=$?
find . \\( -name node_modules -o -name .git \\) -prune -o -name '*.xml' -type f -newer "$TMPDIR/.began" -print \
2>/dev/null | LC_ALL=C sort | while IFS= read -r file; do
grep -q "<testsuite" "$file" && cat "$file" && printf "\\0"
done >"$reports/{FOUND_REPORTS}" 2>/dev/null
exit $status"""


async def run_tests(
    sandbox: Sandbox,
    tree: Tree,
    *,
    command: str | None = None,
    targets: Sequence[str] = (),
    timeout: float = 60,
    repetition: Repetition | None = None,
    watched: Watched | None = None,
) -> TestRun:
    """Run all tests, or the files and test ids in `targets`. One test may take a quarter of `timeout`.

    Without `command`, the files decide the toolchain. A target that the command does not collect has no cases.
    The result tells which tests ran the `watched` lines.
    """
    if flags := [target for target in targets if target.startswith(("-", "@"))]:
        return TestRun((), f"{flags[0]} is not a test file or a test's id", cause="no tests")
    parts = (target.partition("::") for target in targets)
    targets = [posixpath.normpath(file) + divider + test for file, divider, test in parts]
    repetition = repetition or Repetition()
    # A variable that the project sets is part of what its tests may rely on.
    sandbox = replace(sandbox, environment=sandbox.environment.over(Environment(variables=repetition.variables)))
    experiment = _Experiment(sandbox, tree, [] if "." in targets else targets, timeout, repetition.order, watched or {})
    run = await experiment.result(command)
    if watched and any(_MARKS in case.message for case in run.failures):
        # Code that is compiled further, or sent to another process, cannot hold the probe's marks.
        return await replace(experiment, watched={}).result(command)
    return run


@dataclass(frozen=True)
class _Experiment:
    sandbox: Sandbox
    tree: Tree
    targets: Sequence[str]
    timeout: float
    order: int
    watched: Watched

    @property
    def _paths(self) -> list[str]:
        """The files and folders of the targets that exist."""
        named = dict.fromkeys(target.partition("::")[0] for target in self.targets)
        return [path for path in named if path in self.tree or any(each.startswith(f"{path}/") for each in self.tree)]

    @property
    def _toolchain(self) -> Toolchain:
        return toolchain_for([path for path in self._paths if path in self.tree] or self.tree)

    async def result(self, command: str | None) -> TestRun:
        run, execution = await self._run(command or self._toolchain_command())
        folder = execution.tally.runners.get("pytest")
        is_for_pytest = bool(self._paths) and self._toolchain.report == "pytest"
        if command and folder is not None and run.cause == "no tests" and not run.cases and is_for_pytest:
            run, _ = await self._run(f"cd {shlex.quote(folder)} && PYTHONPATH=. {self._toolchain_command(folder)}")
        return run

    def _toolchain_command(self, folder: str = ".") -> str:
        """Return the toolchain's own command for the targets, to be run in `folder`."""
        toolchain = self._toolchain
        paths = [] if toolchain.report in ("cargo", "go") else self._paths  # These two take no files.
        return " ".join([toolchain.test_command, *(shlex.quote(posixpath.relpath(path, folder)) for path in paths)])

    async def _run(self, command: str) -> tuple[TestRun, Execution]:
        lines = list(called_lines(command, self.tree))
        await prebuild(self.sandbox, self.tree, lines)
        known = {name for toolchain in toolchains().values() for name in toolchain.linters}
        linters = sorted(name for name in known if any(_calls(line, name) for line in lines))
        # Some of the tests are an experiment on those alone, and a linter has no say in it.
        run, execution = await self._attempt(command, lines, linters if self.targets else ())
        if self.targets or not linters or not execution.ran.exit_code or execution.tally.runners or run.timed_out:
            return run, execution
        # A linter may have ended the command before its tests began.
        unlinted, second = await self._attempt(command, lines, linters)
        if not second.tally.runners:
            return run, execution
        if unlinted.cause in ("", "no tests"):
            cause, problem = other_step(execution.ran)
            unlinted = replace(unlinted, cause=cause, problem=problem, output=run.output)
        return unlinted, second

    async def _attempt(self, command: str, lines: Sequence[str], skipped: Collection[str]) -> tuple[TestRun, Execution]:
        key = secrets.token_hex(16)
        probes = await asyncio.to_thread(
            probe_environment,
            self.sandbox.environment,
            self.tree,
            key=key,
            patience=self.timeout / 4,
            targets=self.targets,
            skipped=skipped,
            has_reporter=any("--test-reporter" in line for line in lines),
            order=self.order,
            watched=self.watched,
        )
        # A command that sets the import path would lose the probe, and the run's packages with it.
        line = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$PYTHONPATH":', command)
        words = (
            line
            if starts_with(command, _PYTEST) and not _has_steps(command)
            else ["/bin/sh", "-c", _RUN_AND_COLLECT_JUNIT, line]
        )
        execution = await self._execute(command, words, probes, key)
        if not execution.tally.runners and "No module named 'crew_probe'" in execution.ran.output:
            # A script has done so, and called pytest by its path. pytest's own report still names each test.
            options = f"--junitxml='{ROOT}/report/{JUNIT}' -o junit_family=xunit1 --continue-on-collection-errors"
            execution = await self._execute(command, command, Environment(variables={"PYTEST_ADDOPTS": options}), key)
        return read_results(execution, self.tree, self.targets, _expected(execution, lines)), execution

    async def _execute(self, command: str, words: str | Sequence[str], environment: Environment, key: str) -> Execution:
        # TAP is read from the output, so none of it may be cut.
        sandbox = replace(self.sandbox.using(environment), quota=replace(self.sandbox.quota, kept_output=_WHOLE_OUTPUT))
        ran = await sandbox.run(words, self.tree, timeout=self.timeout)
        tally = Tally()
        tally.read(ran.reports.get(RECORDS, b""), key)
        return Execution(command, ran, tally, ran.reports, _has_steps(command))


def _expected(execution: Execution, lines: Sequence[str]) -> Expected:
    command = execution.command
    writes_junit = any(each.report == "junit" and each.is_run_by(command) for each in toolchains().values())
    if writes_junit or starts_with(command, _PYTEST):
        return "report"
    if re.search(r"^Ran \d+ test", execution.ran.output, re.MULTILINE):
        return "nothing"  # A project may replace unittest's runner with one that the probe does not know.
    if starts_with(command, _UNITTEST):
        return "report"
    return "runner" if any(starts_with(line, _PROBED) for line in lines) else "nothing"


def _has_steps(command: str) -> bool:
    steps = [words for words in simple_commands(command) if words[0] != "cd"]
    return len(steps) > 1 or not starts_with(command, _PROBED)


def _calls(line: str, program: str) -> bool:
    return program in line and starts_with(line, [re.escape(program)])
