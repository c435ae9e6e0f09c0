"""The files that a task has changed, by hash, and which step changed them."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

Hashes = dict[str, str | None]
"""The hash of each path's content, or None for a path that was removed."""


class ChangedFiles:
    """Holds each path whose content differs from that in `beneath`."""

    def __init__(self, beneath: Mapping[str, str]) -> None:
        self._beneath = beneath
        self._hashes: Hashes = {}
        # Tool calls run side by side, and each change must be laid to the call that made it.
        self._lock = threading.RLock()

    def snapshot(self) -> Hashes:
        return self._hashes.copy()

    def update(self, hashes: Mapping[str, str | None]) -> None:
        """Take these changes. A path that is again as it was counts as unchanged."""
        with self._lock:
            undone = {path for path, hashed in hashes.items() if hashed == self._beneath.get(path)}
            self._hashes = {path: hashed for path, hashed in {**self._hashes, **hashes}.items() if path not in undone}

    def reset(self, snapshot: Mapping[str, str | None]) -> None:
        """Hold these changes and no others."""
        with self._lock:
            self._hashes = dict(snapshot)

    @contextmanager
    def recorded_in(self, writes: Hashes) -> Iterator[None]:
        """Add to `writes` what the block changes, even if it fails half way. Other writers wait until it ends."""
        with self._lock:
            before = self.snapshot()
            try:
                yield
            finally:
                writes.update({path: self._beneath.get(path) for path in before if path not in self._hashes})
                writes.update({path: now for path, now in self._hashes.items() if before.get(path, "") != now})
