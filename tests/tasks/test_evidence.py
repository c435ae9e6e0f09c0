"""Evidence that is never set aside: luck, weak tests, examples, and what only the sandbox has."""

import re
import subprocess
import sys

import pytest
from repo_script import CART, CONTEST, MEAN, SHOP, adds_mean, attention, criteria, findings, rules, writes
from software_script import APPROVE, block

import crewboard
from crewboard.api.user_input import answer
from crewboard.testing import ScriptedEndpoint

pytestmark = pytest.mark.long

NO_CANDIDATES = "use: software\ntasks:\n  code: {candidates: 0}\n"
FEE = "def fee(total):\n    return 0 if total >= 50 else 5\n"
CHECKED_FEE = FEE.replace("    return", "    if total < 0:\n        raise ValueError(total)\n    return")
FEES = "def test_c1():\n    assert (fee(10), fee(60)) == (5, 0)\n"
NEGATIVE = "def test_c2():\n    with pytest.raises(ValueError):\n        fee(-1)\n"
FREE, RAISES = "50 or more ships free, and less costs 5", "A negative total raises ValueError"


def project(name, code, tests, *criteria, **changes):
    """A script for a new module with one function. A list gives each later reply, and the last one is repeated."""

    def replies(given, form):
        texts = iter(given if isinstance(given, list) else [given])
        last = given[-1] if isinstance(given, list) else given
        return lambda _: form(next(texts, last))

    header = f"import pytest\n\nfrom {name} import {name}\n\n\n"
    skeleton = re.search(r"def .*:", code[0] if isinstance(code, list) else code)[0] + " ..."
    spec = {"goal": name, "modules": [{"path": f"{name}.py", "skeleton": skeleton}], "criteria": criteria}
    return {
        "spec": [spec],
        "code": replies(code, lambda text: block(f"{name}.py", text)),
        "tests": replies(tests, lambda text: block(f"tests/test_{name}.py", header + text)),
        "review": lambda _: APPROVE,
    } | changes


def mutants(run):
    return list(dict.fromkeys(each.summary for each in run.messages("check") if each.check == "mutants"))


def test_a_slow_test_catches_no_more_than_a_quick_one_and_a_weak_one_proves_nothing(play):
    code = "def sign(n):\n    return (n > 0) - (n < 0)\n"
    weak = "def test_sign():\n    {}\n    assert isinstance(sign(5), int)\n"
    runs = [
        play(project("sign", code, weak.format(wait), "It gives -1, 0 or 1"), NO_CANDIDATES, "a sign function")
        for wait in ("pass", "__import__('time').sleep(3)")
    ]
    assert [mutants(run) for run in runs] == [["the tests catch 0 of 4 mutants"]] * 2
    for run in runs:
        assert (run.status, criteria(run), len(run.prompts("tests"))) == ("accepted", {"C1": "unproven"}, 2)
        assert "unproven: C1 (its tests noticed no fault)" in run.result.reason


def test_a_mutant_that_loops_for_ever_is_no_catch(play):
    code = "def halves(n):\n    while n > 1:\n        n -= 2\n"
    run = play(
        project("halves", code, "def test_it():\n    assert halves(4) is None\n", "It ends"), NO_CANDIDATES, "halves"
    )
    assert mutants(run) == ["the tests catch 0 of 1 mutants"]


def test_the_verdict_tells_of_the_tests_that_were_added_for_the_survivors(play):
    tests = [
        FEES + "\n\ndef test_c2():\n    assert fee(0) is not None\n",
        FEES + "\n\n" + NEGATIVE.replace("c2", "c2_too"),
    ]
    run = play(project("fee", CHECKED_FEE, tests, FREE, RAISES), NO_CANDIDATES, "fee(total)")
    assert "`raise ValueError(total)` left out" in run.prompts("tests")[1]
    assert mutants(run) == ["the tests catch 3 of 4 mutants", "the tests catch 4 of 4 mutants"]
    assert (criteria(run), attention(run, "unnoticed fault")) == ({"C1": "proven", "C2": "proven"}, [])


