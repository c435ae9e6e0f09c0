"""Whole runs against imitations of the hosted providers, which refuse what the real ones are documented to refuse."""

import asyncio
import json
from itertools import pairwise

import pytest
from repo_script import CART, LEAN, MEAN, MEAN_TEST, SHOP, SPEC, make_repo, writes

import crewboard
from benchmarks.providers import PROVIDERS, Anthropic, DeepSeek, OpenAI, OpenRouter
from crewboard.api import replaying
from crewboard.board.messages import ModelCall
from crewboard.report import open_board
from crewboard.testing import Completion, tool_call

READER = """
agents: {reader: {role: Reader, tools: [slots, calculator], effort: high, AGENT}}
tasks: {work: {agent: reader, description: "{request}", writes: [notes.txt]}}
"""


def at(provider, **settings):
    return {
        "model": f"{provider.name}/{provider.listed[0]}",
        "settings": {"addresses": {provider.name: provider.url}, "api_key": "a-key-for-tests", **settings},
    }


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[] if kind in (OpenAI, Anthropic) else pytest.mark.long) for kind in PROVIDERS.values()],
)
@pytest.mark.long
def test_the_software_crew_pauses_in_mid_turn_resumes_to_accepted_and_replays(kind, tmp_path, crew_file):
    read = tool_call("read_file", path="cart.py")
    script = {
        "spec": [read, tool_call("submit", **SPEC)],
        "code": [read, tool_call("shell", command="ls"), writes({"cart.py": CART + MEAN})],
        "tests": [read, writes({"tests/test_mean.py": MEAN_TEST})],
        "review": ["Let me look first.", read, tool_call("submit", objections=[])],
    }
    repo = make_repo(tmp_path / "repo", SHOP)
    with kind(script) as provider:
        paused = crewboard.kickoff("add mean(xs)", crew=crew_file(LEAN), repo=repo, limits={"calls": 5}, **at(provider))
        result = crewboard.resume(limits={"calls": 50}, settings={"api_key": "a-key-for-tests"})
    assert (paused.status, result.status, provider.refusals) == ("paused", "accepted", [])
    assert result.usage["calls"] == 10 and result.usage["cached_tokens"] > 0
    ended, differences = asyncio.run(replaying.replay(result.folder, {}))
    assert (ended.status, differences) == ("accepted", [])


@pytest.mark.parametrize("kind", [OpenAI, Anthropic])
@pytest.mark.parametrize("agent", ["planning: react", "planning: plan-and-execute", "reflect: true"])
def test_the_tools_and_the_prefix_stay_through_a_cut_result_an_aside_and_a_wrap_up(kind, agent, crew_file):
    steps = [
        tool_call("write_file", path="notes.txt", content="line\n" * 400 + "word " * 9000),
        tool_call("calculator", expression="10 ** 4000"),
        *(tool_call("calculator", expression=f"{number} + 1") for number in range(4)),
        tool_call("submit"),
    ]

    def model(request):
        aside = "Reply with one JSON object" in request.body["messages"][-1]["content"]
        return {"steps": ["Work"], "holds": True, "problems": []} if aside else steps.pop(0)

    with kind({"work": model}) as provider:
        limits = {"calls": 8 if "react" in agent else 40}
        crew = crew_file(READER.replace("AGENT", agent))
        result = crewboard.kickoff("take notes", crew=crew, limits=limits, **at(provider))
    assert (result.status, provider.refusals) == ("accepted", [])
    bodies, usages = provider.bodies, [call.usage for call in open_board(result.folder).all(ModelCall)]
    assert len({json.dumps(body["tools"]) for body in bodies}) == 1
    assert all(later.cached_tokens > 0.9 * earlier.prompt_tokens for earlier, later in pairwise(usages[2:]))
    assert all('"effort": "high"' in json.dumps(body) for body in bodies)
    last = json.dumps(bodies[-1])
    assert last.count('"signature"') + last.count('"encrypted_content":') >= 6


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, OpenRouter, DeepSeek])
def test_a_turn_goes_on_through_compactions_without_a_refusal(kind, crew_file):
    steps = [tool_call("slots", name="password", value="swordfish")]
    steps += [tool_call("calculator", expression=f"{number} * 10 ** 900") for number in range(1, 20)]
    steps += [writes({"notes.txt": "Done.\n"})]
    with kind(
        {"work": lambda request: steps.pop(0) if request.body["tools"] else Completion("I decline.", "refusal")}
    ) as provider:
        crew = crew_file(READER.replace("AGENT", "planning: react"))
        result = crewboard.kickoff("take notes", crew=crew, **at(provider, context_window=6000))
    assert (result.status, provider.refusals) == ("accepted", [])
    assert any(getattr(message, "topic", "") == "compaction" for message in open_board(result.folder).messages)
    assert "password: swordfish" in json.dumps(provider.bodies[-1])
    assert "I decline" not in json.dumps(provider.bodies[-1])


def test_an_aside_that_is_answered_with_a_tool_call_is_asked_again_without_tools(crew_file):
    work = [writes({"notes.txt": "Done.\n"}), tool_call("calculator", expression="1"), {"problems": []}]
    with Anthropic({"work": work}) as provider:
        result = crewboard.kickoff(
            "take notes", crew=crew_file(READER.replace("AGENT", "reflect: true")), **at(provider)
        )
    assert (result.status, provider.refusals) == ("accepted", [])
    assert ["tools" in body for body in provider.bodies] == [True, True, False]
