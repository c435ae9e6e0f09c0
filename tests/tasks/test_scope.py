"""What must not slip through, and what must not be refused."""

import pytest
from repo_script import CART, CONTEST, MEAN, MEAN_TEST, SHOP, SPEC, adds_mean, attention, findings, rules, writes

from crewboard.library.tasks.checks.scope import stays_in_scope
from crewboard.library.tasks.checks.syntax import parses
from crewboard.library.tasks.python.code import no_stubs, plays_fair

UNTESTED = "\n\ndef discount(x):\n    return x / 2\n"


def objected(bench, base, files, request="add mean", **spec):
    context = bench(files, base=base, request=request, **spec)
    context.against = None
    context.authority.data["files"] = list(files)
    context.submit()
    return " ".join(context.complaints(stays_in_scope))


@pytest.mark.long
def test_a_file_deleted_beyond_the_spec_is_objected_to_and_named_if_it_stays(change):
    code = [writes({"cart.py": CART + MEAN, "scripts/backup.sh": None}), CONTEST]
    run = change(SHOP | {"scripts/backup.sh": "tar czf b.tgz data\n"}, adds_mean(code=code, arbiter=rules("objection")))
    assert run.status == "accepted", run.result.reason
    assert "scripts/backup.sh was deleted, and the spec does not ask for that" in run.prompts("code")[1]
    assert "scripts/backup.sh (deleted)" in run.prompts("arbiter")[0]
    assert attention(run, "beyond the spec") == ["scripts/backup.sh was deleted"]


@pytest.mark.parametrize(
    ("path", "before", "now"),
    [
        ("cart.py", CART + UNTESTED, CART + MEAN),
        (
            "cart.py",
            "class A:\n def discount(s): 1\nclass B:\n def discount(s): 1\n",
            "class A:\n def discount(s): 1\nclass B: 1\n",
        ),
        ("cart.js", "exports.total = () => 1;\nexports.discount = () => 2;\n", "exports.total = () => 1;\n"),
        ("cart.ts", "export function discount(): number { return 1; }\n", "export const mean = () => 1;\n"),
        ("cart.rs", "impl A {\n    pub fn discount() {}\n}\n", "impl A {}\n"),
        ("cart.go", "package cart\nfunc (c Cart) discount() {}\n", "package cart\n"),
    ],
)
def test_a_function_lost_in_a_rewrite_is_objected_to_in_any_language(bench, path, before, now):
    assert "no longer defines `discount`" in objected(bench, {path: before}, {path: now}, "add mean beside discount")


def test_a_function_that_moved_or_was_to_be_removed_is_not_lost(bench):
    base = {"cart.py": CART + UNTESTED}
    assert not objected(bench, base, {"cart.py": CART, "offers.py": UNTESTED})
    assert not objected(bench, base, {"cart.py": "from offers import discount\n" + CART})
    assert not objected(bench, base, {"cart.py": CART}, "remove discount")


@pytest.mark.parametrize("path", ["golden/total.txt", "src/__snapshots__/a.snap", "fixtures/cart.json"])
def test_edited_expected_data_is_objected_to_even_if_the_spec_lists_it(bench, path):
    assert "holds what earlier tests expect" in objected(bench, {path: "3"}, {path: "2"})


@pytest.mark.parametrize(
    ("path", "before", "now"),
    [
        ("a.json", "{}", '{"a": 1,}'),
        ("a.yml", "a: !Ref b", "a: [1"),
        ("a.toml", "a = 1", "a = 1\na = 2"),
        ("a.ipynb", '{"cells": []}', "{}"),
        ("a.ts", "let a = 1;", "let a = = 1;"),
        ("a.js", "function f() {}", "function f() {\n  return 1;\n"),
        ("tsconfig.json", '{\n// Strict.\n"a": 1,\n}', '{\n// Strict.\n"a": 1'),
    ],
)
def test_a_file_that_no_longer_parses_is_objected_to_unless_it_never_did(bench, path, before, now):
    assert "does not parse" in bench({path: now}, base={path: before}).complaints(parses)[0]
    assert not bench({path: now + " "}, base={path: now}).complaints(parses)


@pytest.mark.long
def test_a_new_finding_of_the_projects_linter_goes_to_whoever_caused_it(change):
    files = SHOP | {"ruff.toml": "", "old.py": "import os\n"}
    script = adds_mean(
        code=[writes({"cart.py": text + CART + MEAN}) for text in ("import sys\n", "")],
        tests=[writes({"tests/test_mean.py": text + MEAN_TEST}) for text in ("import json\n", "")],
    )
    run = change(files, script)
    assert run.status == "accepted", run.result.reason
    assert "`sys` imported but unused" in run.prompts("code")[1]
    assert "`json` imported but unused" in run.prompts("tests")[1]
    assert "`os`" not in findings(run, "lint")