def test_a_criterion_is_not_proven_by_a_test_of_something_else(play):
    run = play(
        project("fee", CHECKED_FEE, FEES + "\n\n" + FEES.replace("c1", "c2"), FREE, RAISES), NO_CANDIDATES, "fee"
    )
    assert (run.status, criteria(run)) == ("accepted", {"C1": "proven", "C2": "unproven"})
    assert "unproven: C2 (no test notices a fault in the code for ValueError)" in run.result.reason
    assert attention(run, "untested lines") == ["no test runs fee.py:3"]


def test_a_criterion_about_a_detail_is_proven_by_a_subtle_fault_that_troubles_nobody(play):
    code = "def slug(text):\n    return '-'.join(text.lower().split())\n"
    tests = "def test_c1():\n    assert slug('a b') == 'a-b'\n\n\ndef test_c2():\n    assert slug('A') == slug('a')\n"
    run = play(project("slug", code, tests, "Words are joined", "Case is ignored"), NO_CANDIDATES, "slug")
    assert (criteria(run), len(run.endpoint.requests)) == ({"C1": "proven", "C2": "proven"}, 4)


def test_an_assertion_that_is_never_reached_proves_nothing(play):
    caught = "def test_c2():\n    try:\n        fee(-1)\n    except ValueError as error:\n        assert str(error)\n"
    run = play(project("fee", FEE, FEES + "\n\n" + caught, FREE, RAISES), NO_CANDIDATES, "fee(total)")
    assert "test_c2 passes without reaching an assertion" in run.prompts("tests")[1]
    assert criteria(run) == {"C1": "proven", "C2": "unproven"}
    assert "unproven: C2 (its tests reach no assertion)" in run.result.reason


@pytest.mark.parametrize(
    "body", ["fee(-1);", "try { fee(-1) } catch (error) { assert.ok(error) }", "[].forEach(() => assert.ok(fee(1)))"]
)
def test_a_javascript_test_without_an_assertion_that_runs_proves_nothing(play, body):
    tests = (
        'const test = require("node:test");\nconst assert = require("node:assert/strict");\n'
        'const { fee } = require("../fee");\n'
        f'test("C1 fees", () => assert.equal(fee(10), 5));\ntest("C2 negative", () => {{ fee(1); {body} }});\n'
    )
    skeleton = 'exports.fee = function fee(total) { throw new Error("not implemented"); };'
    script = {
        "spec": [{"goal": "fee", "modules": [{"path": "fee.js", "skeleton": skeleton}], "criteria": [FREE, RAISES]}],
        "code": [block("fee.js", "exports.fee = function fee(total) {\n  return total >= 50 ? 0 : 5;\n};\n")],
        "tests": lambda _: block("tests/fee.test.js", tests),
        "review": [APPROVE],
    }
    run = play(script, NO_CANDIDATES, "fee(total) in JavaScript")
    assert criteria(run) == {"C1": "proven", "C2": "unproven"}
    assert "its tests reach no assertion" in run.result.reason


def test_a_hunk_that_no_test_needs_is_named(change):
    before = "LIMIT = 3\n\n\n" + CART
    script = adds_mean(code=[writes({"cart.py": before.replace("3", "4") + MEAN})])
    script["tests"] *= 2
    run = change(SHOP | {"cart.py": before}, script, crew=NO_CANDIDATES)
    assert attention(run, "unnoticed fault") == ["cart.py:1 with its change at line 1 undone"]


def test_witnesses_who_all_forget_a_stated_error_do_not_outvote_its_test(play):
    def developer(request):
        if "The arbiter upheld" in request.text:
            return block("fee.py", CHECKED_FEE)
        return (
            CONTEST
            if "What is wrong" in request.text
            else block("fee.py", FEE.replace("5\n", f"5 + 0 * {len(seen)}\n"))
        )

    seen = []
    script = project("fee", FEE, FEES + "\n\n" + NEGATIVE, FREE, RAISES)
    script["code"] = lambda request: seen.append(request) or developer(request)
    run = play(script, NO_CANDIDATES, f"fee(total): {FREE}. {RAISES}.")
    assert [ruling.at_fault for ruling in run.messages("ruling")] == ["work"]
    assert (run.status, run.file("fee.py"), criteria(run)["C2"]) == ("accepted", CHECKED_FEE, "proven")


