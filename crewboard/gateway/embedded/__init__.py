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
    """Obtain the weights of `source`, or the default if it is empty, and return their full name and file.

    `say` gets each line of progress, and whether it is a warning.
    """
    weights = Weights(say, confirm)
    found: concurrent.futures.Future[tuple[str, Path]] = concurrent.futures.Future()

    def obtain() -> None:
        found.set_running_or_notify_cancel()
        try:
            found.set_result(weights.named(source) if source else weights.default())
        except BaseException as error:
            found.set_exception(error)

    # This takes a daemon thread, because with the loop's executor an exit would wait for the download to end.
    threading.Thread(target=obtain, daemon=True).start()
    return await asyncio.wrap_future(found)
