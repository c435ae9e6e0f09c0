"""Adding up the signed records that the probes in the sandbox have written."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..board.messages import TEST_PART, TestCase
from ..plugin import Reach
from .sandbox import stable_output

RECORDS = "records"
"""The file in the sandbox's `report` folder that every probe appends to."""

_WEIGHT = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
# A test that one run skips and another passes has passed.
_WEIGHT_AMONG_RUNS = _WEIGHT | {"skipped": -1}
_LONGEST_SUBTEST = 200
_NOISE = re.compile(
    r"^\s*(\+\s+(where|and) <(function|module|class|bound method|built-in) .*|Use -v to get .*)$\n?|\x1b\[[\d;]*m", re.M
)


@dataclass
class _Result:
    """What one run of one test gave."""

    case: TestCase
    failed_subtests: list[TestCase] = field(default_factory=list)


@dataclass
class Tally:
    """What is known of one command's tests."""

    expected: set[str] = field(default_factory=set)
    runners: dict[str, str] = field(default_factory=dict)
    """Each runner that reported, with the folder that it ran in."""
    interrupted: bool = False
    tampering: str = ""
    _watched: bool = False
    _lines: dict[str, dict[int, list[str]]] = field(default_factory=dict)
    _elsewhere: list[str] = field(default_factory=list)
    _results: dict[str, list[_Result]] = field(default_factory=dict)
    _current: dict[int, dict[str, _Result]] = field(default_factory=dict)
    """For each process, the results that its next records add to."""
    _open: Counter[int] = field(default_factory=Counter)
    _doing: dict[int, str] = field(default_factory=dict)

    @property
    def unfinished(self) -> bool:
        return bool(+self._open) or bool(self.in_flight)

    @property
    def in_flight(self) -> str:
        """The test or file that a process was busy with when it ended without a `finish` record."""
        return next(filter(None, self._doing.values()), "")

    @property
    def tests(self) -> set[str]:
        """The ids of the tests that have a result."""
        return set(self._results)

    @property
    def reach(self) -> Reach | None:
        return Reach(self._lines, self._elsewhere) if self._watched else None

    def cases(self) -> Iterator[TestCase]:
        """Yield each test with its worst outcome, followed by a case for each of its runs and subtests that failed.

        Those cases keep a part that failed all along from hiding one that has newly broken. A part that passes has
        none, so mending a test never takes a passed case away.
        """
        for name, results in self._results.items():
            yield max((each.case for each in results), key=lambda case: _WEIGHT_AMONG_RUNS[case.outcome])
            for number, result in enumerate(results, 1):
                run = f"{name}[run {number}]" if len(results) > 1 else name
                for subtest in numbered(result.failed_subtests):
                    yield _renamed(subtest, f"{run}[subtest {subtest.id}]")
                is_unloaded_file = result.case.outcome == "error" and "::" not in name
                if run != name and result.case.has_failed and not is_unloaded_file:
                    yield _renamed(result.case, run)

    def add(self, case: TestCase) -> None:
        """Take the result of one whole run of a test."""
        self._results.setdefault(case.id, []).append(_Result(_shortened(case)))

    def _merge(self, process: int, case: TestCase, subtest: str) -> None:
        """Of several records on one run of a test (set-up, subtests, tear-down), keep the worst that has a message."""
        current, case = self._current.setdefault(process, {}), _shortened(case)
        if (result := current.get(case.id)) is None:
            result = current[case.id] = _Result(case)
            self._results.setdefault(case.id, []).append(result)
        result.case = max(result.case, case, key=lambda each: (_WEIGHT[each.outcome], bool(each.message)))
        if subtest and case.has_failed:
            result.failed_subtests.append(_renamed(case, _one_line(stable_output(subtest))[:_LONGEST_SUBTEST]))

    def read(self, content: bytes, key: str) -> None:
        # What follows the last line end is a record that a kill cut short.
        for line in content.split(b"\n")[:-1]:
            signature, _, body = line.partition(b" ")
            if signature != hashlib.sha256(key.encode() + body).hexdigest().encode():
                self.tampering = "something else wrote to the runner's results"
                return
            self._take(json.loads(body))

    def _take(self, record: dict[str, Any]) -> None:
        process = record["process"]
        match record["event"]:
            case "start":
                self._open[process] += 1
                if "runner" in record:
                    self.runners.setdefault(record["runner"], record["folder"])
                    self._current.pop(process, None)
            case "finish":
                self._open[process] -= 1
                self._doing.pop(process, None)
            case "interrupted":
                self.interrupted = True
            case "collected":
                self.expected.update(record["ids"])
            case "importing" | "running" | "imported":
                self._doing[process] = record.get("id", "")
                if record["event"] == "running":
                    self._current.get(process, {}).pop(_one_line(record["id"]), None)
            case "case":
                name, message = _one_line(record["id"]), _printable(record["message"])
                case = TestCase(id=name, outcome=record["outcome"], message=message, seconds=record.get("seconds", 0))
                self._merge(process, case, record.get("subtest", ""))
            case "reached" | "watched":
                self._take_reach(record)
            case "tampered":
                self.tampering = self.tampering or record["how"]

    def _take_reach(self, record: dict[str, Any]) -> None:
        tests = [_one_line(record["id"])] if "id" in record else []
        self._watched |= record["event"] == "watched"
        self._elsewhere += filter(None, tests) if record.get("elsewhere") else []
        for path, lines in record["statements"]:
            known = self._lines.setdefault(path, {})
            for line in lines:
                known.setdefault(line, []).extend(tests)


def whole_test(name: str) -> str:
    """Return the id of the test whose run or subtest this id names. Any other id is returned as it is."""
    return TEST_PART.sub("", name)


def numbered(cases: Iterable[TestCase]) -> Sequence[TestCase]:
    """Add a number to the id of each case that repeats an earlier one's."""
    seen: Counter[str] = Counter()
    distinct = []
    for case in cases:
        seen[case.id] += 1
        distinct.append(case if seen[case.id] == 1 else _renamed(case, f"{case.id} ({seen[case.id]})"))
    return distinct


def _renamed(case: TestCase, name: str) -> TestCase:
    return case.model_copy(update={"id": name})


def _shortened(case: TestCase) -> TestCase:
    return case.model_copy(update={"message": _short(case.message)}) if case.message else case


def _one_line(text: str) -> str:
    return _printable(text).replace("\n", "\\n")


def _printable(text: str) -> str:
    """Escape null characters and lone surrogates, which a test's name may hold and a database cannot."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _short(message: str) -> str:
    text = _NOISE.sub("", stable_output(message))
    lines = [line if len(line) <= 450 else line[:450] + "..." for line in text.splitlines() if line.strip()]
    return "\n".join(lines if len(lines) <= 14 else [*lines[:11], "...", *lines[-2:]])
