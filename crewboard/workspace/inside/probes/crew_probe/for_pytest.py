"""A pytest plug-in that chooses the tests to run and records what each did. PYTEST_DONT_REWRITE

It runs under the project's own pytest, which may be as old as 7.0, and is loaded before any of the project's code.
"""

from __future__ import annotations

import gc
import os
import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest import runner

from . import reach
from .failures import CANARY_PASSED, SKIPPED_BY_CODE, Watcher, disabled_assertions
from .records import Recorder

if TYPE_CHECKING:
    Wrapper = Generator[None, Any, None]

_recorder = Recorder.take()
if _recorder:
    sys.path.insert(0, _recorder.root)
    # pytest collects garbage several times as it ends. Freezing its own modules spares it from scanning them.
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    global _recorder
    if _recorder:
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        config.option.stepwise = config.option.stepwise_skip = False
        if _recorder.targets and config.pluginmanager.has_plugin("xdist"):
            config.option.dist = "no"  # Its workers would not know the targets.
        config.pluginmanager.register(Probe(config, _recorder))
        _recorder = None


class Probe:
    def __init__(self, config: Any, recorder: Recorder) -> None:
        self._config, self._recorder, self._send = config, recorder, recorder.send
        self._watcher = Watcher(recorder.root, recorder.patience)
        self._files: dict[str, str] = {}
        self._raised: dict[str, bool] = {}
        self._last_passed: Any = None
        self._any_failed = False
        recorder.start("pytest")

    def _id(self, nodeid: str) -> str:
        """Turn pytest's id, which starts at its own root folder, into one that starts at the checkout's."""
        file, divider, rest = nodeid.partition("::")
        if file not in self._files:
            self._files[file] = self._recorder.relative(self._config.rootpath / file)
        return self._files[file] + divider + rest

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        wanted = collection_path.name == "__init__.py" or self._recorder.wants(self._recorder.relative(collection_path))
        return None if wanted else True

    def pytest_collectstart(self, collector: Any) -> None:
        if isinstance(collector, pytest.File):  # The id of a file outside pytest's root folder does not lead to it.
            self._files[collector.nodeid] = self._recorder.relative(collector.path)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self._recorder.wants(self._id(item.nodeid))]
        self._recorder.reorder(items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        if not isinstance(collector, pytest.Module):
            yield
            return
        self._send("importing", id=self._id(collector.nodeid))
        with self._watcher.timed():
            outcome = yield
        self._send("imported")
        if outcome.excinfo and isinstance(outcome.excinfo[1], SystemExit):
            message = self._watcher.explain(outcome.excinfo[1])
            outcome.force_result(pytest.CollectReport(collector.nodeid, "failed", message, []))
        elif not outcome.excinfo:
            report = outcome.get_result()
            if (call := getattr(report, "call", None)) and call.excinfo:
                self._annotate(report, call.excinfo.value)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._record(report, "error" if report.failed else "skipped")

    def pytest_collection_finish(self, session: Any) -> None:
        self._send("collected", ids=[self._id(item.nodeid) for item in session.items])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        reach.report(self._send)
        self._send("running", id=self._id(nodeid))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        reach.report(self._send, self._id(nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self) -> Wrapper:
        with self._watcher.timed():
            yield

    pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Wrapper:
        self._raised[item.nodeid] = False
        with self._watcher.timed():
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
                self._send("tampered", how=f"{self._id(report.nodeid)} was reported as passed, but did not pass")
            self._record(report, "passed")

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """Show both values in full, where pytest would cut them short. Long ones get pytest's diff."""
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
                self._send("tampered", how=CANARY_PASSED)
            for how in _disabled_pytest_assertions():
                self._send("tampered", how=how)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        codes = pytest.ExitCode
        if exitstatus in (codes.INTERRUPTED, codes.INTERNAL_ERROR):
            self._send("interrupted")
        if not self._runs_elsewhere():
            reach.finish(self._send)
        self._send("finish")
        # A part of the suite cannot reach the coverage that the project asks of the whole.
        explained = exitstatus == codes.TESTS_FAILED and (self._any_failed or self._recorder.targets)
        if explained or exitstatus == codes.NO_TESTS_COLLECTED:
            session.exitstatus = codes.OK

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
            outcome, message = "failed", f"{SKIPPED_BY_CODE}\n{message}"
        elif outcome == "skipped":
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            message = f"expected to fail {report.wasxfail}".strip() if hasattr(report, "wasxfail") else reason
        elif outcome != "passed" and not message:
            message = getattr(getattr(report.longrepr, "reprcrash", None), "message", None) or str(report.longrepr)
        self._any_failed |= report.failed
        # A subtest's heading is that of its test, followed by its own description.
        subtest = report.head_line[len(report.location[2]) :].strip() if hasattr(report, "context") else ""
        self._recorder.case(self._id(report.nodeid), outcome, message, getattr(report, "duration", 0.0), subtest)

    def _annotate(self, report: Any, error: BaseException) -> None:
        if isinstance(error, pytest.FixtureLookupError):
            report.crew_message = f"fixture {error.argname!r} not found"
            return
        if isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure":
            error = error.__cause__ or error
        report.crew_message = self._watcher.explain(error)
        if report.skipped and isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)):
            report.crew_dodged = self._watcher.skipped_by_code(error)


def _disabled_pytest_assertions() -> list[str]:
    def nothing_raised() -> None:
        with pytest.raises(ValueError):
            pass

    return disabled_assertions(
        {
            "pytest.raises": nothing_raised,
            "pytest.fail": lambda: pytest.fail("on purpose"),
            "pytest.approx": lambda: 1 / (pytest.approx(1) == 2),
        }
    )
