import json
import shutil

import pytest

from crewboard.workspace import missing_packages

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")

BODY = """\
describe('add', () => {
  test('wrong', () => {
    assert.equal(add(1, 2), 3);
  });
  test('fine', () => {});
  test('fine', () => {});
  test.skip('later', () => {});
});
"""
REQUIRES = "const assert = require('node:assert'), { add } = require('../calc');\n"
CALC = "exports.add = (a, b) => a - b;\n"
EXIT = "process.kill(process.pid, 'SIGKILL');\n"


def project(script, files):
    files = {"package.json": json.dumps({"scripts": {"test": script}}), **files}
    return {f"web/{path}": text for path, text in files.items()}


def expected(file):
    names = {"wrong": "failed", "fine": "passed", "fine (2)": "passed", "later": "skipped"}
    return {f"{file}::add::{name}": outcome for name, outcome in names.items()}


@pytest.mark.parametrize("options", ["", "--test-reporter spec"])
def test_node_takes_targets_through_a_script_with_options_of_its_own(tested, outcomes, options):
    tests = "const { test, describe } = require('node:test');" + REQUIRES + BODY
    files = project("", {"calc.js": CALC, "test/a.js": tests, "test/b.js": EXIT})
    command = f"cd web && NODE_OPTIONS=--no-warnings node --test {options} && echo went on"
    run = tested(files, command=command, targets=["web/test/a.js"])
    assert (outcomes(run), run.problem) == (expected("web/test/a.js"), "")
    assert run.output.endswith("went on\n")


@pytest.mark.toolchain
def test_node_reports_on_more_files_than_the_sandbox_hands_back(tested):
    run = tested({f"test/{number}.js": "require('node:test')('a', () => {})" for number in range(70)})
    assert (len(run.cases), run.passed) == (70, True)


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["29", "30"])
def test_jest_gives_each_test_and_takes_targets(tested_with, outcomes, message, version):
    tested = tested_with([f"jest@{version}"], "javascript")
    sources = {
        "calc.js": CALC,
        "t/a.test.js": REQUIRES + BODY,
        "t/b.test.js": "const = ;",
        "t/c.test.js": "require('no')",
    }
    files = project("NODE_OPTIONS=--no-warnings jest --bail && echo went on", sources)
    run = tested(files, command="cd web && npm test")
    assert outcomes(run) == expected("web/t/a.test.js") | {"web/t/b.test.js": "error", "web/t/c.test.js": "error"}
    assert (run.problem, run.output.endswith("went on\n")) == ("", True)
    assert message(run, "web/t/a.test.js::add::wrong").startswith("web/t/a.test.js:4: assert.equal(add(1, 2), 3);\n")
    assert "SyntaxError" in message(run, "web/t/b.test.js")
    assert "Cannot find module 'no'" in message(run, "web/t/c.test.js")
    target = "web/t/a.test.js::add::fine"
    run = tested(files | {"web/t/b.test.js": EXIT}, command="cd web && npm test", targets=[target])
    assert (outcomes(run), run.passed) == ({target: "passed"}, True)
    run = tested(files | {"web/calc.js": "process.exit(0)"}, command="cd web && npm test", targets=[target])
    assert run.cause == "cut short"


@pytest.mark.toolchain
@pytest.mark.parametrize(("version", "options"), [("9", "--exit"), ("11", "--no-deprecation")])
def test_mocha_gives_each_test_and_takes_targets(tested_with, outcomes, message, version, options):
    tested = tested_with([f"mocha@{version}"], "javascript")
    sources = {"calc.js": CALC, "test/a.js": REQUIRES + BODY.replace("test", "it"), "test/0.js": "require('no')"}
    files = project(f"mocha --bail {options} && echo went on", sources)
    run = tested(files, command="cd web && npm test")
    assert outcomes(run) == expected("web/test/a.js") | {"web/test/0.js": "error"}
    assert (run.problem, run.output.endswith("went on\n")) == ("", True)
    assert message(run, "web/test/a.js::add::wrong").startswith("web/test/a.js:4: assert.equal(add(1, 2), 3);\n")
    assert missing_packages(message(run, "web/test/0.js")) == ["no"]
    target = "web/test/a.js::add::fine"
    run = tested(files | {"web/test/0.js": EXIT}, command="cd web && npm test", targets=[target])
    assert (outcomes(run), run.passed) == ({target: "passed"}, True)
    run = tested(files | {"web/calc.js": "process.exit(0)"}, command="cd web && npm test", targets=[target])
    assert run.cause == "cut short"


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["1", "3", "4"])
def test_vitest_gives_each_test_of_typescript_and_takes_targets(tested_with, outcomes, message, version):
    tested = tested_with([f"vitest@{version}"], "javascript")
    imports = "import { test, describe, assert } from 'vitest'; import { add } from '../calc';\n"
    sources = {
        "calc.ts": "export const add = (a: number, b: number): number => a - b;\n",
        "t/a.test.ts": imports + BODY,
        "t/b.test.ts": "import 'no';",
    }
    files = project("vitest --bail 1 && echo went on", sources)
    run = tested(files, command="cd web && npm test")
    assert outcomes(run) == expected("web/t/a.test.ts") | {"web/t/b.test.ts": "error"}
    assert (run.problem, run.output.endswith("went on\n")) == ("", True)
    assert message(run, "web/t/a.test.ts::add::wrong").startswith("web/t/a.test.ts:4: assert.equal(add(1, 2), 3);\n")
    assert missing_packages(message(run, "web/t/b.test.ts")) == ["no"]
    target = "web/t/a.test.ts::add::fine"
    run = tested(files | {"web/t/b.test.ts": EXIT}, command="cd web && npm test", targets=[target])
    assert (outcomes(run), run.passed) == ({target: "passed"}, True)


@pytest.mark.toolchain
def test_the_tests_are_read_even_if_a_linter_before_them_fails(tested_with, outcomes):
    tested = tested_with(["prettier@3"], "javascript")
    scripts = {"lint": "prettier --check a.test.js", "test": "npm run lint && node --test"}
    files = {"package.json": json.dumps({"scripts": scripts}), "a.test.js": "require('node:test')('a',()=>{})"}
    run = tested(files, command="npm test")
    assert (run.cause, outcomes(run)) == ("other step", {"a.test.js::a": "passed"})
    assert "Code style issues" in run.problem
    assert tested(files, command="npm test", targets=["a.test.js"]).passed


def test_a_name_with_a_null_character_is_still_a_target(tested):
    files = {"a.test.js": r"for (const name of ['\0a', 'b']) require('node:test')(name, () => {})"}
    assert [case.id for case in tested(files, targets=[r"a.test.js::\0a"]).cases] == [r"a.test.js::\0a"]


def test_a_step_that_fails_before_the_runner_is_no_test(tested):
    run = tested({}, command="echo type error && false && node --test")
    assert (run.cases, run.cause, run.problem.endswith("type error")) == ((), "other step", True)