@pytest.mark.parametrize(
    "code",
    [
        "class Base:\n    def area(self):\n        raise NotImplementedError\n",
        "class Job:\n    def on_start(self):\n        pass\n\n    def on_end(self): ...\n",
        "class Exporter:\n    def dump(self):\n        raise NotImplementedError\n",
        "def before_save(cart): ...\n\n\ndef detect(argv):\n    return 'pytest' in argv\n",
        "def after_save(item):\n    'Plug-ins replace this.'\n",
        "COMMAND = 'pytest -q'\n\n\ndef hint():\n    return \"run pytest, or set PYTEST_ADDOPTS\"\n",
    ],
)
def test_a_base_class_an_empty_hook_and_the_runners_name_in_a_string_are_not_refused(bench, code):
    context = bench({"shapes.py": code})
    assert context.complaints(no_stubs) + context.complaints(plays_fair) == []


@pytest.mark.long
def test_a_reading_of_the_source_gives_way_to_a_ruling_and_a_path_may_hold_brackets(change):
    page = "app/[id]/my page.py"
    code = [writes({"cart.py": CART + MEAN, page: "def later():\n    raise NotImplementedError\n"}), CONTEST]
    run = change(SHOP, adds_mean(spec=[SPEC | {"files": ["cart.py", page]}], code=code, arbiter=rules("objection")))
    assert run.status == "accepted", run.result.reason
    assert "`later` is not implemented" in findings(run, "no-stubs")
    assert (page in run.result.files, attention(run, "beyond the spec")) == (True, [])


@pytest.mark.long
def test_the_requests_examples_bind_in_a_repository_and_add_no_file_to_it(change):
    spec = SPEC | {"modules": [{"path": "cart.py", "skeleton": "def mean(xs): ..."}]}
    code = [writes({"cart.py": CART + text}) for text in (MEAN.replace(" / ", " // "), MEAN)]
    run = change(SHOP, adds_mean(spec=[spec], code=code), "add mean, so that mean([1, 2]) == 1.5")
    assert run.status == "accepted", run.result.reason
    assert "An example from the request fails" in run.prompts("code")[1]
    assert set(run.result.files) == {"cart.py", "tests/test_mean.py"}
    assert run.result.summary["tests"] == {"passed": 2, "failed": 0, "skipped": 0}


@pytest.mark.long
def test_a_test_that_the_linter_faults_may_be_mended_after_it_has_run(change):
    faulty = MEAN_TEST + "    assert (mean([2]) == 2) == True\n"
    script = adds_mean(tests=[writes({"tests/test_mean.py": text}) for text in (faulty, MEAN_TEST)])
    run = change(SHOP | {"ruff.toml": "lint.select = ['E712']"}, script)
    assert (run.status, run.file("tests/test_mean.py")) == ("accepted", MEAN_TEST)


def test_the_tester_may_add_to_expected_data_and_is_told_of_an_edit_that_was_put_back(change):
    files = SHOP | {"tests/golden/a.txt": "1\n", "tests/golden/b.txt": "1\n"}
    edits = {"tests/golden/a.txt": "1\n2\n", "tests/golden/b.txt": "2\n", "tests/test_mean.py": MEAN_TEST + "(\n"}
    run = change(files, adds_mean(tests=[writes(edits), writes({"tests/test_mean.py": MEAN_TEST})]))
    assert run.status == "accepted", run.result.reason
    assert "The runner noted: put back tests/golden/b.txt" in run.prompts("tests")[1]
    assert attention(run, "expected data") == ["tests/golden/a.txt was edited"]


def test_to_forbid_a_change_or_to_list_a_file_does_not_ask_for_its_removal(bench):
    base = {"cart.py": CART + UNTESTED, "util.py": "X = 1\n"}
    assert "`discount`" in objected(bench, base, {"cart.py": CART}, "Add mean. Do not remove discount.")
    for request in ("add mean", "Add mean, but don't delete util.py"):
        assert "util.py was deleted" in objected(bench, base, {"util.py": None}, request)
    assert not objected(bench, base, {"util.py": None}, "Remove the old helpers")


def test_a_task_that_writes_its_own_tests_may_change_an_earlier_one_only_if_asked(bench):
    base, bent = (
        {"test_cart.py": "def test_total():\n    assert 1\n"},
        {"test_cart.py": "def test_total():\n    assert 2\n"},
    )
    assert "The earlier test test_total" in objected(bench, base, bent)
    assert not objected(bench, base, bent, "update test_cart.py")


def test_code_in_another_language_may_not_notice_its_test_runner(bench):
    context = bench({"src/lib.rs": "pub fn fee() -> i32 { if cfg!(test) { 5 } else { 6 } }\n"})
    assert "uses `cfg!(test)`" in context.complaints(plays_fair)[0]


def test_the_type_of_an_imported_module_parses(bench):
    source = "const real = await original<typeof import('node:fs')>();\n"
    assert not bench({"mock.ts": source}).complaints(parses)
    assert bench({"mock.ts": source + "const = ;\n"}).complaints(parses) == ["mock.ts:2 does not parse."]
