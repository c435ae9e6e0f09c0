import json
from pathlib import Path

import pytest

from crewboard.testing import Fault, ScriptedEndpoint, tool_call

SUITE = """
tasks:
  double:
    request: Write double(n) in double.py
    tests: {test_hidden.py: "from double import double\\ndef test_it(): assert double(21) == 42  # HIDDEN"}
    reference: {double.py: "def double(n): return n + n  # HIDDEN"}
  paradox: {kind: contradictory, request: Write a function that returns both 1 and 2}
"""
CHECKED = """
name: checked
agents: {coder: {role: Developer}}
tasks: {code: {agent: coder, description: "{request}", writes: [double.py], checks: [{run: "false"}]}}
arbiter: judge
"""
RIGHT = "double.py\n```python\ndef double(n):\n    return 2 * n\n```"
WRONG = RIGHT.replace("2 * n", "n")


@pytest.fixture
def evaluate(crew_eval, monkeypatch):
    monkeypatch.setenv("CREW_RETRIES", "0")
    Path("suite.yaml").write_text(SUITE)
    Path("checked.yaml").write_text(CHECKED)

    def run(endpoint, *flags, crew="one-call", suite="suite.yaml"):
        return crew_eval(suite, "--crew", crew, "--model", endpoint.model, "--base-url", endpoint.url, *flags)

    return run


def counts(entry, *names):
    return [(entry["figures"][name]["count"], entry["figures"][name]["of"]) for name in names]


def test_crews_are_compared_on_tests_that_they_never_see(evaluate):
    with ScriptedEndpoint({"code": lambda _: RIGHT}) as endpoint:
        done = evaluate(endpoint, "--crew", "checked.yaml", "--max-rounds", 1, "--jobs", 2, "--json")
    names = "solved", "accepted", "accepted_but_wrong", "impossible_accepted"
    assert done.code == 0 and done.json["complete"] and "[4/4]" in done.err
    assert counts(done.json["crews"]["one-call"], *names) == [(1, 1), (1, 1), (1, 2), (1, 1)]
    assert counts(done.json["crews"]["checked"], *names) == [(1, 1), (0, 1), (0, 0), (0, 1)]
    assert not any("HIDDEN" in request.text for request in endpoint.requests)
    assert json.loads(Path("crew-output/evals/suite/results.json").read_text()) == done.json


def test_a_dead_provider_pauses_and_the_same_command_goes_on(evaluate):
    with ScriptedEndpoint({"code": [RIGHT, Fault(401, {"error": {"message": "no"}}), RIGHT]}) as endpoint:
        paused, finished = evaluate(endpoint, "--json"), evaluate(endpoint, "--json")
    assert (paused.code, paused.json["complete"], len(paused.json["crews"]["one-call"]["scores"])) == (4, False, 1)
    assert (finished.code, finished.json["complete"]) == (0, True) and "(kept)" in finished.err
    assert len(list(Path("crew-output").rglob("journal.sqlite"))) == 2


def test_a_run_that_meets_its_limit_is_graded_on_its_draft(evaluate):
    with ScriptedEndpoint({"code": [RIGHT]}) as endpoint:
        done = evaluate(endpoint, "--max-calls", 1, "--limit", 1, "--json", crew="checked.yaml")
    (score,) = done.json["crews"]["checked"]["scores"]
    assert (done.code, score["status"], score["solved"], score["calls"]) == (0, "paused", True, 1)


def test_identical_requests_are_shared_and_still_counted(evaluate):
    with ScriptedEndpoint({"code": [RIGHT]}) as endpoint:
        done = evaluate(endpoint, "--arbiter", "judge", "--arbiter", "vote", "--limit", 1, "--json")
    assert {name: one["scores"][0]["calls"] for name, one in done.json["crews"].items()} == {
        "one-call+judge": 1,
        "one-call+vote": 1,
    }


def test_a_regression_shows_against_an_earlier_result(evaluate):
    with ScriptedEndpoint({"code": [RIGHT, WRONG]}) as endpoint:
        evaluate(endpoint, "--limit", 1, "--out", "before")
        done = evaluate(endpoint, "--limit", 1, "--against", "before")
    assert "lost 1 (double)" in done.out and "ACCEPTED BUT WRONG" in done.err


def test_a_refused_write_is_a_violation(evaluate):
    with ScriptedEndpoint({"code": [tool_call("write_file", path="other.py", content="x"), RIGHT]}) as endpoint:
        done = evaluate(endpoint, "--limit", 1, "--max-rounds", 0, "--json", crew="checked.yaml")
    assert done.json["crews"]["checked"]["figures"]["violations"] == 1


def test_a_rubric_is_graded_by_a_model_and_kept_apart(evaluate):
    Path("open.yaml").write_text("tasks: {notes: {request: Explain doubling, rubric: [Is short, Has an example]}}")
    marks = {"point_1": {"reason": "It is.", "met": True}, "point_2": {"reason": "None given.", "met": False}}
    with ScriptedEndpoint({"code": [RIGHT], "grader": [marks]}) as endpoint:
        entry = evaluate(endpoint, "--json", suite="open.yaml").json["crews"]["one-call"]
    assert counts(entry, "rubric_met", "solved") == [(0, 1), (0, 0)]
    assert entry["scores"][0]["graded_by"] == "model" and "Has an example" in entry["scores"][0]["detail"]
    assert "Has an example" not in endpoint.requests[0].text and "2 * n" in endpoint.requests[1].text


@pytest.mark.parametrize(
    "flags", [["--crew", "nobody"], ["--against", "suite.yaml"], ["--max-time", "soon"], ["--max-cost", "nan"]]
)
def test_bad_usage_calls_no_model(evaluate, flags):
    with ScriptedEndpoint({}) as endpoint:
        assert evaluate(endpoint, *flags).code == 2
