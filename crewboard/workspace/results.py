"""Works out from a test command's records, reports and output what each test did, and whether that proves anything."""

import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..board.messages import TestCase
from ..plugin import Ran, TestRun
from .records import Tally, numbered, whole_test
from .reports import JUNIT, KnownTests, junit_cases, printed_junit, tap_cases, tap_is_whole, tap_streams

FOUND_REPORTS = "found"
"""The file in the sandbox's `report` folder with the JUnit reports from the checkout, each followed by a null byte."""

Expected = Literal["report", "runner", "nothing"]
"""What a command's text promises: a report on each test, a call of a runner with a probe in some step, or neither."""

_Problem = tuple[Literal["", "no tests", "cut short", "tampered", "other step"], str]

_TIMING = re.compile(
    r" in \d+\.\d+s( \(\d+:\d\d:\d\d\))?| \(\d+(\.\d+)? ?m?s\)|^.*duration_ms:? [\d.]+\n"
    r"|^ *(Time:|Start at|Duration) .*\n",
    re.MULTILINE,
)
_NOTHING_RAN = re.compile(r"^(Ran 0 tests|no tests ran|No tests found)", re.MULTILINE)
_LOADING = re.compile(r"""while loading conftest '([^']+)'|^ *File "(?:\./)?([^"]+)", line \d+""", re.MULTILINE)
_NO_TESTS: _Problem = ("no tests", "no tests were collected")
_KEPT_OUTPUT = 20_000


@dataclass(frozen=True)
class Execution:
    """One run of a test command."""

    command: str
    ran: Ran
    tally: Tally
    """What the probes recorded."""
    reports: Mapping[str, bytes]
    has_steps: bool = True
    """Whether the command may have run anything besides one runner that has a probe."""


def read_results(execution: Execution, files: Container[str], targets: Sequence[str], expected: Expected) -> TestRun:
    """Read the probes' records, and the JUnit XML and TAP of the other steps, or else the exit code."""
    ran, tally = execution.ran, execution.tally
    probed = bool(tally.runners or tally.tampering or tally.in_flight)
    reported = _add_reports(execution, files, probed) if execution.has_steps or not probed else []
    if not (probed or tally.tests or tally.interrupted or JUNIT in execution.reports):
        return _by_exit_code(execution, files, expected)
    if tally.in_flight and tally.in_flight not in tally.tests:
        cause = "Timed out: an endless loop or wait?" if ran.timed_out else f"It ended the runner ({_ending(ran)})."
        tally.add(TestCase(id=tally.in_flight, outcome="failed" if "::" in tally.in_flight else "error", message=cause))
    cases = list(tally.cases())
    if tally.runners.keys() & {"jest", "vitest", "go"}:  # They run files side by side, so their order varies.
        cases.sort(key=lambda case: case.id.partition("::")[0])
    # A probe makes its runner exit with 0 after failed tests, so any other exit code comes from another step.
    explained = any(case.has_failed for case in reported)
    if targets:
        cases = _chosen(cases, targets) or ([] if probed else cases)
    problem = _problem(tally, ran, explained) or _no_tests_problem(cases)
    return replace(_run(ran, cases, problem), selective=probed, reach=tally.reach)


def _run(ran: Ran, cases: Iterable[TestCase], problem: _Problem = ("", "")) -> TestRun:
    output, half = ran.output, _KEPT_OUTPUT // 2
    if len(output) > _KEPT_OUTPUT:
        output = f"{output[:half]}\n[... output cut ...]\n{output[-half:]}"
    output = _TIMING.sub("", output)
    return TestRun(tuple(cases), problem[1], output, cause=problem[0], timed_out=ran.timed_out, seconds=ran.seconds)


def _add_reports(execution: Execution, files: Container[str], probed: bool) -> list[TestCase]:
    """Add to the tally the tests that only JUnit XML or TAP tells of, and return them."""
    reports, output, tally = execution.reports, execution.ran.output, execution.tally
    written = [reports[JUNIT]] if JUNIT in reports else []
    written += reports.get(FOUND_REPORTS, b"").split(b"\0")[:-1]
    documents: Sequence[bytes | str] = written or [text for text in [printed_junit(output)] if text]
    recorded = list(tally.cases())
    known, added = KnownTests(recorded), list[TestCase]()
    for document in dict.fromkeys(documents):
        try:
            cases = numbered(junit_cases(document, files))
        except ValueError:
            tally.interrupted |= not probed  # Beside a probe, it may be a file that some test wrote.
        else:
            added += [] if known.are_repeated_by(cases) else cases
    if streams := tap_streams(output):
        known = KnownTests([*recorded, *added])
        tap = "\n".join(stream for stream in streams if not known.are_repeated_by(tap_cases(stream)))
        if points := numbered(tap_cases(tap)):
            added += points
            tally.interrupted |= not tap_is_whole(tap)
    for case in added:
        tally.add(case)
    return added


