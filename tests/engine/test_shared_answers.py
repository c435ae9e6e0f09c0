"""Who is told of a question, its answer and a ruling."""

import asyncio
import threading

import pytest
from repo_script import CART, CONTEST, MEAN, SHOP, SPEC, adds_mean, rules, writes
from software_script import APPROVE

import crewboard
from crewboard.api import replaying
from crewboard.testing import ScriptedEndpoint, tool_call

from ..fixtures.replies import ONE, offered, resume

TEAM = """
agents: {lead: {role: Lead}, a: {role: Maker}, b: {role: Examiner}, c: {role: Critic}, d: {role: Stranger}}
tasks:
  plan: {agent: lead, description: "Plan {request}"}
  aside: {agent: d, description: Do something else, context: []}
  code: {agent: a, description: Write it, context: [plan], writes: [a.py]}
  tests:
    agent: b
    description: Test it
    context: [plan]
    writes: [b.py]
    checks: [{run: "true", against: code}]
  review: {agent: c, description: Review it, context: [plan], reviews: [code, tests]}
authority: plan
arbiter: judge
"""
SECRET = "total = sum(prices) * hidden_factor"
ASKS = [
    tool_call("write_file", path="a.py", content=f"{SECRET}\n"),
    tool_call(
        "ask_agent", to="plan", question="Is `sum(prices) * hidden_factor` rounded?\n```\nsketch_of_the_change()\n```"
    ),
]
ANSWER = f"Round to cents, after {SECRET} and sketch_of_the_change():\n```\nround(hidden_factor)\n```"


def team(**changes):
    script = {"plan": ["A plan", ANSWER], "aside": ["Done"], "code": [ASKS, writes({})], "review": [APPROVE]}
    return script | changes


def test_an_answer_reaches_a_tester_at_its_next_step_without_the_change_and_review_whole(play):
    answered = threading.Event()
    code = [ASKS, lambda _: answered.set() or writes({})]
    tests = [lambda _: answered.wait(30) and tool_call("list_files"), writes({"b.py": "B = 1\n"})]
    run = play(team(code=code, tests=tests), TEAM)
    told = run.prompts("tests")[-1]
    assert "Round to cents" in told and "rounded?" in told
    assert "hidden_factor" not in told and "sketch_of" not in told
    assert ANSWER in run.prompts("review")[0]
    assert run.prompts("code")[-1].count("Round to cents") == 1
    assert asyncio.run(replaying.replay(run.folder, {}))[1] == []


def test_a_tester_that_had_finished_looks_again_once(play):
    finished = threading.Event()
    code = [lambda _: finished.wait(30) and ASKS, writes({})]
    run = play(team(code=code, tests=[lambda _: finished.set() or writes({"b.py": "B = 1\n"}), writes({})]), TEAM)
    assert run.status == "accepted"
    assert ["Round to cents" in prompt for prompt in run.prompts("tests")] == [False, True]
    assert asyncio.run(replaying.replay(run.folder, {}))[1] == []


def test_an_answer_does_not_reach_a_task_that_rests_on_neither_party(play):
    done = threading.Event()
    aside = [lambda _: done.wait(30) and tool_call("read_file", path="a.py"), "Done"]
    script = team(aside=aside, tests=lambda _: writes({"b.py": "B = 1\n"}), review=[lambda _: done.set() or APPROVE])
    assert not any("Round to cents" in prompt for prompt in play(script, TEAM).prompts("aside"))


