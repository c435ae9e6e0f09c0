"""Keeping a folder in line with a tree, by writing only what differs.

As in git's index, a file counts as untouched while its inode and change time are those noted when it was written.
The kernel moves the change time with any write, and no command can set it.
"""

import io
import os
import shutil
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..board.journal import content_hash
from .nofollow import Folder
from .tree import Tree

_LARGEST_COMPARED = 200_000_000
_UNSURE = (0, 0)


class Link(NamedTuple):
    target: str


class Copy(NamedTuple):
    """A file that is copied from `source`.

    It keeps its time, because `make` would take an old build with a new time for that of the changed sources.
    """

    source: str
    mode: int
    modified: int


Entry = str | bytes | Link | Copy | None
"""A hash in the journal, a content, a link, a file to copy, or None for an empty folder."""
Stamps = dict[str, Any]
"""Each name in a folder, with a file's inode and change time or with a subfolder's own stamps."""


class Mirror:
    """Tracks what was written into one folder. The caller passes that folder to every method."""

    def __init__(self) -> None:
        self.intact: dict[str, Entry] = {}
        """The entries that were as written when the folder was last looked at."""
        self.backdated = False
        """Whether the last `sync` wrote a file with an old time."""
        self._stamps: Stamps = {}
        self._modes: Mapping[str, int] = {}
        self._written: list[tuple[Stamps, str]] = []

    def changed_entries(self, top: Folder) -> list[str]:
        """Look at the folder, and return the top-most entries that are new or no longer as they were written."""
        found: list[str] = []
        self._scan(top, self._stamps, "", found)
        return found

    def _scan(self, folder: Folder, stamps: Stamps, prefix: str, found: list[str]) -> None:
        names, descriptor, lstat = folder.names(), folder.descriptor, os.lstat
        for name in stamps.keys() - names:
            self._forget(stamps, prefix, name)
        for name in names:
            status, known = lstat(name, dir_fd=descriptor), stamps.get(name)
            if known == (status.st_ino, status.st_ctime_ns):
                continue
            if isinstance(known, dict) and stat.S_ISDIR(status.st_mode):
                with folder.enter(name) as inner:
                    self._scan(inner, known, f"{prefix}{name}/", found)
            else:
                self._forget(stamps, prefix, name)
                found.append(prefix + name)

    def _forget(self, stamps: Stamps, prefix: str, name: str) -> None:
        self.intact.pop(prefix + name, None)
        if isinstance(inner := stamps.pop(name, None), dict):
            for each in list(inner):
                self._forget(inner, f"{prefix}{name}/", each)

    def sync(self, top: Folder, tree: Tree, extras: Mapping[str, Entry], *, restore: bool, verify: bool) -> None:
        """Write the tree's files and links and, with `restore`, the extras that they leave room for.

        The caller has just called `changed_entries`, and removed those that may not stay. `verify` checks contents too.
        """
        own: dict[str, Entry] = {path: Link(target) for path, target in tree.links.items()}
        own.update(tree.hashes.items())
        wanted = {**extras, **own}
        stale = {path for path, entry in self.intact.items() if wanted.get(path, False) != entry}
        if self._modes != tree.modes:
            stale.update(path for path, _ in self._modes.items() ^ tree.modes.items() if path in tree)
        if verify:
            stale.update(self._altered(top, self._stamps, ""))
        self._modes, self.backdated = tree.modes, False
        self._drop(top, self._stamps, "", _nested(stale & self.intact.keys()))
        self._write(top, self._stamps, "", _nested(own.keys() - self.intact.keys()), own, tree)
        if restore:
            self._write(top, self._stamps, "", _nested(extras.keys() - self.intact.keys()), extras, None)
        self._prune(top, self._stamps, "")

    def _altered(self, folder: Folder, stamps: Stamps, prefix: str) -> list[str]:
        """List the files whose content is wrong. On tmpfs, a write through a memory map moves no time."""
        found = []
        for name, known in stamps.items():
            if isinstance(known, dict):
                with folder.enter(name) as inner:
                    found += self._altered(inner, known, f"{prefix}{name}/")
            elif not _holds(folder, name, self.intact[prefix + name]):
                found.append(prefix + name)
        return found

    def _drop(self, folder: Folder, stamps: Stamps, prefix: str, plan: Stamps) -> None:
        for name, below in plan.items():
            if isinstance(stamps[name], dict):
                self.intact.pop(prefix + name, None)
                with folder.enter(name) as inner:
                    self._drop(inner, stamps[name], f"{prefix}{name}/", below)
            else:
                folder.remove(name)
                self._forget(stamps, prefix, name)

    def _write(
        self, folder: Folder, stamps: Stamps, prefix: str, plan: Stamps, entries: Mapping[str, Entry], tree: Tree | None
    ) -> None:
        """Write the planned entries.

        A tree's entries replace whatever is in their way, and extras are skipped there.
        """
        for name, below in plan.items():
            path = prefix + name
            is_folder = bool(below) or entries[path] is None
            if name in stamps and not (is_folder and isinstance(stamps[name], dict)):
                if tree is None:
                    continue
                self._forget(stamps, prefix, name)
            if is_folder:
                with folder.make(name) as inner:
                    self._write(inner, stamps.setdefault(name, {}), f"{path}/", below, entries, tree)
                if not below:
                    self.intact[path] = None
                continue
            entry = entries[path]
            try:
                _place(folder, name, path, entry, tree)
            except FileExistsError:
                folder.remove(name)
                _place(folder, name, path, entry, tree)
            with suppress(FileNotFoundError):
                status = folder.status(name)
                stamps[name], self.intact[path] = (status.st_ino, status.st_ctime_ns), entry
                self._written.append((stamps, name))
                self.backdated |= isinstance(entry, Copy)

    def _prune(self, top: Folder, stamps: Stamps, prefix: str) -> None:
        """Remove the folders that were only there for files that have gone."""
        for name in [name for name, known in stamps.items() if type(known) is dict]:
            self._prune(top, stamps[name], f"{prefix}{name}/")
            if not stamps[name] and prefix + name not in self.intact:
                del stamps[name]
                with top.enter(prefix) as parent, suppress(OSError):  # Ignored files may still be in it.
                    os.rmdir(name, dir_fd=parent.descriptor)

    def wait_for_clock_tick(self, clock: Folder) -> None:
        """Wait for the file system's clock to tick, because a change within the tick of a write would not show.

        Where it ticks too slowly, the files of the last tick count as changed from now on.
        """
        written, self._written = self._written, []
        newest = max((stamps[name][1] for stamps, name in written), default=0)
        for attempt in range(8 if written else 0):
            os.utime(clock.descriptor)
            if os.fstat(clock.descriptor).st_ctime_ns > newest:
                return
            time.sleep(attempt / 2000)
        for stamps, name in written:
            if stamps[name][1] == newest:
                stamps[name] = _UNSURE


