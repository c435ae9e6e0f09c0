"""Shows a batch's progress and its final summary."""

import threading
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from rich.live import Live
from rich.text import Text

from ..board.messages import Message, ModelCall, Notice, Usage
from ..board.views import total
from ..report.words import counted, duration, money, one_line, rounded, tokens
from .options import print_json
from .terminal import STATUSES, Terminal, clock

if TYPE_CHECKING:
    from ..api.batch import BatchResult, Outcome

_BAR = 24
_ANNOUNCED = ("model", "download", "advice", "crew")


class BatchProgress:
    """Prints a line for each run that ends and, on a terminal, the count so far. Use it in a `with` block."""

    def __init__(self, runs: int, json_lines: bool) -> None:
        self._runs, self._json_lines = runs, json_lines
        self._terminal = Terminal(stderr=True)
        self._statuses = Counter[str]()
        self._usage: list[Usage] = []
        self._reported: set[int] = set()
        self._announced: set[str] = set()
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._live = Live(console=self._terminal, get_renderable=self._view, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def on_message(self, message: Message) -> None:
        """Add up the usage in a message of any run, and show a notice once. Any thread may call this."""
        with self._lock:
            if isinstance(message, ModelCall):
                self._usage = [total([*self._usage, message.usage])]
            elif isinstance(message, Notice) and message.topic in _ANNOUNCED and message.text not in self._announced:
                self._announced.add(message.text)
                self._say(Text(one_line(message.text, 600), "dim"))
            # The live view waits until an agent is at work, because a model's download may be drawing its own bar.
            if message.kind == "working":
                self._animate()

    def on_outcome(self, outcome: "Outcome") -> None:
        self._statuses[outcome.status] += 1
        self._reported.add(outcome.line)
        if self._json_lines:
            with suppress(OSError):
                print_json(_record(outcome))
        if outcome.skipped:
            return
        run, (mark, colour) = outcome.summary, STATUSES[outcome.status]
        self._say(
            Text.assemble(
                (f"[{self._statuses.total():>{len(str(self._runs))}}/{self._runs}] ", "dim"),
                (f"{mark} {outcome.status:<8} ", colour),
                f"line {outcome.line}  {one_line(run['id'] or run['request'], 80)}",
                ("" if outcome.status == "accepted" else f"  {one_line(run['reason'], 300)}", "dim"),
            )
        )
        self._animate()

    def close(self, result: "BatchResult", where: str) -> None:
        """Print the batch's summary. Call this after the `with` block."""
        outcomes = result.outcomes
        statuses = Counter(outcome.status for outcome in outcomes)
        usages = (Usage(**outcome.summary["usage"]) for outcome in outcomes if "usage" in outcome.summary)
        usage = total(each for each in usages if each.calls)
        skipped, seconds = sum(outcome.skipped for outcome in outcomes), time.monotonic() - self._began
        unreported = [outcome for outcome in outcomes if outcome.line not in self._reported]
        if self._json_lines:
            for outcome in unreported:
                print_json(_record(outcome))
            counts = {status: statuses[status] for status in ("accepted", "rejected", "paused", "error")}
            facts = {"runs": len(outcomes), **counts, "skipped": skipped, "seconds": round(seconds, 2)}
            print_json({"format": 1, "status": result.status, **facts, "usage": usage.model_dump()})
            return
        mark, colour = STATUSES[result.status]
        earlier = f" ({skipped} skipped, as finished earlier)" * bool(skipped)
        rows = [("Spent", f"{duration(seconds)}, {_spent(usage)}"), ("Runs", where)]
        if unreported:
            rows.append(
                ("Waiting", f"{counted(len(unreported), 'run')} {one_line(unreported[0].summary['reason'], 300)}")
            )
        hints = Counter(each.summary.get("hint") for each in outcomes if each.status in ("paused", "error"))
        rows += [("Hint", one_line(hint, 600)) for hint, _ in hints.most_common(3) if hint]
        if statuses["paused"] or statuses["error"]:
            rows.append(("Next", "the same command goes on with the runs that have not finished"))
        Terminal().say(
            "",
            Text(f"{mark} {counted(len(outcomes), 'run')}: {_counts(statuses)}{earlier}", f"bold {colour}"),
            *(Text.assemble((f"  {label:<9} ", "dim"), text) for label, text in rows),
        )

    def _say(self, line: Text) -> None:
        # A reader that has gone away is no reason to stop runs that are being paid for.
        with suppress(OSError):
            self._terminal.say(line)

    def _animate(self) -> None:
        if self._terminal.is_terminal and not self._terminal.is_dumb_terminal and not self._json_lines:
            self._live.start()

    def _view(self) -> Text:
        statuses = self._statuses.copy()
        filled = _BAR * statuses.total() // max(1, self._runs)
        figures = [f"{statuses.total()}/{self._runs}", clock(time.monotonic() - self._began), _counts(statuses)]
        said = "   ".join(filter(None, [*figures, *map(_spent, self._usage)]))
        return Text.assemble(("━" * filled, "cyan"), ("─" * (_BAR - filled), "dim"), f" {said}", no_wrap=True)


def _record(outcome: "Outcome") -> dict[str, Any]:
    folder = outcome.folder and str(outcome.folder)
    return outcome.summary | {"line": outcome.line, "skipped": outcome.skipped, "folder": folder}


def _counts(statuses: Counter[str]) -> str:
    return ", ".join(f"{statuses[status]} {status}" for status in STATUSES if statuses[status])


def _spent(usage: Usage) -> str:
    cost = "" if usage.cost is None else f", {money(usage.cost)}"
    return f"{counted(usage.calls, 'call')}, {rounded(tokens(usage))} tokens{cost}"
