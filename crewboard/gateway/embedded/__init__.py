"""The embedded model: `local:SOURCE` is fetched, converted if need be, and served by llama.cpp in a child process."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from ...threads import in_background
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
    return await asyncio.wrap_future(in_background(lambda: weights.named(source) if source else weights.default()))
