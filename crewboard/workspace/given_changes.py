"""Reading the change that somebody else made: from a repository's working tree and history, or from a diff."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Mistake, UsageError
from .git import LINK, SUBMODULE, GitError, git
from .secret_files import holds_secret, is_secret
from .temporary import temporary_folder
from .tree import Tree

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:(\w+)")


@dataclass(frozen=True)
class Change:
    before: Tree
    files: dict[str, str | None]
    """Maps each path to the hash of its new content, or to None if it is deleted."""
    unjudged: list[str] = field(default_factory=list)
    """The changed paths that are left out of the change, because they are links or may hold secrets."""


def find_base(root: Path, ref: str | None) -> str | None:
    """Return the commit at which the checked-out branch left `ref` (by default HEAD), or None without commits."""
    try:
        git(root, "rev-parse", "--git-dir")
    except GitError as error:
        raise UsageError(f"cannot tell what has changed in {root}: {error}", "give the change with --diff") from None
    commit = _git_output(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref or 'HEAD'}^{{commit}}")
    if ref is not None and not (ref and commit):
        hint = "name a branch, tag or commit; a shallow clone has to fetch it first"
        raise UsageError(f"there is no commit {ref!r} in {root}", hint)
    return commit and (_git_output(root, "merge-base", commit, "HEAD") or commit)


def head_of(root: Path) -> str | None:
    """Return the commit that is checked out, or None if the folder is in no repository or that has no commit."""
    return _git_output(root, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")


def messages_since(root: Path, commit: str) -> str:
    """Return the messages of the later commits that touch this folder, oldest first."""
    return _git_output(root, "log", "--reverse", "--no-merges", "--format=%B", f"{commit}..HEAD", "--", ".") or ""


def _git_output(root: Path, *arguments: str) -> str | None:
    try:
        return git(root, *arguments).decode(errors="replace").strip()
    except (GitError, ValueError):
        return None


def change_since(root: Path, now: Tree, commit: str | None, keys: Iterable[str] = ()) -> Change:
    """Compare the snapshot `now` with a commit. `git diff` would run the repository's filters, so it is not used."""
    listing = git(root, "ls-tree", "-r", "-z", commit).split(b"\0") if commit else []
    entries = {os.fsdecode(line.split(b"\t", 1)[1]): line.split(b"\t", 1)[0].split() for line in listing if line}
    modules = tuple(f"{path}/" for path, (mode, _, _) in entries.items() if mode == SUBMODULE)
    blobs = {path: blob.decode() for path, (mode, _, blob) in entries.items() if mode not in (SUBMODULE, LINK)}
    sparse = {os.fsdecode(line[2:]) for line in git(root, "ls-files", "-t", "-z").split(b"\0") if line[:1] == b"S"}

    def differs(path: str) -> bool:
        if path in now:
            return blob_id(now[path], blobs[path]) != blobs[path]
        # A file that is there, but not in the snapshot, is a secret, a cache or too large.
        return path not in sparse and not ((root / path).is_file() and path not in now.links)

    try:
        old = {path: git(root, "cat-file", "blob", blobs[path]) for path in filter(differs, blobs)}
    except GitError as error:
        raise UsageError(f"cannot read the commit {commit}: {error}", "fetch it whole") from None
    old = {path: _as_checked_out(content, now.get(path)) for path, content in old.items()}
    secret = {path for path, content in old.items() if is_secret(path, content) or holds_secret(path, content, keys)}
    hashes = {path: hashed for path, hashed in now.hashes.items() if path in blobs or path.startswith(modules)}
    hashes |= {path: now.store_bytes(content) for path, content in old.items() if path not in {*secret, *now.links}}
    modes = {path: int(entries[path][0], 8) & 0o777 for path in old} | dict(now.modes)
    known = {path: blob.decode() for path, (mode, _, blob) in entries.items() if mode == LINK}
    links = [
        path
        for path in {*known, *now.links}
        if not path.startswith(modules)
        if path not in known or blob_id(os.fsencode(now.links.get(path, "")), known[path]) != known[path]
    ]
    before = Tree(now.journal, hashes, modes, now.links)
    return Change(before, _differences(before.hashes, now.hashes), sorted({*secret, *links}))


