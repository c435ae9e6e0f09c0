"""The threads that run commands, which bound how many run at once and decide whose turn it is."""

import asyncio
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from queue import PriorityQueue
from typing import Any, TypeVar

from ..threads import settle

T = TypeVar("T")

run_began: ContextVar[float] = ContextVar("run_began", default=0.0)
"""When the run that asks for a command began. The commands of the oldest run go first.

Were they served as they come, all the runs of a batch would spend their time for mutants in the queue, and would then
wait for their models at the same moment, with the cores idle.
"""

_lock = threading.Lock()


def concurrent_sandboxes() -> int:
    """Return how many commands run at once in this process; the rest wait, and their time-outs with them."""
    return max(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class _Workers:
    def __init__(self) -> None:
        # Threads belong to no event loop. They also live as long as the process, which bubblewrap needs of its parent.
        self._threads = ThreadPoolExecutor(concurrent_sandboxes(), thread_name_prefix="sandbox")
        self._waiting: PriorityQueue[tuple[float, int, Callable[[], Any], Future[Any]]] = PriorityQueue()
        self._numbers = itertools.count()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        job: Future[T] = Future()
        self._waiting.put((run_began.get(), next(self._numbers), work, job))
        self._threads.submit(self._do_the_next)
        return job

    def _do_the_next(self) -> None:
        *_, work, job = self._waiting.get()
        settle(job, work)


@cache
def _workers(_pid: int) -> _Workers:
    return _Workers()


async def on_worker(work: Callable[[threading.Event], T]) -> T:
    """Run `work` when a thread is free. Cancelling sets the event that it is given, and waits for it to end."""
    cancelled = threading.Event()
    with _lock:
        job = _workers(os.getpid()).submit(lambda: work(cancelled))
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        cancelled.set()
        if not job.cancel():
            with suppress(Exception):
                await asyncio.wrap_future(job)
        raise
