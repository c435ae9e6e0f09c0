"""A run with as many messages as are wanted: a chain of tasks, each of which calls a tool again and again."""

import json
import re
from pathlib import Path
from typing import Any

from crewboard.testing import Request, tool_call

from .endpoint import step_of

STEPS = 10
LIMITS = {"calls": 100_000, "tokens": 10**9, "steps": 10_000}


def chain(scratch: Path, tasks: int) -> Path:
    listed = {
        f"sum{n}": {"agent": "clerk", "description": "{request}", "context": [f"sum{n - 1}"] * bool(n)}
        for n in range(tasks)
    }
    clerk = {"role": "Clerk", "goal": "Work out figures", "tools": ["calculator"]}
    file = scratch / f"chain-{tasks}.yaml"
    file.write_text(json.dumps({"name": "chain", "agents": {"clerk": clerk}, "tasks": listed}, indent=1), "utf-8")
    return file


def request(steps: int = STEPS) -> str:
    return f"Give the squares of the first {steps} numbers"


def player(asked: Request) -> Any:
    wanted, step = int(re.findall(r"first (\d+) numbers", asked.text)[0]), step_of(asked)
    return tool_call("calculator", expression=f"{step + 1} ** 2") if step < wanted else "Those are the squares."
