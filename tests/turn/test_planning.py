"""The three ways of planning a turn, and self-critique, in both dialects."""

import pytest

from crewboard.testing import tool_call

from ..fixtures.replies import APPROVE, BAD, FILES, GOOD, OBJECT, ONE, REVIEWED, SLUG, offered, resume


@pytest.fixture(params=["native", "text"])
def tools(request, monkeypatch):
    monkeypatch.setenv("CREW_DIALECT", request.param)
    return request.param == "native"


def crew(keys, text=ONE):
    return text.replace("a: {role:", f"a: {{{keys}, role:")


def calculate(tools, expression):
    arguments = {"expression": expression}
    return tool_call("calculator", **arguments) if tools else {"tool": "calculator", "arguments": arguments}


def planned(*expressions):
    return {"calls": [calculate(False, expression) for expression in expressions]}


def notices(run, topic):
    return [each.text for each in run.messages("notice") if each.topic == topic]


def test_react_sees_each_result_before_its_next_step(play, tools):
    run = play({"say": [calculate(tools, "111 * 7"), "Done"]}, crew("tools: [calculator]"), tools=tools)
    first, second = run.endpoint.requests
    assert "calculator" in (offered(first) if tools else first.text)
    assert "777" in second.text


def test_plan_and_execute_plans_first_and_plans_again_after_a_failure(play, tools):
    steps = [{"steps": ["Divide by nought"]}, calculate(tools, "1 / 0"), {"holds": False, "steps": ["Give up"]}, "No"]
    run = play({"say": steps}, crew("tools: [calculator], planning: plan-and-execute"), tools=tools)
    assert notices(run, "plan") == ["1. Divide by nought", "1. Give up"]
    assert "Divide by nought" in run.prompts("say")[1]
    assert "Give up" in run.prompts("say")[3]
    assert run.file("RESULT.md") == "No\n"


@pytest.mark.parametrize("planning", ["plan-and-execute", "rewoo"])
def test_a_turn_goes_on_without_a_usable_plan(play, tools, planning):
    run = play({"say": ["I do not plan.", "Hello"]}, crew(f"tools: [calculator], planning: {planning}"), tools=tools)
    assert run.file("RESULT.md") == "Hello\n"


def test_rewoo_runs_all_its_calls_between_two_model_calls(play, tools):
    plan = planned("#E2 + 1", "111 * 7", "#E3", "#E9")
    run = play({"say": [plan, "Done"]}, crew("tools: [calculator], planning: rewoo"), tools=tools)
    assert [call.result for call in run.messages("tool")] == ["777", "778"]
    assert "778" in run.prompts("say")[1]
    assert run.prompts("say")[1].count("Not run") == 2
    assert "calculator" not in offered(run.endpoint.requests[1])


def test_rewoo_may_write_the_files_in_its_plan(play, tools):
    plan = {"calls": [{"tool": "write_file", "arguments": {"path": "slug.py", "content": SLUG}}]}
    assert play({"code": [plan, "Done"]}, crew("planning: rewoo", FILES), tools=tools).file("slug.py") == SLUG


def test_a_plan_and_its_calls_are_not_made_again_on_resume(play, tools):
    text = crew("tools: [calculator], planning: rewoo")
    run = play({"say": [planned("111 * 7")]}, text, tools=tools, limits={"calls": 1})
    result, endpoint = resume(run.folder, {"say": ["Done"]}, tools=tools, limits={"calls": 9})
    run.board.refresh()
    assert (result.status, "777" in endpoint.requests[0].text) == ("accepted", True)
    assert (len(run.messages("tool")), len(notices(run, "plan"))) == (1, 1)


def test_an_agent_that_reflects_mends_what_it_finds_once(play, tools):
    run = play({"code": [BAD, {"problems": ["It keeps capitals"]}, GOOD]}, crew("reflect: true", FILES), tools=tools)
    assert "It keeps capitals" in run.prompts("code")[2]
    assert (run.file("slug.py"), len(run.messages("submission"))) == (SLUG + "\n", 1)


def test_work_is_not_lost_when_nothing_usable_follows_its_critique(play, tools):
    steps = ["Hello", {"problems": ["Too short"]}, *[""] * 9]
    assert play({"say": steps}, crew("reflect: true"), tools=tools, strict=False).result.summary["result"] == "Hello"


def test_an_agent_that_reflects_draws_a_lesson_before_it_revises(play, tools):
    sound = {"problems": []}
    script = {"draft": ["No", sound, {"lesson": "Say thanks"}, "No, thanks", sound], "review": [OBJECT, APPROVE]}
    run = play(script, crew("reflect: true", REVIEWED), tools=tools)
    assert (notices(run, "lesson"), "Say thanks" in run.prompts("draft")[3]) == (["Say thanks"], True)
