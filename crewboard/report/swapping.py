"""Changing several of a user's files: all of them, or none."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..board import content_hash
from ..errors import CrewError
from ..workspace.tree import new_file_mode


@dataclass(frozen=True)
class Swap:
    path: str
    before: str | None
    after: str | None
    """`before` and `after` are content hashes, or None where there is no file."""
    mode: int | None = None

    def reversed(self) -> "Swap":
        return Swap(self.path, self.after, self.before, self.mode)


def require_plain_path(path: str) -> str:
    """Return a run's path, unless it leads out of the user's folder or into git's own files."""
    parts = PurePosixPath(path).parts
    if not parts or path.startswith("/") or any(part.lower() in ("..", ".git") for part in parts):
        raise CrewError(f"the run names a path that may not be written: {path!r}")
    return path


def file_at(root: Path, path: str) -> Path:
    """Return where a run's path lies in the user's folder."""
    parts = PurePosixPath(require_plain_path(path)).parts
    for depth in range(1, len(parts) + 1):
        if (step := root.joinpath(*parts[:depth])).is_symlink():
            raise CrewError(f"{step} is a symbolic link, and nothing is written through one")
    return root.joinpath(*parts)


def hash_of(file: Path) -> str | None:
    return content_hash(file.read_bytes()) if file.is_file() else None


def swap_all(root: Path, swaps: Sequence[Swap], content: Callable[[str], bytes]) -> None:
    """Make all the swaps, or none. Both versions of each file are staged first, so a rollback takes only renames."""
    with tempfile.TemporaryDirectory(prefix=".crew-apply-", dir=root) as name:
        staging = Path(name)
        for number, swap in enumerate(swaps):
            for side, wanted in (("before", swap.before), ("after", swap.after)):
                if wanted:
                    _stage(staging / f"{side}-{number}", content(wanted), wanted, swap)
        # Removals come first, as a file may give way to a folder of its name, and the reverse.
        order = sorted(range(len(swaps)), key=lambda number: swaps[number].after is not None)
        begun: list[int] = []
        made: list[Path] = []
        try:
            for number in order:
                begun.append(number)
                file = root / swaps[number].path
                made += [folder for folder in reversed(file.parents) if not folder.is_dir()]
                _put(file, staging / f"after-{number}" if swaps[number].after else None)
        except BaseException:
            for number in reversed(begun):
                swap = swaps[number]
                if hash_of(root / swap.path) != swap.before:
                    _put(root / swap.path, staging / f"before-{number}" if swap.before else None)
            remove_empty(made)
            raise


def remove_empty(folders: Sequence[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _stage(file: Path, content: bytes, wanted: str, swap: Swap) -> None:
    if content_hash(content) != wanted:
        raise CrewError(f"the journal's copy of {swap.path} is damaged")
    with file.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    if swap.mode is not None:
        file.chmod(swap.mode & 0o7777)
    elif new_file_mode(content) & 0o100:
        readable = file.stat().st_mode & 0o777  # The user's umask has had its say in this.
        file.chmod(readable | (readable & 0o444) >> 2)


def _put(file: Path, staged: Path | None) -> None:
    if not staged:
        file.unlink()
        return
    if file.is_dir():
        remove_empty([file, *(inner for inner in file.rglob("*") if inner.is_dir())])
    file.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(file)
