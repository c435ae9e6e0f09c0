"""The software crew's wall time on a slow endpoint, beside the least that its calls and checks allow."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from crewboard.board import Board
from crewboard.board.messages import CheckResult, ModelCall
from crewboard.report import find_run, open_board

from . import login, ways
from .endpoint import Endpoint
from .figures import Figure, require
from .processes import run

LATENCY = 2.0
REPEATS = 3


def measure(scratch: Path) -> Iterator[Figure]:
    runs = [
        (_wall("ours", scratch), critical_path(open_board(find_run(scratch / "crew-output", None))))
        for _ in range(REPEATS)
    ]
    wall, path = sorted(runs, key=lambda each: each[0] / each[1])[REPEATS // 2]
    detail = f"{wall:.2f} s and {path:.2f} s, of which {3 * LATENCY:g} s are calls"
    yield Figure("wall time / critical path, at 2 s latency", wall / path, target=("<=", 1.15), detail=detail)
    stock, bare = _wall("stock", scratch), _wall("bare", scratch)
    detail = f"stock crewAI {stock:.2f} s, bare loop {bare:.2f} s; neither runs a test"
    yield Figure("that wall time / stock crewAI", wall / stock, detail=detail)


def _wall(way: str, scratch: Path) -> float:
    """From the first request until the process has gone."""
    with Endpoint(login.software if way == "ours" else login.prose, latency=LATENCY, peers=way != "ours") as endpoint:
        finished = run(ways.command(way, login.REQUEST, endpoint.url), scratch)
    return finished.ended - endpoint.exchanges[0].arrived


def critical_path(board: Board) -> float:
    """Of a run without revisions. A call counts as the endpoint's latency alone, and a check as what it took."""
    require(len(board.all(ModelCall)) == 4, "the run needed more than one call for each role")
    own: dict[str, float] = defaultdict(float)
    joint, gate = 0.0, [0.0]
    for result in board.all(CheckResult):
        if result.final:
            gate.append(result.seconds)
        elif result.to:
            joint += result.seconds
        else:
            own[result.task] += result.seconds
    side_by_side = max(own.pop("code", 0), own.pop("tests", 0))
    return 3 * LATENCY + sum(own.values()) + side_by_side + joint + max(gate)
