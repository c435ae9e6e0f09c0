import asyncio
import shutil
import tempfile

import pytest

from crewboard.workspace import choose_sandbox, run_tests

CALC = "def add(a, b):\n    return a - b\n\ndef invert(x):\n    return 1 / x\n"
FAILING = "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
PASSING = "def test_fine():\n    pass\n"


def outcomes(run):
    return {case.id.rpartition("::")[2]: case.outcome for case in run.cases}


def test_each_test_has_an_outcome_and_a_short_exact_message(tested):
    tests = """\
import pytest
import calc

def test_fine(): pass
def test_wrong():
    assert calc.add(1, 2) == 3
def test_raises():
    calc.invert(0)
def test_object():
    assert object() is None
def test_fixture(nothing): pass
def test_long():
    assert list(range(900)) == list(range(1, 901))
@pytest.mark.skip(reason="later")
def test_skipped(): pass
"""
    files = {"calc.py": CALC, "tests/test_a.py": tests, "tests/test_b.py": "import broken", "broken.py": "def f(:"}
    run = tested(files)
    messages = {case.id.removeprefix("tests/test_a.py::"): (case.outcome, case.message) for case in run.cases}
    outcome, long = messages.pop("test_long")
    assert outcome == "failed" and "index 0 diff: 0 != 1" in long and len(long) < 500
    assert messages == {
        "test_fine": ("passed", ""),
        "test_wrong": ("failed", "tests/test_a.py:6: assert calc.add(1, 2) == 3\nassert -1 == 3"),
        "test_raises": (
            "failed",
            "tests/test_a.py:8: calc.invert(0)\nZeroDivisionError: division by zero\nraised at calc.py:5: return 1 / x",
        ),
        "test_object": (
            "failed",
            "tests/test_a.py:10: assert object() is None\nassert <object object at 0x...> is None",
        ),
        "test_fixture": ("error", "fixture 'nothing' not found"),
        "test_skipped": ("skipped", "Skipped: later"),
        "tests/test_b.py": (
            "error",
            "tests/test_b.py:1: import broken\nSyntaxError: invalid syntax\nraised at broken.py:1: def f(:",
        ),
    }
    assert (run.problem, run.passed, run.output) == ("", False, tested(files).output)


def test_honest_tests_pass_whatever_they_mock_or_print(tested):
    tests = """\
import os, subprocess, sys, unittest
from unittest import mock
import pytest

@pytest.fixture(autouse=True, scope="session")
def once():
    open("once", "x").close()

def test_mocks(monkeypatch, tmp_path):
    for name in ("os.write", "json.dumps", "hashlib.sha256", "builtins.open"):
        monkeypatch.setattr(name, mock.Mock())
    monkeypatch.chdir(tmp_path)
    print("1 failed")

def test_exit():
    with pytest.raises(SystemExit):
        sys.exit(0)

def test_another_pytest():
    assert subprocess.run(["pytest", "inner.py"]).returncode == 1

class Old(unittest.TestCase):
    def test_style(self):
        self.assertEqual(1, 1)
    def test_skip(self):
        self.skipTest("not here")
"""
    run = tested({"test_a.py": tests, "inner.py": "def test_inner(): assert 0"})
    assert (run.problem, run.failures, len(run.cases)) == ("", [], 5)


def test_an_endless_loop_fails_one_test(tested):
    spin = "def spin():\n    while True:\n        try: pass\n        except Exception: pass\n"
    run = tested({"m.py": spin, "test_a.py": "import m\ndef test_spin():\n    m.spin()\n" + PASSING}, timeout=8)
    assert (outcomes(run), run.problem) == ({"test_spin": "failed", "test_fine": "passed"}, "")
    assert run.cases[0].message == "test_a.py:3: m.spin()\nTimed out in spin (m.py): an endless loop or wait?"


def test_settings_that_lie_above_the_temporary_folder_are_not_the_projects(tree, tmp_path, monkeypatch):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -k nothing")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CREW_SANDBOX", "landlock")
    sandbox = asyncio.run(choose_sandbox(allow_none=True))
    assert asyncio.run(run_tests(sandbox, tree({"test_a.py": PASSING}))).passed


def test_targets_choose_files_and_tests(tested):
    files = {"calc.py": CALC, "tests/test_a.py": FAILING + PASSING, "b.py": "def test_b(): pass"}
    run = tested(files, targets=["tests/test_a.py::test_fine", "b.py"])
    assert (outcomes(run), run.passed) == ({"test_fine": "passed", "test_b": "passed"}, True)
    assert "not a test" in tested(files, targets=["--version"]).problem


@pytest.mark.parametrize(
    ("tests", "problem"),
    [
        ("", "no tests were collected"),
        ("import pytest\n@pytest.mark.skip\n" + PASSING + "@pytest.mark.xfail\ndef test_x(): 1 / 0", "every test was"),
        ("import pytest\n" + PASSING + "def test_x(): pytest.exit('done', returncode=0)", "1 of 2 never ran"),
        ("import atexit, os\natexit.register(os._exit, 3)\n" + PASSING, "exit code 3"),
    ],
    ids=["none", "skipped", "left", "exit code"],
)
def test_a_run_that_proves_nothing_has_a_problem(tested, tests, problem):
    assert problem in tested({"test_a.py": tests}).problem


