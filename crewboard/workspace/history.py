"""A `.git` of our own making, which has a project's history and none of its remotes, hooks, stash or settings."""

import os
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .git import SUBMODULE, GitError, git
from .mirror import Entry
from .temporary import temporary_folder

_CONFIG = """\
[core]
repositoryformatversion = {version}
filemode = true
[gc]
auto = 0
[user]
name = crew
email = crew@sandbox.invalid
"""


@dataclass(frozen=True)
class History:
    entries: dict[str, Entry] = field(default_factory=dict)
    """What a checkout holds under `.git`."""
    objects: tuple[Path, ...] = ()
    """The user's folders of objects, which the sandbox must be able to read."""
    problem: str = ""


def tracked_files(root: Path) -> set[str]:
    """List the files that git tracks under a folder, which are none if it is in no repository."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return set()
    try:
        return set(os.fsdecode(git(root, "ls-files", "-z", "--recurse-submodules")).split("\0")) - {""}
    except GitError:
        return set()


def read_history(root: Path, withheld: Container[str], commit: str | None = None) -> History:
    """Make a checkout's `.git` from a repository or worktree. A subfolder gets none, as the history holds the rest.

    With `commit`, that is checked out, and no branch, tag or staged file leads to anything later.
    """
    if not (root / ".git").exists():
        return History()
    try:
        return _history(root, withheld, commit)
    except (GitError, OSError) as error:
        return History(problem=str(error))


def _history(root: Path, withheld: Container[str], commit: str | None) -> History:
    facts = ("--show-toplevel", "--git-path", "objects", "--git-path", "shallow", "--show-object-format")
    top, store, shallow, algorithm = os.fsdecode(git(root, "rev-parse", *facts)).splitlines()
    borrowed = re.findall(rb"^alternate: (/.+)", git(root, "count-objects", "-v"), re.MULTILINE)
    objects = tuple((root / folder).resolve() for folder in (store, *map(os.fsdecode, borrowed)))
    # These become readable, and a repository from elsewhere could name any folder.
    if Path(top).resolve() != root or any(folder.name != "objects" for folder in objects):
        raise GitError(f"{root / '.git'} is not laid out as git lays it out")
    try:
        head = f"{commit}\n".encode() if commit else b"ref: " + git(root, "symbolic-ref", "HEAD")
    except GitError:
        head = git(root, "rev-parse", "HEAD")
    config = _CONFIG.format(version=int(algorithm != "sha1"))
    config += f"[extensions]\nobjectformat = {algorithm}\n" * (algorithm != "sha1")
    refs = ["refs/heads", "refs/tags", *[f"--merged={commit}"] * bool(commit)]
    files = {
        "HEAD": head,
        "config": config.encode(),
        "packed-refs": git(root, "for-each-ref", "--format=%(objectname) %(refname)", *refs),
        "objects/info/alternates": os.fsencode(objects[0]) + b"\n",
    }
    if (root / shallow).is_file():
        files["shallow"] = b"".join(re.findall(rb"^[0-9a-f]{40,64}\n", (root / shallow).read_bytes(), re.MULTILINE))
    listing = git(root, "ls-tree", "-r", "-z", commit) if commit else git(root, "ls-files", "--stage", "-z")
    staged = [line.split(b"\t", 1) for line in listing.split(b"\0") if line]
    entries: dict[str, Entry] = {".git/refs/heads": None, ".git/refs/tags": None}
    entries |= {f".git/{name}": content for name, content in (files | _index(files, staged, withheld)).items()}
    entries |= {os.fsdecode(path): None for facts, path in staged if facts.startswith(SUBMODULE)}
    return History(entries, objects)


def _index(files: dict[str, bytes], staged: list[list[bytes]], withheld: Container[str]) -> dict[str, bytes]:
    """Write the index anew, because the user's may be split or sparse, or name a file monitor."""
    if not staged:
        return {}
    with temporary_folder() as folder:
        for inner in ("refs", "objects"):
            (folder / ".git" / inner).mkdir(parents=True)
        for inner in ("HEAD", "config"):
            (folder / ".git" / inner).write_bytes(files[inner])
        git(folder, "update-index", "-z", "--index-info", feed=b"".join(b"\t".join(each) + b"\0" for each in staged))
        # Otherwise `git diff` would print each tracked secret as a file that was removed.
        if hidden := [path for facts, path in staged if not re.search(rb" [123]$", facts) and _within(path, withheld)]:
            git(folder, "update-index", "-z", "--skip-worktree", "--stdin", feed=b"\0".join(hidden) + b"\0")
        return {"index": (folder / ".git/index").read_bytes()}


def _within(raw: bytes, entries: Container[str]) -> bool:
    path = os.fsdecode(raw)
    while path and path not in entries:
        path = path.rpartition("/")[0]
    return bool(path)


def exclusions(paths: Iterable[str]) -> dict[str, Entry]:
    """Return the entry that makes git ignore these paths, whichever rule of the user's did so."""
    lines = ("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in sorted(paths) if "\n" not in path)
    return {".git/info/exclude": os.fsencode("".join(lines))}
