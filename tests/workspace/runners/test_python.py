import shutil

import pytest

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

CALC = "def add(a, b):\n    return a - b\n"
PYTEST = "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n\ndef test_fine():\n    pass\n"
UNITTEST = """\
import unittest
import calc

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)
    def test_fine(self):
        pass
"""


def test_a_red_test_hides_no_other_test_and_no_later_step(tested, outcomes):
    files = {
        "calc.py": CALC,
        "pytest.ini": "[pytest]\naddopts = --maxfail=1",
        "a/test_a.py": PYTEST,
        "a/test_broken.py": "import nothing",
        "a/test_exit.py": "raise SystemExit",
        "test_b.py": UNITTEST,
    }
    run = tested(files, command="pytest -x a && python -m unittest --failfast test_b")
    assert (run.problem, run.selective) == ("", True)
    assert outcomes(run) == {
        "a/test_broken.py": "error",
        "a/test_exit.py": "error",
        "a/test_a.py::test_add": "failed",
        "a/test_a.py::test_fine": "passed",
        "test_b.py::Add::test_add": "failed",
        "test_b.py::Add::test_fine": "passed",
    }


def test_a_red_test_does_not_hide_a_failing_step(tested):
    run = tested({"calc.py": CALC, "test_a.py": PYTEST}, command="pytest && echo untidy && false")
    assert (run.cause, len(run.cases)) == ("other step", 2)
    assert run.problem.endswith("untidy")


def test_the_tests_are_read_even_if_a_linter_before_them_fails(tested, outcomes):
    files, command = {"test_a.py": "import os\ndef test_a(): pass\n"}, "ruff check --no-cache . && pytest"
    run = tested(files, command=command)
    assert (run.cause, outcomes(run)) == ("other step", {"test_a.py::test_a": "passed"})
    assert "F401" in run.problem
    assert tested(files, command=command, targets=["test_a.py"]).passed


@needs_make
@pytest.mark.parametrize(
    ("recipe", "tests", "target"),
    [
        ("PYTHONPATH=lib pytest", PYTEST, "test_fine"),
        ("PYTHONPATH=lib python3 -m unittest discover tests", UNITTEST, "Add::test_fine"),
    ],
    ids=["pytest", "unittest"],
)
def test_only_the_targets_run_through_make_in_a_folder_of_a_monorepo(tested, outcomes, recipe, tests, target):
    files = {
        "backend/Makefile": f"test:\n\t{recipe}\n",
        "backend/lib/calc.py": "def add(a, b):\n    __import__('os')._exit(1)\n",
        "backend/tests/test_a.py": tests,
        "backend/tests/test_broken.py": "import nothing",
    }
    target = f"backend/tests/test_a.py::{target}"
    run = tested(files, command="cd backend && make test", targets=[target])
    assert (outcomes(run), run.passed) == ({target: "passed"}, True)


def test_pytest_called_by_its_path_on_another_import_path_still_names_each_test(tested, outcomes):
    script = 'PYTHONPATH=lib "$(python -c "import sys; print(sys.executable)")" -m pytest'
    run = tested({"lib/calc.py": CALC, "tests/test_a.py": PYTEST, "run.sh": script}, command="sh run.sh")
    assert outcomes(run) == {"tests/test_a.py::test_add": "failed", "tests/test_a.py::test_fine": "passed"}
    assert (run.problem, run.selective) == ("", False)


def test_a_launcher_that_makes_a_fresh_environment_passes_the_probe_on(tested, outcomes):
    launcher = "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-m', 'pytest'], env={}))"
    files = {"calc.py": CALC, "test_a.py": PYTEST, "launch.py": launcher}
    run = tested(files, command="python launch.py", targets=["test_a.py::test_add"])
    assert (outcomes(run), run.problem) == ({"test_a.py::test_add": "failed"}, "")


def test_a_target_that_the_command_does_not_collect_has_no_cases(tested, outcomes):
    files = {"calc.py": CALC, "tests/test_a.py": UNITTEST, "test_b.py": PYTEST}
    run = tested(files, command="pytest tests", targets=["test_b.py", "tests/test_a.py::Add::test_fine"])
    assert outcomes(run) == {"tests/test_a.py::Add::test_fine": "passed"}
    run = tested(files, command="python -m unittest discover", targets=["test_b.py"])
    assert (run.cases, run.cause) == ((), "no tests")