def _nested(paths: Iterable[str]) -> Stamps:
    top: Stamps = {}
    for path in sorted(paths):
        level = top
        for name in path.split("/"):
            if name in ("", ".", ".."):
                raise ValueError(f"{path} is outside the workspace")
            level = level.setdefault(name, {})
    return top


def _holds(folder: Folder, name: str, entry: Entry) -> bool:
    if isinstance(entry, Link):
        return True  # A link cannot be changed in place.
    if (content := folder.read(name, _LARGEST_COMPARED)) is None:
        return False
    if isinstance(entry, Copy):
        with suppress(OSError), io.FileIO(entry.source) as source:
            return source.readall() == content
    return entry == (content_hash(content) if isinstance(entry, str) else content)


def _place(folder: Folder, name: str, path: str, entry: Entry, tree: Tree | None) -> None:
    if isinstance(entry, Link):
        os.symlink(entry.target, name, dir_fd=folder.descriptor)
    elif isinstance(entry, Copy):
        _copy(folder, name, entry)
    elif isinstance(entry, bytes):
        folder.write(name, entry, 0o644)
    elif tree is not None:
        content = tree[path]
        folder.write(name, content, tree.mode(path, content))


def _copy(folder: Folder, name: str, entry: Copy) -> None:
    try:
        descriptor = os.open(entry.source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return  # Its owner may have removed it since it was listed.
    with os.fdopen(descriptor, "rb", buffering=0) as source, os.fdopen(folder.create(name), "wb") as target:
        shutil.copyfileobj(source, target)
        target.flush()
        os.fchmod(target.fileno(), entry.mode)
        os.utime(target.fileno(), ns=(entry.modified, entry.modified))
