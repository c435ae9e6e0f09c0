"""Running the test or the command with which a reviewer backs a finding, on the changed code and on the old."""

import re
from dataclasses import dataclass

from ..board.messages import Objection, TestCase
from ..board.views import recorded_baseline
from ..plugin import Ran, TestRun
from ..workspace import runs_tests, toolchain_for
from .context import TaskContext
from .graph import closure
from .objections import EXPERIMENT

_TEST_NAME = re.compile(r"^(test_)?.*?((?:[._-](?:test|spec))?\.\w+)$")
_CANNOT_RUN = (126, 127)
_OUTPUT_SHOWN = 1200


@dataclass(frozen=True)
class Tried:
    objection: Objection
    """The objection now tells what the experiment showed, and holds the experiment if that ran."""
    fails: bool = False
    passes: bool = False
    """Neither holds for an experiment that is broken, or that only prints something."""


def try_test(context: TaskContext, objection: Objection, source: str) -> Tried:
    """Run a reviewer's test. It fails, passes or cannot be run, and one that fails is also tried on the old code."""
    trial = _experiment_context(context, objection)
    if not (path := _test_path(context, f"review_{objection.key}")):
        return Tried(objection)

    def run(without: list[str]) -> tuple[TestRun, list[TestCase]]:
        ran = trial.test([path], {path: source}, without=without, timeout=trial.project.timeout)
        if ran.selective:
            return ran, list(ran.cases)
        # The whole suite ran, and it may have passed the new file over.
        known = {(case.id, case.outcome) for case in trial.test(without=without, timeout=trial.project.timeout).cases}
        return ran, [case for case in ran.cases if (case.id, case.outcome) not in known]

    ran, cases = run(without=[])
    if failed := [case for case in cases if case.outcome == "failed"]:
        before = (
            {case.id: case.outcome for case in run(without=list(trial.outputs))[1]} if _has_old_code(trial, ran) else {}
        )
        regressions = [case for case in failed if before.get(case.id) == "passed"]
        shown = f"test fails: {(regressions or failed)[0].message}" + _old_code_note(
            bool(regressions), known=bool(before)
        )
        return Tried(
            _with_result(objection, shown, test=source, subject=path, regression=bool(regressions)), fails=True
        )
    if not ran.problem and {case.outcome for case in cases} - {"skipped"} == {"passed"}:
        return Tried(objection.model_copy(update={"test": source, "subject": path}), passes=True)
    cause = next((case.message for case in cases if case.has_failed), ran.problem or "the test command passes it over")
    return Tried(_with_result(objection, f"test could not be run: {cause[-_OUTPUT_SHOWN:]}"))


def try_command(context: TaskContext, objection: Objection, command: str) -> Tried:
    trial = _experiment_context(context, objection)
    ran = trial.run(command, timeout=trial.project.timeout)
    if ran.exit_code in _CANNOT_RUN:
        return Tried(_with_result(objection, f"command `{command}` could not be run: {_tail(ran)}"))
    if not has_failed(ran) and (runs_tests(command) or not ran.output.strip()):
        return Tried(objection.model_copy(update={"command": command}), passes=True)
    old = (
        trial.run(command, without=list(trial.outputs), timeout=trial.project.timeout) if _has_old_code(trial) else None
    )
    if not has_failed(ran):
        before = f"\nBefore the change, it prints: {_tail(old)}" if old else ""
        return Tried(_with_result(objection, f"command `{command}` succeeds, and prints: {_tail(ran)}{before}"))
    is_new = old is not None and not has_failed(old)
    shown = f"command `{command}` fails: {_tail(ran)}" + _old_code_note(is_new, known=old is not None)
    return Tried(_with_result(objection, shown, command=command, regression=is_new), fails=True)


def has_failed(ran: Ran) -> bool:
    return bool(ran.exit_code or ran.timed_out)


def _experiment_context(context: TaskContext, objection: Objection) -> TaskContext:
    """Return a fresh context for the work objected to, without anything that the reviewer left in its shell."""
    run = context.current_run
    return TaskContext(run, run.graph[objection.to], closure(run.graph, [objection.to]), key=f"{context.key}/test")


def _has_old_code(trial: TaskContext, ran: TestRun | None = None) -> bool:
    """Tell whether there is old code, on which the experiment can be made without running the whole suite."""
    return bool(trial.current_run.base) and (ran is None or ran.selective)


def _old_code_note(passed: bool, *, known: bool) -> str:
    if passed:
        return "\nIt passes on the code before the change."
    return "\nIt does not pass on the code before the change either." * known


def _with_result(objection: Objection, shown: str, **fields: object) -> Objection:
    return objection.model_copy(update={"claim": objection.claim + EXPERIMENT + shown, **fields})


def _tail(ran: Ran) -> str:
    return "it timed out" if ran.timed_out else ran.output.strip()[-_OUTPUT_SHOWN:] or f"exit code {ran.exit_code}"


def _test_path(context: TaskContext, name: str) -> str:
    """Name a new test file: beside the tests under review or else the project's own, and in their manner."""
    toolchain = context.project.toolchain if context.project.is_repository else toolchain_for(context.files.tree)
    written = [path for job in context.job.reviews for path in context.paths(job)]
    baseline = recorded_baseline(context.current_run.board)
    collected = [case.id.partition("::")[0] for case in baseline["cases"]] if baseline else []
    for path in dict.fromkeys([*written, *collected, *context.paths()]) if context.project.is_repository else ():
        folder, _, file = path.rpartition("/")
        manner = _TEST_NAME.match(file)
        if manner and toolchain.is_test(path) and file.endswith(toolchain.extensions):
            sibling = f"{folder}/{manner[1] or ''}{name}{manner[2]}".removeprefix("/")
            if toolchain.is_test(sibling):
                return sibling
    return toolchain.test_file.replace("{name}", name)
