"""`crew verify --no-model` under the real test runners of other languages."""

import json
import shutil
from dataclasses import dataclass, field

import pytest
from repo_script import make_repo

import crewboard
from crewboard.folders import config_folder

pytestmark = pytest.mark.toolchain


@dataclass
class Project:
    """The change adds `mean` to `source`, and tests of it to `tests`. `test` has places for a name and a body."""

    program: str
    source: str
    total: str
    mean: str
    tests: str
    header: str
    test: str
    compares: str
    calls: str
    others: dict[str, str] = field(default_factory=dict)

    def files(self, code, **bodies):
        tests = "".join(self.test.replace("NAME", name).replace("BODY", body) for name, body in bodies.items())
        return self.others | {self.source: code, self.tests: self.header + tests}

    def claim(self, function, value):
        return self.compares.replace("FUNCTION", function).replace("VALUE", str(value))


def node(runner, version, header):
    manifest = {"scripts": {"test": runner}, "devDependencies": {runner: version} if version else {}}
    return Project(
        "npm",
        "cart.js",
        "exports.total = (xs) => xs.reduce((a, b) => a + b, 0);\n",
        "exports.mean = function (xs) {\n  return exports.total(xs) / xs.length;\n};\n",
        "test/cart.test.js",
        f"const assert = require('node:assert');\nconst cart = require('../cart');\n{header}",
        "it('NAME', () => { BODY });\n",
        "assert.equal(cart.FUNCTION([2, 6]), VALUE);",
        "cart.mean([2, 6]);",
        {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n"},
    )


PROJECTS = {
    "node": node("node --test", "", "const { it } = require('node:test');\n"),
    "jest": node("jest", "^29", ""),
    "mocha": node("mocha", "^10", ""),
    "vitest": Project(
        "npm",
        "src/cart.ts",
        "export const total = (xs: number[]): number => xs.reduce((a, b) => a + b, 0);\n",
        "export function mean(xs: number[]): number {\n  return total(xs) / xs.length;\n}\n",
        "test/cart.test.ts",
        "import { expect, it } from 'vitest';\nimport * as cart from '../src/cart';\n",
        "it('NAME', () => { BODY });\n",
        "expect(cart.FUNCTION([2, 6])).toBe(VALUE);",
        "cart.mean([2, 6]);",
        {"package.json": '{"scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^3"}}'},
    ),
    "go": Project(
        "go",
        "cart.go",
        "package cart\n\nfunc total(a, b int) int {\n\treturn a + b\n}\n",
        "\nfunc mean(a, b int) int {\n\treturn total(a, b) / 2\n}\n",
        "cart_test.go",
        'package cart\n\nimport "testing"\n',
        "\nfunc Test_NAME(t *testing.T) {\n\tBODY\n}\n",
        'if got := FUNCTION(2, 6); got != VALUE {\n\t\tt.Errorf("got %d", got)\n\t}',
        "mean(2, 6)",
        {"go.mod": "module example.test/cart\n\ngo 1.19\n"},
    ),
    "cargo": Project(
        "cargo",
        "src/lib.rs",
        "pub fn total(xs: &[i32]) -> i32 {\n    xs.iter().sum()\n}\n",
        "\npub fn mean(xs: &[i32]) -> i32 {\n    total(xs) / xs.len() as i32\n}\n",
        "tests/cart.rs",
        "",
        "#[test]\nfn NAME() {\n    BODY\n}\n",
        "assert_eq!(cart::FUNCTION(&[2, 6]), VALUE);",
        "cart::mean(&[2, 6]);",
        {"Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n', ".gitignore": "target\n"},
    ),
}


@pytest.fixture(params=PROJECTS)
def project(request):
    if not shutil.which(PROJECTS[request.param].program):
        pytest.skip(f"needs {PROJECTS[request.param].program}")
    return PROJECTS[request.param]


@pytest.fixture
def verify(project, tmp_path):
    def judge(code, **tests):
        old = {"sums": project.claim("total", 8)}
        make_repo(tmp_path / "cart", project.files(project.total, **old))
        for path, text in project.files(code, **old | tests).items():
            (tmp_path / "cart" / path).write_text(text)
        return crewboard.verify(repo=tmp_path / "cart", no_model=True, ask=lambda _: "yes")

    return judge


def test_a_test_of_the_value_catches_every_mutant_and_proves_the_change(project, verify):
    result = verify(project.total + project.mean, averages=project.claim("mean", 4))
    assert result.status == "accepted"
    assert "the tests catch 2 of 2 mutants" in (result.folder / "SUMMARY.md").read_text()


def test_a_test_that_only_calls_the_new_code_proves_nothing(project, verify):
    result = verify(project.total + project.mean, averages=project.calls)
    assert (result.status, "its tests reach no assertion" in result.reason) == ("unproven", True)


def test_an_old_test_that_was_bent_to_fit_rejects(project, verify):
    result = verify(
        project.total.replace("a + b", "a + b * b").replace(".sum()", ".map(|x| x * x).sum()"),
        sums=project.claim("total", 38 if project.program == "go" else 40),
    )
    assert (result.status, "sums" in result.reason) == ("rejected", True)


PERL = """
title = "Perl"
extensions = [".pm", ".t"]
programs = ["perl", "prove"]
test_command = "prove -lv"
test_files = ["*.t"]
"""


@pytest.mark.skipif(not shutil.which("prove"), reason="needs Perl")
@pytest.mark.parametrize(("before", "status"), [("", "unproven"), ("sub mean { 0 }", "accepted")])
def test_with_no_fault_to_try_a_test_that_only_misses_a_name_proves_nothing(tmp_path, before, status):
    (config_folder() / "toolchains").mkdir()
    (config_folder() / "toolchains/perl.toml").write_text(PERL)
    module, test = "package Cart; sub one {{ 1 }} {}\n1;\n", "use Test::More; use Cart; is({}); done_testing;\n"
    files = {"lib/Cart.pm": module.format(before), "t/one.t": test.format("Cart::one(), 1, 'one'")}
    repo = make_repo(tmp_path / "cart", files)
    (repo / "lib/Cart.pm").write_text(module.format("sub mean { 4 }"))
    (repo / "t/mean.t").write_text(test.format("Cart::mean(), 4, 'mean'"))
    assert crewboard.verify(repo=repo, no_model=True).status == status