def _chosen(cases: Sequence[TestCase], targets: Sequence[str]) -> list[TestCase]:
    """Keep the targets' cases. If a target has none, also keep each file that did not load, as it may be the cause."""
    within: dict[str, set[str]] = {}
    for case in cases:
        for holder in _targets_naming(case.id):
            within.setdefault(holder, set()).add(case.id)
    whole_files = {case.id for case in cases if "::" not in case.id}
    unloaded = {case.id for case in cases if case.id in whole_files and case.outcome == "error"}
    kept: set[str] = set()
    for target in targets:
        # An id that is not there may have a parameter which varies from run to run.
        own = within.get(target) or within.get(whole_test(target)) or within.get(_without_parameters(target))
        kept |= own or whole_files & {target.partition("::")[0]} or unloaded
    return [case for case in cases if case.id in kept]


def _targets_naming(name: str) -> set[str]:
    """Return every target that names this test: its folders, its file, its groups and itself."""
    folders = (name[: end.start()] for end in re.finditer("/", name.partition("::")[0]))
    groups = (name[: end.start()] for end in re.finditer("(?=::)", name))
    return {*folders, *groups, _without_parameters(name), whole_test(name), name}


def _without_parameters(name: str) -> str:
    return re.sub(r"(?s)(\.py(::\w+)+)\[.*", r"\1", name)


def _problem(tally: Tally, ran: Ran, explained: bool) -> _Problem | None:
    if tally.tampering:
        return "tampered", f"the test runner was tampered with: {tally.tampering}"
    if ran.timed_out or tally.unfinished:
        where = f" in {tally.in_flight}" if tally.in_flight else ""
        return "cut short", f"the tests stopped early ({_ending(ran)}){where}"
    if missing := tally.expected - tally.tests:
        return "cut short", f"the tests stopped early: {len(missing)} of {len(tally.expected)} never ran"
    if tally.interrupted:
        return "cut short", f"the tests stopped early: {_tail(ran)}"
    return other_step(ran) if ran.exit_code and not explained else None


def other_step(ran: Ran) -> _Problem:
    return "other step", f"a step that is no test ended the command with exit code {ran.exit_code}: {_tail(ran)}"


def _no_tests_problem(cases: Collection[TestCase]) -> _Problem:
    if {case.outcome for case in cases} == {"skipped"}:
        return "no tests", "every test was skipped or expected to fail"
    return ("", "") if cases else _NO_TESTS


def _by_exit_code(execution: Execution, files: Container[str], expected: Expected) -> TestRun:
    ran = execution.ran
    if _NOTHING_RAN.search(ran.output):
        return _run(ran, (), _NO_TESTS)
    if expected == "report" and not ran.exit_code:
        return _run(ran, (), ("cut short", "the tests stopped early (exit code 0): the runner reported nothing"))
    if expected != "nothing" and ran.exit_code and not ran.timed_out:
        # A conftest.py, or a Django project's models, are loaded before the runner starts.
        if loading := [file for match in _LOADING.finditer(ran.output) if (file := match[1] or match[2]) in files]:
            return _run(ran, [TestCase(id=loading[-1], outcome="error", message=_tail(ran))])
        if expected == "runner":
            return _run(ran, (), other_step(ran))
    case = TestCase(id=execution.command, outcome="passed", seconds=ran.seconds)
    if ran.exit_code:
        case = case.model_copy(update={"outcome": "error" if expected == "report" else "failed", "message": _tail(ran)})
    problem: _Problem = ("cut short", f"the tests stopped early ({_ending(ran)})") if ran.timed_out else ("", "")
    return replace(_run(ran, [case], problem), exit_code_only=True, selective=False)


def _ending(ran: Ran) -> str:
    stopped = re.search(r"\[stopped: (.*)\]\Z", ran.output[-200:])
    return stopped[1] if stopped else f"exit code {ran.exit_code}"


def _tail(ran: Ran) -> str:
    return "\n".join(_TIMING.sub("", ran.output[-_KEPT_OUTPUT:]).strip().splitlines()[-25:])[-1500:]
