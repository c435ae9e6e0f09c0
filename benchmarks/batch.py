"""Many runs at once in one `crew batch`, beside one run alone."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crewboard.gateway.embedded.machine import cores
from crewboard.testing import Request

from . import login
from .endpoint import Endpoint, Player
from .figures import Figure, require
from .processes import CREW, Finished, run

LATENCY = 15.0
TEXT_RUNS = 200
SOFTWARE_RUNS = 20
ONE_TASK = """name: note
agents:
  writer: {role: Writer, goal: Answer plainly}
tasks:
  note: {agent: writer, description: "{request}"}
"""
_MARK = re.compile(r"ticket\d+x")


def measure(scratch: Path) -> Iterator[Figure]:
    (scratch / "note.yaml").write_text(ONE_TASK, "utf-8")
    (one, _), (many, mixed) = (_batch(scratch, "note.yaml", _note, runs) for runs in (1, TEXT_RUNS))
    yield Figure(f"{TEXT_RUNS} text runs at once / one", many.wall / one.wall, "{:.2f}×", ("<=", 1.3), _told(many, one))
    yield Figure("their memory", many.memory / 1e6, "{:,.0f} MB", ("<", 400), f"one run: {one.memory / 1e6:.0f} MB")
    yield Figure("those that saw another's text", mixed, "{:.0f}", ("<=", 0), "in any prompt, or file of their folder")
    (one, _), (many, mixed) = (_batch(scratch, "software", login.software, runs) for runs in (1, SOFTWARE_RUNS))
    require(not mixed, "a run of the software crew saw another's text")
    floor = max(one.wall, many.machine_cpu / cores())
    detail = f"{_told(many, one)}; {many.memory / 1e6:.0f} MB"
    name = f"{SOFTWARE_RUNS} software runs at once / one run's time or their CPU over the cores"
    yield Figure(name, many.wall / floor, target=("<=", 1.2), detail=detail)


def _note(request: Request) -> str:
    return f"On {' '.join(_MARK.findall(request.text))}: " + "Keep passwords only as salted hashes. " * 30


def _told(many: Finished, one: Finished) -> str:
    return f"{many.wall:.1f} s and {one.wall:.1f} s; CPU {many.machine_cpu:.1f} s and {one.machine_cpu:.1f} s"


def _batch(scratch: Path, crew: str, player: Player, runs: int) -> tuple[Finished, int]:
    """The finished batch, and how many of its runs met a mark that is not their own."""
    lines = scratch / f"{crew}-{runs}.txt"
    lines.write_text("".join(f"{login.REQUEST} for ticket{number}x\n" for number in range(runs)), "utf-8")
    with Endpoint(player, latency=LATENCY) as endpoint:
        flags = ["--crew", crew, "--concurrency", runs, "--out", lines.with_suffix(".out"), "--json", *endpoint.flags]
        finished = run([*CREW, "batch", lines, *flags], scratch)
    *outcomes, last = map(json.loads, finished.output.splitlines())
    require(last["accepted"] == runs == len(outcomes), f"only {last['accepted']} of {runs} runs were accepted")

    prompts = [set(_MARK.findall(each.request.text)) for each in endpoint.exchanges]
    calls = Counter(mark for marks in prompts for mark in marks)
    mixed = {mark for marks in prompts if len(marks) > 1 for mark in marks}
    for outcome in outcomes:
        (own,) = _MARK.findall(outcome["request"])
        files = [file for file in (scratch / outcome["folder"]).rglob("*") if file.is_file()]
        found = {mark for file in files for mark in _MARK.findall(file.read_text("latin-1"))}
        if found != {own} or calls[own] != outcome["usage"]["calls"]:
            mixed.add(own)
    return finished, len(mixed)
