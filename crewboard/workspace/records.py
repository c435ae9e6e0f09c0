"""Adding up the signed records that the probes in the sandbox have written."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..board.messages import TestCase
from .sandbox import steady

RECORDS = "records"
"""The file in the sandbox's `report` folder that every probe appends to."""

_WEIGHT = {"passed": 0, "skipped": 1, "error": 2, "failed": 3}
_NOISE = re.compile(
    r"^\s*(\+\s+(where|and) <(function|module|class|bound method|built-in) .*|Use -v to get .*)$\n?|\x1b\[[\d;]*m", re.M
)


@dataclass
class Tally:
    """What is known of one command's tests."""

    cases: dict[str, TestCase] = field(default_factory=dict)
    expected: set[str] = field(default_factory=set)
    runners: dict[str, str] = field(default_factory=dict)
    """Each runner that reported, with the folder that it ran in."""
    interrupted: bool = False
    tampering: str = ""
    _open: Counter[int] = field(default_factory=Counter)
    _doing: dict[int, str] = field(default_factory=dict)

    @property
    def unfinished(self) -> bool:
        return bool(+self._open) or bool(self.in_flight)

    @property
    def in_flight(self) -> str:
        """The test or file that a process was busy with when it ended without a last word."""
        return next(filter(None, self._doing.values()), "")

    def add(self, case: TestCase) -> None:
        """Of several reports on one test (set-up, subtests, a second run), keep the worst that has a message."""
        old = self.cases.get(case.id)
        if old is None or (_WEIGHT[case.outcome], bool(case.message)) > (_WEIGHT[old.outcome], bool(old.message)):
            self.cases[case.id] = case.model_copy(update={"message": _short(case.message)}) if case.message else case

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
            case "finish":
                self._open[process] -= 1
                self._doing.pop(process, None)
            case "interrupted":
                self.interrupted = True
            case "collected":
                self.expected.update(record["ids"])
            case "importing" | "running" | "imported":
                self._doing[process] = record.get("id", "")
            case "case":
                name, message = _printable(record["id"]).replace("\n", "\\n"), _printable(record["message"])
                self.add(
                    TestCase(id=name, outcome=record["outcome"], message=message, seconds=record.get("seconds", 0))
                )
            case "tampered":
                self.tampering = self.tampering or record["how"]


def _printable(text: str) -> str:
    """Escape null characters and lone surrogates, which a test's name may hold and a database cannot."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _short(message: str) -> str:
    text = _NOISE.sub("", steady(message))
    lines = [line if len(line) <= 450 else line[:450] + "..." for line in text.splitlines() if line.strip()]
    return "\n".join(lines if len(lines) <= 14 else [*lines[:11], "...", *lines[-2:]])
