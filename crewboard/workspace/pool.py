"""The checkouts of one run that nobody is using, kept so that the next user need not write them again."""

import threading

from .scratch import Scratch


class CheckoutPool:
    """A thread-safe pool of idle checkouts. It never holds more than were once in use together."""

    def __init__(self) -> None:
        self._idle: list[Scratch] = []
        self._closed = False
        self._lock = threading.Lock()

    def take(self, warm: str | None) -> Scratch | None:
        """Take a checkout that has the cache of `warm`, or else the one that was used last."""
        with self._lock:
            fitting = [each for each in self._idle if warm in each.warm] or self._idle
            if not fitting:
                return None
            self._idle.remove(chosen := fitting[-1])
            return chosen

    def keep(self, scratch: Scratch) -> bool:
        """Take a checkout back, unless the pool is closed."""
        with self._lock:
            if not self._closed:
                self._idle.append(scratch)
            return not self._closed

    def close(self) -> None:
        with self._lock:
            idle, self._idle, self._closed = self._idle, [], True
        for scratch in idle:
            remove_in_background(scratch)


def remove_in_background(scratch: Scratch) -> None:
    """Remove a checkout on a thread, as a large one takes seconds. The process waits for that thread at exit."""
    try:
        threading.Thread(target=scratch.remove, name="checkout-removal", daemon=False).start()
    except RuntimeError:  # The interpreter is shutting down.
        scratch.remove()
