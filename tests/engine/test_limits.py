"""Limits on spending, on steps and on sizes."""

import pytest

import crewboard
from crewboard.testing import Completion, Fault, tool_call

from ..fixtures.replies import APPROVE, CHAIN, FILES, GOOD, ONE, REVIEWED, always, file, offered, resume

TOO_LONG = Fault(400, {"error": {"message": "The prompt is too long", "code": "context_length_exceeded"}})
PRICED = CHAIN + "prices: {scripted: {input: 1000, output: 1000}}\n"
AUDITED = """
agents: {a: {role: Writer}, b: {role: Critic, tools: [calculator]}}
tasks:
  code: {agent: a, description: Write, writes: ["*.py"]}
  review: {agent: b, description: Review, reviews: [code]}
"""


def exploring(request):
    return tool_call("read_file", path=f"missing{len(request.body['messages'])}.py")


@pytest.mark.parametrize(("limit", "amount"), [("tokens", 1500), ("cost", 1.5)])
def test_a_run_pauses_before_it_would_pass_a_limit_and_goes_on_when_that_is_raised(play, limit, amount):
    def greedy(request):
        return Completion("Text", usage=(len(request.text) // 4, min(1200, request.body["max_tokens"])))

    run = play({"*": greedy}, PRICED, limits={limit: amount})
    usage = run.result.usage
    assert (run.status, f"--max-{limit}" in run.result.summary["hint"]) == ("paused", True)
    assert 0 < usage["prompt_tokens"] + usage["completion_tokens"] <= 1500
    assert usage["cost"] <= 1.5
    assert resume(run.folder, {"*": greedy}, limits={"tokens": 20_000, "cost": 20})[0].status == "accepted"


def test_a_known_price_brings_a_default_limit_that_the_effort_sizes(play):
    def in_force(effort):
        limits = play({"*": always("Text")}, PRICED, settings={"effort": effort}).messages("opened")[-1].limits
        return limits["cost"], limits["steps"]

    assert [in_force(effort) for effort in (None, "low", "high")] == [(10, 60), (4, 30), (30, 120)]


def test_a_run_that_is_out_of_time_calls_nothing_more(play):
    run = play({}, ONE, limits={"time": 0.0001})
    assert (run.status, "time" in run.result.reason) == ("paused", True)


def test_a_flag_outranks_the_crew_file(play):
    assert play({"*": always("Text")}, CHAIN + "limits: {calls: 1}\n", limits={"calls": 2}).result.usage["calls"] == 2


def test_an_agent_has_limits_of_its_own(play):
    run = play({"first": ["One"]}, CHAIN.replace("role: Writer", "role: Writer, limits: {calls: 1}"))
    assert (run.status, "agent a" in run.result.reason) == ("paused", True)


def obedient(answer):
    return lambda request: answer if "finish now" in request.text else exploring(request)


def warnings(run):
    return " ".join(point["text"] for point in run.result.summary["attention"] if point["kind"] == "warning")


def test_near_a_limit_an_agent_is_told_to_wrap_up_and_the_verdict_says_so(play):
    run = play({"code": obedient(GOOD)}, FILES, limits={"calls": 4})
    first, *_, last = run.endpoint.requests
    assert (run.status, len(run.endpoint.requests)) == ("accepted", 4)
    assert offered(last) == offered(first)
    assert "The turn on code was cut short: a limit on the budget was near" in warnings(run)


def test_an_agent_that_was_told_to_wrap_up_hears_when_the_limit_is_raised(play):
    run = play({"code": exploring}, FILES, limits={"calls": 4})
    result, endpoint = resume(run.folder, {"code": [GOOD]}, limits={"calls": 40})
    assert endpoint.requests[0].body["messages"][-1]["content"].startswith("The limit was raised")
    assert (result.status, "cut short" in str(result.summary["attention"])) == ("accepted", False)


def test_a_review_that_runs_out_of_steps_is_no_approval(play):
    run = play({"code": [GOOD], "review": obedient(APPROVE)}, AUDITED, limits={"steps": 3})
    assert run.status == "rejected"
    assert "the review was cut short, which is no approval: it reached its limit of 3 steps" in run.result.reason


def test_the_objections_of_a_review_that_runs_out_of_steps_still_count(play):
    reviews = [exploring, {"objections": [{"claim": "It is wrong"}]}, APPROVE]
    run = play({"code": [GOOD, file("a.py", "X = 2\n")], "review": reviews}, AUDITED, limits={"steps": 2})
    assert [objection.claim for objection in run.messages("objection")] == ["It is wrong"]
    assert "The turn on review was cut short" in warnings(run)


@pytest.mark.parametrize(("again", "status"), [([APPROVE], "accepted"), ([exploring, APPROVE], "rejected")])
def test_a_review_that_was_cut_short_is_done_again_once_its_objections_are_overruled(play, again, status):
    script = {
        "code": [GOOD, {"stance": "contest", "reason": "It is right"}],
        "review": [exploring, {"objections": [{"claim": "It is wrong"}]}, *again],
        "arbiter": [{"at_fault": "objection", "reason": "It is right"}],
    }
    assert play(script, AUDITED + "arbiter: judge\n", limits={"steps": 2}).status == status


def test_a_resume_can_raise_an_agents_limit_on_steps(play):
    run = play({"code": [GOOD], "review": [exploring, APPROVE]}, AUDITED, limits={"steps": 2})
    assert """CREW_AGENT_LIMITS='{"b": {"steps": 60}}'""" in run.result.reason
    raised = {"agent_limits": {"b": {"steps": 9}}}
    assert resume(run.folder, {"review": [exploring, APPROVE]}, settings=raised)[0].status == "accepted"


def test_a_review_is_not_hurried_by_the_budget_but_pauses_at_it(play):
    run = play({"code": [GOOD], "review": obedient(APPROVE)}, AUDITED, limits={"calls": 6})
    assert (run.status, "6 calls" in run.result.reason) == ("paused", True)


def test_a_turn_ends_at_its_step_limit(play):
    run = play({"code": exploring}, FILES, limits={"steps": 3})
    assert (run.status, "3 steps" in run.result.reason) == ("rejected", True)
    assert len(run.endpoint.requests) == 2 * 3


def test_what_was_written_before_the_step_limit_still_goes_to_the_checks(play):
    run = play({"code": [tool_call("write_file", path="a.txt", content="a"), exploring]}, FILES, limits={"steps": 2})
    assert set(run.result.files) == {"a.txt"}


def test_a_repeated_tool_call_gets_one_nudge_and_then_ends_the_turn(play):
    run = play({"code": [*[tool_call("read_file", path="a.txt")] * 3, GOOD]}, FILES)
    assert ["made this call before" in prompt for prompt in run.prompts("code")] == [False, False, True, False]
    assert (run.status, len(run.messages("failure"))) == ("accepted", 1)


def test_an_oversized_prompt_is_shrunk_and_never_resent_as_it_was(play):
    run = play({"say": lambda request: TOO_LONG if len(request.text) > 6000 else "Hello"}, ONE, "word " * 4000)
    sizes = [len(prompt) for prompt in run.prompts("say")]
    assert (run.status, len(sizes) > 1, sizes) == ("accepted", True, sorted(set(sizes), reverse=True))


def test_a_prompt_that_never_fits_pauses_the_run(play):
    steps = [tool_call("write_file", path=f"{number}.txt", content="word " * 900) for number in range(8)]
    run = play({"code": [*steps, *[TOO_LONG] * 30]}, FILES, strict=False)
    assert (run.status, "too long" in run.result.reason) == ("paused", True), run.result.reason
    assert len(set(run.prompts("code"))) == len(run.prompts("code"))


def test_an_oversized_request_is_refused_before_any_call(play):
    with pytest.raises(crewboard.UsageError, match="200,000 characters"):
        play({}, ONE, "x" * 200_001)


def test_an_oversized_reply_is_not_used(play):
    run = play({"say": [Fault(200, "x" * 16_000_001, {"Content-Type": "application/json"}), "Hello"]}, ONE)
    assert run.file("RESULT.md") == "Hello\n"


def test_an_oversized_file_is_refused(play):
    run = play({"code": [file("big.txt", "界" * 670_000), GOOD]}, FILES)
    assert set(run.result.files) == {"slug.py"}
    assert "2,000,000" in run.prompts("code")[-1]


def test_a_flood_of_check_output_is_cut_short(play):
    crew = FILES.replace('["**"]', '["**"], checks: [{run: sh check.sh}]')
    run = play({"code": [file("check.sh", "yes"), file("check.sh", "true")]}, crew)
    assert (run.status, len(run.prompts("code")[1]) < 5000) == ("accepted", True)


def test_a_check_that_hangs_fails_at_its_timeout(play):
    crew = FILES.replace('["**"]', '["**"], checks: [{run: sleep 600, timeout: 0.1}]')
    run = play({"code": [GOOD]}, crew, limits={"rounds": 0})
    assert (run.status, "timed out" in run.result.reason) == ("rejected", True)


def test_a_list_too_long_to_fan_out_over_is_asked_for_again(play):
    crew = """
    agents: {a: {role: Planner}}
    tasks:
      plan: {agent: a, description: "Plan {request}", schema: {type: object}}
      part: {agent: a, description: "Write {item}", for_each: plan.parts, when: plan.go}
    """
    script = {"plan": [{"parts": ["x"] * 1001}, {"parts": ["x"], "go": True}], "part": ["Text"]}
    assert play(script, crew).file("RESULT.md") == "Text\n"


def test_a_flood_of_objections_is_asked_for_again(play):
    flood = {"objections": [{"claim": f"Fault {number}"} for number in range(1001)]}
    run = play({"draft": always("Hi"), "review": [flood, APPROVE]}, REVIEWED)
    assert len(run.messages("objection")) <= 100


def test_an_item_that_would_make_a_bad_path_goes_back_to_the_author_of_the_list(play):
    crew = """
agents: {a: {role: Writer}}
tasks:
  outline: {agent: a, description: List, schema: {type: object}}
  chapter: {agent: a, description: "Write {item}", for_each: outline.names, output_file: "{item}.md"}
"""
    run = play(
        {"outline": [{"names": ["../oven", "salt"]}, {"names": ["oven", "salt"]}], "chapter": ["Text"] * 2}, crew
    )
    assert set(run.result.files) == {"oven.md", "salt.md"}
    assert "rename it" in run.prompts("outline")[1]
