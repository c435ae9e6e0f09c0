"""Temporary folders that a later run clears after `kill -9`. A living process holds a lock on each of its own."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .nofollow import Folder, remove_folder

_PREFIXES = ("crew-checkout-", "crew-temporary-")
_SECONDS_TO_LOCK = 60


def make_locked(kind: str = "temporary", parent: Path | None = None) -> tuple[Path, Folder]:
    """Make a folder, which is safe from `sweep` for as long as the returned handle is open."""
    path = Path(tempfile.mkdtemp(prefix=f"crew-{kind}-", dir=parent))
    handle = Folder.open(path)
    with suppress(OSError):  # Where there are no locks, nothing is swept either.
        fcntl.flock(handle.descriptor, fcntl.LOCK_EX)
    return path, handle


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    path, handle = make_locked(parent=parent)
    with handle:
        try:
            yield path
        finally:
            remove_folder(path)


def sweep(parent: Path) -> None:
    """Remove the folders that killed processes of this user have left there."""
    for path in (path for prefix in _PREFIXES for path in parent.glob(f"{prefix}*")):
        with suppress(OSError), Folder.open(path) as folder:
            facts = os.fstat(folder.descriptor)
            may_be_new = not folder.names() and time.time() - facts.st_mtime < _SECONDS_TO_LOCK
            if facts.st_uid == os.getuid() and not may_be_new:
                fcntl.flock(folder.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_folder(path)
