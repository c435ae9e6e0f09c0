"""Runs against an endpoint on which a share of the calls fail, in mixed ways.

The crew has a dispute in it, and the replies that do not fail are scripted. Every run must end accepted, or stop in a
way that resumes to acceptance, with the right files and no traceback. Retries do not wait.

    python benchmarks/faults.py [--runs 200] [--share 0.3] [--seed 0]
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import crewboard
from crewboard.testing import Completion, Fault, Hangup, Request, ScriptedEndpoint, tool_call

CREW = """
agents: {dev: {role: Developer}, tester: {role: Tester}, critic: {role: Critic}}
tasks:
  code: {agent: dev, description: "Write {request}", writes: ["*.txt"]}
  tests:
    {agent: tester, description: "Test {request}", context: [], writes: [test.sh],
     checks: [{run: sh test.sh, against: code}]}
  review: {agent: critic, description: Review it, reviews: [code]}
arbiter: judge
"""
FILES = {"greeting.txt": "Hello\n", "test.sh": "grep -q Hello greeting.txt\n"}
CLAIM = "It is too curt"
MOST_RESUMES = 10

_STREAM = {"Content-Type": "text/event-stream"}
_BEGUN = 'data: {"choices": [{"index": 0, "delta": {"content": "greeting.txt\\n```\\nHel"}}]}\n\n'
FAULTS = {
    "server error": Fault(500, {"error": {"message": "internal error"}}),
    "proxy's page": Fault(502, "<html>Bad gateway</html>"),
    "rate limit": Fault(429, {"error": {"message": "slow down"}}, {"Retry-After": "0"}),
    "no credit": Fault(402, {"error": {"message": "insufficient balance"}}),
    "refused request": Fault(400, {"error": {"message": "invalid request"}}),
    "closed connection": Hangup(),
    "stream cut short": Fault(200, _BEGUN, _STREAM),
    "error in a stream": Fault(200, _BEGUN + 'data: {"error": {"message": "overloaded"}}\n\n', _STREAM),
    "body is not JSON": Fault(200, '{"choices": [', {"Content-Type": "application/json"}),
    "no choices": Fault(200, {"choices": []}),
    "empty reply": Completion(""),
    "truncated reply": Completion("greeting.txt\n```\nHel", finish="length"),
    "prose for an answer": Completion("Certainly! All is done."),
    "malformed tool call": Completion(tool_call("write_file", '{"path": "greeting.txt", "cont')),
}


def sound_reply(request: Request) -> Any:
    if request.task == "review":
        return {"objections": [{"claim": CLAIM}]}
    if request.task == "arbiter":
        return {"at_fault": "objection", "reason": "A greeting may be short"}
    if request.task == "code" and CLAIM in request.text:
        return {"stance": "contest", "reason": "Short is fine"}
    path = "greeting.txt" if request.task == "code" else "test.sh"
    return f"{path}\n```\n{FILES[path]}```"


@dataclass(frozen=True)
class Trial:
    first: str
    """How it ended before any resume."""
    resumes: int
    problem: str
    calls: Counter[str]
    """By the way in which they failed; "" for those that did not."""


def trial(crew: Path, seed: str, share: float, *, tools: bool) -> Trial:
    streams: dict[str, random.Random] = {}
    served: list[str] = []

    def reply(request: Request) -> Any:
        chance = streams.setdefault(request.task, random.Random(f"{seed}/{request.task}"))
        served.append(fault := chance.choice(list(FAULTS)) if chance.random() < share else "")
        return FAULTS[fault] if fault else sound_reply(request)

    with ScriptedEndpoint({"*": reply}, tools=tools) as endpoint:
        result = crewboard.kickoff("a greeting", crew=crew, model=endpoint.model, base_url=endpoint.url, memory=False)
        first, resumes = result.status, 0
        while result.status in ("paused", "rejected") and resumes < MOST_RESUMES:
            result, resumes = crewboard.resume(result.folder), resumes + 1
    return Trial(first, resumes, _problem(result), Counter(served))


def _problem(result: crewboard.Result) -> str:
    if "Traceback" in (result.folder / "run.log").read_text(encoding="utf-8"):
        return f"a traceback: {result.reason}"
    if result.status != "accepted":
        return f"{result.status}: {result.reason}"
    delivered = {path.name: path.read_text(encoding="utf-8") for path in (result.folder / "artifacts").iterdir()}
    return "" if delivered == FILES else f"wrong files: {delivered}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--share", type=float, default=0.3, help="of the calls that fail")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["CREW_BACKOFF"] = "0"
        (crew := Path("crew.yaml")).write_text(CREW, encoding="utf-8")
        trials = []
        for number in range(given.runs):
            # What one run learns of its endpoint must not be taken for true of a later one on the same port.
            os.environ["CREW_HOME"] = str(Path(scratch, f"home{number}"))
            trials.append(trial(crew, f"{given.seed}/{number}", given.share, tools=number % 2 == 0))

    calls = sum((each.calls for each in trials), Counter[str]())
    failed = calls.total() - calls[""]
    print(f"{len(trials)} runs in {time.monotonic() - began:.0f} s, half of them in each dialect")
    print(f"{failed} of {calls.total()} calls failed, in {len(calls.keys() - {''})} ways")
    for status, count in Counter(each.first for each in trials).most_common():
        most = max(each.resumes for each in trials if each.first == status)
        print(f"{count:5} ended {status}" + (f", and were resumed at most {most} times" if most else ""))
    problems = [f"run {number}: {each.problem}" for number, each in enumerate(trials) if each.problem]
    print(f"{len(trials) - len(problems)} were accepted in the end, with the right files and no traceback")
    print(*problems, sep="\n", end="\n" * bool(problems))
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
