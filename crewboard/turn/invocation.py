"""One call of a tool: its own thread, its time-out, its retries."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, cast

from pydantic_core import to_json

from ..errors import Mistake
from ..plugin import Context
from ..threads import in_background
from ..workspace import ChangedFiles
from .signature import Arguments, Tool

FIRST_DELAY = 0.2
_WAITING = ("question", "ask", "attempt")
# Any other method of the context is taken to change files, so that a new one cannot slip past the journal.
_READING = ("read", "paths", "board", "output", "note", "run", "test", "check", "baseline")


class Invocation:
    """Stands in for the turn's context during one call, to see what it writes and how long it waits for others."""

    def __init__(self, context: Context, changes: ChangedFiles) -> None:
        self.writes: dict[str, str | None] = {}
        self._context = context
        self._changes = changes
        self._lock = threading.Lock()
        self._abandoned = False
        self._deadline = 0.0
        self._waiting = 0

    def __getattr__(self, name: str) -> Any:
        self._require_live()
        found = getattr(self._context, name)
        if name in _WAITING:
            return self._timeout_paused()(found)
        return self._writing()(found) if callable(found) and name not in _READING else found

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, self._changes.recorded_in(self.writes):
            self._require_live()
            yield

    def perform(self, tool: Tool, arguments: Arguments) -> str:
        """Call the tool and return its result as text.

        Raises what the tool raises, and `Mistake` when its time is up.
        """
        # A risky call that failed half way may have had its effect.
        retries = tool.traits.retries if tool.traits.risk == "low" else 0
        for retry in range(retries):
            try:
                return self._once(tool, arguments)
            except (ConnectionError, TimeoutError):
                time.sleep(FIRST_DELAY * 2**retry)
        return self._once(tool, arguments)

    def _once(self, tool: Tool, arguments: Arguments) -> str:
        self._deadline = time.monotonic() + tool.traits.timeout
        future = in_background(lambda: _as_text(tool.call(arguments, cast(Context, self))))
        if tool.traits.group == "board":
            return future.result()
        while not wait([future], min(max(self._deadline - time.monotonic(), 0.02), 60)).done:
            with self._lock:
                if not self._waiting and time.monotonic() >= self._deadline:
                    # A thread cannot be killed, but it can be kept from touching the run.
                    self._abandoned = True
                    advice = "Ask for less, or do without it" if tool.traits.risk == "low" else "It may yet take effect"
                    raise Mistake(f"no result after {tool.traits.timeout:g} s. {advice}.")
        return future.result()

    @contextmanager
    def _timeout_paused(self) -> Iterator[None]:
        began = time.monotonic()
        with self._lock:
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._deadline += time.monotonic() - began
                self._waiting -= 1

    def _require_live(self) -> None:
        if self._abandoned:
            raise Mistake("this call has timed out")


def _as_text(result: Any) -> str:
    if result is None:
        return "Done."
    text = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
    return text or "(no output)"
