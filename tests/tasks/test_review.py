"""A reviewer's objection on a repository reaches whoever can answer it."""

import pytest
from repo_script import CART, MEAN, MEAN_TEST, SHOP, adds_mean, attention, writes
from software_script import APPROVE

from crewboard.testing import tool_call

FLOORED = writes({"cart.py": CART + MEAN.replace(" / ", " // ")})
HALVES = "from cart import mean\n\n\ndef test_halves():\n    assert mean([1, 2]) == 1.5\n"


def objects(**point):
    return [{"objections": [{"cites": "C1", "claim": "A half is lost"} | point]}, APPROVE]


@pytest.mark.long
def test_an_objection_may_be_for_the_tester(change):
    tests = [writes({"tests/test_mean.py": MEAN_TEST}), writes({"tests/test_halves.py": HALVES})]
    run = change(SHOP, adds_mean(tests=tests, review=objects(task="tests")))
    assert (run.status, run.file("tests/test_halves.py")) == ("accepted", HALVES)


@pytest.mark.long
def test_a_failing_test_goes_to_the_developer_whatever_the_objection_cites(change):
    review = objects(cites="tests/test_mean.py:4", test=HALVES)
    run = change(SHOP, adds_mean(code=[FLOORED, writes({"cart.py": CART + MEAN})], review=review))
    assert run.status == "accepted", run.result.reason
    assert "assert 1 == 1.5" in run.prompts("code")[1]


def test_an_objection_does_not_fall_by_a_test_that_the_command_never_ran(change):
    script = adds_mean(
        code=[FLOORED, writes({"cart.py": CART + MEAN})],
        tests=[writes({"tests/mean.sh": "python -c 'import cart; assert cart.mean([1, 3]) == 2'\n"})],
        review=objects(test=HALVES),
    )
    files = {"cart.py": CART, "tests/total.sh": "true\n", "run": "set -e; for t in tests/*.sh; do sh $t; done\n"}
    run = change(files, script, test_command="sh run")
    assert run.status == "accepted", run.result.reason
    assert "A half is lost" in run.prompts("code")[1]


RIGHT = writes({"cart.py": CART + MEAN})


@pytest.mark.long
def test_advice_whose_test_fails_is_an_objection(change):
    review = objects(blocking=False, test=HALVES)
    review[0]["correct"] = False
    run = change(SHOP, adds_mean(code=[FLOORED, RIGHT], review=review))
    assert "assert 1 == 1.5" in run.prompts("code")[1]
    assert (run.status, run.file("cart.py"), attention(run, "advice")) == ("accepted", CART + MEAN, [])


@pytest.mark.long
@pytest.mark.parametrize("point", [{"blocking": False}, {"test": MEAN_TEST}])
def test_a_review_that_calls_the_work_incorrect_is_never_an_approval(change, point):
    review = [objects(**point)[0] | {"correct": False}]
    run = change(SHOP, adds_mean(review=review), limits={"rounds": 0})
    assert run.status == "rejected" and "A half is lost" in run.result.reason


@pytest.mark.long
def test_a_reviewers_command_is_run_on_both_versions_and_again_after_the_revision(change):
    broken = writes({"cart.py": CART.replace("sum(xs)", "sum(xs) or None") + MEAN})
    review = objects(command="python -c 'import cart; assert cart.total([]) == 0'")
    run = change(SHOP, adds_mean(code=[broken, RIGHT], review=review))
    assert "AssertionError\nIt passes on the code before the change." in run.prompts("code")[1]
    assert run.messages("objection")[0].regression
    assert "the reviewer's command passes" in [each.summary for each in run.messages("check") if each.final]


@pytest.mark.long
def test_a_command_that_only_prints_does_not_make_its_objection_fall(change):
    review = objects(command="python -c 'import cart; print(cart.mean([1, 2]))'")
    run = change(SHOP, adds_mean(code=[FLOORED, RIGHT], review=review))
    assert "succeeds, and prints: 1\n" in run.prompts("code")[1]


@pytest.mark.long
def test_the_reviewer_runs_its_own_script_on_the_code_before_and_after(change):
    script = "echo 'import cart; print(hasattr(cart, \"mean\"))' > probe.py; python probe.py"
    review = [[tool_call("shell", command=script)], [tool_call("shell", command="python probe.py", before=True)]]
    run = change(SHOP, adds_mean(review=[*review, tool_call("shell", command="python probe.py"), APPROVE]))
    results = [call.result.split("\n")[1] for call in run.messages("tool") if call.tool == "shell" and call.result]
    assert (results, sorted(run.result.files)) == (["True", "False", "True"], ["cart.py", "tests/test_mean.py"])


@pytest.mark.parametrize(("effort", "depth", "steps"), [("low", "Keep it short", 30), ("high", "Be exhaustive", 120)])
@pytest.mark.long
def test_the_reviewer_gets_the_whole_diff_and_the_effort_sets_how_deep_it_goes(change, effort, depth, steps):
    table = "".join(f"PRICE_{number} = {number}\n" for number in range(5000))
    script = adds_mean(code=[writes({"cart.py": CART + MEAN + table})])
    (brief,) = change(SHOP, script, settings={"effort": effort, "context_window": 200_000}).prompts("review")
    assert "+PRICE_4999 = 4999" in brief and "Your job is to break this change" in brief
    assert depth in brief and f"You have {steps} replies" in brief


@pytest.mark.long
@pytest.mark.parametrize("cited", [{"cites": "tests/test_mean.py:5"}, {"claim": "test_mean is too easy"}])
def test_a_concession_frees_only_the_test_in_question(change, cited):
    other = "\n\ndef test_one():\n    assert mean([7]) == 7\n"
    revised = MEAN_TEST.replace("[1, 3]", "[0, 4]") + other.replace("== 7", "> 0")
    tests = [writes({"tests/test_mean.py": text}) for text in (MEAN_TEST + other, revised)]
    run = change(SHOP, adds_mean(tests=tests, review=objects(task="tests", **cited)))
    assert run.file("tests/test_mean.py") == MEAN_TEST.replace("[1, 3]", "[0, 4]") + other
