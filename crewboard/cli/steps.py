"""Shows an evaluation's progress, and handles its early stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Pause


@contextmanager
def stopping() -> Iterator[list[int]]:
    """Catch a pause or an interruption, so that the results so far can still be shown.

    The exit code for it is added to the list that this yields.
    """
    from loguru import logger

    logger.remove()  # Each run has its own log.
    codes: list[int] = []
    before = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A process started in the background ignores SIGINT, and asyncio only takes over from the default handler.
    interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield codes
    except (Pause, KeyboardInterrupt) as stop:
        cause = "; ".join(filter(None, (stop.message, stop.hint))) if isinstance(stop, Pause) else "interrupted"
        print(f"paused: {cause}\nhint: the same command goes on from here", file=sys.stderr)
        codes.append(4 if isinstance(stop, Pause) else 130)
    finally:
        signal.signal(signal.SIGTERM, before)
        signal.signal(signal.SIGINT, interrupt)


class Steps:
    """Prints a line for each finished step and, on a terminal, shows what is going on now."""

    def __init__(self, total: int) -> None:
        from .terminal import Terminal

        self._total, self._done = total, 0
        self._terminal = Terminal(stderr=True)
        self.status = self._terminal.status("")

    def step(self, text: str) -> None:
        from ..report.words import one_line

        self._done += 1
        self._terminal.say(f"[{self._done}/{self._total}] {one_line(text, 400)}")

    def doing(self, text: str) -> None:
        from rich.text import Text

        self.status.update(Text(text))


@contextmanager
def showing_steps(total: int) -> Iterator[Steps]:
    from rich.live import Live

    steps = Steps(total)
    with Live(steps.status, console=steps.status.console, transient=True, redirect_stdout=False):
        yield steps