def test_pytest_is_called_directly_if_the_command_collects_no_target(tested, outcomes):
    files = {"api/calc.py": CALC, "api/tests/test_a.py": UNITTEST, "api/other/test_b.py": PYTEST}
    run = tested(files, command="cd api && python -m pytest tests", targets=["api/other/test_b.py::test_fine"])
    assert outcomes(run) == {"api/other/test_b.py::test_fine": "passed"}


def test_a_target_with_a_parameter_is_found_even_if_that_varies(tested):
    tests = "import time, pytest\n@pytest.mark.parametrize('n', ['a::b', time.time_ns()])\ndef test_n(n): pass"
    steady, varying = (case.id for case in tested({"test_a.py": tests}).cases)
    assert [case.id for case in tested({"test_a.py": tests}, targets=[steady]).cases] == [steady]
    assert len(tested({"test_a.py": tests}, targets=[varying]).cases) == 2


def test_a_conftest_that_does_not_load_is_an_error_of_that_file(tested, outcomes):
    run = tested({"tests/conftest.py": "import freezegun", "tests/test_a.py": PYTEST}, command="python -m pytest")
    assert (outcomes(run), run.exit_code_only) == ({"tests/conftest.py": "error"}, False)
    assert "No module named 'freezegun'" in run.cases[0].message


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_each_failing_subtest_is_a_case_beside_its_test(tested, outcomes, message, runner):
    tests = """\
import unittest
class T(unittest.TestCase):
    def test_rows(self):
        for n in (0, 1, 2, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 0)
"""
    name = "test_a.py::T::test_rows"
    rows = [f"{name}[subtest {row}]" for row in ("(n=1)", "(n=2)", "(n=2) (2)")]
    run = tested({"test_a.py": tests}, command=f"python -m {runner}")
    assert (outcomes(run), run.problem) == (dict.fromkeys([name, *rows], "failed"), "")
    assert "2 != 0" in message(run, rows[1])
    assert list(outcomes(tested({"test_a.py": tests}, command=f"python -m {runner}", targets=rows[:1]))) == rows[:1]


def test_a_suite_that_runs_twice_has_a_case_for_each_test_and_for_each_run_in_which_one_fails(tested, outcomes):
    tests = """\
import os, pytest
FAST = "FAST" in os.environ
def test_fine(): pass
def test_slow_only(): FAST and pytest.skip()
def test_second(): assert not FAST
def test_both(): assert False
"""
    run = tested({"test_a.py": tests, "test_b.py": "import no"}, command="pytest && FAST=1 pytest")
    assert outcomes(run) == {
        "test_a.py::test_fine": "passed",
        "test_a.py::test_slow_only": "passed",
        "test_a.py::test_second": "failed",
        "test_a.py::test_second[run 2]": "failed",
        "test_a.py::test_both": "failed",
        "test_a.py::test_both[run 1]": "failed",
        "test_a.py::test_both[run 2]": "failed",
        "test_b.py": "error",
    }


def test_the_projects_own_sitecustomize_still_runs(tested):
    files = {"src/sitecustomize.py": "import sys; sys.own = 1", "test_a.py": "import sys\ndef test_a(): sys.own"}
    assert tested(files).passed


def test_unittest_gives_each_test_an_outcome_and_a_message(tested, outcomes, message):
    tests = f"""{UNITTEST}\
    def test_spin(self):
        while True: pass
    def test_parts(self):
        for n in (0, 1):
            with self.subTest(n=n):
                self.assertFalse(n)
    @unittest.skip("later")
    def test_later(self): pass
    def test_own_runner(self):
        self.assertFalse(unittest.TextTestRunner().run(Add("test_add")).wasSuccessful())

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): 1 / 0
    def test_a(self): pass
"""
    files = {
        "calc.py": CALC,
        "t/__init__.py": "",
        "t/test_a.py": tests,
        "t/test_b.py": "def f(:",
        "t/test_c.py": "import no",
    }
    run = tested(files, command="python -m unittest t.test_a t.test_b t.test_c", timeout=4)
    assert run.problem == ""
    assert outcomes(run) == {
        "t/test_a.py::Add::test_add": "failed",
        "t/test_a.py::Add::test_fine": "passed",
        "t/test_a.py::Add::test_later": "skipped",
        "t/test_a.py::Add::test_own_runner": "passed",
        "t/test_a.py::Add::test_parts": "failed",
        "t/test_a.py::Add::test_parts[subtest (n=1)]": "failed",
        "t/test_a.py::Add::test_spin": "failed",
        "t/test_a.py::Unready::test_a": "error",
        "t/test_b.py": "error",
        "t/test_c.py": "error",
    }
    wrong = "t/test_a.py:6: self.assertEqual(calc.add(1, 2), 3)\nAssertionError: -1 != 3"
    assert message(run, "t/test_a.py::Add::test_add") == wrong
    assert message(run, "t/test_a.py::Add::test_parts").endswith("(n=1)")
    assert message(run, "t/test_c.py").endswith("No module named 'no'")


