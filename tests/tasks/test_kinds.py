"""Each kind of change has its own proof."""

import shutil

import pytest
from repo_script import (
    CART,
    CART_TEST,
    CONTEST,
    LEAN,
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
from software_script import APPROVE, block

from crewboard.testing import tool_call

GUARD = "\n\ndef test_total_of_nothing():\n    assert total([]) == 0\n"
LOOP = "def total(xs):\n    result = 0\n    for x in xs:\n        result += x\n    return result\n"


@pytest.mark.long
def test_tests_with_natural_names_are_tied_to_criteria_and_a_guard_proves_nothing(change):
    spec = SPEC | {"criteria": ["mean([1, 3]) is 2", "total([]) is 0", {"text": "It reads well", "proof": "review"}]}
    grown = "import cart\n" + CART_TEST + GUARD + "\n\ndef test_mean():\n    assert cart.mean([1, 3]) == 2\n"
    covers = {"C1": ["test_mean"], "c2": "tests/test_cart.py::test_total_of_nothing"}
    run = change(
        SHOP, adds_mean(spec=[spec], tests=[writes({"tests/test_cart.py": grown}, covers=covers)]), crew="software"
    )
    assert (run.status, run.result.usage["calls"]) == ("accepted", 4)
    assert criteria(run) == {"C1": "proven", "C2": "unproven", "C3": "reviewed"}
    assert attention(run, "no test") == ["C2: total([]) is 0 (its tests pass without the change too)"]
    assert run.file("tests/test_cart.py") == grown


def test_a_criterion_without_a_test_is_asked_about_once_and_then_left_unproven(change):
    first = block("tests/test_mean.py", MEAN_TEST) + '\n```json\n{"covers": {"C1": ["test_mean"]}}\n```'
    run = change(
        SHOP, adds_mean(spec=[SPEC | {"criteria": ["The mean", "No mean of nothing"]}], tests=[first] * 2), tools=False
    )
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven", "C2": "unproven"})


@pytest.mark.long
def test_the_tests_of_a_feature_may_not_all_pass_without_it(change):
    idle = block("tests/test_mean.py", "from cart import total\n" + GUARD)
    run = change(SHOP, adds_mean(tests=[idle, block("tests/test_mean.py", MEAN_TEST)]))
    assert run.status == "accepted"
    assert "test_total_of_nothing passes without the change" in findings(run, "fails-on-skeleton")


@pytest.mark.long
def test_the_tests_of_a_refactor_pass_before_and_after(change):
    spec = {"goal": "Simplify total", "kind": "refactor", "files": ["cart.py"], "criteria": ["total is as it was"]}
    new_behaviour = CART_TEST + "\n\ndef test_none():\n    assert total(None) == 0\n"
    tests = [block("tests/test_cart.py", text) for text in (new_behaviour, CART_TEST + GUARD)]
    run = change(
        SHOP | {"cart.py": LOOP}, adds_mean(spec=[spec], code=[block("cart.py", CART)], tests=tests), "simplify total"
    )
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"})
    assert "test_none fails on the old code" in findings(run, "fails-on-skeleton")


@pytest.mark.long
def test_a_refactor_may_rest_on_the_earlier_tests_alone(change):
    spec = {"goal": "Simplify total", "kind": "refactor", "criteria": ["total is as it was"]}
    script = adds_mean(spec=[spec], code=[block("cart.py", CART)], tests=[writes({}, covers={"C1": ["test_total"]})])
    run = change(SHOP | {"cart.py": LOOP}, script, "simplify total in cart.py", "software")
    assert (run.status, criteria(run), list(run.result.files)) == ("accepted", {"C1": "proven"}, ["cart.py"])
    assert "catch 1 of 1 mutants" in next(each.summary for each in run.messages("check") if each.check == "mutants")


@pytest.mark.long
def test_a_rename_brings_the_old_tests_up_to_date(change):
    spec = {
        "goal": "Rename cart.py to basket.py",
        "kind": "refactor",
        "modules": [{"path": "basket.py", "skeleton": "def total(xs): ..."}],
        "criteria": ["basket.total sums"],
        "overrides": ["tests/test_cart.py::test_total"],
    }
    script = adds_mean(
        spec=[spec],
        code=[[tool_call("move_file", path="cart.py", to="basket.py"), tool_call("submit")]],
        tests=[
            block("tests/test_basket.py", CART_TEST.replace("cart", "basket")),
            writes({"tests/test_cart.py": None}),
        ],
    )
    run = change(SHOP, script, "rename cart.py to basket.py")
    assert run.status == "accepted", run.result.reason
    assert "The spec overrides tests/test_cart.py" in run.prompts("tests")[1]
    assert run.result.summary["deleted"] == ["cart.py", "tests/test_cart.py"]
    assert run.result.summary["tests"] == {"passed": 1, "failed": 0, "skipped": 0}


@pytest.mark.long
def test_a_change_of_tests_alone_has_no_developer_and_must_notice_a_fault(change):
    spec = {"goal": "Test mean", "kind": "tests", "files": ["cart.py"], "criteria": ["mean is tested"]}
    weak = "from cart import mean\n\n\ndef test_mean():\n    assert callable(mean)\n"
    script = {
        "spec": [spec],
        "tests": [block("tests/test_mean.py", text) for text in (weak, MEAN_TEST)],
        "review": [APPROVE],
    }
    run = change(SHOP | {"cart.py": CART + MEAN}, script, "test mean")
    assert (run.status, criteria(run), list(run.result.files)) == ("accepted", {"C1": "proven"}, ["tests/test_mean.py"])
    assert "passes whatever fault is put into the code" in findings(run, "fails-on-skeleton")


@pytest.mark.long
def test_a_change_of_docs_has_no_tester_and_lands_where_it_was_meant(change):
    spec = {
        "goal": "Mention total",
        "kind": "docs",
        "files": ["docs/user guide.md", "README.rst"],
        "criteria": ["It is"],
    }
    edit = "<<<<<<< SEARCH\nUsage\n=====\n\nSum.\n=======\nUsage\n=====\n\nCall total.\n>>>>>>> REPLACE\n"
    reply = block("**docs/user guide.md**", "# Guide\n\nCall total.\n") + "\n\n" + block("README.rst", edit)
    files = SHOP | {"docs/user guide.md": "# Guide\n", "README.rst": "Usage\n=====\n\nSum.\n"}
    run = change(
        files, {"spec": [spec], "code": [reply], "review": [APPROVE]}, "mention total in the docs", tools=False
    )
    assert (run.status, criteria(run)) == ("accepted", {"C1": "reviewed"})
    assert run.file("docs/user guide.md") == "# Guide\n\nCall total.\n"
    assert run.file("README.rst") == "Usage\n=====\n\nCall total.\n"


@pytest.mark.long
def test_the_developer_may_write_the_readme_of_an_earlier_run(play):
    new = SPEC | {"files": [], "modules": [{"path": "cart.py", "skeleton": "def mean(xs): ..."}]}
    first = play(adds_mean(spec=[new]), LEAN, "the mean of a cart")
    spec = {"goal": "Put install steps in the README", "kind": "docs", "criteria": ["It says how to install"]}
    script = {"spec": [spec], "code": [writes({"README.md": "Install it.\n"})], "review": [APPROVE]}
    run = play(script, LEAN, "put install steps in the README", revises=first.folder)
    assert (run.status, run.file("README.md")) == ("accepted", "Install it.\n")


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.long
def test_a_test_of_a_page_is_judged_without_the_page_at_the_gate_too(play):
    spec = {"goal": "A game", "modules": [{"path": "game.js", "skeleton": "exports.size = 0;"}], "criteria": ["A page"]}
    test = "require('node:test')('has a board', () => require('node:fs').readFileSync('index.html'));\n"
    script = adds_mean(
        spec=[spec],
        code=[writes({"game.js": "exports.size = 4;\n", "index.html": "<table></table>\n"})],
        tests=[writes({"tests/page.test.js": test})],
    )
    run = play(script, LEAN, "a 2048 game in JavaScript")
    assert (run.status, run.result.summary["baseline"]) == ("accepted", None)


@pytest.mark.toolchain
def test_a_jest_project_is_set_up_once_approved_and_runs_its_new_tests_under_jest(change):
    total = "exports.total = (xs) => xs.reduce((a, b) => a + b, 0);\n"
    test = "const cart = require('../cart');\ntest('{0}', () => {{ expect(cart.{0}([1, 3])).toBe({1}); }});\n"
    files = {
        "package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "^29"}}',
        "cart.js": total,
        "tests/cart.test.js": test.format("total", 4),
    }
    script = adds_mean(
        spec=[SPEC | {"files": ["cart.js"]}],
        code=[writes({"cart.js": total + "exports.mean = (xs) => exports.total(xs) / xs.length;\n"})],
        tests=[writes({"tests/mean.test.js": test.format("mean", 2)})],
    )
    run = change(files, script, crew="software", ask=lambda _: "yes")
    assert (run.status, criteria(run), run.result.summary["tests"]["passed"]) == ("accepted", {"C1": "proven"}, 2)


@pytest.mark.toolchain
def test_in_rust_the_tester_owns_the_test_blocks_of_the_developers_file(change):
    code = "pub fn total(xs: &[i32]) -> i32 {\n    xs.iter().sum()\n}\n"
    mean = "\npub fn mean(xs: &[i32]) -> i32 {\n    total(xs) / xs.len() as i32\n}\n"
    test = "\n    #[test]\n    fn {0}s() {{\n        assert_eq!(super::{0}(&[1, 3]), {1});\n    }}\n"
    old, new = test.format("total", 4), test.format("mean", 2)
    module = "\n#[cfg(test)]\nmod tests {{{}}}\n".format
    files = {"Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\n', "src/lib.rs": code + module(old)}
    script = adds_mean(
        spec=[SPEC | {"files": ["src/lib.rs"]}],
        code=[writes({"src/lib.rs": code + mean + module("")}), writes({"src/lib.rs": code + mean + module(old)})],
        tests=[writes({"src/lib.rs": code + module(old + new)})],
    )
    run = change(files, script, crew="software")
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"})
    assert "the test blocks belong to the task `tests`" in run.prompts("code")[1]
    assert run.file("src/lib.rs") == code + mean + module(old + new)


@pytest.mark.long
def test_a_brief_shows_the_short_files_that_are_its_tasks_to_change(change):
    run = change(SHOP, adds_mean())
    assert [CART in run.prompts(task)[0] for task in ("code", "tests")] == [True, False]
    assert [CART_TEST in run.prompts(task)[0] for task in ("code", "tests")] == [False, True]
    assert "fails-on-skeleton: without the change" in run.prompts("review")[0]


@pytest.mark.long
def test_a_tester_may_revise_in_a_project_that_has_tests_and_beside_a_file_that_dev_deleted(change):
    wrong, right = (writes({"tests/test_mean.py": text}) for text in (MEAN_TEST.replace("== 2", "== 3"), MEAN_TEST))
    script = adds_mean(
        spec=[SPEC | {"files": ["cart.py", "old.py"]}],
        code=[writes({"cart.py": CART + MEAN, "old.py": None}), CONTEST],
        tests=[wrong, right],
        arbiter=rules("objection"),
    )
    run = change(SHOP | {"old.py": "X = 1\n"}, script, "add mean to the cart, and delete old.py")
    assert (run.status, run.file("tests/test_mean.py")) == ("accepted", MEAN_TEST), run.result.reason
    assert attention(run, "dropped test") == []


@pytest.mark.long
def test_a_row_of_expected_data_may_be_the_whole_proof(change):
    table = "from cart import total\nimport json\n\n\ndef test_rows():\n    for row in open('tests/data/rows.txt'):\n"
    table += "        assert total(json.loads(row)) == 3\n"
    script = adds_mean(
        spec=[{"goal": "total skips null", "kind": "fix", "files": ["cart.py"], "criteria": ["null counts as 0"]}],
        code=[writes({"cart.py": CART.replace("sum(xs)", "sum(filter(None, xs))")})],
        tests=[writes({"tests/data/rows.txt": "[1, 2]\n[3, null]\n"}, covers={"C1": ["test_rows"]})],
    )
    files = {"cart.py": CART, "tests/test_cart.py": table, "tests/data/rows.txt": "[1, 2]\n"}
    run = change(files, script, "total should skip null")
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"}), run.result.reason


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.long
def test_an_assertion_added_to_an_earlier_javascript_test_is_a_new_test_and_must_fail_before(change):
    def suite(*values):
        lines = "".join(f"  assert.equal(size({value}), 1);\n" for value in values)
        head = "const assert = require('assert'), test = require('node:test'), size = require('./a');\n"
        return {"a.test.js": f"{head}test('size', () => {{\n{lines}}});\n"}

    script = adds_mean(
        spec=[{"goal": "size is never negative", "kind": "fix", "criteria": ["size(-1) is 1"]}],
        code=[writes({"a.js": "module.exports = Math.abs;\n"})],
        tests=[writes(suite(1, "+1")), writes(suite(1, -1))],
    )
    run = change({"a.js": "module.exports = (x) => x;\n"} | suite(1), script, "size(-1) should be 1")
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven"}), run.result.reason
    assert "a.test.js::size passes without the change" in findings(run, "fails-on-skeleton")
    assert attention(run, "beyond the spec") == []


@pytest.mark.long
def test_in_a_crew_without_a_spec_the_request_overrides_a_test_by_name(change):
    script = {
        "code": [writes({"cart.py": CART.replace("sum", "max")})],
        "tests": [writes({"tests/test_cart.py": CART_TEST.replace("== 3", "== 2")})],
    }
    run = change(SHOP, script, "total is now the largest; update test_total", "quick")
    assert run.status == "accepted", run.result.reason
