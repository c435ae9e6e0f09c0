"""Shows a run's progress: as a live view on a terminal, as plain lines elsewhere, or as JSON Lines."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..board import messages as m
from ..report.activity import Activity, Lane
from ..report.headlines import headline, without_bulk
from ..report.words import money, one_line, rounded, tokens
from .options import print_json
from .terminal import Terminal, clock

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAMES_PER_SECOND = 5


class Progress:
    """Shows each message that it is called with. Call it inside its `with` block, from any thread.

    `history` is what a resumed run posted before: it is counted and not shown.
    """

    def __init__(self, json_lines: bool = False, history: Iterable[m.Message] = ()) -> None:
        self._json_lines = json_lines
        self._terminal = Terminal(stderr=True)
        self._animated = not json_lines and self._terminal.is_terminal and not self._terminal.is_dumb_terminal
        self._activity = Activity(history)
        self._steps: dict[str, m.ToolCall] = {}
        self._live: Live | None = None
        self._pending_lines: list[Text] = []
        self._prompts = 0
        self._introduced = False
        self._read: set[tuple[str, str]] = set()
        # Two locks, as the view's own thread reads the state while it holds Rich's lock, which printing needs.
        self._state = threading.Lock()
        self._output = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._output:
            self._animated = False
            self._stop()

    def __call__(self, message: m.Message) -> None:
        # A reader that has gone away is no reason to stop a run that is being paid for.
        with self._output, suppress(OSError):
            if self._json_lines:
                print_json(without_bulk(message))
                return
            with self._state:
                self._activity.take(message)
                if isinstance(message, m.ToolCall):
                    self._steps[message.author] = message
            if self._should_print(message):
                limit = None if isinstance(message, m.Notice) else 2
                self._pending_lines.append(self._terminal.message_line(message, self._activity.elapsed, lines=limit))
            self._show()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Leave the terminal to a prompt. What is posted meanwhile is shown afterwards."""
        with self._output:
            self._prompts += 1
            self._stop()
        try:
            yield
        finally:
            with self._output, suppress(OSError):
                self._prompts -= 1
                self._show()

    def _should_print(self, message: m.Message) -> bool:
        match message:
            case m.Working() | m.ModelCall():
                return not self._animated and message.author != m.RUNNER
            case m.CheckResult():
                # A crew may have a dozen quick checks, and a line for each pass would bury what matters.
                told = message.summary and not message.not_run
                return bool(not message.passed or message.findings or told or message.tests)
            case m.Submission():
                return message.author != m.RUNNER or bool(message.files)
            case m.ToolCall():
                return message.refused
            case m.Opened():
                # A run opens again once its model is chosen, and one line is enough.
                news = bool(message.settings.get("model")) and not self._introduced
                self._introduced |= news
                return news
            case m.Read():
                # Every turn posts that it has read a message, and only an agent's first reading is worth showing.
                read = {(message.author, key) for key in message.news}
                is_new, self._read = not read <= self._read, self._read | read
                return is_new
            case m.Ended():
                return False
        return True

    def _show(self) -> None:
        if self._prompts:
            return
        lines, self._pending_lines = self._pending_lines, []
        if lines:
            self._terminal.say(*lines)
        # The live view waits until an agent is at work, because a model's download may be drawing its own bar.
        if self._animated and not self._live and any(lane.jobs for lane in self._activity.lanes.values()):
            self._live = Live(
                console=self._terminal,
                get_renderable=self._view,
                refresh_per_second=FRAMES_PER_SECOND,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start(refresh=True)

    def _stop(self) -> None:
        live, self._live = self._live, None
        if live:
            with suppress(OSError):
                live.stop()

    def _view(self) -> RenderableType:
        now = time.time()
        rows = Table.grid(padding=(0, 1), expand=True)
        rows.add_column(justify="right", width=5)
        rows.add_column(no_wrap=True, min_width=9)
        rows.add_column(no_wrap=True, ratio=1)
        rows.add_column(no_wrap=True, justify="right", min_width=6)
        rows.add_column(no_wrap=True, justify="right", min_width=12)
        with self._state:
            for lane in sorted(self._activity.lanes.values(), key=lambda lane: lane.name == m.RUNNER):
                if lane.name != m.USER:
                    rows.add_row(*self._row(lane, now))
            return Group(Text("─" * self._terminal.width, "dim"), rows, Text(), self._spending(now))

    def _row(self, lane: Lane, now: float) -> list[Text]:
        name = one_line(lane.name, 24)
        used = tokens(lane.usage)
        spent = Text(f"{rounded(used)} tokens" if used else "", "dim")
        if not lane.jobs:
            said = lane.latest and headline(lane.latest)
            last = Text(f"{said.verb} {said.text}" if said else "waiting", "dim")
            return [Text("·", "dim"), Text(name, "dim"), last, Text(), spent]
        jobs = list(lane.jobs.values())
        doing = Text(one_line("; ".join(headline(job).text for job in jobs)))
        if (step := self._steps.get(lane.name)) and step.id > jobs[-1].id:
            doing.append(f"  {headline(step).text}", "dim")
        spinner = Text(SPINNER[int(now * FRAMES_PER_SECOND) % len(SPINNER)], "cyan")
        return [spinner, Text(name, "bold"), doing, Text(clock(max(0, now - jobs[0].time))), spent]

    def _spending(self, now: float) -> Text:
        activity, usage = self._activity, self._activity.usage
        elapsed = activity.elapsed + max(0.0, now - (activity.last_time or now))
        used = {"time": elapsed, "calls": usage.calls, "tokens": tokens(usage)}
        if usage.cost is not None:
            used["cost"] = usage.cost
        figures, bars = zip(
            *(_gauge(name, amount, activity.limits.get(name)) for name, amount in used.items()), strict=True
        )
        lines = (Text(" " * 6) + Text("   ").join(parts) for parts in (figures, bars))
        return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _gauge(name: str, used: float, limit: float | None) -> tuple[Text, Text]:
    """Return the text "used/limit" for one limit, and a progress bar of the same width to go under it."""

    def figure(amount: float) -> str:
        return clock(amount) if name == "time" else money(amount) if name == "cost" else rounded(int(amount))

    figures = Text.assemble((f"{name} ", "dim"), figure(used), (f"/{figure(limit)}" if limit else "", "dim"))
    if not limit:
        return figures, Text(" " * len(figures))
    share = min(1.0, used / limit)
    filled = math.ceil(share * len(figures))
    return figures, Text.assemble(
        ("━" * filled, "yellow" if share >= 0.8 else "cyan"), ("─" * (len(figures) - filled), "dim")
    )
