"""Finding a project's tokens before a run shows any of its text."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ..board import Board
from ..board.messages import Started
from ..board.token_search import find_tokens
from ..workspace import Tree
from ..workspace.encoding import decode

# These limit the search of files that are not journalled, so that a large build folder does not delay every start.
LARGEST_FILE = 1_000_000
MOST_BYTES = 30_000_000
MOST_ENTRIES = 20_000

_INSTALLED = {"node_modules", "site-packages", "__pycache__", ".git", ".tox", ".nox"}
_MARKS_OF_INSTALLED = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


def paths_with_tokens(tree: Tree) -> tuple[str, ...]:
    """Return the paths of the files that hold a token."""
    return tuple(path for path in tree if find_tokens(_text(tree[path]), path))


def learn_tokens(board: Board, started: Started) -> None:
    """Teach the board's masks the tokens of the run's project. Call it before a process posts anything."""
    board.masks.salt_with(started.base)
    if not (repo := started.repo):
        return
    for path in repo.with_tokens:
        for hashed in filter(None, [started.base.get(path), (started.change or {}).get(path)]):
            board.masks.learn(_text(board.journal.get(hashed)), path=path)
    # Each list has its own allowance, so that build output cannot crowd out a secrets file.
    for listed in (repo.withheld, repo.ignored):
        for path, content in _contents(Path(repo.path).resolve(), listed):
            board.masks.learn(_text(content), path=path)


def _text(content: bytes) -> str:
    """Return a file's text, or nothing if it is binary. Most files are ASCII, which needs no guess at an encoding."""
    return decode(content) or ""


def _contents(root: Path, listed: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each regular file at or under the listed paths, within the limits."""
    left = MOST_BYTES
    for path, status in islice(_entries(root, listed), MOST_ENTRIES):
        if stat.S_ISREG(status.st_mode) and status.st_size <= min(LARGEST_FILE, left):
            try:
                content = (root / path).read_bytes()
            except OSError:
                continue  # What we cannot read, no agent can.
            left -= len(content)
            yield path, content


def _entries(root: Path, listed: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Walk the listed paths, but not through links or into installed packages.

    Shallow files come first, as settings are seldom deep.
    """
    paths = (path.rstrip("/") for path in listed)
    waiting = deque(path for path in paths if not _lies_behind_a_link(root / path))
    while waiting:
        path = waiting.popleft()
        try:
            status = (root / path).lstat()
            if stat.S_ISDIR(status.st_mode) and not _is_installed(root / path):
                waiting += sorted(f"{path}/{entry.name}" for entry in (root / path).iterdir())
        except OSError:
            continue
        yield path, status


def _lies_behind_a_link(path: Path) -> bool:
    return path.parent != Path(os.path.realpath(path.parent))


def _is_installed(folder: Path) -> bool:
    return folder.name in _INSTALLED or any((folder / mark).exists() for mark in _MARKS_OF_INSTALLED)
