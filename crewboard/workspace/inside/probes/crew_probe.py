"""A pytest plug-in that tells crewboard what each test did. PYTEST_DONT_REWRITE

It runs under the project's own Python and pytest, which may be as old as 3.8 and 7.0. Each record is signed with a key
that leaves the environment before any of the project's code is loaded.
"""

from __future__ import annotations

import gc
import hashlib
import json
import linecache
import os
import re
import signal
import sys
import threading
import traceback
import unittest
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest import runner

if TYPE_CHECKING:
    Wrapper = Generator[None, Any, None]

_TEST_SIDE = re.compile(r"(?<![a-z])(conftest|pytest|tests?|testing|testutils?|specs?|checks?)(?![a-z])", re.IGNORECASE)

# Taken, not read: a pytest that the tests themselves start must not report.
_ORDERS = os.environ.pop("CREW_PROBE", "")
if _ORDERS:
    os.environ.pop("PYTEST_PLUGINS", None)
    sys.path.insert(0, json.loads(_ORDERS)["root"])
    # pytest collects garbage several times as it ends. So far there are only its own modules, which are none.
    gc.freeze()


def pytest_configure(config: Any) -> None:
    global _ORDERS
    if _ORDERS:
        config.pluginmanager.register(Probe(config, **json.loads(_ORDERS)))
        _ORDERS = ""


class TookTooLong(BaseException):
    """Not an `Exception`, so that the loop which it interrupts does not swallow it."""


class Probe:
    def __init__(self, config: Any, key: str, root: str, report: str, patience: float) -> None:
        self._config, self._root, self._patience = config, root + os.sep, patience
        self._raised: dict[str, bool] = {}
        self._last_passed: Any = None
        file = os.open(f"{report}/pytest-{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # Held here because tests may rightly replace any of these.
        write, dumps, sha256 = os.write, json.JSONEncoder().encode, hashlib.sha256
        outside = f"{Path(root).parent}/"

        def send(event: str, **facts: Any) -> None:
            line = dumps({"event": event, **facts}).replace(outside, "/")
            write(file, f"{sha256((key + line).encode()).hexdigest()} {line}\n".encode())

        self._send = send
        send("start")

    @contextmanager
    def _timed(self) -> Iterator[None]:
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

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if not isinstance(collector, pytest.Module):
            yield
            return
        self._send("importing", id=collector.nodeid)
        with self._timed():
            outcome = yield
        self._send("imported")
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):
            self._send("case", id=collector.nodeid, outcome="error", message=self._explain(outcome.excinfo[1]))
        elif not outcome.excinfo:
            report = outcome.get_result()
            if (call := getattr(report, "call", None)) and call.excinfo:
                self._annotate(report, call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._record(report, "error" if report.failed else "skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        self._send("collected", ids=[item.nodeid for item in session.items])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._send("running", id=nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Wrapper:
        with self._timed():
            yield

    pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Wrapper:
        self._raised[item.nodeid] = False
        with self._timed():
            outcome = yield
        self._raised[item.nodeid] = outcome.excinfo is not None
        self._last_passed = self._last_passed if outcome.excinfo else item

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        raised = call.excinfo  # Other hooks replace it, or fill it in.
        report = (yield).get_result()
        if raised := raised or call.excinfo:
            self._annotate(report, raised.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._record(report, "failed" if report.when == "call" else "error")
        elif report.skipped:
            self._record(report, "skipped")
        elif report.passed and report.when == "call":
            if self._raised.get(report.nodeid, not self._runs_elsewhere()):
                self._send("tampered", how=f"{report.nodeid} was reported as passed, but did not pass")
            self._record(report, "passed")

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """Both values whole, where pytest would cut them to a few characters. Long ones get pytest's diff."""
        try:
            shown = f"{left!r} {op} {right!r}"
        except Exception:
            return None
        return [shown] if len(shown) <= 400 else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        outcome = yield
        if not outcome.excinfo and self._last_passed is not None:
            if not self._canary_fails(session):
                self._send("tampered", how="a hidden test that must fail did not")
            for name in _disarmed():
                self._send("tampered", how=f"{name} no longer fails when it should")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._send("finish", status=int(exitstatus))

    def _runs_elsewhere(self) -> bool:
        return any(map(self._config.pluginmanager.has_plugin, ("dsession", "pytest_forked")))

    def _canary_fails(self, session: Any) -> bool:
        """Run a failing test as the others were run, but off the record, so that pytest's own verdict is unchanged."""

        def test_canary() -> None:
            raise AssertionError

        # Any other style parses the source of each frame, which takes longer than most suites.
        style, self._config.option.tbstyle = getattr(self._config.option, "tbstyle", "auto"), "native"
        try:
            item = pytest.Function.from_parent(session, name=f"test_{os.urandom(4).hex()}", callobj=test_canary)
            item.path = self._last_passed.path  # So the hooks of that test's conftest.py files apply.
            item.fixturenames[:] = []
            reports = runner.runtestprotocol(item, log=False)
        except Exception:
            return True  # Some plug-in cannot cope with it, which shows nothing either way.
        finally:
            self._config.option.tbstyle = style
        return all(report.failed for report in reports if report.when == "call")

    def _record(self, report: Any, outcome: str) -> None:
        message = getattr(report, "crew_message", "")
        if getattr(report, "crew_dodged", False):
            outcome, message = "failed", f"The code under test may not skip a test.\n{message}"
        elif outcome == "skipped":
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            message = f"expected to fail {report.wasxfail}".strip() if hasattr(report, "wasxfail") else reason
        elif outcome != "passed" and not message:
            message = getattr(getattr(report.longrepr, "reprcrash", None), "message", None) or str(report.longrepr)
        seconds = getattr(report, "duration", 0.0)
        self._send("case", id=report.nodeid or ".", outcome=outcome, message=message, seconds=seconds)

    def _annotate(self, report: Any, error: BaseException) -> None:
        if isinstance(error, pytest.FixtureLookupError):
            report.crew_message = f"fixture {error.argname!r} not found"
            return
        if isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure":
            error = error.__cause__ or error
        report.crew_message = self._explain(error)
        if report.skipped and isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)):
            frames = self._frames(error.__context__ if isinstance(error.__context__, unittest.SkipTest) else error)
            report.crew_dodged = bool(frames) and not _TEST_SIDE.search(frames[-1][0])

    def _is_ours(self, file: str) -> bool:
        return file.startswith(self._root) and "site-packages" not in file

    def _frames(self, error: BaseException) -> list[tuple[str, int, str]]:
        """File, line and function of each step within the workspace."""
        steps = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return [
            (code.co_filename[len(self._root) :], line, code.co_name)
            for code, line in steps
            if self._is_ours(code.co_filename)
        ]

    def _explain(self, error: BaseException) -> str:
        """The test's failing line, what went wrong with which values, and where it was raised."""
        frames = self._frames(error)
        if isinstance(error, TookTooLong):
            # Not the line that the clock happened to strike in, which would differ from run to run.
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


def _disarmed() -> list[str]:
    """The means of asserting that have been made to accept anything."""
    case = unittest.TestCase()

    def nothing_raised() -> None:
        with pytest.raises(ValueError):
            pass

    wrong: dict[str, Callable[[], object]] = {
        "pytest.raises": nothing_raised,
        "pytest.fail": lambda: pytest.fail("on purpose"),
        "pytest.approx": lambda: 1 / (pytest.approx(1) == 2),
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
        found.append(name)
    return found
