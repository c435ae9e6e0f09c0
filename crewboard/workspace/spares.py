"""Laying a tree out for one command. A large one takes the folders that an earlier command provably left untouched.

The proof is each file's hash, and each entry's change time, which the kernel moves with any change to its mode, owner,
links or attributes, and which no command can set. On tmpfs, a write through a memory map would not move it.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..board.journal import content_hash
from .tree import Tree

FEWEST_FILES = 200
"""A smaller tree is written about as quickly as it is checked."""

Stamps = dict[str, tuple[int, int]]
"""The inode and change time of a folder, and of all that is in it."""


@dataclass(frozen=True)
class _Spare:
    home: tempfile.TemporaryDirectory[str]
    """Holds the folders, out of any command's sight. It is removed at exit, if not before."""
    files: dict[str, tuple[str, int | None]]
    """The hash and mode of each file in them."""


# Each command takes one and leaves one, so there are never more than have run at once.
_spares: dict[int, list[_Spare]] = defaultdict(list)
"""By process, as one that is forked must not take its parent's."""


@contextmanager
def laid_out(tree: Tree, workspace: Path, *, reuse: bool) -> Iterator[None]:
    """Fill the empty `workspace` with exactly the tree. With `reuse`, the command must be wholly gone by the end."""
    if not reuse or len(tree) < FEWEST_FILES:
        tree.write(workspace)
        yield
        return
    files = {path: (digest, tree.modes.get(path)) for path, digest in tree.hashes.items()}
    tree.write(workspace, _take(files, workspace))
    before = {name: _stamps(f"{workspace}/{name}") for name in {path.split("/")[0] for path in tree if "/" in path}}
    provable = _clock_passes(max((at for each in before.values() for _, at in each.values()), default=0), workspace)
    yield
    if provable:
        _keep(files, workspace, before)


def _take(files: dict[str, tuple[str, int | None]], workspace: Path) -> set[str]:
    """Move a spare's folders in, without what is not wanted. Returns the files that are then in place."""
    try:
        spare = _spares[os.getpid()].pop()
    except IndexError:
        return set()
    with spare.home as home:
        wanted = [path for path, version in spare.files.items() if files.get(path) == version]
        present = {path for path in wanted if _holds(f"{home}/{path}", files[path][0])}
        moved = set()
        with suppress(OSError):  # A cleaner of temporary files may have been at work.
            for path in spare.files.keys() - present:
                Path(home, path).unlink()
                with suppress(OSError):
                    for folder in Path(path).parents[:-1]:
                        Path(home, folder).rmdir()
            for folder in list(Path(home).iterdir()):
                folder.rename(workspace / folder.name)
                moved.add(folder.name)
    return {path for path in present if path.split("/")[0] in moved}


def _holds(file: str, digest: str) -> bool:
    try:
        opened = os.open(file, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            pieces = []
            while piece := os.read(opened, 1 << 16):
                pieces.append(piece)
        finally:
            os.close(opened)
    except OSError:
        return False
    return content_hash(b"".join(pieces)) == digest


def _keep(files: dict[str, tuple[str, int | None]], workspace: Path, before: dict[str, Stamps]) -> None:
    with suppress(OSError):
        home = tempfile.TemporaryDirectory(prefix="crew-", dir=workspace.parent.parent, ignore_cleanup_errors=True)
        kept = {name for name, stamps in before.items() if _untouched(stamps)}
        for name in kept:
            (workspace / name).rename(Path(home.name, name))
        spare = _Spare(home, {path: each for path, each in files.items() if path.split("/")[0] in kept})
        _spares[os.getpid()].append(spare)


def _stamps(top: str) -> Stamps:
    paths, folders = [top], [top]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                paths.append(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> tuple[int, int]:
    status = os.lstat(path)
    return status.st_ino, status.st_ctime_ns


def _untouched(stamps: Stamps) -> bool:
    """A new entry changes its folder. Folders come before their content, so no link is ever followed."""
    try:
        return all(_stamp(path) == stamp for path, stamp in stamps.items())
    except OSError:
        return False


def _clock_passes(moment: int, folder: Path) -> bool:
    """Wait for the file system's clock to tick, as a change within the same tick would not show. Some are too slow."""
    for _ in range(10):
        os.utime(folder)
        if folder.stat().st_ctime_ns > moment:
            return True
        time.sleep(0.002)
    return False
