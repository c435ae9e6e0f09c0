"""What a checkout holds besides the journalled files: the project's ignored files, listed for copying."""

import os
import stat
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..board.journal import FILE_NAME
from .ignoring import CACHES, MODULES
from .mirror import Copy, Entry, Link
from .secret_files import has_secret_name, holds_secret

MAX_IGNORED_BYTES = 2_000_000_000
MAX_IGNORED_FILES = 300_000
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_LARGEST_SEARCHED = 100_000


@dataclass(frozen=True)
class Extras:
    entries: Mapping[str, Entry] = field(default_factory=dict)
    tops: tuple[str, ...] = ()
    """The top-most ignored paths. What a command changes there is no part of its work."""
    origin: str = ""
    """The project's own folder. A link that names a place in it leads to that place in the checkout."""


@dataclass
class Listing:
    """What one ignored file or folder brings into a checkout."""

    entries: dict[str, Entry] = field(default_factory=dict)
    size: int = 0
    environments: list[Path] = field(default_factory=list)
    """Virtual environments, which cannot be moved and so are links."""
    withheld: list[str] = field(default_factory=list)

    @property
    def huge(self) -> bool:
        return self.size > MAX_IGNORED_BYTES or len(self.entries) > MAX_IGNORED_FILES


@dataclass(frozen=True)
class Lister:
    """Lists entries of the folder `root`."""

    root: Path
    origin: str
    """Where that folder was when its links were made."""
    keys: Sequence[str] = ()
    withheld: Container[str] = ()
    with_secrets: bool = False
    """Take even the files that look like secrets, because a set-up made them from what is public."""

    def listing(self, top: str) -> Listing:
        """List one entry, and stop early if it is huge. No link is followed, not even on the way to it."""
        found, parent = Listing(), (self.root / top).parent
        pending = [top] if parent.resolve() == parent and parent.is_relative_to(self.root) else []
        while pending and not found.huge:
            path = pending.pop()
            try:
                pending += self._visit(path, found)
            except OSError:
                continue  # It has gone, or cannot be read.
        return found

    def _visit(self, path: str, found: Listing) -> list[str]:
        source, name = f"{self.root}/{path}", path.rpartition("/")[2]
        if name in CACHES:
            return []
        status = os.lstat(source)
        if self._is_secret(path, name, status):
            found.withheld.append(path)
        elif stat.S_ISLNK(status.st_mode):
            found.entries[path] = Link(relocated(path, str(Path(source).readlink()), self.origin))
        elif stat.S_ISREG(status.st_mode):
            found.entries[path] = Copy(source, status.st_mode & 0o777 | 0o600, status.st_mtime_ns)
            found.size += status.st_size
        elif stat.S_ISDIR(status.st_mode):
            names = os.listdir(source)  # noqa: PTH208 (a Path for each of many files is slow)
            if any(mark in names for mark in ENVIRONMENT_MARKS):
                found.entries[path] = Link(source)
                found.environments.append(Path(source))
            elif not names:
                found.entries[path] = None
            elif "CACHEDIR.TAG" not in names and FILE_NAME not in names:
                return [f"{path}/{each}" for each in names]
        return []

    def _is_secret(self, path: str, name: str, status: os.stat_result) -> bool:
        # Packages are public, and many need a file such as `credentials.json` or a test key.
        if self.with_secrets or f"/{MODULES}/" in f"/{path}":
            return False
        if path in self.withheld or has_secret_name(name, stat.S_ISDIR(status.st_mode)):
            return True
        searched = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SEARCHED
        return searched and holds_secret(path, (self.root / path).read_bytes(), self.keys)


def relocated(path: str, target: str, origin: str) -> str:
    """Make the target of the link at `path` relative, if it names a place in the folder `origin`."""
    if origin and f"{target}/".startswith(f"{origin}/"):
        return os.path.relpath(target, Path(origin, path).parent)
    return target


def too_large(listings: Mapping[str, Listing]) -> list[str]:
    """Name the entries that do not fit in a checkout, once the smaller ones are in it."""
    size = files = 0
    left = []
    for top, listing in sorted(listings.items(), key=lambda item: (item[1].huge, item[1].size)):
        if size + listing.size > MAX_IGNORED_BYTES or files + len(listing.entries) > MAX_IGNORED_FILES:
            left.append(top)
        else:
            size, files = size + listing.size, files + len(listing.entries)
    return left


def top_most(paths: Iterable[str]) -> list[str]:
    given = set(paths)
    return sorted(path for path in given if given.isdisjoint(map(str, Path(path).parents)))
