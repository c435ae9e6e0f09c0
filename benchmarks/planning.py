"""Calls and tokens for each planning mode on the same tool tasks.

The player is scripted and ideal: it knows the calls that a task needs, and makes no other. So these are each mode's
least costs, and say nothing of how often a real model succeeds with it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crewboard.testing import Request, tool_call

from . import ways
from .counting import count
from .endpoint import Endpoint, Exchange
from .figures import Figure, require
from .processes import Child

MODES = ("react", "plan-and-execute", "rewoo")
# The request, the calculator's expressions in waves that need the earlier ones, and the last one's value.
TASKS = [
    ("What is 1234 times 5678?", [["1234 * 5678"]], "7006652"),
    (
        "Three crates hold 48 x 125, 36 x 240 and 72 x 55 screws. How many are in each, and in all?",
        [["48 * 125", "36 * 240", "72 * 55"], ["#E1 + #E2 + #E3"]],
        "18600",
    ),
    (
        "Start at 17. Square it, add 311, multiply by 23, subtract 801 and multiply by 7. Give each step.",
        [["17 * 17"], ["#E1 + 311"], ["#E2 * 23"], ["#E3 - 801"], ["#E4 * 7"]],
        "90993",
    ),
]
_CREW = """name: sums
agents:
  clerk: {{role: Clerk, goal: Work out figures with your tools, tools: [calculator], planning: {mode}}}
tasks:
  answer: {{agent: clerk, description: "{{request}}"}}
"""


def measure(scratch: Path) -> Iterator[Figure]:
    with Child() as child:
        for dialect in ("native", "text"):
            totals = {}
            for mode in MODES:
                (scratch / "sums.yaml").write_text(_CREW.format(mode=mode), "utf-8")
                exchanges: list[Exchange] = []
                for request, waves, answer in TASKS:
                    with Endpoint(_Ideal(waves), tools=dialect == "native") as endpoint:
                        child(ways.ours, request, endpoint.url, crew=scratch / "sums.yaml", out=scratch / "out")
                    require(answer in endpoint.exchanges[-1].reply, f"{mode} did not reach {answer}")
                    exchanges += endpoint.exchanges
                totals[mode] = spent = count(exchanges)
                detail = f"{spent.calls} calls, {spent.total:,} tokens; an ideal scripted player"
                yield Figure(f"tokens, {mode} / react, {dialect}", spent.total / totals["react"].total, detail=detail)


class _Ideal:
    """It takes every result from its prompt. In the text dialect, a reply holds one call."""

    def __init__(self, waves: list[list[str]]) -> None:
        self._waves, self._all = waves, [expression for wave in waves for expression in wave]

    def __call__(self, request: Request) -> Any:
        last = request.body["messages"][-1]["content"]
        if "First plan the work" in last:
            return {"steps": [*(f"Work out {', '.join(wave)}" for wave in self._waves), "Answer"]}
        if "does your plan still hold" in last:
            return {"holds": True}
        if "List every tool call" in last:
            return {"calls": [{"tool": "calculator", "arguments": {"expression": each}} for each in self._all]}
        results = re.findall(r"^\d+$", request.text, re.MULTILINE)
        if len(results) == len(self._all):
            return f"The results are {', '.join(results)}."
        wave = next(wave for wave in self._waves if self._all[len(results)] in wave)
        due = [re.sub(r"#E(\d)", lambda n: results[int(n[1]) - 1], each) for each in wave]
        if request.body.get("tools"):
            return [tool_call("calculator", expression=each) for each in due]
        expression = due[wave.index(self._all[len(results)])]
        return {"thought": "The next figure.", "tool": "calculator", "arguments": {"expression": expression}}
