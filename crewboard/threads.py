"""Work on another thread, whose result or exception comes back in a future."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Do `work` on a daemon thread. A pool's thread, stuck in a tool or a download, would keep the process alive."""
    future: Future[T] = Future()
    threading.Thread(target=contextvars.copy_context().run, args=(settle, future, work), daemon=True).start()
    return future


def settle(future: Future[T], work: Callable[[], T]) -> None:
    """Do `work`, unless the future was cancelled, and give the future what comes of it."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
