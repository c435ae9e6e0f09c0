"""From what the probes in the sandbox recorded to what each test did, and whether the run proves anything."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from ..board.messages import TestCase
from ..plugin import Ran, TestRun
from .sandbox import steady

JUNIT = "junit.xml"

_WEIGHT = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
_TIMING = re.compile(r" in \d+\.\d+s( \(\d+:\d\d:\d\d\))?| \(\d+(\.\d+)?ms\)|^.*duration_ms:? [\d.]+\n", re.MULTILINE)
_NOISE = re.compile(
    r"^\s*(\+\s+(where|and) <(function|module|class|bound method|built-in) .*|Use -v to get .*)$\n?", re.M
)
_NOTHING_RAN = re.compile(r"^(Ran 0 tests|no tests ran|No tests found)", re.MULTILINE)
_UNITTEST_SKIPS = re.compile(r"^Ran (\d+) tests?.*\n\nOK \(skipped=\1\)", re.MULTILINE)
_NO_TESTS = "no tests were collected"
_ALL_SKIPPED = "every test was skipped or expected to fail"


@dataclass
class _Tally:
    cases: dict[str, TestCase] = field(default_factory=dict)
    expected: set[str] = field(default_factory=set)
    unfinished: int = 0
    in_flight: str = ""
    interrupted: bool = False
    tampering: str = ""

    def add(self, name: str, outcome: Any, message: str = "", seconds: float = 0.0) -> None:
        """Of several reports on one test (set-up, subtests, a second run), the worst stands."""
        case = TestCase(id=name, outcome=outcome, message=_short(message), seconds=seconds)
        if name not in self.cases or _WEIGHT[outcome] > _WEIGHT[self.cases[name].outcome]:
            self.cases[name] = case

    def read(self, content: bytes, key: str) -> None:
        """Take in one process's records."""
        unfinished, in_flight = self.unfinished, self.in_flight
        # What follows the last line end is a record that a kill cut short.
        for line in content.split(b"\n")[:-1]:
            signature, _, body = line.partition(b" ")
            if signature != hashlib.sha256(key.encode() + body).hexdigest().encode():
                self.tampering = "something else wrote to the runner's results"
                return
            self._take(json.loads(body))
        if self.unfinished == unfinished or not self.in_flight:
            self.in_flight = in_flight

    def _take(self, record: dict[str, Any]) -> None:
        match record["event"]:
            case "start":
                self.unfinished += 1
            case "finish":
                self.unfinished -= 1
                self.interrupted |= record["status"] in (2, 3)
            case "collected":
                self.expected.update(record["ids"])
            case "importing" | "running" | "imported":
                self.in_flight = record.get("id", "")
            case "case":
                self.add(record["id"], record["outcome"], record["message"], record.get("seconds", 0.0))
            case "tampered":
                self.tampering = self.tampering or record["how"]

    def read_junit(self, content: bytes) -> None:
        try:
            document = ElementTree.fromstring(content)
        except ElementTree.ParseError:
            self.unfinished += 1
            return
        for element in document.iter("testcase"):
            name = "::".join(filter(None, (element.get("classname"), element.get("name"))))
            self.add(name, "passed")
            for tag, outcome in (("skipped", "skipped"), ("error", "error"), ("failure", "failed")):
                for detail in element.iterfind(tag):
                    self.add(name, outcome, detail.get("message") or detail.text or "")


def read_results(
    command: str, ran: Ran, reports: Mapping[str, bytes], key: str, *, probed: bool, junit: bool
) -> TestRun:
    """With `probed`, the command is known to load a probe, so that hearing nothing from it is a problem."""
    output = _TIMING.sub("", ran.output)
    if not reports:
        return _by_exit_code(command, ran, output, probed)
    tally = _Tally()
    for name, content in reports.items():
        if junit and name == JUNIT:
            tally.read_junit(content)
        else:
            tally.read(content, key)
    if tally.unfinished and tally.in_flight and tally.in_flight not in tally.cases:
        cause = "Timed out: an endless loop or wait?" if ran.timed_out else f"It ended the runner ({_ending(ran)})."
        tally.add(tally.in_flight, "failed" if "::" in tally.in_flight else "error", cause)
    return TestRun(tuple(tally.cases.values()), _problem(tally, ran, output), output)


def _problem(tally: _Tally, ran: Ran, output: str) -> str:
    outcomes = {case.outcome for case in tally.cases.values()}
    failing = bool(outcomes & {"failed", "error"})
    if tally.tampering:
        return f"the test runner was tampered with: {tally.tampering}"
    if ran.timed_out or tally.unfinished:
        return f"the tests stopped early ({_ending(ran)})" + (f" in {tally.in_flight}" if tally.in_flight else "")
    if failing:
        return ""
    if missing := tally.expected - tally.cases.keys():
        return f"the tests stopped early: {len(missing)} of {len(tally.expected)} never ran"
    if tally.interrupted:
        return f"the tests stopped early: {_tail(output)}"
    if ran.exit_code not in (0, 5) or (ran.exit_code and outcomes - {"skipped"}):
        return f"no test failed, but the command ended with exit code {ran.exit_code}: {_tail(output)}"
    return emptiness(tally.cases.values())


def emptiness(cases: Iterable[TestCase]) -> str:
    """Why these cases show nothing, if they do not."""
    outcomes = {case.outcome for case in cases}
    return _NO_TESTS if not outcomes else _ALL_SKIPPED if outcomes == {"skipped"} else ""


def _by_exit_code(command: str, ran: Ran, output: str, probed: bool) -> TestRun:
    if _NOTHING_RAN.search(output):
        return TestRun((), _NO_TESTS, output)
    if ran.exit_code:
        case = TestCase(id=command, outcome="error" if probed else "failed", message=_tail(output), seconds=ran.seconds)
        return TestRun((case,), f"the tests stopped early ({_ending(ran)})" if ran.timed_out else "", output)
    if probed or (re.search(r"-m ?unittest", command) and not re.search(r"^Ran \d+ test", output, re.MULTILINE)):
        return TestRun((), "the tests stopped early (exit code 0): the runner reported nothing", output)
    if _UNITTEST_SKIPS.search(output):
        return TestRun((TestCase(id=command, outcome="skipped"),), _ALL_SKIPPED, output)
    return TestRun((TestCase(id=command, outcome="passed", seconds=ran.seconds),), "", output)


def _ending(ran: Ran) -> str:
    stopped = re.search(r"\[stopped: (.*)\]\Z", ran.output)
    return stopped[1] if stopped else f"exit code {ran.exit_code}"


def _tail(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-25:])[-1500:]


def _short(message: str) -> str:
    text = _NOISE.sub("", steady(message)).encode(errors="backslashreplace").decode()
    lines = [line if len(line) <= 450 else line[:450] + "..." for line in text.splitlines() if line.strip()]
    return "\n".join(lines if len(lines) <= 14 else [*lines[:11], "...", *lines[-2:]])
