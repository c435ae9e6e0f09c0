"""The embedded model: `local:SOURCE` is fetched, converted if need be, and served by llama.cpp in a child process."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from pathlib import Path

from .server import Server, expected_time, serve
from .weights import Weights

__all__ = ["Server", "Weights", "expected_time", "fetch", "serve"]


async def fetch(
    source: str, say: Callable[[str, bool], None], confirm: Callable[[str], bool] | None
) -> tuple[str, Path]:
    """The full name and file of `source` or, if it is empty, of the default. `say` takes a line, and if it warns."""
    weights = Weights(say, confirm)
    found: concurrent.futures.Future[tuple[str, Path]] = concurrent.futures.Future()

    def obtain() -> None:
        found.set_running_or_notify_cancel()
        try:
            found.set_result(weights.named(source) if source else weights.default())
        except BaseException as error:
            found.set_exception(error)

    # Not the loop's executor: leaving the program would wait for the download to end.
    threading.Thread(target=obtain, daemon=True).start()
    return await asyncio.wrap_future(found)
