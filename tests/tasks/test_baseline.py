"""The project's own tests, before and after a change."""

import pytest
from repo_script import (
    CART,
    CART_TEST,
    CONTEST,
    MEAN,
    MEAN_TEST,
    SHOP,
    SPEC,
    adds_mean,
    attention,
    criteria,
    findings,
    rules,
    writes,
)
from software_script import block

import crewboard
from crewboard.library.tasks.checks.regressions import keeps_passing
from crewboard.testing import ScriptedEndpoint

BROKEN = CART.replace("sum(xs)", "sum(xs[1:])") + MEAN
KNOWN = "\n\ndef test_known():\n    assert total([]) is None\n"
UNITTEST = """import unittest
from cart import total


class T(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(total([1, 2]), 3)

    def test_known(self):
        self.assertIsNone(total([]))
"""
UNITTEST_MEAN = """import unittest
from cart import mean


class M(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 3]), 2)
"""


@pytest.mark.long
def test_a_red_suite_behind_make_hides_no_regression_and_new_tests_must_be_ones_that_it_runs(change):
    files = {"cart.py": CART, "test_cart.py": UNITTEST, "Makefile": "test:\n\tpython3 -m unittest discover\n"}
    script = adds_mean(
        code=[block("cart.py", BROKEN), block("cart.py", CART + MEAN)],
        tests=[block("test_mean.py", MEAN_TEST), block("test_mean.py", UNITTEST_MEAN)],
    )
    run = change(files, script, test_command="make test")
    assert run.status == "accepted", run.result.reason
    assert "test_cart.py::T::test_sum passed before" in findings(run, "keeps-passing")
    assert "`make test` runs no new test in test_mean.py" in findings(run, "test-suite")
    assert attention(run, "failed before") == ["test_cart.py::T::test_known (it still fails)"]
    assert "test_known" in run.result.reason
    assert run.result.summary["baseline"] == {"passed": 1, "failed": 1, "skipped": 0}
    assert run.result.summary["tests"] == {"passed": 2, "failed": 1, "skipped": 0}
    assert "test_known" in (run.folder / "junit.xml").read_text()


@pytest.mark.long
def test_a_test_that_the_request_names_must_pass_at_the_end(change):
    named = "from prices import parse\n\n\ndef test_parse():\n    assert parse('$5') + parse('$1,200') == 1205\n"
    half = "def parse(text):\n    return int(text.strip('$'))\n"
    script = adds_mean(
        spec=[{"goal": "Make parse take dollars", "kind": "fix", "files": ["prices.py"], "criteria": ["$5 is 5"]}],
        code=[block("prices.py", half), block("prices.py", half.replace("')", "').replace(',', '')"))],
        tests=[writes({}, covers={"C1": ["test_parse"]})],
    )
    files = SHOP | {"prices.py": "def parse(text):\n    return int(text)\n", "tests/test_prices.py": named}
    run = change(files, script, "make tests/test_prices.py::test_parse pass")
    assert run.status == "accepted", run.result.reason
    assert "The request names it, so it must pass" in run.prompts("code")[1]
    assert (criteria(run), set(run.result.files)) == ({"C1": "proven"}, {"prices.py"})


@pytest.mark.long
def test_ignored_files_are_there_ids_may_vary_and_tests_run_from_the_folder_that_the_command_names(change):
    varying = "import time, pytest\nimport _version\n" + CART_TEST.replace(
        "def test_total()", "@pytest.mark.parametrize('n', [time.time_ns(), object()], ids=str)\ndef test_total(n)"
    )
    files = {
        ".gitignore": "_version.py\n",
        "backend/_version.py": "version = '1.2.0'\n",
        "backend/cart.py": CART,
        "backend/tests/test_cart.py": varying,
        "frontend/index.html": "<p>shop</p>\n",
    }
    script = adds_mean(
        spec=[SPEC | {"files": ["backend/cart.py"]}],
        code=[block("backend/cart.py", CART + MEAN)],
        tests=[block("backend/tests/test_mean.py", MEAN_TEST)],
    )
    run = change(files, script, test_command="cd backend && python -m pytest -q")
    assert run.status == "accepted", run.result.reason
    assert run.result.summary["tests"]["passed"] == 3
    assert run.result.summary["criteria"][0]["tests"] == ["backend/tests/test_mean.py::test_mean"]


def test_a_missing_package_pauses_before_any_call_with_the_error_and_an_offer(change):
    run = change(SHOP | {"tests/test_cart.py": "import no_such_clock\n" + CART_TEST}, {})
    assert (run.status, run.result.usage["calls"]) == ("paused", 0)
    (question,) = run.result.summary["questions"]
    assert "No module named 'no_such_clock'" in question["text"]
    assert "pip install no_such_clock" in question["text"]


def test_a_missing_package_that_the_request_is_about_does_not_pause(change):
    script = adds_mean(
        spec=[SPEC | {"goal": "Drop the import of no_such_clock", "kind": "fix"}],
        code=[block("cart.py", CART)],
        tests=[writes({}, covers={"C1": ["test_total"]})],
    )
    run = change(SHOP | {"cart.py": "import no_such_clock\n" + CART}, script, "cart.py must not import no_such_clock")
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"})