def blob_id(content: bytes, like: str) -> str:
    """Return the id that git gives this content, in a repository whose ids are `like` that one."""
    return hashlib.new("sha1" if len(like) == 40 else "sha256", b"blob %d\0%b" % (len(content), content)).hexdigest()


def _as_checked_out(stored: bytes, present: bytes | None) -> bytes:
    """Undo what git does to a file as it stores it: it may change its line ends, or keep only a pointer to it."""
    if present is None:
        return stored
    if (pointer := _LFS_POINTER.match(stored)) and pointer[1].decode() == hashlib.sha256(present).hexdigest():
        return present
    return stored.replace(b"\n", b"\r\n") if b"\r\n" in present and b"\r" not in stored else stored


def change_from_diff(
    before: Tree, diff: bytes, name: str, keys: Iterable[str] = (), root: Path | None = None
) -> Change:
    """Apply a unified diff to a copy of the files. `name` is what an error calls it, and `root` the files' folder."""
    if not diff.strip():
        return Change(before, {})
    # A diff that was pasted or stored as JSON has often lost its last line end.
    diff += b"\n" * (not diff.endswith(b"\n"))
    # Git names files from the top of the repository, unless it was told `--relative`.
    place = (root and _git_output(root, "rev-parse", "--show-prefix")) or ""
    with temporary_folder() as top:
        folder = Path(top, place if os.fsencode(f"b/{place}") in diff else "")
        folder.mkdir(parents=True, exist_ok=True)
        before.write(folder)
        try:
            git(top, "init", "--quiet", "--template=")  # Or git would look for a repository further up.
            git(folder, "apply", "--whitespace=nowarn", feed=diff)
        except GitError as error:
            raise _apply_error(folder, diff, name, error) from None
        found = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
        found = {path: file for path, file in found.items() if not path.startswith(".git/")}
        links = [path for path, file in found.items() if file.is_symlink()]
        contents = {path: file.read_bytes() for path, file in found.items() if path not in links and file.is_file()}
        changed = {path: content for path, content in contents.items() if content != before.get(path)}
        modes = {path: stat.S_IMODE(found[path].stat().st_mode) for path in changed}
    secret = [
        path for path, content in changed.items() if is_secret(path, content) or holds_secret(path, content, keys)
    ]
    files: dict[str, str | None] = dict.fromkeys(path for path in before if path not in contents)
    files |= {path: before.store_bytes(content) for path, content in changed.items() if path not in secret}
    return Change(Tree(before.journal, before.hashes, {**before.modes, **modes}, before.links), files, secret + links)


def _apply_error(folder: Path, diff: bytes, name: str, error: GitError) -> UsageError:
    try:
        git(folder, "apply", "--check", "--reverse", feed=diff)
    except GitError:
        cause = str(error).removeprefix("error: ")
        hint = "it must be a unified diff, without colours, against the files as they are, line ends included"
        return UsageError(f"{name} does not apply: {cause}", hint)
    return UsageError(f"{name} does not apply, as it has been applied already", "leave --diff out, or use --base")


def _differences(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    return {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}


def require_usable(change: Change, what: str) -> None:
    """Raise `UsageError` if there is nothing to judge, or if a path of the change cannot be part of a run."""
    if not change.files:
        beside = f", other than to {change.unjudged[0]}, which cannot be judged" if change.unjudged else ""
        raise UsageError(f"there is no change {what}{beside}", "name one with --base REF or --diff FILE")
    try:
        change.before.overlay(change.files)
    except Mistake as mistake:
        raise UsageError(f"the change cannot be judged: {mistake}") from None
