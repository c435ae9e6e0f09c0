import asyncio
import shutil

import pytest

pytestmark = [pytest.mark.toolchain, pytest.mark.skipif(not shutil.which("go"), reason="needs Go")]

HEAD = 'package calc\n\nimport "testing"\n\n'
MODULE = {
    "Makefile": "test:\n\tcd api && go vet . && go test -failfast -timeout 60s ./...\n\t@echo went on\n",
    "api/go.mod": "module example.test/calc\n\ngo 1.19\n",
    "api/calc.go": "package calc\n\nfunc Div(a, b int) int { return a / b }\n",
    "api/a_test.go": HEAD
    + """\
func TestWrong(t *testing.T) { t.Errorf("got %d", Div(4, 2)) }
func TestTable(t *testing.T) {
	t.Run("one row", func(t *testing.T) {})
	t.Run("later", func(t *testing.T) { t.Skip() })
}
func TestPanics(t *testing.T) { Div(1, 0) }
""",
    "api/b_test.go": HEAD + "func TestAfterPanic(t *testing.T) {}\n",
    "api/broken/a_test.go": HEAD + "func TestMean(t *testing.T) { Mean() }\n",
}


def test_neither_a_red_test_nor_a_panic_nor_a_broken_package_hides_a_test(tested, outcomes, message):
    run = tested(MODULE, command="make test", timeout=300)
    assert outcomes(run) == {
        "api/a_test.go::TestWrong": "failed",
        "api/a_test.go::TestTable": "passed",
        "api/a_test.go::TestTable::one_row": "passed",
        "api/a_test.go::TestTable::later": "skipped",
        "api/a_test.go::TestPanics": "failed",
        "api/b_test.go::TestAfterPanic": "passed",
        "api/broken/a_test.go": "error",
    }
    assert (run.problem, run.output.endswith("went on\n")) == ("", True)
    assert message(run, "api/a_test.go::TestWrong") == "a_test.go:5: got 2"
    assert "at api/calc.go:3" in message(run, "api/a_test.go::TestPanics")
    assert "undefined: Mean" in message(run, "api/broken/a_test.go")


def test_only_the_targets_run(tested, outcomes):
    targets = ["api/a_test.go::TestTable::one_row", "api/b_test.go"]
    run = tested(MODULE, command="make test", targets=targets, timeout=300)
    assert outcomes(run) == {targets[0]: "passed", "api/b_test.go::TestAfterPanic": "passed"}
    assert run.passed and "TestWrong" not in run.output


def test_a_fresh_cache_has_the_standard_library_and_a_command_cannot_change_that(tested, sandbox, tree):
    files = {"go.mod": "module calc\n", "a_test.go": HEAD + "func TestA(t *testing.T) {}\n"}
    assert tested(files).passed
    if sandbox.name != "none":
        asyncio.run(sandbox.run('for file in "$GOCACHE"/*/*; do echo spoiled >"$file"; done', tree(files)))
    ran = asyncio.run(sandbox.run("go build -v testing && go build -a unicode/utf8", tree(files)))
    assert (ran.exit_code, ran.output) == (0, "")