def test_a_suite_that_does_not_load_is_never_a_pass(change):
    script = adds_mean(code=lambda _: block("cart.py", CART + MEAN), review=[])
    run = change(SHOP | {"tests/test_cart.py": CART_TEST + "def broken(:\n"}, script)
    assert run.status == "rejected"
    assert "a suite that does not run is no pass" in findings(run, "keeps-passing")
    assert "gave the same work again" in run.result.reason
    assert len(run.prompts("code")) == 2


def test_a_project_without_tests_goes_ahead_and_the_verdict_says_what_was_not_run(change):
    run = change({"cart.py": CART}, adds_mean())
    assert run.status == "accepted", run.result.reason
    assert "keeps-passing: the project had no tests" in attention(run, "not run")
    assert "lint: the project has no lint command" in attention(run, "not run")


SHELL = {
    "greet.sh": "echo hello\n",
    "check": 'for t in t/*.t; do sh "$t" || exit 1; done\n',
    "t/old.t": "sh greet.sh\n",
}


def test_any_language_runs_from_its_test_command(change):
    script = adds_mean(
        spec=[{"goal": "Greet by name", "files": ["greet.sh"], "criteria": ["It prints the name"]}],
        code=[writes({"greet.sh": 'echo hello "$1"\n'})],
        tests=[writes({"t/name.t": "sh greet.sh ann | grep -q ann\n"})],
    )
    run = change(SHELL, script, "greet by name", test_command="sh check")
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"})
    assert attention(run, "exit code only")


def test_a_red_baseline_with_only_an_exit_code_cannot_be_judged(change):
    run = change(SHELL | {"t/old.t": "false\n"}, {}, "greet by name", test_command="sh check")
    assert (run.status, run.result.usage["calls"]) == ("paused", 0)
    assert "gives only an exit code" in run.result.reason


@pytest.mark.long
def test_no_ruling_waives_an_earlier_test_but_the_spec_may_be_amended_to_override_it(change):
    amended = SPEC | {"overrides": ["tests/test_cart.py::test_total"]}
    updated = CART_TEST.replace("== 3", "== 2")
    script = adds_mean(
        spec=[SPEC, amended],
        code=[block("cart.py", BROKEN), CONTEST, block("cart.py", BROKEN)],
        arbiter=rules("objection"),
        tests=lambda request: writes(
            {"tests/test_mean.py": MEAN_TEST}
            | ({"tests/test_cart.py": updated} if "no longer hold" in request.text else {})
        ),
    )
    run = change(SHOP, script)
    assert run.status == "accepted", run.result.reason
    assert CONTEST["reason"] in run.prompts("spec")[1]
    assert attention(run, "changed test") == ["tests/test_cart.py::test_total: the spec overrides it"]


def test_a_ruling_on_the_environment_pauses_and_a_resume_runs_the_check_again(change, tmp_path):
    needy = MEAN_TEST + "    import no_such_driver\n"
    script = adds_mean(tests=[block("tests/test_mean.py", needy)], arbiter=rules("environment"), review=[])
    script["code"].append(CONTEST)
    run = change(SHOP, script, crew="software")
    assert run.status == "paused"
    assert "No module named 'no_such_driver'" in run.result.reason
    assert "shell" in str(run.endpoint.requests[-1].body["tools"])
    again = {"code": [CONTEST], "arbiter": rules("environment")}
    with ScriptedEndpoint(again) as endpoint:
        assert crewboard.resume(run.folder, model=endpoint.model, base_url=endpoint.url).status == "paused"


@pytest.mark.parametrize("red", ["test_known", "tests/test_cart.py"])
@pytest.mark.long
def test_a_red_test_that_is_only_nearby_in_the_request_is_not_demanded(bench, red):
    request = {"test_known": "add mean, with tests", "tests/test_cart.py": f"add mean; its tests go in {red}"}[red]
    context = bench({"cart.py": CART + MEAN}, base=SHOP | {"tests/test_cart.py": CART_TEST + KNOWN}, request=request)
    assert context.complaints(keeps_passing) == []


@pytest.mark.parametrize(
    "error",
    [
        'cgo: C compiler "cc9" not found: exec: "cc9": executable file not found in $PATH',
        "error: linker `cc9` not found",
        "Error: spawn cc9 ENOENT",
    ],
)
def test_a_program_that_a_build_tool_lacks_pauses_the_run_before_any_call(change, error):
    run = change(SHOP | {"error.txt": error}, {}, test_command="cat error.txt; exit 1")
    assert run.status == "paused"
    assert f"cannot run on the untouched code: {error}" in run.result.reason


