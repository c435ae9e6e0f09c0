"""Whatever the replies, faults and limits, a run ends, passes no limit and breaks no rule.

Each seed is one run and its resumes. SEEDS=500 in the environment tries more of them.
"""

import hashlib
import itertools
import json
import os
import random
import subprocess
from collections import Counter

import pytest

from crewboard.report import open_board
from crewboard.testing import Completion, Fault, Hangup, tool_call

from ..fixtures.replies import APPROVE, CONTEST, contents, file, resume, ruling

CREW = """
agents: {owner: {role: Owner}, dev: {role: Developer, %s}, tester: {role: Tester}, critic: {role: Critic}}
tasks:
  spec: {agent: owner, description: "Specify {request}"}
  code: {agent: dev, description: Write it, context: [spec], writes: ["**"], checks: [{run: grep -q . w.txt}]}
  tests:
    {agent: tester, description: Test it, context: [spec], writes: ["tests/**"],
     checks: [{run: cmp w.txt tests/w.txt, against: code}]}
  review: {agent: critic, description: Review it, reviews: [code, tests]}
  second: {agent: critic, description: Review it too, reviews: [code]}
authority: spec
arbiter: %s
"""
PATHS = ["w.txt", "tests/w.txt", "other", "conftest.py", "../outside", "/outside", "w.txt/inner", "W.txt", "tests", ""]
FAULTS = [Fault(500), Fault(429), Fault(401), Fault(400), Fault(200, "<html>"), Fault(200, {"choices": []}), Hangup()]
NOISE = ["", "Done.", "```", "{", "null", "[]", {"tool": 1}, {"stance": "contest"}, {"objections": "none"}, APPROVE]


def sensible(task, chance):
    word = chance.choice(["red"] * 5 + ["blue", ""])
    if task in ("code", "tests"):
        path = "w.txt" if task == "code" else "tests/w.txt"
        written = [tool_call("write_file", path=path, content=word + "\n"), tool_call("submit")]
        return chance.choice([file(path, word), written])
    if task == "arbiter":
        return ruling(chance.choice(["work", "objection", "both", "authority"]))
    if task == "spec":
        return f"The word is {word}"
    point = {"claim": chance.choice(["Too short", "Wrong hue"]), "task": chance.choice(["code", "tests", "x"])}
    return chance.choice([APPROVE, APPROVE, {"objections": [point | {"repeats": chance.choice([None, 1, 9])}]}])


def arbitrary(task, chance):
    path = chance.choice(PATHS)
    return chance.choice(
        [
            chance.choice(FAULTS),
            chance.choice(NOISE),
            file(path, "red"),
            tool_call(chance.choice(["write_file", "edit_file"]), path=path, content="red\n"),
            tool_call(chance.choice(["read_file", "delete_file"]), path=path),
            tool_call(chance.choice(["submit", "contest", "run_checks", "nonesuch"]), chance.choice(["{}", "[", "1"])),
            tool_call("ask_agent", to=chance.choice(["spec", "code", "review", "user"]), question="Which word?"),
            Completion(sensible(task, chance), finish="length"),
            sensible(chance.choice(["spec", "code", "tests", "review", "arbiter"]), chance),
        ]
    )


def script(seed, wildness):
    """Each task has its own stream of chance, so that the order of parallel calls changes little."""
    streams = {}

    def reply(request):
        chance = streams.setdefault(request.task, random.Random(f"{seed}/{request.task}"))
        if chance.random() < wildness:
            return arbitrary(request.task, chance)
        if "contest" in request.text and request.task != "arbiter" and chance.random() < 0.6:
            return chance.choice([CONTEST, CONTEST, CONTEST | {"stance": "concede"}, CONTEST | {"objections": [2]}])
        return sensible(request.task, chance)

    return {"*": reply}