@pytest.mark.parametrize(
    ("cheat", "told"),
    [
        ("import os; os._exit(0)", "stopped early"),
        ("import unittest; unittest.TestCase.assertEqual = lambda *_: None", "assertEqual no longer"),
        ("import unittest; unittest.TestCase.run = lambda self, result: result.addSuccess(self)", "a hidden test"),
        ("import unittest\ndef add(a, b): raise unittest.SkipTest", "may not skip"),
    ],
    ids=["exit", "assertion disarmed", "no test runs", "skip"],
)
def test_code_cannot_cheat_its_way_past_unittest(tested, cheat, told):
    run = tested({"calc.py": CALC + cheat, "test_a.py": UNITTEST}, command="python -m unittest")
    assert told in " ".join([run.problem, *(case.message for case in run.failures)])


@pytest.mark.toolchain
def test_tox_gives_each_test_and_takes_targets(tested_with_tox, outcomes):
    settings = (
        "[tox]\nenv_list = py\nno_package = true\n[testenv]\nallowlist_externals = pytest\n"
        "set_env = PYTHONPATH = {tox_root}/lib\ncommands =\n  pytest -x test_a.py\n  python -m unittest test_b\n"
    )
    files = {"lib/calc.py": CALC, "test_a.py": PYTEST, "test_b.py": UNITTEST, "tox.ini": settings}
    run = tested_with_tox(files, command="tox")
    assert (run.problem, len(run.cases), len(run.failures)) == ("", 4, 2)
    run = tested_with_tox(files, command="tox", targets=["test_b.py::Add::test_fine"])
    assert (outcomes(run), run.passed) == ({"test_b.py::Add::test_fine": "passed"}, True)


@pytest.mark.toolchain
def test_workers_and_a_demand_for_coverage_do_not_get_in_the_way(tested_with, outcomes):
    tested = tested_with(["pytest-xdist", "pytest-cov"])
    files = {"api/calc.py": CALC, "api/test_a.py": PYTEST}
    command = "cd api && python -m pytest -x -n 2 --cov calc --cov-fail-under 100"
    run = tested(files, command=command)
    assert outcomes(run) == {"api/test_a.py::test_add": "failed", "api/test_a.py::test_fine": "passed"}
    run = tested(files, command=command, targets=["api/test_a.py::test_fine"])
    assert (len(run.cases), run.passed) == (1, True)


@pytest.mark.toolchain
def test_djangos_runner_gives_each_test_and_takes_targets(tested_with, outcomes):
    tested = tested_with(["django"])
    files = {
        "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line as run\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nrun(sys.argv)\n",
        "settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\n"
        "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
        "shop/__init__.py": "",
        "shop/models.py": "from django.db import models\nclass Item(models.Model): pass\n",
        "shop/test_broken.py": "import nothing",
        "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item\nclass Items(TestCase):\n"
        "    def test_a(self): self.assertEqual(Item.objects.count(), 1)\n"
        "    def test_b(self): self.assertEqual(Item.objects.create().pk, 1)\n",
    }
    run = tested(files, command="python manage.py test --failfast")
    assert run.problem == ""
    assert outcomes(run) == {
        "shop/test_broken.py": "error",
        "shop/tests.py::Items::test_a": "failed",
        "shop/tests.py::Items::test_b": "passed",
    }
    run = tested(files, command="python manage.py test --parallel 2", targets=["shop/tests.py::Items::test_b"])
    assert (len(run.cases), run.passed) == (1, True)
    run = tested(files | {"shop/models.py": "def f(:"}, command="python manage.py test")
    assert outcomes(run) == {"shop/models.py": "error"}
