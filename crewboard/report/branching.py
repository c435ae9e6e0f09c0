"""`crew apply --branch`: a run's change as a commit on a new branch, made without the working tree or the index."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import CrewError, UsageError
from ..workspace.git import LINK, SUBMODULE, GitError, git
from ..workspace.given_changes import blob_id
from ..workspace.merging import MergeConflict, three_way
from ..workspace.temporary import temporary_folder
from .applying import require_applicable
from .commit_message import commit_message
from .diffs import Change, changes
from .lineage import Lineage
from .swapping import require_plain_path
from .words import listed

_SUBJECTS_READ = 50
_DEFAULT_IDENTITY = {"NAME": "crewboard", "EMAIL": "crewboard@localhost"}


@dataclass(frozen=True)
class Branch:
    commit: str
    parent: str
    subject: str
    files: dict[str, str]
    """This maps each path to `added`, `changed` or `deleted`."""
    warnings: list[str]


class _Repository:
    """Runs git in the user's repository, with their own name, line ends and filters, but on a separate index."""

    def __init__(self, root: Path, index: Path) -> None:
        self.root = root
        elsewhere = ("GIT_DIR", "GIT_WORK_TREE")
        self.variables = {name: value for name, value in os.environ.items() if name not in elsewhere}
        self.variables["GIT_INDEX_FILE"] = str(index)

    def raw(self, *arguments: str, feed: bytes = b"") -> bytes:
        return git(self.root, *arguments, feed=feed, variables=self.variables)

    def __call__(self, *arguments: str, feed: bytes = b"") -> str:
        return os.fsdecode(self.raw(*arguments, feed=feed)).removesuffix("\n")

    def answer(self, *arguments: str) -> str:
        """Return the output, or nothing if the command fails."""
        with suppress(GitError, ValueError):
            return self(*arguments)
        return ""

    def blob(self, path: str, content: bytes, committed: str | None, *, store: bool = False) -> str:
        """Return the id under which git keeps a file. As with `git add`, one that was committed with CRLF keeps it."""
        keeps_crlf = committed and b"\r\n" in content and b"\r\n" in self.raw("cat-file", "blob", committed)
        how = "--no-filters" if keeps_crlf else f"--path={path}"
        return self("hash-object", *["-w"] * store, how, "--stdin", feed=content)


def commit_to_branch(work: Lineage, record: Mapping[str, Any], name: str, *, force: bool = False) -> Branch:
    """Commit the change on top of the commit that the run began on. No hook sees it, as one might run its code."""
    require_applicable(work, record, force=force)
    if not (began := work.boards[-1].started.repo):
        raise UsageError("the run had no --repo, so there is no commit to branch from", "copy it with --to DIR")
    if not Path(began.path).is_dir():
        raise UsageError(f"{began.path} is no longer a folder", "copy the work with --to DIR")
    with temporary_folder() as scratch:
        repository = _Repository(Path(began.path), Path(scratch, "index"))
        # A run of the first release did not record its commit.
        parent = repository.answer("rev-parse", "--verify", "--quiet", f"{began.head or 'HEAD'}^{{commit}}")
        if not parent:
            why = f"no longer has the commit {began.head[:12]}" if began.head else "has no commit to branch from"
            raise UsageError(f"{began.path} {why}", "leave --branch out to change the files themselves")
        if name.startswith("-") or repository.answer("check-ref-format", "--branch", name) != name or not name:
            raise UsageError(f"{name!r} cannot be the name of a branch")
        if repository.answer("rev-parse", "--verify", "--quiet", f"refs/heads/{name}"):
            raise UsageError(f"there is a branch {name} already", "choose another name")
        try:
            return _commit(repository, work, record, name, parent)
        except GitError as error:
            raise CrewError(f"no branch was made: {error}") from None


