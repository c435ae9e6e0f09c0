"""Figures across many runs, for `crew runs --stats`."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..board import JournalError
from ..board.messages import VERDICTS, ModelCall, ToolCall
from .runs import Runs, listing


def statistics(runs: Runs, ids: Sequence[str]) -> dict[str, Any]:
    """Sum up these runs.

    Rates and spreads per run cover only the finished ones, as a paused one has yet to spend the rest. Totals cover all.
    """
    statuses, finished, costs, latencies = Counter[str](), [], [], []
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for record in listing(runs, ids):
        try:
            board = runs.board(record["id"]) if "usage" in record else None
        except JournalError:
            board = None
        statuses[record["status"] if board else "unreadable"] += 1
        if not board:
            continue
        finished += [record] * (record["status"] in VERDICTS)
        costs += [record["usage"]["cost"]] * bool(record["usage"]["calls"])
        latencies += [call.seconds for call in board.all(ModelCall)]
        for call in (each for each in board.all(ToolCall) if each.result is not None):
            tools[call.tool].update(calls=1, errors=not call.ok)
    known = [cost for cost in costs if cost is not None]
    return {
        "runs": len(ids),
        "statuses": dict(statuses.most_common()),
        "success_rate": statuses["accepted"] / len(finished) if finished else None,
        "steps": _spread([record["usage"]["calls"] for record in finished]),
        "seconds": _spread([record["seconds"] for record in finished]),
        "cost": _spread([record["usage"]["cost"] for record in finished if record["usage"]["cost"] is not None]),
        "total_cost": round(sum(known), 10) if known else None,
        "unpriced_runs": len(costs) - len(known),
        "call_seconds": _spread(latencies),
        "tools": {
            name: {"calls": each["calls"], "errors": int(each["errors"])} for name, each in sorted(tools.items())
        },
    }


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    """Return the mean, median and 95th percentile.

    Percentiles are by nearest rank, so each is a value that was seen.
    """
    if not (ranked := sorted(values)):
        return None
    median, high = (ranked[math.ceil(share * len(ranked)) - 1] for share in (0.5, 0.95))
    return {"mean": round(sum(ranked) / len(ranked), 6), "median": median, "p95": high}
