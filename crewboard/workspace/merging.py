"""A three-way merge of files, which git does in a repository that is made for the purpose."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from .git import git
from .temporary import temporary_folder

Files = Mapping[str, bytes]

# Git sees only some of a folder's files, and so cannot tell whether the folder itself has moved.
_SETTINGS = ("-c", "user.name=crew", "-c", "user.email=crew@merge.invalid", "-c", "merge.directoryRenames=false")
# The files are merged as they are, whatever a `.gitattributes` among them says.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !merge\n"
_CONFLICT = re.compile(rb"^<{7} HEAD.*?\n(.*?)^={7}\r?\n.*?^>{7} theirs.*?\n", re.MULTILINE | re.DOTALL)


class MergeConflict(Exception):
    def __init__(self, places: list[str]) -> None:
        """Each place is a path of ours, with a line if the conflict has one."""
        super().__init__(", ".join(places))
        self.places = places


def three_way(base: Files, ours: Files, theirs: Files) -> dict[str, bytes]:
    """Return the files with both sides' changes, renames included. Raises `MergeConflict` or `GitError`."""
    with temporary_folder() as folder:
        git(folder, "init", "--quiet", "--template=")
        (folder / ".git/info").mkdir()
        (folder / ".git/info/attributes").write_text(_ATTRIBUTES, encoding="utf-8")
        start = _commit(folder, base)
        git(folder, "branch", "theirs", _commit(folder, theirs))
        git(folder, "reset", "--quiet", "--hard", start)
        _commit(folder, ours)
        git(folder, *_SETTINGS, "merge", "--quiet", "--no-edit", "theirs", fails_with=2)
        if unmerged := _paths(git(folder, "diff", "--name-only", "--diff-filter=U", "-z")):
            raise MergeConflict([place for path in unmerged for place in _places(folder, path)])
        return {path: (folder / path).read_bytes() for path in _paths(git(folder, "ls-files", "-z"))}


def _commit(folder: Path, files: Files) -> str:
    git(folder, "rm", "-r", "--quiet", "--force", "--ignore-unmatch", ".")
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    git(folder, "add", "--all", "--force")
    git(folder, *_SETTINGS, "commit", "--quiet", "--allow-empty", "--message", "A version")
    return git(folder, "rev-parse", "HEAD").decode().strip()


def _paths(listing: bytes) -> list[str]:
    return list(dict.fromkeys(os.fsdecode(path) for path in listing.split(b"\0") if path))


def _places(folder: Path, path: str) -> list[str]:
    """Give each conflict's line as our own file counts them, without the markers and the other side's lines."""
    marked = (folder / path).read_bytes() if (folder / path).is_file() else b""
    befores = (_CONFLICT.sub(rb"\1", marked[: found.start()]) for found in _CONFLICT.finditer(marked))
    lines = [before.count(b"\n") + 1 for before in befores]
    return [f"{path}:{line}" for line in lines] or [path]
