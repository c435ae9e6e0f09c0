"""The threads that run commands, which bound how many run at once."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_lock = threading.Lock()


def concurrent_sandboxes() -> int:
    """Return how many commands run at once in this process; the rest wait, and their time-outs with them."""
    return max(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _workers(_pid: int) -> ThreadPoolExecutor:
    # Threads belong to no event loop. They also live as long as the process, which bubblewrap needs of its parent.
    return ThreadPoolExecutor(concurrent_sandboxes(), thread_name_prefix="sandbox")


async def on_worker(work: Callable[[threading.Event], T]) -> T:
    """Run `work` when a thread is free. Cancelling sets the event that it is given, and waits for it to end."""
    cancelled = threading.Event()
    with _lock:
        job = _workers(os.getpid()).submit(work, cancelled)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        cancelled.set()
        if not job.cancel():
            with suppress(Exception):
                await asyncio.wrap_future(job)
        raise
