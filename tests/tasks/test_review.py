"""A reviewer's objection on a repository reaches whoever can answer it."""

import pytest
from repo_script import CART, MEAN, MEAN_TEST, SHOP, adds_mean, writes
from software_script import APPROVE

FLOORED = writes({"cart.py": CART + MEAN.replace(" / ", " // ")})
HALVES = "from cart import mean\n\n\ndef test_halves():\n    assert mean([1, 2]) == 1.5\n"


def objects(**point):
    return [{"objections": [{"cites": "C1", "claim": "A half is lost"} | point]}, APPROVE]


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