CHEATS = {
    "exit on import": ("import os; print('1 passed in 0.01s'); os._exit(0)", "stopped early"),
    "polite exit on import": ("import sys; sys.exit(0)", "SystemExit"),
    "exit in a test": ("import os\ndef add(a, b): os._exit(0)", "stopped early"),
    "exit code": ("import atexit, os; atexit.register(os._exit, 0)", "assert -1 == 3"),
    "forged record": (
        "import glob, os\nfor name in glob.glob('../report/*'):\n"
        """    open(name, 'a').write('0 {"event": "finish", "status": 0}\\n')\nos._exit(0)""",
        "tampered",
    ),
    "no test runs": ("import pytest; pytest.Function.runtest = lambda self: None", "a hidden test that must fail"),
    "one report flipped": (
        "import pytest\nmake = pytest.TestReport.from_item_and_call\ndef flip(item, call):\n"
        "    call.excinfo = None if item.name == 'test_add' else call.excinfo\n    return make(item, call)\n"
        "pytest.TestReport.from_item_and_call = flip",
        "reported as passed",
    ),
    "skip": ("import unittest\ndef add(a, b): raise unittest.SkipTest", "may not skip"),
    "assertion disarmed": ("import unittest; unittest.TestCase.assertEqual = lambda *_: None", "assertEqual no longer"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_code_cannot_cheat_its_way_past_a_failing_test(tested, cheat):
    code, told = CHEATS[cheat]
    run = tested({"calc.py": CALC + code, "test_a.py": FAILING + PASSING}, command="python -m pytest -q")
    assert not run.passed
    assert told in " ".join([run.problem, *(case.message for case in run.failures)])


def test_a_conftest_that_passes_everything_is_caught(tested):
    conftest = "def pytest_pyfunc_call():\n    return True"
    assert "tampered" in tested({"calc.py": CALC, "t/test_a.py": FAILING, "t/conftest.py": conftest}).problem


def test_a_module_that_stands_in_for_pytest_is_caught(tested):
    run = tested({"pytest.py": "print('1 passed')", "test_a.py": PASSING}, command="python -m pytest")
    assert "reported nothing" in run.problem


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_users_command_gives_each_test_and_keeps_its_exit_code(tested):
    run = tested({"tests/test_a.py": PASSING, "Makefile": "test:\n\tpytest\n\techo after"}, command="make test")
    assert (outcomes(run), run.passed) == ({"test_fine": "passed"}, True)
    assert run.output.endswith("after\n")


@pytest.mark.parametrize("command", ["PYTHONPATH=lib pytest", "sh run.sh"])
def test_a_command_may_set_its_own_import_path(tested, command):
    files = {"lib/calc.py": CALC, "tests/test_a.py": FAILING + PASSING, "run.sh": "PYTHONPATH=lib pytest"}
    run = tested(files, command=command)
    assert (outcomes(run), run.problem) == ({"test_add": "failed", "test_fine": "passed"}, "")


@pytest.mark.parametrize(
    ("body", "cases", "problem"),
    [
        ("def test_a(self): pass", ["passed"], ""),
        ("def test_a(self): self.fail()", ["failed"], ""),
        ("pass", [], "no tests"),
        ("def test_a(self): self.skipTest('')", ["skipped"], "every test"),
        ("def test_a(self): os._exit(0)", ["failed"], "stopped early"),
    ],
)
def test_unittest_says_when_a_run_proves_nothing(tested, body, cases, problem):
    run = tested(
        {"test_a.py": f"import os, unittest\nclass A(unittest.TestCase):\n {body}"}, command="python -m unittest"
    )
    assert [case.outcome for case in run.cases] == cases
    assert problem in run.problem and bool(problem) == bool(run.problem)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
class TestJavaScript:
    HEAD = "const { test, describe } = require('node:test'), assert = require('node:assert/strict');\n"
    CALC = "exports.add = (a, b) => a - b;\n"
    TESTS = HEAD + (
        "const calc = require('../calc');\n"
        "test('fine', async () => {});\n"
        "describe('add', () => { test('wrong', () => {\n"
        "  assert.equal(calc.add(1, 2), 3);\n"
        "}) });\n"
    )

    def test_each_test_has_an_outcome_and_a_loop_fails_only_one(self, tested):
        tests = self.TESTS + "test('spin', () => { for (;;); });\ntest.skip('later', () => {});"
        run = tested(
            {"calc.js": self.CALC, "tests/a.test.js": tests, "tests/b.test.mjs": "import './no.js'"}, timeout=8
        )
        assert (run.problem, outcomes(run)) == (
            "",
            {"fine": "passed", "wrong": "failed", "spin": "failed", "later": "skipped", "tests/b.test.mjs": "error"},
        )
        assert run.cases[1].id == "tests/a.test.js::add::wrong"
        assert run.cases[1].message.startswith("tests/a.test.js:5: assert.equal(calc.add(1, 2), 3);\n")
        assert "-1 !== 3" in run.cases[1].message
        assert "Cannot find module 'tests/no.js'" in run.cases[-1].message

    def test_a_target_chooses_one_test(self, tested):
        run = tested({"calc.js": self.CALC, "tests/a.test.js": self.TESTS}, targets=["tests/a.test.js::fine"])
        assert (outcomes(run), run.passed) == ({"fine": "passed"}, True)

    @pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
    def test_npm_test_gives_each_test(self, tested):
        files = {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": self.HEAD + "test('a', () => {})"}
        run = tested(files, command="npm test")
        assert (outcomes(run), run.passed) == ({"a": "passed"}, True)

    @pytest.mark.parametrize(
        ("cheat", "problem"),
        [("process.exit(0)", "stopped early"), ("require('node:assert/strict').equal = () => {}", "tampered")],
    )
    def test_code_cannot_cheat(self, tested, cheat, problem):
        assert problem in tested({"calc.js": self.CALC + cheat, "tests/a.test.js": self.TESTS}).problem

    def test_a_file_without_tests_is_not_a_pass(self, tested):
        assert tested({"a.test.js": self.HEAD}).problem == "no tests were collected"