def test_an_example_that_raises_binds(play):
    script = project("fee", [FEE, CHECKED_FEE], FEES, FREE)
    run = play(script, NO_CANDIDATES, "fee(total)\nfee(50) == 0\nfee(-1) raises ValueError")
    assert "DID NOT RAISE" in findings(run, "passes-examples")
    assert (run.status, run.file("fee.py")) == ("accepted", CHECKED_FEE)


def test_the_verdict_says_that_the_examples_of_a_renamed_function_were_not_run(play):
    script = project("postage", FEE.replace("fee", "postage"), FEES.replace("fee", "postage"), "The fee of a total")
    run = play(script, NO_CANDIDATES, "fee(total)\nfee(50) == 0\nfee(-1) raises ValueError")
    assert "an example in the request could not be run: `fee(50) == 0` and 1 more" in run.result.reason


@pytest.mark.parametrize("command", [None, "python -m unittest discover -s tests -t ."])
def test_examples_bind_in_a_repository_whose_spec_has_no_skeleton(change, command):
    case = "import unittest\nimport cart\n\n\nclass T(unittest.TestCase):\n"
    case += "    def test_{}(self):\n        assert cart.{}\n"
    files = {"cart.py": CART, "tests/__init__.py": "", "tests/test_cart.py": case.format("total", "total([1]) == 1")}
    code = [writes({"cart.py": CART + text}) for text in (MEAN.replace(" / ", " // "), MEAN)]
    script = adds_mean(code=code, tests=[writes({"tests/test_mean.py": case.format("mean", "mean([1, 3]) == 2")})])
    run = change(files, script, "add mean to the cart\nmean([1, 2]) == 1.5", test_command=command)
    assert "mean([1, 2])" in findings(run, "passes-examples")
    assert run.status == "accepted" and "example" not in run.result.reason


def test_examples_bind_in_javascript(play):
    tests = 'require("node:test")("fee", () => require("node:assert").equal(require("../fee").fee(10), 5));\n'
    code = "exports.fee = function fee(total) {{\n  return total {} 50 ? 0 : 5;\n}};\n"
    script = {
        "spec": [{"goal": "fee", "files": ["fee.js"], "criteria": [FREE]}],
        "code": [block("fee.js", code.format(sign)) for sign in (">", ">=")],
        "tests": lambda _: block("tests/fee.test.js", tests),
        "review": [APPROVE],
    }
    run = play(script, NO_CANDIDATES, "fee(total) in JavaScript\nfee(50) === 0")
    assert (run.status, "fee(50) == 0\nIt gave 5" in findings(run, "passes-examples")) == ("accepted", True)


PICK = "import random\n\n\ndef pick(items, n):\n    return random.choices(items, k=n)\n"
DIFFERENT = "def test_different():\n    assert len(set(pick([1, 2, 3], 2))) == 2\n"


@pytest.mark.parametrize("revision", ["# They differ.\n" + PICK, PICK.replace("(items, k=n)", "(list(items), k=n)")])
def test_code_that_is_wrong_one_time_in_three_is_not_accepted_on_a_lucky_run(play, revision):
    script = project(
        "pick", [PICK, revision], DIFFERENT, "It gives n different items", arbiter=lambda _: rules("work")[0]
    )
    script["tests"] = lambda _: block("tests/test_pick.py", "from pick import pick\n\n\n" + DIFFERENT)
    run = play(script, NO_CANDIDATES + "arbiter: judge", "pick(items, n) at random", settings={"effort": "high"})
    has_failed = any(not each.passed for each in run.messages("check"))
    assert run.status == ("rejected" if has_failed else "accepted")


def test_a_failure_stands_while_the_code_differs_only_in_a_comment(play):
    """This code fails for just as long as its file lacks a comment."""
    code = "def once():\n    return open(__file__).read().startswith('\\x23')\n"
    script = project("once", [code, "# Now.\n" + code], "def test_once():\n    assert once()\n", "It is true")
    run = play(script, NO_CANDIDATES, "once()", limits={"rounds": 1})
    assert run.status == "rejected" and "passes now only by luck" in run.result.reason


def test_a_failure_does_not_stand_once_an_annotation_that_caused_it_is_mended(play):
    code = "def kind(n: str):\n    return kind.__annotations__['n'](n)\n"
    test = "def test_kind():\n    assert kind('2') == 2\n"
    run = play(project("kind", [code, code.replace("str", "int")], test, "It converts"), NO_CANDIDATES, "kind(n)")
    assert (run.status, len(run.prompts("code"))) == ("accepted", 2)


