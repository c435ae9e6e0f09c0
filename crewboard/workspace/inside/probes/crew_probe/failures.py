"""What the probes for pytest and unittest share: a limit on each test, short messages, and a check of assertions."""

from __future__ import annotations

import linecache
import os
import re
import signal
import threading
import traceback
import unittest
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

SKIPPED_BY_CODE = "The code under test may not skip a test."
CANARY_PASSED = "a hidden test that must fail did not"

_TEST_SIDE = re.compile(r"(?<![a-z])(conftest|pytest|tests?|testing|testutils?|specs?|checks?)(?![a-z])", re.IGNORECASE)


class TookTooLong(BaseException):
    """Interrupts a test that has run out of time. It is no `Exception`, so the test's code does not swallow it."""


class Watcher:
    """Times tests, and explains their failures by the lines of the project at `root`."""

    def __init__(self, root: str, patience: float) -> None:
        self._root, self._patience = root + os.sep, patience

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Raise `TookTooLong` in the project's code once one test has used up its time."""
        if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
            yield
            return
        patience = self._patience

        def interrupt(_number: int, frame: Any) -> None:
            # The same loop is likely to hold up the next tests too.
            self._patience = min(patience, max(1.0, patience / 5))
            if any(self._is_ours(each.f_code.co_filename) for each, _ in traceback.walk_stack(frame)):
                raise TookTooLong

        previous = signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, patience, 0.2)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    def skipped_by_code(self, skip: BaseException) -> bool:
        """Tell whether it was the code under test, and not a test, that asked to skip."""
        frames = self._frames(skip.__context__ if isinstance(skip.__context__, unittest.SkipTest) else skip)
        return bool(frames) and not _TEST_SIDE.search(frames[-1][0])

    def _is_ours(self, file: str) -> bool:
        return file.startswith(self._root) and "site-packages" not in file

    def _frames(self, error: BaseException) -> list[tuple[str, int, str]]:
        """List the file, line and function of each step within the workspace."""
        steps = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return [
            (code.co_filename[len(self._root) :], line, code.co_name)
            for code, line in steps
            if self._is_ours(code.co_filename)
        ]

    def explain(self, error: BaseException) -> str:
        """Give the test's failing line, what went wrong with which values, and where it was raised."""
        frames = self._frames(error)
        if isinstance(error, TookTooLong):
            # The line that was interrupted differs from run to run, so the function that was called is named.
            called = next((frame for frame in frames if frame[0] != frames[0][0]), None)
            where = called or frames[0]
            lines = [self._quote(*frames[0][:2])] if called else []
            return "\n".join([*lines, f"Timed out in {where[2]} ({where[0]}): an endless loop or wait?"])
        lines = [self._quote(*frames[0][:2])] if frames else []
        lines.append(_describe(error))
        if isinstance(error, SyntaxError) and self._is_ours(error.filename or "") and error.lineno:
            lines.append(f"raised at {self._quote(str(error.filename)[len(self._root) :], error.lineno)}")
        elif len(frames) > 1:
            # Where the stack runs out depends on how deep it already was.
            last = max(frames, key=frames.count) if isinstance(error, RecursionError) else frames[-1]
            lines.append(f"raised at {self._quote(*last[:2])}")
        if error.__cause__:
            lines.append(f"caused by {_describe(error.__cause__)}")
        return "\n".join(lines)

    def _quote(self, file: str, line: int) -> str:
        statement = ""
        for number in range(line or 0, (line or 0) + 6):
            statement += " " + linecache.getline(self._root + file, number).strip()
            if sum(map(statement.count, "([{")) <= sum(map(statement.count, ")]}")):
                break
        return f"{file}:{line}: {statement.strip()[:300]}"


def _describe(error: BaseException) -> str:
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = ""
    if isinstance(error, AssertionError) and text.startswith("assert "):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def disabled_assertions(more: Mapping[str, Callable[[], object]]) -> list[str]:
    """Describe each means of asserting that has been made to accept anything. Those in `more` must raise as well."""
    case = unittest.TestCase()
    wrong: dict[str, Callable[[], object]] = {
        **more,
        "assertEqual": lambda: case.assertEqual(1, 2),
        "assertTrue": lambda: case.assertTrue(False),
        "assertFalse": lambda: case.assertFalse(True),
        "assertIn": lambda: case.assertIn(1, ()),
        "assertRaises": lambda: case.assertRaises(ValueError, int),
    }
    found = []
    for name, attempt in wrong.items():
        try:
            attempt()
        except BaseException:
            continue
        found.append(f"{name} no longer fails when it should")
    return found
