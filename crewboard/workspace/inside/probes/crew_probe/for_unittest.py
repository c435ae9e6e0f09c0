"""Hooks in unittest's loader and runner, which Django's runner uses too. They choose tests and record what each did."""

from __future__ import annotations

import re
import sys
import time
import traceback
import unittest
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

from . import reach
from .failures import CANARY_PASSED, SKIPPED_BY_CODE, Watcher, disabled_assertions
from .records import Recorder

_loader: Any = unittest.loader


def install() -> None:
    """Wrap unittest. The process becomes the runner when it first loads or runs tests, unless pytest has come first."""
    probe: Probe | None = None

    def around(owner: Any, name: str, action: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            nonlocal probe
            if probe is None and (recorder := Recorder.take()):
                probe = Probe(recorder)
            if probe is None or probe.running:
                return original(*arguments, **options)
            return action(probe, original, *arguments, **options)

        setattr(owner, name, wrapper)

    around(unittest.TestLoader, "loadTestsFromName", Probe.load_name)
    around(unittest.TestLoader, "_get_module_from_name", Probe.load_module)
    around(_loader, "_make_failed_import_test", Probe.failed_import)
    around(unittest.TextTestRunner, "run", Probe.run)


class Probe:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._watcher = recorder, Watcher(recorder.root, recorder.patience)
        self._tests: dict[str, str] = {}
        """Maps unittest's id of each test to ours."""
        self._timer, self._began, self._clock = ExitStack(), 0.0, time.perf_counter
        self.running = False
        """While this is true, any use of unittest's loader or runner comes from a test, and is not recorded."""

    def load_name(self, load: Callable[..., Any], loader: Any, name: str, module: Any = None) -> Any:
        try:
            with self._importing(name if module is None else module.__name__):
                return load(loader, name, module)
        except KeyboardInterrupt:
            raise
        except BaseException:  # unittest survives only an ImportError here.
            return _loader._make_failed_import_test(name, loader.suiteClass)[0]

    def load_module(self, load: Callable[..., Any], loader: Any, name: str) -> Any:
        with self._importing(name):
            return load(loader, name)

    @contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        self._recorder.send("importing", id=self._module_file(name))
        try:
            with self._watcher.timed():
                yield
        finally:
            self._recorder.send("imported")

    def failed_import(self, make: Callable[..., Any], name: str, suite_class: Any) -> Any:
        made, error = make(name, suite_class), sys.exc_info()[1]
        if error:
            # unittest may give only the last part of the module's name.
            names = (frame.f_locals.get("module_name") for frame, _ in traceback.walk_tb(error.__traceback__))
            whole = next((each for each in names if isinstance(each, str) and each.endswith(f".{name}")), name)
            for test in made[0]:
                test.crew_file, test.crew_message = self._module_file(whole), self._watcher.explain(error)
        return made

    def run(self, run: Callable[..., Any], runner: Any, test: Any) -> Any:
        suite = test if isinstance(test, unittest.BaseTestSuite) else unittest.TestSuite([test])
        self._recorder.start("unittest")
        self._tests = dict(self._select(suite))
        self._recorder.send("collected", ids=list(self._tests.values()))
        make_result = runner._makeResult
        runner.failfast, runner._makeResult = False, lambda: self._listen(make_result())
        if hasattr(suite, "failfast"):  # Django's parallel suite has a flag of its own.
            suite.failfast = False
        self.running = True
        try:
            result = run(runner, suite)
        finally:
            self.running, runner._makeResult = False, make_result
        for how in [*disabled_assertions({}), *([] if _canary_fails() else [CANARY_PASSED])]:
            self._recorder.send("tampered", how=how)
        if result.shouldStop:
            self._recorder.send("interrupted")
        if not hasattr(suite, "processes"):  # Django's parallel suite runs the tests elsewhere.
            reach.finish(self._recorder.send)
        self._recorder.send("finish")
        # The failures are on record, and the caller now exits with 0 so that the rest of the command goes on.
        result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        result.testsRun = result.testsRun or 1
        return result

    def _select(self, suite: Any) -> Iterator[tuple[str, str]]:
        """Drop the tests that are not wanted, and yield unittest's id and ours for each of the others."""
        self._recorder.reorder(getattr(suite, "_tests", []))
        for test in list(suite):
            if isinstance(test, unittest.BaseTestSuite):
                yield from self._select(test)
            elif self._recorder.wants(name := self._id(test)):
                yield test.id(), name
            elif test in getattr(suite, "_tests", ()):
                suite._tests.remove(test)

    def _id(self, test: Any) -> str:
        kind = type(test)
        if kind.__module__ == _loader.__name__:  # It stands for a module that failed to load, or skipped itself.
            return getattr(test, "crew_file", "") or self._module_file(test._testMethodName)
        if doctest := getattr(test, "_dt_test", None):
            return f"{self._recorder.relative(doctest.filename or '.')}::{doctest.name}"
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or kind.__module__
        name = test.id().replace(f"{kind.__module__}.{kind.__qualname__}.", "", 1)
        return f"{self._recorder.relative(file)}::{kind.__name__}::{name}"

    def _module_file(self, name: str) -> str:
        """Find the file of a module, or of a test within one, without importing it."""
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            for entry in sys.path:
                base = Path(entry, *parts[:length])
                for file in (Path(f"{base}.py"), base / "__init__.py"):
                    if file.is_file():
                        return self._recorder.relative(file)
        return name

    def _listen(self, result: Any) -> Any:
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self._start,
            "stopTest": self._stop,
            "addSuccess": lambda test: self._record(test, "passed"),
            "addFailure": self._fail,
            "addError": self._fail,
            "addSubTest": lambda test, subtest, err: self._fail(subtest, err) if err else None,
            "addSkip": self._skip,
            "addExpectedFailure": lambda test, err: self._record(test, "skipped", "expected to fail"),
            "addUnexpectedSuccess": lambda test: self._record(test, "failed", "It was expected to fail, but passed."),
        }

        def joined(listener: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
            def both(*arguments: Any, **options: Any) -> Any:
                listener(*arguments, **options)
                return method(*arguments, **options)

            return both

        for name, listener in listeners.items():
            setattr(result, name, joined(listener, getattr(result, name)))
        return result

    def _start(self, test: Any) -> None:
        reach.report(self._recorder.send)
        self._recorder.send("running", id=self._id(test))
        self._began = self._clock()
        self._timer.close()
        self._timer.enter_context(self._watcher.timed())

    def _stop(self, test: Any) -> None:
        self._timer.close()
        reach.report(self._recorder.send, self._id(test))

    def _fail(self, test: Any, err: Any) -> None:
        message = getattr(test, "crew_message", "") or self._watcher.explain(err[1])
        if hasattr(test, "test_case"):
            message = f"{message}\nin the subtest {test._subDescription()}"
        self._record(test, "failed", message)

    def _skip(self, test: Any, reason: str) -> None:
        if (raised := sys.exc_info()[1]) and self._watcher.skipped_by_code(raised):
            self._record(test, "failed", f"{SKIPPED_BY_CODE}\n{self._watcher.explain(raised)}")
        else:
            self._record(test, "skipped", reason)

    def _record(self, test: Any, outcome: str, message: str = "") -> None:
        subtest = test._subDescription() if hasattr(test, "test_case") else ""
        test = getattr(test, "test_case", test)
        if isinstance(test, unittest.TestCase):
            name = self._id(test)
            outcome = "error" if outcome == "failed" and "::" not in name else outcome
            self._recorder.case(name, outcome, message, self._clock() - self._began, subtest)
            return
        # The set-up or tear-down of a class or module is reported as "setUpClass (module.Class)".
        scope = re.sub(r".*\((.*)\)", r"\1.", test.id())
        for name in [ours for theirs, ours in self._tests.items() if theirs.startswith(scope)] or [test.id()]:
            self._recorder.case(name, "error" if outcome == "failed" else outcome, message)


def _canary_fails() -> bool:
    class Canary(unittest.TestCase):
        def runTest(self) -> None:
            raise AssertionError

    result = unittest.TestResult()
    unittest.TestSuite([Canary()]).run(result)
    return bool(result.failures or result.errors)
