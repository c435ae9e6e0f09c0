"""SWE-bench's format, as a suite and for measuring a verifier."""

import difflib
import json
import subprocess
from pathlib import Path

import pytest
from repo_script import CART, MEAN, MEAN_TEST, SHOP, adds_mean, make_repo

from crewboard.evals.verifier_results import PatchVerdict, figures
from crewboard.testing import ScriptedEndpoint, tool_call

HALVES = "from cart import mean\n\n\ndef test_halves():\n    assert mean([1, 2]) == 1.5\n"


def diff(path, text):
    before = SHOP.get(path)
    lines = difflib.unified_diff(
        (before or "").splitlines(True), text.splitlines(True), f"a/{path}" if before else "/dev/null", f"b/{path}"
    )
    return "".join(lines)


RIGHT, FLOORED = diff("cart.py", CART + MEAN), diff("cart.py", CART + MEAN.replace(" / ", " // "))
BREAKING = diff("cart.py", CART.replace("sum(xs)", "0") + MEAN)


@pytest.fixture
def tasks(tmp_path):
    """A file with one task, and the flag for its clone, which has gone on to the fix."""
    clone = make_repo(tmp_path / "clone", SHOP)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=clone, text=True).strip()
    (clone / "cart.py").write_text(CART + MEAN + "# the later fix\n")
    subprocess.run(
        ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qam", "Fix"], cwd=clone, check=True
    )
    task = {
        "instance_id": "shop__shop-1",
        "repo": "shop/shop",
        "base_commit": commit,
        "problem_statement": "add mean(xs) to the cart",
        "patch": RIGHT + "# the later fix",
        "test_patch": diff("tests/test_hidden.py", HALVES),
        "FAIL_TO_PASS": '["tests/test_hidden.py::test_halves"]',
        "PASS_TO_PASS": [],
        "changes": [
            {"patch": patch, "resolved": right} for patch, right in ((RIGHT, True), (FLOORED, False), (BREAKING, True))
        ],
        "blind_tests": [
            {"patch": diff("tests/test_a.py", text)} for text in (HALVES, MEAN_TEST.replace("== 2", "== 9"))
        ],
    }
    Path("tasks.jsonl").write_text(json.dumps(task))
    return ["tasks.jsonl", "--repo", clone, "--json"]


def statuses(done):
    return [each["status"] for each in done.json["verdicts"]]


@pytest.mark.long
def test_without_a_model_a_regression_is_rejected_and_listed_apart(crew_eval, tasks):
    assert statuses(crew_eval("patches", *tasks, "--no-model")) == ["unproven", "unproven", "rejected"]
    again = crew_eval("patches", *tasks[:-1], "--no-model")
    assert again.err.count("(kept)") == 3
    assert "for a regression that a test shows:\n  shop__shop-1.3: tests/test_cart.py::test_total passed" in again.out


@pytest.mark.long
def test_a_recorded_test_stands_unless_no_witness_passes_it(crew_eval, tasks):
    done = crew_eval("patches", *tasks, "--recorded-tests")
    assert statuses(done) == ["accepted", "rejected", "rejected"]
    assert (
        done.json["groups"]["changes"]["precision"]["value"],
        done.json["groups"]["changes"]["recall"]["value"],
    ) == (1, 0.5)
    alone = crew_eval("patches", *tasks, "--recorded-tests", "--witnesses", "0", "--task", "shop__shop-1.1")
    assert statuses(alone) == ["rejected"]


@pytest.mark.long
def test_predictions_without_a_label_are_graded_by_the_hidden_tests(crew_eval, tasks):
    lines = [{"instance_id": "shop__shop-1", "model_patch": patch} for patch in (RIGHT, FLOORED, "no diff", None)]
    Path("predictions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    done = crew_eval("patches", *tasks, "--no-model", "--predictions", "predictions.jsonl")
    assert [each["resolved"] for each in done.json["verdicts"]] == [True, False, False, False]


@pytest.mark.long
def test_a_crew_solves_a_task_without_sight_of_the_fix_or_the_hidden_tests(crew_eval, tasks):
    script = adds_mean()
    script["code"].insert(
        0, tool_call("shell", command="git cat-file --batch-all-objects --batch | cat -v; git log --all")
    )
    with ScriptedEndpoint(script) as endpoint:
        done = crew_eval(*tasks, "--model", endpoint.model, "--base-url", endpoint.url)
    (score,) = done.json["crews"]["software"]["scores"]
    seen = "\n".join(request.text for request in endpoint.requests)
    assert (score["status"], score["solved"], "def total" in seen) == ("accepted", True, True)
    assert not any(secret in seen for secret in ("the later fix", "test_halves", "test_hidden"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [([], "--repo DIR"), (["--repo", "."], "cannot take the commit"), (["--task", "x"], "no task or patch 'x'")],
)
def test_bad_usage_is_explained(crew_eval, tasks, flags, said):
    done = crew_eval("patches", tasks[0], "--no-model", *flags)
    assert (done.code, said in done.err) == (2, True)


def test_precision_is_weighted_to_the_mix_of_the_whole_file():
    outcomes = (
        [(True, "accepted")] * 8 + [(True, "rejected")] * 2 + [(False, "accepted")] * 2 + [(False, "unproven")] * 8
    )
    verdicts = [
        PatchVerdict(patch=str(n), task=str(n), group="changes", model="", resolved=resolved, status=status)
        for n, (resolved, status) in enumerate(outcomes)
    ]
    found = figures(verdicts, {f"unjudged {n}": True for n in range(20)})
    assert (found.precision.value, found.always_accepting, found.recall.value) == (round(24 / 26, 4), 0.75, 0.8)
    assert found.precision.low < 0.85 < 0.97 < found.precision.high
