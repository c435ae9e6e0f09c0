"""Reading the text that a Rust test program prints."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from .records import Recorder
from .rust_modules import locate

DOC = " (doc test)"
_DOC_NAME = re.compile(r"(.+?) - (?:(.*) )?\(line (\d+)\)")
_RESULT = re.compile(r"test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. ?(.*)")
_WORDS = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class TestProgram:
    """The output of one test program. Without `root`, it runs doc tests."""

    def __init__(self, recorder: Recorder, workspace: Path, root: Path | None) -> None:
        self._recorder, self._workspace, self._root = recorder, workspace, root
        self._outcomes: dict[str, str] = {}
        self._said: dict[str, list[str]] = {"": []}
        self._section = self._pending = ""
        self._unfinished = 0
        self._has_harness = self._exited_badly = False

    def read(self, line: str) -> None:
        if re.fullmatch(r"running \d+ tests?", line) and not self._section:
            self._has_harness, self._unfinished = True, self._unfinished + 1
        elif line.startswith("test result: "):
            self._section, self._unfinished = "", self._unfinished - 1
        elif heading := re.fullmatch(r"---- (.+?) stdout ----|failures:", line):
            self._section = heading[1] or "the list of failures"
        elif self._section:
            self._said.setdefault(self._section, []).append(line)
            if self._section == "the list of failures" and line.startswith("    "):
                self._outcomes[line.strip()] = "failed"
        elif line.startswith(("error: test failed, to rerun", "error: doctest failed, to rerun")):
            self._exited_badly = True
        elif not self._read_result(line):
            self._said[""].append(line)

    def _read_result(self, line: str) -> bool:
        """Take in a test's name, its result or both. What a test's own child process prints may come between them."""
        if result := _RESULT.search(line):
            self._pending, line = result.groups()
        word = re.search(r"(ok|FAILED)$|^(ignored)", line) if self._pending else None
        if word:
            self._outcomes[self._pending] = outcome = _WORDS[word[1] or word[2]]
            if self._root:  # At once, as the time may run out before the program ends.
                self._recorder.case(self._id(self._pending), outcome)
            self._pending = ""
        return bool(result or word)

    def close(self) -> bool:
        """Record each outcome with its message, and tell whether any is a failure."""
        rest = "\n".join(self._said[""])
        seen: Counter[str] = Counter()
        for name in sorted(self._outcomes, key=_in_order):
            seen[own := self._id(name)] += 1
            message = "\n".join(self._said.get(name, [])) if self._outcomes[name] == "failed" else ""
            self._recorder.case(own if seen[own] == 1 else f"{own} ({seen[own]})", self._outcomes[name], message)
        failed = "failed" in self._outcomes.values()
        file = self._recorder.relative(self._root or self._workspace)
        if self._unfinished > 0:
            crashed = re.search(r"thread '(.+)' has overflowed its stack", rest)
            name = crashed[1] if crashed else self._pending
            message = f"It ended the runner.\n{crashed[0] if crashed else rest}"
            self._recorder.case(self._id(name) if name else file, "failed" if name else "error", message)
            self._recorder.send("interrupted")
            return True
        if self._root and not self._has_harness:  # With `harness = false`, the program is one test.
            self._recorder.case(file, "error" if self._exited_badly else "passed", rest if self._exited_badly else "")
            return self._exited_badly
        return failed

    def _id(self, name: str) -> str:
        if self._root:
            file, test = locate(self._root, name)
            return f"{self._recorder.relative(file)}::{test}"
        path, item, _ = doc.groups() if (doc := _DOC_NAME.match(name)) else (".", name, "")
        return f"{self._recorder.relative(self._workspace / path)}::{item or 'crate'}{DOC}"


def _in_order(name: str) -> tuple[str, int]:
    doc = _DOC_NAME.match(name)
    return (doc[1], int(doc[3])) if doc else (name, 0)
