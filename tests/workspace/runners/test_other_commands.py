import shutil

import pytest

REPORT = (
    '<testsuite><testcase classname="A" name="a"/><testcase name="b"><failure message="no"/></testcase></testsuite>'
)
TAP = """\
TAP version 13
# Subtest: sums
    ok 1 - small
    not ok 2 - large
    # got 7
    1..2
not ok 1 - sums
ok 2 - later # SKIP no database
ok 3 - twice
ok 4 - twice
1..4
"""


@pytest.mark.parametrize("ending", ['>"$CREW_JUNIT"', ">'out put.xml'", ""], ids=["variable", "file", "printed"])
def test_junit_xml_gives_each_test(tested, outcomes, ending):
    files = {"check.sh": f"echo '{REPORT}' {ending}; exit 1", "old.xml": REPORT.replace('"b"', '"stale"')}
    run = tested(files, command="sh check.sh", targets=["check.sh"])
    assert outcomes(run) == {"A::a": "passed", "b": "failed"}
    assert (run.problem, run.selective, run.exit_code_only) == ("", False, False)


def test_namesakes_in_junit_xml_are_told_apart_by_suite_and_then_by_number(tested, outcomes):
    red, green = '<testcase name="a"><failure/></testcase>', '<testcase name="a"/>'
    report = f'<all><testsuite name="old">{red}{green}</testsuite><testsuite name="new">{green}</testsuite></all>'
    run = tested({"report": report}, command="cp report a.xml; cp report b.xml")
    assert outcomes(run) == {"old::a": "failed", "old::a (2)": "passed", "new::a": "passed"}


def test_a_test_in_two_reports_has_run_twice(tested, outcomes):
    files = {"red": REPORT, "green": REPORT.replace('<failure message="no"/>', "")}
    run = tested(files, command="cp red 2.xml; cp green 1.xml")
    assert outcomes(run) == {"A::a": "passed", "b": "failed", "b[run 2]": "failed"}


def test_the_steps_beside_a_probed_runner_are_read_and_its_own_reports_are_not(tested, outcomes):
    files = {
        "test_a.py": "class TestA:\n    def test_a(self): pass\ndef test_b(): assert False",
        "test_c.py": "import no",
        "own": "1..2\nok 1 test_a.py::TestA.test_a\nnot ok 2 test_a.py::test_b\n",
        "report": REPORT,
        "tap": "ok  \texample.org/calc\nok 1 - sums\nnot ok 2 - rounds\n1..2\nok\n",
    }
    command = "pytest --junitxml=own.xml && cat own && cp report other.xml && cat tap && false"
    run = tested(files, command=command)
    assert (run.problem, run.selective) == ("", True)
    assert outcomes(run) == {
        "test_a.py::TestA::test_a": "passed",
        "test_a.py::test_b": "failed",
        "test_c.py": "error",
        "A::a": "passed",
        "b": "failed",
        "sums": "passed",
        "rounds": "failed",
    }
    run = tested(files, command=command, targets=["test_a.py::TestA", "sums"])
    assert (list(outcomes(run)), run.passed) == (["test_a.py::TestA::test_a", "sums"], True)


def test_what_a_lone_runners_tests_print_is_no_report(tested):
    run = tested({"test_a.py": "def test_a(): print('\\n1..2\\nnot ok 1')"}, command="pytest -s")
    assert (len(run.cases), run.passed) == (1, True)


def test_tap_that_repeats_junit_xml_is_not_counted_again(tested, outcomes):
    command = "cp report a.xml; printf '1..2\\nok 1 a\\nnot ok 2 b\\n1..1\\nok 1 c\\n'"
    assert outcomes(tested({"report": REPORT}, command=command)) == {"A::a": "passed", "b": "failed", "c": "passed"}


def test_tap_gives_each_test(tested, outcomes, message):
    run = tested({"results": TAP}, command="cat results; exit 1")
    assert outcomes(run) == {
        "sums::small": "passed",
        "sums::large": "failed",
        "later": "skipped",
        "twice": "passed",
        "twice (2)": "passed",
    }
    assert (message(run, "sums::large"), run.problem, run.selective) == ("got 7", "", False)


@pytest.mark.parametrize(
    ("command", "cause"),
    [("echo 1..2; echo ok 1", "cut short"), ("echo 1..1; echo ok 1; false", "other step")],
)
def test_tap_that_does_not_explain_the_end_proves_nothing(tested, command, cause):
    assert tested({}, command=command).cause == cause


def test_long_tap_is_read_whole(tested):
    run = tested({}, command="echo 1..3000; seq -f 'ok %g - a test with a long name' 3000")
    assert (len(run.cases), run.passed, len(run.output) < 21_000) == (3000, True, True)


@pytest.mark.toolchain
@pytest.mark.skipif(not shutil.which("prove"), reason="needs Perl")
def test_perls_prove_gives_each_test(tested, outcomes):
    run = tested({"t/a.t": "use Test::More; ok(1, 'fine'); is(1, 2, 'wrong'); done_testing;"}, command="prove -v")
    assert (outcomes(run), run.problem) == ({"fine": "passed", "wrong": "failed"}, "")


@pytest.mark.parametrize(("command", "outcome"), [("echo ok", "passed"), ("false", "failed")])
def test_any_other_command_stands_as_one_case(tested, outcomes, command, outcome):
    run = tested({"a.c": ""}, command=command, targets=["a.c"])
    assert (outcomes(run), run.exit_code_only, run.selective, run.cause) == ({command: outcome}, True, False, "")


def test_a_command_that_runs_out_of_time_says_so(tested):
    run = tested({}, command="sleep 9", timeout=0.2)
    assert (run.timed_out, run.cause) == (True, "cut short")


def test_what_prove_says_of_a_whole_file_is_no_test(tested, outcomes, message):
    printed = "t/a.t ..\nok 1 - fine\n1..1\nok\n# got: 5\nt/b.t ..\nnot ok 1 - edge\n1..1\n"
    run = tested(
        {"out": printed + "\nTest Summary Report\n  Failed test:  1\nResult: FAIL\n"}, command="cat out; exit 1"
    )
    assert (outcomes(run), message(run, "edge")) == ({"fine": "passed", "edge": "failed"}, "got: 5")