@pytest.mark.parametrize(
    ("files", "command", "reason"),
    [
        ({"Makefile": "test:\n\tfalse\n\tpytest\n"}, "make test", "fails before any test has run"),
        ({".env.test": "A=1\n", "tests/conftest.py": "open('.env.test')\n"}, None, ".env.test may hold secrets"),
        ({"tests/conftest.py": "import os\nos.environ['DB_URL']\n"}, None, "the variable DB_URL is not set"),
    ],
)
def test_a_suite_that_is_never_reached_pauses_before_any_call(change, files, command, reason):
    run = change(SHOP | files, {}, test_command=command)
    assert (run.status, reason in run.result.reason) == ("paused", True), run.result.reason


@pytest.mark.long
def test_a_red_step_hides_no_other_step_and_a_suite_that_is_left_out_is_named(change):
    steps = "test:\n\tpython -m pytest -q\n\tpython -c 'import cart; assert cart.total([5, 1]) == 6'\n\tfalse\n"
    files = SHOP | {"Makefile": steps, "web/a.js": "", "web/a.test.js": ""}
    capped = CART.replace("sum(xs)", "min(3, sum(xs))")
    code = [writes({"cart.py": text + MEAN, "web/a.js": "1;\n"}) for text in (capped, CART)]
    script = adds_mean(spec=[SPEC | {"files": ["cart.py", "web/a.js"]}], code=code)
    run = change(files, script, test_command="make test")
    assert run.status == "accepted", run.result.reason
    assert "AssertionError" in findings(run, "keeps-passing")
    assert "the JavaScript tests, such as web/a.test.js: `make test` runs none of them" in attention(run, "not run")


@pytest.mark.parametrize(
    ("request_text", "test", "outcome", "wanted"),
    [
        ("make `saturates_on_overflow` pass", "src/lib.rs::tests::saturates_on_overflow", "failed", True),
        ("make TestTotal/big_numbers pass", "a_test.go::TestTotal::big_numbers", "failed", True),
        ("Add mean, and make test_none pass", "test_a.py::test_none", "skipped", True),
        ("make test_ignore pass, and ignore the rest", "test_a.py::test_ignore", "failed", True),
        ("make test_a.py pass", "test_a.py::test_none", "skipped", False),
        ("Add mean. test_net is known to fail offline: ignore it", "test_a.py::test_net", "failed", False),
        ("Add mean. Don't fix test_net.", "test_a.py::test_net", "failed", False),
    ],
)
def test_the_request_decides_which_red_tests_must_pass(bench, request_text, test, outcome, wanted):
    context = bench(base={"a": ""}, request=request_text)
    green = crewboard.TestCase(id="other::fine", outcome="passed")
    context.baseline = lambda: crewboard.TestRun((crewboard.TestCase(id=test, outcome=outcome), green))
    context.test = lambda *_, **__: context.baseline()
    assert bool(context.complaints(keeps_passing)) == wanted


@pytest.mark.parametrize("ids", [("run 4f2a::adds", "run c07e::adds"), ("in /tmp/a-QxRt", "in /tmp/a-b7Zk")])
def test_an_id_may_vary_in_any_part_in_any_language(bench, ids):
    before, now = (crewboard.TestRun((crewboard.TestCase(id=f"a.test.js::{each}", outcome="passed"),)) for each in ids)
    context = bench(base={"a": ""})
    context.baseline, context.test = lambda: before, lambda **_: now
    assert context.complaints(keeps_passing) == []


@pytest.mark.long
def test_a_subtest_that_was_red_hides_no_other_and_a_named_test_may_be_mended(bench):
    rows = UNITTEST.partition("    def")[0] + "    def test_rows(self):\n        for n in (1, 2):\n"
    rows += "            with self.subTest(n=n):\n                self.assertEqual(total(n), n)\n"
    base = {"cart.py": "total = lambda n: 1\n", "test_cart.py": rows + "\n    def test_other(self): ...\n"}
    swapped = bench({"cart.py": "total = lambda n: 2\n"}, base=base).complaints(keeps_passing)
    assert [text.partition(" fails")[0] for text in swapped] == ["test_cart.py::T::test_rows[subtest (n=1)]"]
    assert not bench({"cart.py": "total = int\n"}, base=base, request="make test_rows pass").complaints(keeps_passing)


@pytest.mark.long
def test_an_earlier_test_that_failed_and_was_then_updated_does_not_pass_by_luck(change):
    earlier = CART_TEST + "\n\ndef test_more():\n    assert total([1, 2, 4]) == 7\n"
    amended = SPEC | {"overrides": ["tests/test_cart.py"]}
    updated = {"tests/test_cart.py": earlier.replace("== 3", "== 2").replace("== 7", "== 6")}
    script = adds_mean(
        spec=[SPEC, amended],
        code=lambda request: CONTEST if "passed before" in request.text else block("cart.py", BROKEN),
        arbiter=rules("objection"),
        tests=lambda request: writes(
            {"tests/test_mean.py": MEAN_TEST} | (updated if "no longer" in request.text else {})
        ),
    )
    run = change(SHOP | {"tests/test_cart.py": earlier}, script, crew="software")
    assert run.status == "accepted", run.result.reason
