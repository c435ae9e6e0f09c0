"""What each way spends before its first model request, and on each call."""

import json
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

from crewboard.testing import Request

from . import login, ways
from .endpoint import Endpoint
from .figures import Figure, require
from .processes import Child, cpu_of, run
from .stock_crew import STEPS

STARTS = 5
RUNS = 15


def measure(scratch: Path) -> Iterator[Figure]:
    starts = [{way: _first_request(way, scratch) for way in ways.NAMES} for _ in range(STARTS)]
    for index, clock in enumerate(("wall time", "CPU")):
        taken = {way: statistics.median(each[way][index] for each in starts) for way in ways.NAMES}
        yield _beside_stock(f"{clock} to the first request", taken, "{:.2f} s")

    per_call = _cpu_per_call(scratch)
    checked = per_call.pop("software")
    yield _beside_stock("CPU for each call, the same four text tasks", per_call, "{:.1f} ms")
    yield _beside_stock("CPU for each call, the software crew", per_call | {"ours": checked}, "{:.1f} ms")


def _beside_stock(measure: str, values: dict[str, float], form: str) -> Figure:
    detail = ", ".join(f"{ways.NAMES[way]} {form.format(value)}" for way, value in values.items())
    return Figure(f"{measure} / stock crewAI", values["ours"] / values["stock"], target=("<=", 1), detail=detail)


def _first_request(way: str, scratch: Path) -> tuple[float, float]:
    """Wall and CPU seconds from the start of the process to its first request for a task. A probe is not one."""
    pids: list[int] = []
    spent: list[float] = []

    def player(request: Request) -> Any:
        spent.append(sum(psutil.Process(pids[0]).cpu_times()[:4]))
        return login.software(request) if way == "ours" else login.prose(request)

    with Endpoint(player, peers=way != "ours") as endpoint:
        finished = run(ways.command(way, login.REQUEST, endpoint.url), scratch, pids.append)
    return endpoint.exchanges[0].arrived - finished.began, spent[0]


def four_text_tasks(scratch: Path) -> Path:
    """The stock crew's roles and tasks as a crew file."""
    agents = {
        f"role{n}": {"role": role, "goal": goal, "backstory": "You work in a small software team."}
        for n, (role, goal, _, _) in enumerate(STEPS)
    }
    tasks = {
        f"step{n}": {"agent": f"role{n}", "description": f"{brief} The request:\n\n{{request}}", "expected_output": out}
        for n, (_, _, brief, out) in enumerate(STEPS)
    }
    (scratch / "four.yaml").write_text(json.dumps({"name": "four", "agents": agents, "tasks": tasks}), "utf-8")
    return scratch / "four.yaml"


def _cpu_per_call(scratch: Path) -> dict[str, float]:
    """Milliseconds for a whole run in a warm process, from loading the crew to writing the report, over its calls."""
    entrants: dict[str, tuple[Any, dict[str, Any], Endpoint]] = {
        "ours": (ways.ours, {"crew": four_text_tasks(scratch), "out": scratch / "out"}, Endpoint(login.prose)),
        "stock": (ways.stock, {}, Endpoint(login.prose, peers=True)),
        "bare": (ways.bare, {}, Endpoint(login.prose, peers=True)),
        "software": (ways.ours, {"out": scratch / "out"}, Endpoint(login.software)),
    }
    spent: dict[str, list[float]] = {name: [] for name in entrants}
    with ExitStack() as stack:
        children = {name: stack.enter_context(Child()) for name in entrants}
        for _, _, endpoint in entrants.values():
            stack.enter_context(endpoint)
        for number in range(1 + RUNS):
            for name, (way, options, endpoint) in entrants.items():
                if name != "software" or number % 3 == 0:  # Its sandboxes take seconds.
                    spent[name].append(children[name](cpu_of, way, login.REQUEST, endpoint.url, **options))
                    require(len(endpoint.exchanges) == len(STEPS) * len(spent[name]), f"{name} made other calls")
    return {name: statistics.median(seconds[1:]) * 1000 / len(STEPS) for name, seconds in spent.items()}