@pytest.mark.parametrize(
    ("body", "claim", "condition"),
    [
        ("list(set(given))", "steady('abcdefgh') == __import__('json').loads(%r)", "PYTHONHASHSEED"),
        ("__import__('datetime').datetime.fromtimestamp(given).hour", "steady(0) == 0", "TZ set"),
    ],
)
def test_code_that_passes_only_as_the_sandbox_is_set_goes_back(play, body, claim, condition):
    if "%" in claim:
        claim %= order_under_seed_zero()
    script = project(
        "steady", f"def steady(given):\n    return {body}\n", f"def test_it():\n    assert {claim}\n", "Steady"
    )
    run = play(script, NO_CANDIDATES, "steady(given)", limits={"rounds": 0})
    assert run.status == "rejected" and condition in findings(run, "not-luck")
    assert run.messages("objection")[0].to == "code"


def order_under_seed_zero():
    command = [sys.executable, "-c", "import json; print(json.dumps(list(set('abcdefgh'))))"]
    return subprocess.run(command, env={"PYTHONHASHSEED": "0"}, capture_output=True, text=True, check=True).stdout


def test_a_test_that_leans_on_another_goes_back_to_the_tester(play):
    code = "def count(seen=[]):\n    seen.append(1)\n    return len(seen)\n"
    leaning = "def test_first():\n    assert count() == 1\n\n\ndef test_second():\n    assert count() == 2\n"
    mended = "def test_first():\n    assert count([]) == 1\n\n\ndef test_second():\n    assert count([1]) == 2\n"
    run = play(project("count", code, [leaning, mended], "It counts"), NO_CANDIDATES, "count()")
    assert "fails when the tests run in another order" in run.prompts("tests")[1]
    assert (run.status, len(run.prompts("code")), "count([1])" in run.file("tests/test_count.py")) == (
        "accepted",
        1,
        True,
    )


def test_an_import_that_only_the_sandbox_has_is_sent_back(play):
    borrowed = "from packaging.version import Version\n\n\ndef newer(a, b):\n    return Version(a) > Version(b)\n"
    own = "def newer(a, b):\n    return [*map(int, a.split('.'))] > [*map(int, b.split('.'))]\n"
    script = project("newer", [borrowed, own], "def test_it():\n    assert newer('1.10', '1.9')\n", "It compares")
    run = play(script, NO_CANDIDATES, "newer(a, b) compares versions. Standard library only.")
    assert "imports `packaging`, which is here only because pytest needs it" in run.prompts("code")[1]
    assert (run.status, run.file("newer.py")) == ("accepted", own)


def test_a_conflict_that_product_finds_is_put_to_the_user_and_the_answer_binds(play):
    script = project("fee", FEE, FEES, FREE)
    script["spec"].insert(0, {"goal": "fee", "conflict": "50 is to be free, and also to cost 5"})
    asked = []
    run = play(script, NO_CANDIDATES, "fee(total)", ask=lambda question: asked.append(question.text) or "It is free")
    assert asked == ["The request cannot be met as it stands: 50 is to be free, and also to cost 5\nWhat do you mean?"]
    assert (run.status, "says: It is free" in run.prompts("spec")[1]) == ("accepted", True)


def test_two_results_for_one_example_pause_the_run_before_any_call(tmp_path):
    with ScriptedEndpoint(project("fee", FEE, FEES, FREE)) as endpoint:
        options = {"model": endpoint.model, "base_url": endpoint.url, "out": tmp_path}
        paused = crewboard.kickoff("fee(total)\nfee(50) == 5\nfee(10) == 5\nfee(50) == 0", **options)
        assert (paused.exit_code, endpoint.requests) == (4, [])
        assert "it wants fee(50) to give 5 and also to give 0" in paused.reason
        answer(paused.folder, "fee(50) is 0")
        done = crewboard.resume(paused.folder, **options)
    examples = (done.folder / "artifacts/tests/test_request_examples.py").read_text()
    assert (done.status, "fee(50) == 0" in examples, "fee(50) == 5" in examples) == ("accepted", True, False)
