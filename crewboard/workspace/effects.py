"""What a command changed in a checkout, as the difference from the tree that it was given."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..board.journal import content_hash
from .ignoring import Untracked
from .nofollow import Folder
from .paths import MAX_PATH_BYTES
from .secret_files import is_secret
from .snapshots import MAX_COPIED_BYTES
from .tree import MAX_FILE_BYTES, Tree

MAX_WRITTEN_FILES = 2000
MAX_WRITTEN_BYTES = 100_000_000
_LINK = "A symbolic link cannot be made, changed or removed."


@dataclass(frozen=True)
class Effects:
    files: dict[str, str | None] = field(default_factory=dict)
    """Each changed path, with the hash of its content in the tree's journal or with None if it was removed."""
    refused: dict[str, str] = field(default_factory=dict)
    """What cannot be kept and is undone, with the reason. A file whose mode alone is undone may be in `files` too."""


def loose_files(top: Folder, paths: Iterable[str], untracked: Untracked) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every file and link at or below these paths, unless it is ignored or generated."""
    pending = sorted(paths, reverse=True)
    while pending:
        path = pending.pop()
        parent, _, name = path.rpartition("/")
        with top.enter(parent) as folder:
            status = folder.status(name)
            if untracked.covers(path, is_folder=stat.S_ISDIR(status.st_mode)):
                continue
            if stat.S_ISDIR(status.st_mode) and len(path) <= MAX_PATH_BYTES:
                with folder.enter(name) as inner:
                    pending += sorted((f"{path}/{each}" for each in inner.names()), reverse=True)
                continue
        yield path, status


def read_effects(
    top: Folder, loose: Iterable[tuple[str, os.stat_result]], tree: Tree, intact: Mapping[str, object]
) -> Effects:
    """Compare the `loose` files with the tree. What is neither among them nor `intact` has been removed."""
    contents: dict[str, bytes] = {}
    refused: dict[str, str] = {}
    seen: set[str] = set()
    size = 0
    for path, status in loose:
        seen.add(path)
        content, reason = _change(top, path, status, tree)
        if reason:
            refused[path] = reason
        if content is not None:
            contents[path], size = content, size + len(content)
        if len(contents) + len(refused) > MAX_WRITTEN_FILES or size > MAX_WRITTEN_BYTES:
            return _too_much([*contents, *refused])
    refused |= dict.fromkeys(tree.links.keys() - intact.keys() - seen, _LINK)
    undone = tuple(f"{path}/" for path in refused)
    removed = sorted(path for path in tree.hashes.keys() - intact.keys() - seen if not path.startswith(undone))
    refused |= tree.refusals([path for path in contents if path not in tree], removed)
    kept = {path: content for path, content in contents.items() if path in tree or path not in refused}
    hashes = dict(zip(kept, tree.journal.put(kept.values()), strict=True)) if kept else {}
    shown = {path.encode(errors="backslashreplace").decode(): reason for path, reason in sorted(refused.items())}
    return Effects({**dict.fromkeys(removed), **hashes}, shown)


def _change(top: Folder, path: str, status: os.stat_result, tree: Tree) -> tuple[bytes | None, str]:
    """Return a file's content if that has changed, and the reason for undoing anything about it."""
    if stat.S_ISLNK(status.st_mode):
        parent, _, name = path.rpartition("/")
        with top.enter(parent) as folder:
            return None, "" if os.readlink(name, dir_fd=folder.descriptor) == tree.links.get(path) else _LINK
    if path in tree.links:
        return None, _LINK
    if stat.S_ISDIR(status.st_mode):
        return None, "Its path is too long."
    if not stat.S_ISREG(status.st_mode):
        return None, "Only regular files can be kept."
    content = top.read(path, MAX_COPIED_BYTES if path in tree else MAX_FILE_BYTES)
    same = content is not None and content_hash(content) == tree.hashes.get(path)
    if status.st_size > MAX_FILE_BYTES and not same:
        return None, f"It has {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}."
    if content is None:
        return None, "It cannot be read."
    if path not in tree and is_secret(path, content):
        return None, "It may hold secrets, so it cannot be delivered."
    # As for git, the only part of a mode that counts is whether the file is executable.
    allowed = {tree.mode(path, each) & stat.S_IXUSR for each in (content, tree[path])} if path in tree else None
    moved = allowed is not None and status.st_mode & stat.S_IXUSR not in allowed
    return None if same else content, "The mode of an existing file cannot be changed." if moved else ""


def _too_much(paths: list[str]) -> Effects:
    """Refuse all of it, because keeping a part could keep a move's removals without its new files."""
    ((busiest, _),) = Counter(path.partition("/")[0] for path in paths).most_common(1)
    reason = (
        f"The command wrote more than {MAX_WRITTEN_FILES:,} files or {MAX_WRITTEN_BYTES // 10**6} MB, so none of its "
        "changes is kept. Put build output and installed packages in $TMPDIR."
    )
    return Effects(refused={busiest.encode(errors="backslashreplace").decode(): reason})