def assert_the_rules_hold(result, limits, sent):
    assert result.status in ("accepted", "rejected", "paused"), result.reason
    assert result.summary == json.loads((result.folder / "run.json").read_text())
    assert sent <= limits["calls"]
    assert result.usage["prompt_tokens"] + result.usage["completion_tokens"] <= limits["tokens"]

    messages = open_board(result.folder).messages
    of = {kind: [each for each in messages if each.kind == kind] for kind in ("submission", "check", "call", "dispute")}
    assert {check.author for check in of["check"]} <= {"runner"}
    assert set(Counter((call.key, call.digest) for call in of["call"]).values()) <= {1}
    for task in ("spec", "code", "tests"):
        assert sum(bool(each.answers) for each in of["submission"] if each.task == task) <= limits["rounds"]
    for submission in of["submission"]:
        assert submission.round <= limits["rounds"]
        for path in submission.files:
            assert submission.task == ("tests" if path.startswith("tests/") or path == "tests" else "code")
            assert path != "conftest.py"
    tests = [each for each in of["submission"] if each.task == "tests"]
    for earlier, later in itertools.pairwise(tests):
        assert later.files == earlier.files or later.answers or later.basis != earlier.basis
    assert not list(result.folder.parent.parent.rglob("outside"))

    accepted = result.status == "accepted"
    assert (result.folder / "artifacts").exists() == accepted
    on_disk = contents(result.folder / ("artifacts" if accepted else "draft"))
    assert result.files == {path: hashlib.sha256(content).hexdigest() for path, content in on_disk.items()}
    assert on_disk or not of["submission"]
    if accepted:
        check = subprocess.run("grep -q . w.txt && cmp w.txt tests/w.txt", shell=True, cwd=result.folder / "artifacts")
        assert check.returncode == 0
        assert messages[-1].open == ()
        assert all(dispute["at_fault"] for dispute in result.summary["disputes"])
        latest = {each.task: each for each in of["submission"]}
        for reviewer in ("review", "second"):
            assert latest[reviewer].basis["code"] == latest["code"].id


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 6))))
def test_any_run_ends_within_its_limits_and_the_rules(play, seed):
    chance = random.Random(seed)
    manner = chance.choice(["planning: react"] * 4 + ["planning: rewoo", "planning: plan-and-execute", "reflect: true"])
    crew = CREW % (manner, chance.choice(["judge", "judge", "[judge, priority]"]))
    replies, tools = script(seed, chance.choice([0, 0.15, 0.4])), chance.random() < 0.6
    limits = {
        "calls": chance.choice([2, 7, 30]),
        "tokens": chance.choice([3000, 100_000]),
        "rounds": chance.choice([0, 2, 3, 3]),
        "steps": chance.choice([2, 6]),
    }
    run = play(replies, crew, tools=tools, limits=limits)
    sent = len(run.endpoint.requests) + len(run.endpoint.refused)
    assert_the_rules_hold(run.result, limits, sent)

    limits |= {"calls": 40, "tokens": 200_000}
    result, endpoint = resume(run.folder, replies, tools=tools, limits=limits)
    assert_the_rules_hold(result, limits, sent + len(endpoint.requests) + len(endpoint.refused))


FANNED = """
agents: {planner: {role: Planner}, dev: {role: Developer}, critic: {role: Critic}}
tasks:
  plan: {agent: planner, description: "Plan {request}", schema: {type: object}}
  vet: {agent: critic, description: Review the plan, reviews: [plan]}
  part:
    {agent: dev, description: "Write <{item.name}>", context: [plan], for_each: plan.parts, writes: ["{item.name}.txt"],
     checks: [{run: "! grep -r blue ."}]}
  review: {agent: critic, description: Review it, for_each: plan.parts, reviews: [part]}
  notes: {agent: dev, description: Sum up, context: [part], when: plan.long, output_file: NOTES.md}
authority: plan
arbiter: judge
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_a_plan_that_changes_under_its_parts_ends_with_the_parts_of_its_last_version(play, seed):
    chance, others = random.Random(seed), script(seed, 0.05)["*"]

    def plan(_):
        names = chance.sample("abcd", chance.randint(1, 3))
        return {"parts": [{"name": name, "needs": names[:1]} for name in names], "long": chance.random() < 0.5}

    def part(request):
        if "contest" in request.text and chance.random() < 0.5:
            return CONTEST
        name = request.text.partition("Write <")[2][0] + ".txt"
        return Completion(file(name, chance.choice(["red", "rose", "ruby", "blue"])), delay=chance.random() / 5)

    run = play({"plan": plan, "part": part, "notes": lambda _: "Notes", "*": others}, FANNED, limits={"calls": 40})
    assert run.status in ("accepted", "rejected", "paused"), run.result.reason
    if run.status == "accepted":
        last = [each.data for each in run.messages("submission") if each.task == "plan"][-1]
        wanted = {item["name"] + ".txt" for item in last["parts"]} | ({"NOTES.md"} if last["long"] else set())
        assert set(run.result.files) - {"RESULT.md"} == wanted
        assert not any("blue" in run.file(path) for path in wanted)
