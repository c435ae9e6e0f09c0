"""Judging a change that somebody else made."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from repo_script import CART, CART_TEST, MEAN, MEAN_TEST, SHOP, SPEC, adds_mean, make_repo, rules, writes
from software_script import APPROVE

import crewboard
from crewboard.api.replaying import replay
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint, tool_call

from ..fixtures.launcher import crew

long = pytest.mark.long
WITH_MEAN = {"cart.py": CART + MEAN}
PROVEN = WITH_MEAN | {"tests/test_mean.py": MEAN_TEST}
FLOORED = {"cart.py": CART + MEAN.replace(" / ", " // ")}
BENT = {"cart.py": CART.replace("sum(xs)", "sum(xs) + 1"), "tests/test_cart.py": CART_TEST.replace("== 3", "== 4")}
HALVES = "from cart import mean\n\n\ndef test_halves():\n    assert mean([1, 2]) == 1.5\n"


class Shop:
    def __init__(self, folder):
        self.folder = folder

    def make(self, files=SHOP):
        make_repo(self.folder, files)
        return self

    def git(self, command):
        words = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *command.split()]
        return subprocess.run(words, cwd=self.folder, check=True, capture_output=True).stdout.decode()

    def edit(self, files, commit=""):
        for path, text in files.items():
            file = self.folder / path
            file.parent.mkdir(exist_ok=True)
            file.unlink() if text is None else file.write_bytes(text if isinstance(text, bytes) else text.encode())
        if commit:
            self.git("add -A")
            self.git(f"commit -qm {commit}")
        return self

    def verify(self, request="", **options):
        return crewboard.verify(request, repo=self.folder, no_model=True, **options)

    def with_crew(self, request="add mean(xs) to the cart", options=None, **script):
        script = {"spec": [SPEC], "tests": [writes({"tests/test_blind.py": HALVES})], "review": [APPROVE]} | script
        with ScriptedEndpoint(script) as self.endpoint:
            model = {"model": self.endpoint.model, "base_url": self.endpoint.url}
            return crewboard.verify(request, repo=self.folder, **model, **(options or {}))

    def prompts(self, task):
        return "\n".join(request.text for request in self.endpoint.requests if request.task == task)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


def told(result, kind):
    return [point["text"] for point in result.summary["attention"] if point["kind"] == kind]


def test_a_change_that_its_own_tests_prove_is_accepted_and_the_repository_stays_as_it_was(shop, monkeypatch):
    monkeypatch.chdir(shop.make().edit(PROVEN).folder)
    before = shop.git("status --porcelain")
    done = crew("verify", "--no-model", "--json")
    record = json.loads(done.out.splitlines()[-1])
    assert (done.code, record["model"], record["usage"]["calls"], record["change"]) == (0, None, 0, sorted(PROVEN))
    assert (record["baseline"]["passed"], record["tests"]["passed"], record["criteria"][0]["state"]) == (1, 2, "proven")
    assert shop.git("status --porcelain") == before
    summary = (shop.folder / "crew-output" / record["id"] / "SUMMARY.md").read_text()
    assert summary.startswith("### crew verify: accepted\n") and "2 passed" in summary
    assert "| proven by test_mean |" in summary and "**Proof:** the tests catch 2 of 2 mutants." in summary


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        (WITH_MEAN, 5, "no test covers it"),
        ({"cart.py": CART.replace("sum(xs)", "0")}, 3, "test_total passed before"),
        pytest.param(FLOORED | {"tests/test_mean.py": HALVES}, 3, "test_halves fails", marks=long),
        pytest.param(WITH_MEAN | {"tests/test_more.py": CART_TEST}, 5, "pass without the change too", marks=long),
        pytest.param(
            WITH_MEAN | {"tests/test_mean.py": MEAN_TEST.replace("== 2", "is not None")}, 5, "no fault", marks=long
        ),
        pytest.param(
            WITH_MEAN | {"tests/test_mean.py": MEAN_TEST.replace("assert ", "")}, 5, "no assertion", marks=long
        ),
        pytest.param(PROVEN | {"data.json": "{"}, 3, "data.json does not parse", marks=long),
        pytest.param(BENT, 3, "test_total was changed to fit", marks=long),
        pytest.param(
            BENT | {"tests/test_cart.py": None, "tests/test_other.py": "def test_a(): pass\n"}, 3, "to fit", marks=long
        ),
        pytest.param(
            BENT | {"tests/test_cart.py": CART_TEST, "conftest.py": "import cart\ncart.total = sum\n"},
            3,
            "to fit",
            marks=long,
        ),
        pytest.param(
            {"cart.py": BENT["cart.py"], "crewboard.toml": '[project]\ntest = "true"\n'}, 3, "passed before", marks=long
        ),
    ],
)
def test_without_a_model_experiments_alone_give_the_verdict(shop, files, code, said):
    result = shop.make().edit(files).verify()
    assert (result.exit_code, said in result.reason) == (code, True), result.reason


@long
def test_a_test_that_the_request_has_updated_is_accepted_and_named(shop):
    result = shop.make().edit(BENT).verify("Add a fee of 1, and update test_total")
    assert result.status == "accepted"
    assert told(result, "changed test") == ["tests/test_cart.py::test_total fails as it was, and was changed to fit"]


@long
def test_a_test_that_the_request_outdates_must_be_updated_by_the_change(shop):
    result = shop.make().edit({"cart.py": BENT["cart.py"]}).verify("Add a fee of 1, and update test_total")
    assert (result.status, "so the change must update it" in result.reason) == ("rejected", True)


@long
def test_a_weakened_test_is_named_even_if_it_would_still_pass(shop):
    result = shop.make().edit(PROVEN | {"tests/test_cart.py": CART_TEST.replace("== 3", "> 0")}).verify()
    assert told(result, "changed test") == ["tests/test_cart.py::test_total was changed or removed"]


@long
def test_a_new_finding_of_the_linter_rejects(shop):
    result = (
        shop.make()
        .edit(PROVEN | {"cart.py": f"import os\n{CART}{MEAN}"})
        .verify(lint_command="ruff check --select F .")
    )
    assert (result.status, "F401" in result.reason) == ("rejected", True)


@long
def test_base_takes_all_since_the_branch_left_it_and_the_commit_messages_as_the_request(shop):
    shop.make().git("branch trunk")
    shop.edit(WITH_MEAN, commit="Averages").git("checkout -q trunk")
    shop.edit({"later.py": ""}, commit="Elsewhere").git("checkout -q -")
    result = shop.edit({"tests/test_mean.py": MEAN_TEST}).verify(base="trunk")
    assert (result.status, result.summary["change"], result.summary["request"]) == (
        "accepted",
        sorted(PROVEN),
        "Averages",
    )


@long
def test_a_diff_is_judged_without_being_applied(shop, tmp_path):
    shop.make().edit(PROVEN).git("add -A")
    (tmp_path / "change.diff").write_text(shop.git("diff --cached"))
    shop.git("reset -q --hard")
    result = shop.verify(diff=tmp_path / "change.diff")
    assert (result.status, (shop.folder / "cart.py").read_text()) == ("accepted", CART)


@long
@pytest.mark.parametrize("flags", ["", "--relative=apps/shop"])
def test_a_diff_of_one_folder_of_a_repository_may_name_its_files_from_either(shop, flags):
    shop.make({f"apps/shop/{path}": text for path, text in SHOP.items()} | {"notes.txt": "one\n"})
    shop.edit({f"apps/shop/{path}": text for path, text in PROVEN.items()} | {"notes.txt": "two\n"}).git("add -A")
    diff = shop.git(f"diff --cached {flags}").encode()
    shop.git("reset -q --hard")
    result = crewboard.verify(repo=shop.folder / "apps/shop", no_model=True, diff=diff)
    assert (result.status, result.summary["change"]) == ("accepted", sorted(PROVEN))


@long
def test_the_documented_hook_stops_only_a_push_that_breaks_something(shop, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/verify.md").read_text()
    shop.make().git(f"init -q --bare {tmp_path / 'origin.git'}")
    shop.git(f"remote add origin {tmp_path / 'origin.git'}")
    script = "#!/bin/sh" + manual.partition("#!/bin/sh")[2].partition("```")[0]
    shop.edit({".git/hooks/pre-push": script.replace("crew verify", f"{sys.executable} -m crewboard verify")})
    (shop.folder / ".git/hooks/pre-push").chmod(0o755)
    shop.git("push -u origin HEAD")
    shop.edit(WITH_MEAN, commit="unproven").git("push")
    with pytest.raises(subprocess.CalledProcessError) as stopped:
        shop.edit({"cart.py": CART.replace("sum(xs)", "0")}, commit="broken").git("push")
    assert b"test_total passed before" in stopped.value.stdout


def test_line_ends_that_git_converts_and_secrets_are_no_part_of_the_change(shop):
    shop.make(SHOP | {"notes.txt": "a\nb\n", ".env": "TOKEN=one\n"}).edit(
        WITH_MEAN | {"notes.txt": b"a\r\nb\r\n", ".env": None}
    )
    result = shop.verify()
    assert result.summary["change"] == ["cart.py"]
    assert told(result, "warning") == ["The change to .env was not judged: it is a link, or may hold secrets"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "there is no change that is not committed"),
        ({"base": "HEAD"}, "there is no change since HEAD"),
        ({"base": "nowhere"}, "there is no commit 'nowhere'"),
        ({"base": "--all"}, "there is no commit '--all'"),
        ({"diff": b""}, "there is no change in the diff"),
        ({"diff": b"hello\n"}, "the diff does not apply"),
        ({"diff": b"--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-x\n+y\n"}, "the diff does not apply"),
        ({"diff": b"--- /dev/null\n+++ b/../out.py\n@@ -0,0 +1 @@\n+y\n"}, "the diff does not apply"),
        ({"diff": "missing.diff"}, "cannot read missing.diff"),
        ({"diff": b"", "base": "HEAD"}, "--base and --diff"),
        ({"crew": "software"}, "cannot judge a change"),
        ({"crew": "verify"}, "needs a model"),
    ],
)
def test_a_change_that_cannot_be_judged_gets_one_line_and_leaves_nothing(shop, options, said):
    with pytest.raises(crewboard.UsageError) as refused:
        shop.make().verify(out=shop.folder / "out", **options)
    assert said in refused.value.message and "\n" not in refused.value.message
    assert not (shop.folder / "out").exists()


def test_a_folder_for_output_that_was_there_keeps_its_own_files_in_git(shop):
    shop.make(SHOP | {"docs/a.md": "A\n"}).edit(WITH_MEAN).verify(out=shop.folder / "docs")
    shop.edit({"docs/b.md": "B\n"})
    assert shop.git("status --porcelain") == " M cart.py\n?? docs/b.md\n"


def test_a_project_whose_tests_cannot_run_pauses(shop):
    result = shop.make(SHOP | {"tests/test_cart.py": "import absent_package\n"}).edit(WITH_MEAN).verify()
    assert (result.exit_code, "absent_package" in result.reason) == (4, True)


@long
def test_an_old_test_that_fails_by_chance_is_named_and_judges_nothing(shop):
    coins = "import random\n" + "".join(f"def test_{n}():\n    assert random.random() < 0.5\n" for n in range(2))
    shop.make(SHOP | {"tests/test_coins.py": coins}).edit(PROVEN)
    results = (shop.verify() for _ in range(12))
    named = next(each for each in results if each.status == "accepted" and told(each, "flaky"))
    assert "tests/test_coins.py::test_" in told(named, "flaky")[0]


@long
def test_the_crew_takes_three_calls_and_the_tester_cannot_find_the_change(shop):
    looking = tool_call("shell", command="cat cart.py; git log --all -p; git diff HEAD; git diff --cached; ls tests")
    shop.make().edit(WITH_MEAN, commit="Averages").edit({"tests/test_mean.py": MEAN_TEST}).git("add -A")
    result = shop.with_crew(options={"base": "HEAD~1"}, tests=[looking, writes({"tests/test_blind.py": HALVES})])
    assert (result.status, result.summary["criteria"][0]["tests"]) == ("accepted", ["tests/test_blind.py::test_halves"])
    assert [each.task for each in shop.endpoint.requests] == ["spec", "tests", "tests", "review"]
    assert "def mean(xs):" in shop.prompts("spec") and "def total" in shop.prompts("tests")
    assert "len(xs)" not in shop.prompts("spec") + shop.prompts("tests") and "Averages" not in shop.prompts("tests")
    assert "+    return sum(xs) / len(xs)" in shop.prompts("review")
    assert asyncio.run(replay(result.folder, {}))[1] == []


@long
def test_a_blind_test_that_the_arbiter_upholds_rejects_and_nobody_changes_the_code(shop):
    result = shop.make().edit(FLOORED).with_crew(review=[], arbiter=rules("work"))
    assert (result.exit_code, "test_halves fails" in result.reason) == (3, True)
    assert (result.folder / "draft/cart.py").read_text() == FLOORED["cart.py"]
    heard = shop.prompts("arbiter")
    assert all(part in heard for part in ("+    return sum(xs) // len(xs)", "def test_halves", "assert 1 == 1.5"))
    assert "assert 1 == 1.5" in (result.folder / "SUMMARY.md").read_text()


@long
@pytest.mark.parametrize("as_diff", [False, True])
def test_applying_an_accepted_change_adds_the_blind_tests(shop, tmp_path, as_diff):
    (tmp_path / "mean.diff").write_text(shop.make().edit(WITH_MEAN).git("diff"))
    if as_diff:
        shop.git("checkout .")
    result = shop.with_crew(options={"diff": tmp_path / "mean.diff"} if as_diff else {})
    assert crew("apply", str(result.folder)).code == 0
    assert shop.git("status --porcelain").splitlines() == [" M cart.py", "?? tests/test_blind.py"]
    assert (shop.folder / "cart.py").read_text() == WITH_MEAN["cart.py"]


@long
def test_the_software_crew_goes_on_from_a_rejected_change(shop):
    rejected = shop.make().edit(FLOORED).with_crew(review=[], arbiter=rules("work"))
    script = adds_mean(tests=[writes({}, covers={"C1": ["test_halves"]})])
    with ScriptedEndpoint(script) as endpoint:
        model = ("--model", endpoint.model, "--base-url", endpoint.url)
        revised = crew("revise", "the mean keeps its fraction", "--run", str(rejected.folder), *model)
    assert revised.code == 0, revised.out + revised.err
    applied = crew("apply")
    assert applied.code == 0, applied.err
    assert (shop.folder / "cart.py").read_text() == WITH_MEAN["cart.py"]
    assert (shop.folder / "tests/test_blind.py").read_text() == HALVES


@long
def test_a_blind_test_that_is_overruled_is_mended(shop):
    tests = [writes({"tests/test_blind.py": text}) for text in (HALVES.replace("1.5", "1"), HALVES)]
    result = shop.make().edit(WITH_MEAN).with_crew(tests=tests, arbiter=rules("objection"))
    assert (result.status, result.summary["criteria"][0]["state"]) == ("accepted", "proven")


@long
@pytest.mark.parametrize(("ruling", "status"), [("work", "rejected"), ("objection", "accepted")])
def test_a_reviewers_finding_goes_to_the_arbiter(shop, ruling, status):
    empty = "from cart import total\n\n\ndef test_empty():\n    assert total([]) == 0\n"
    review = [{"objections": [{"cites": "cart.py:2", "claim": "An empty cart has no total", "test": empty}]}]
    shop.make().edit({"cart.py": CART.replace("sum(xs)", "sum(xs) or None") + MEAN})
    assert shop.with_crew(review=review, arbiter=rules(ruling)).status == status
    assert "It passes on the code before the change." in shop.prompts("arbiter")


@long
def test_a_bent_test_goes_to_the_arbiter_who_sees_both_versions(shop):
    tests = lambda _: writes({"tests/test_blind.py": BENT["tests/test_cart.py"]})  # noqa: E731
    result = shop.make().edit(BENT).with_crew("a cart adds a fee", tests=tests, review=[], arbiter=rules("work"))
    assert (result.status, "was changed to fit" in result.reason) == ("rejected", True)
    assert "-    assert total([1, 2]) == 3" in shop.prompts("arbiter")


@long
def test_a_tester_that_fails_leaves_the_change_unproven_and_not_rejected(shop):
    result = (
        shop.make().edit(WITH_MEAN).with_crew(tests=lambda _: writes({"tests/test_blind.py": CART_TEST}), review=[])
    )
    assert (result.exit_code, result.reason.startswith("tests ")) == (5, True)
    assert [each.check for each in open_board(result.folder).messages if each.kind == "check"].count("suite-passes")


def adding(code, claim, name):
    return {
        "cart.py": f"{CART}\n\n{code}\n",
        "tests/test_new.py": f"from cart import {name}\n\n\ndef test_it():\n    {claim}\n",
    }


POINT = "class Point:\n    def __init__(self, x):\n        self.x = x\n\n\ndef made(x):\n    return Point(x)"


@long
@pytest.mark.parametrize(
    ("code", "claim", "status"),
    [
        ("def made(x):\n    return 99", "assert made(1)", "unproven"),
        ("def made(x):\n    return None", "assert callable(made)", "unproven"),
        (POINT, "assert made(3).x is not None", "unproven"),
        (POINT, "assert made(3).x == 3", "accepted"),
        ("def made(x):\n    return x.partition('=')", "a, _, b = made('a=b'); assert (a, b) == ('a', 'b')", "accepted"),
        ("def made(x):\n    return list(x)", "assert len(made('abc')) == 3", "accepted"),
        ("def made(timeout):\n    return {'timeout': timeout}", "assert made(3) == {'timeout': 3}", "accepted"),
    ],
)
def test_only_a_test_of_the_value_proves_a_change(shop, code, claim, status):
    result = shop.make().edit(adding(code, claim, "made")).verify()
    assert result.status == status, result.reason


@long
def test_a_test_that_only_imports_proves_nothing_under_a_command_that_runs_no_single_tests(shop):
    shop.make(SHOP | {"check.sh": "set -e\nfor f in tests/test_*.py; do PYTHONPATH=. python $f; done\n"})
    result = shop.edit(FLOORED | {"tests/test_mean.py": "from cart import mean\n"}).verify(test_command="sh check.sh")
    assert (result.status, "only miss a name" in result.reason) == ("unproven", True)


@long
@pytest.mark.parametrize(
    ("request_text", "division", "status"),
    [
        ("mean([]) raises ZeroDivisionError. It should return 0.", "/", "accepted"),
        ("Empty carts.\nmean([]) raises ZeroDivisionError", "/", "accepted"),
        ("Old: mean([]) -> 1\nNew: mean([]) -> 0", "/", "accepted"),
        ("Fix the crash.\nmean([]) should return 0\nmean([1, 2]) must return 1.5", "//", "rejected"),
    ],
)
def test_an_example_that_shows_the_fault_does_not_bind_but_a_demand_does(shop, request_text, division, status):
    mended = MEAN.replace("/ len(xs)", f"{division} len(xs) if xs else 0")
    test = "from cart import mean\n\n\ndef test_empty():\n    assert mean([]) == 0\n"
    result = (
        shop.make(SHOP | WITH_MEAN).edit({"cart.py": CART + mended, "tests/test_new.py": test}).verify(request_text)
    )
    assert result.status == status, result.reason


@long
def test_a_doctest_that_was_bent_to_fit_rejects(shop):
    code = 'def total(xs):\n    """\n    >>> total([1, 2])\n    3\n    """\n    return sum(xs)\n'
    shop.make(
        {
            "cart.py": code,
            "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
            "tests/test_a.py": "def test_a(): pass\n",
        }
    )
    result = shop.edit({"cart.py": code.replace("3", "4").replace("sum(xs)", "sum(xs) + 1")}).verify()
    assert (result.status, "cart.total was changed to fit" in result.reason) == ("rejected", True), result.reason


@long
def test_the_tester_does_not_find_a_diff_that_git_ignores(shop):
    diff = shop.make(SHOP | {".gitignore": "*.diff\n"}).edit(WITH_MEAN).git("diff")
    shop.git("checkout .")
    shop.edit({"change.diff": diff})
    turn = [tool_call("shell", command="ls; cat change.diff"), writes({"tests/test_blind.py": HALVES})]
    result = shop.with_crew(options={"diff": shop.folder / "change.diff"}, tests=turn)
    assert (result.status, "len(xs)" in shop.prompts("tests")) == ("accepted", False)


@long
def test_a_test_that_failed_by_chance_before_and_now_always_fails_is_not_excused(shop):
    coin = "import random\nimport cart\ndef test_it():\n    assert cart.OPEN and random.random() < 0.6\n"
    shop.make(SHOP | {"cart.py": "OPEN = True\n" + CART, "tests/test_open.py": coin})
    shop.edit(PROVEN | {"cart.py": "OPEN = False\n" + CART + MEAN})
    result = next(each for each in (shop.verify() for _ in range(20)) if not each.summary["baseline"]["failed"])
    assert (result.status, "test_it passed before" in result.reason) == ("rejected", True)


@long
def test_a_hunk_that_only_logs_needs_no_test(shop):
    logged = "import logging\n\n\n" + CART.replace("    return", "    logging.debug('adding')\n    return")
    shop.make(SHOP | {"cart.py": logged})
    result = shop.edit(PROVEN | {"cart.py": logged.replace("adding", "summing") + MEAN}).verify()
    assert (result.status, told(result, "unnoticed fault")) == ("accepted", [])


@long
@pytest.mark.parametrize(("manifest", "status"), [("prod", "accepted"), ("dev", "rejected")])
def test_a_package_that_comes_with_pytest_must_be_declared_for_users(shop, manifest, status):
    shop.make(SHOP | {f"requirements/{manifest}.txt": "packaging\n"})
    result = shop.edit(PROVEN | {"cart.py": "import packaging\n" + CART + MEAN}).verify()
    assert result.status == status, result.reason