@pytest.mark.parametrize(
    ("at_fault", "told"),
    [("authority", "the spec was silent or wrong"), ("objection", "was overruled"), ("work", "was upheld")],
)
def test_both_sides_and_a_later_run_are_told_a_ruling_as_it_was_made(play, tmp_path, at_fault, told):
    code = iter([writes({"a.py": "A = 1\n"}), CONTEST, writes({"a.py": "A = 2\n"})])
    reviews = iter([{"objections": [{"claim": "It should be two", "task": "code"}]}])
    plans = iter(["A plan", "A better plan"])
    script = team(plan=lambda _: next(plans), code=lambda _: next(code), arbiter=rules(at_fault))
    script |= {"tests": lambda _: writes({"b.py": "B = 1\n"}), "review": lambda _: next(reviews, APPROVE)}
    run = play(script, TEAM)
    assert run.status == "accepted"
    later = [prompt for task in ("code", "review") for prompt in run.prompts(task) if "Rulings, which bind" in prompt]
    assert len(later) == {"authority": 2, "objection": 0, "work": 1}[at_fault]
    with ScriptedEndpoint({"*": lambda _: "Again"}) as endpoint:
        options = {"model": endpoint.model, "base_url": endpoint.url, "limits": {"calls": 1}}
        crewboard.kickoff("more", revises=run.folder, out=tmp_path / "out", **options)
    for prompt in [*later, endpoint.requests[0].text]:
        assert told in prompt
        assert ("upheld" in prompt.lower()) == (at_fault == "work")


MAY_ASK = ONE.replace('{request}"', '{request}", may_ask_user: true')


def test_with_the_user_at_hand_a_task_has_one_round_of_questions(play):
    asked = []
    steps = [tool_call("ask_user", question="Which tongue?"), tool_call("ask_user", question="And how long?"), "Hallo"]
    run = play({"say": steps}, MAY_ASK, ask=lambda question: asked.append(question.text) or "German")
    assert (run.status, asked) == ("accepted", ["Which tongue?"])
    assert "German" in run.prompts("say")[1] and "had your round" in run.prompts("say")[2]
    assert asyncio.run(replaying.replay(run.folder, {}))[1] == []


def test_the_user_may_leave_the_question_open(play):
    run = play({"say": [tool_call("ask_user", question="Which tongue?"), "Hi"]}, MAY_ASK, ask=lambda _: "")
    assert "State your assumptions" in run.prompts("say")[1]


def test_without_the_user_nothing_is_offered_and_a_question_from_before_holds_nothing_up(play):
    def leaves(_):
        raise crewboard.CrewError("the terminal was closed")

    assert "ask_user" not in offered(play({"say": ["Hi"]}, MAY_ASK).endpoint.requests[0])
    run = play({"say": [tool_call("ask_user", question="Which tongue?")]}, MAY_ASK, ask=leaves)
    result, endpoint = resume(run.folder, {"say": ["Hi"]})
    assert (result.status, "State your assumptions" in endpoint.requests[0].text) == ("accepted", True)


@pytest.mark.long
def test_what_the_user_tells_product_reaches_the_whole_software_crew(change):
    script = adds_mean(
        spec=[tool_call("ask_user", question="And of no items?"), SPEC], code=[writes({"cart.py": CART + MEAN})]
    )
    run = change(SHOP, script, ask=lambda _: "Leave that undefined")
    assert run.status == "accepted", run.result.reason
    assert all("Leave that undefined" in run.prompts(task)[-1] for task in script)


def test_two_who_ask_in_every_turn_do_not_hand_each_other_turns_for_ever(play):
    def asks_and_writes(path):
        asks = tool_call("ask_agent", to="plan", question=f"What goes in {path}?")
        return lambda request: (
            writes({path: "A = 1\n"}) if "tool" in {each["role"] for each in request.body["messages"]} else asks
        )

    script = team(plan=lambda _: "A plan", code=asks_and_writes("a.py"), tests=asks_and_writes("b.py"))
    assert play(script, TEAM, limits={"calls": 30}).status == "accepted"


def test_the_users_answer_shows_the_tester_no_line_of_the_change_either(play):
    answered = threading.Event()
    code = [[ASKS[0], tool_call("ask_user", question="Is it right?")], lambda _: answered.set() or writes({})]
    tests = [lambda _: answered.wait(30) and tool_call("list_files"), writes({"b.py": "B = 1\n"})]
    crew = TEAM.replace("Maker}", "Maker, tools: [ask_user]}")
    told = play(team(plan=["A plan"], code=code, tests=tests), crew, ask=lambda _: f"Keep {SECRET}").prompts("tests")[
        -1
    ]
    assert "Keep [code left out]" in told