def _commit(repository: _Repository, work: Lineage, record: Mapping[str, Any], name: str, parent: str) -> Branch:
    listing = [line.split("\t", 1) for line in repository("ls-tree", "-r", "-z", parent).split("\0") if line]
    modes, blobs = ({path: facts.split()[column] for facts, path in listing} for column in (0, 2))
    prefix, entries, files = repository("rev-parse", "--show-prefix"), [], {}
    foreign = tuple(f"{path}/" for path, mode in modes.items() if mode.encode() in (SUBMODULE, LINK))
    # Removals come first, as a file may give way to a folder of its name.
    for change in sorted(changes(work), key=lambda each: each.after is not None):
        path = require_plain_path(change.path)
        if f"{path}/".startswith(foreign):
            raise CrewError(f"no branch was made, as {path} lies in a submodule or behind a link", "leave --branch out")
        content = _without_uncommitted_edits(repository, change, blobs.get(path))
        blob = None if content is None else repository.blob(path, content, blobs.get(path), store=True)
        if blob != blobs.get(path):
            mode = modes.get(path) or ("100755" if change.mode & 0o100 else "100644")
            entries.append(f"{mode if blob else 0} {blob or blobs[path]}\t{prefix}{path}\0")
            files[path] = "deleted" if not blob else "changed" if path in blobs else "added"
    if not entries:
        raise CrewError(f"no branch was made, as the commit {parent[:12]} has all of the run's changes already")
    repository("read-tree", parent)
    repository("update-index", "-z", "--index-info", feed=os.fsencode("".join(entries)))

    warnings = []
    if uncommitted := _uncommitted(repository, work, blobs, foreign):
        warnings.append(
            f"the run was checked with uncommitted changes that the branch does not have: {listed(uncommitted)}"
        )
    if not (repository.answer("var", "GIT_AUTHOR_IDENT") and repository.answer("var", "GIT_COMMITTER_IDENT")):
        repository.variables |= {
            f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in _DEFAULT_IDENTITY.items()
        }
        warnings.append(
            "git does not know your name, so crewboard is the author; git commit --amend --reset-author changes that"
        )
    subjects = repository("log", "--no-merges", "--no-show-signature", f"-{_SUBJECTS_READ}", "--format=%s", parent)
    message = commit_message(work, record, subjects.splitlines(), list(files))
    signing = ["-S"] * (repository.answer("config", "--type=bool", "commit.gpgSign") == "true")
    commit = repository("commit-tree", *signing, repository("write-tree"), "-p", parent, feed=message.encode())
    repository("update-ref", "-m", f"crew apply: {record['id']}", f"refs/heads/{name}", commit, "")
    return Branch(commit, parent, message.partition("\n")[0], dict(sorted(files.items())), warnings)


def _without_uncommitted_edits(repository: _Repository, change: Change, committed: str | None) -> bytes | None:
    """Return a file with the run's change alone, and none of the edits that the user had yet to commit."""
    path = change.path
    versions = [
        None if each is None else repository.blob(path, each, committed) for each in (change.before, change.after)
    ]
    if committed in versions:
        return change.after
    own = (
        None
        if committed is None
        else repository.raw(
            "cat-file", "--filters", f"--path={repository('rev-parse', '--show-prefix')}{path}", committed
        )
    )
    base, ours, theirs = ({} if each is None else {path: each} for each in (change.before, own, change.after))
    try:
        return three_way(base, ours, theirs).get(path)
    except MergeConflict as conflict:
        raise CrewError(
            f"no branch was made, as the change builds on work that was not committed, at {listed(conflict.places)}",
            "leave --branch out to change the files themselves, and commit both together",
        ) from None


def _uncommitted(
    repository: _Repository, work: Lineage, blobs: Mapping[str, str], foreign: tuple[str, ...]
) -> list[str]:
    """List the files that the run found otherwise than its commit has them. `foreign` are links and submodules."""
    began = work.boards[-1].started.repo
    unseen = (*foreign, *(f"{path}/" for path in (*began.withheld, *began.ignored))) if began else foreign

    def is_committed(path: str, hashed: str | None) -> bool:
        if not (hashed and (blob := blobs.get(path))):
            return not hashed and path not in blobs
        content = work.content(hashed)
        return blob_id(content, blob) == blob or repository.blob(path, content, blob) == blob

    paths = [path for path in sorted({*work.before, *blobs}) if not f"{path}/".startswith(unseen)]
    differing = [path for path in paths if not is_committed(path, work.before.get(path))]
    # A change that was verified may have been committed already.
    return [path for path in differing if path not in work.after or not is_committed(path, work.after[path])]
