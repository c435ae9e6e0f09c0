"""`crew apply --merge`: a run's change, merged into files that have moved on, and tested before any is written."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..board import Board, SqliteJournal, content_hash
from ..board.journal import FILE_NAME
from ..board.messages import Opened
from ..engine.project import approved_set_up
from ..errors import CrewError, UsageError
from ..report import applying, open_board
from ..report.hearings import hearings
from ..report.lineage import Lineage
from ..report.swapping import Swap, file_at, hash_of
from ..report.words import listed, one_line
from ..workspace import Tree, snapshot
from ..workspace.git import GitError
from ..workspace.merging import MergeConflict, three_way
from . import start
from .options import Options
from .starting import GivenChange, known_secrets, prepare

TRIALS = "merges"
"""The folder, within a run's own, of the runs that tested its merges."""


@dataclass(frozen=True)
class Merge:
    receipt: applying.Receipt
    trial: Mapping[str, Any] | None
    """The run.json of the tests on the result, or None if there was nothing to change."""


async def merge(work: Lineage, record: Mapping[str, Any], folder: Path, *, force: bool = False) -> Merge:
    """Merge a run's change into the user's current files, test the result, and apply it.

    Raises `CrewError`, having changed nothing, on a conflict or if a test fails that does not without the change.
    """
    applying.require_applicable(work, record, force=force)
    if not record["repo"]:
        raise UsageError("the run had no --repo, so there is nothing to merge it into", "copy it with --to DIR")
    root = Path(record["repo"]).resolve()
    with closing(SqliteJournal(":memory:", create=True)) as scratch:
        now = snapshot(root, scratch, keys=known_secrets())
        changed = _merged(work, now, root, folder)
        earlier = {path: now[path] for path in changed if path in now}
    swaps = []
    for path, content in sorted(changed.items()):
        before, after = (None if each is None else content_hash(each) for each in (earlier.get(path), content))
        swaps.append(Swap(path, before, after, now.modes.get(path, work.boards[0].started.modes.get(path))))
    _require_unchanged(root, swaps)
    if not swaps:
        return Merge(applying.Receipt(str(root), [], []), None)

    trial = await _test_merge(work.boards[0], changed, root, folder)
    _require_unchanged(root, swaps)
    # Undoing needs both versions, and the run has seen neither.
    with closing(SqliteJournal(folder / FILE_NAME)) as journal:
        journal.put(content for content in (*earlier.values(), *changed.values()) if content is not None)
    return Merge(applying.carry_out(swaps, work, folder, root), trial)


def _merged(work: Lineage, now: Tree, root: Path, folder: Path) -> dict[str, bytes | None]:
    """Return what the merge changes in the user's files. None removes one."""
    for path in work.after:
        file_at(root, path)
    touched = {path: after for path, after in work.after.items() if after != now.hashes.get(path)}
    # An earlier run's work that was applied is a part of the user's files, and so of what both sides began with.
    began = work.before
    for child, parent in reversed(list(zip(work.boards, work.boards[1:], strict=False))):
        if any(receipt.target == str(root) for receipt in applying.receipts(folder.with_name(parent.started.run))):
            began = child.started.base
    ancestors = {
        path: now.hashes.get(path) if now.hashes.get(path) in work.versions(path) else began.get(path)
        for path in touched
    }
    base = {path: work.content(hashed) for path, hashed in ancestors.items() if hashed}
    theirs = {path: work.content(after) for path, after in touched.items() if after}
    # Only a new file can be one of those under another name.
    ours = {path: now[path] for path in now if path in touched or (path not in began and path not in work.after)}
    for path in (each for each in touched if each in began and each not in now):
        base[path] = work.content(began[path])
    try:
        merged = three_way(base, ours, theirs)
    except MergeConflict as conflict:
        raise CrewError(
            f"nothing was applied, as your changes and the run's conflict at {listed(conflict.places)}",
            "take it as a branch with --branch NAME and merge that by hand, or start a run on the files as they are",
        ) from None
    except GitError as error:
        raise CrewError(f"nothing was applied, as the merge failed: {error}") from None
    return {path: merged.get(path) for path in {*ours, *merged} if merged.get(path) != ours.get(path)}


async def _test_merge(board: Board, changed: Mapping[str, bytes | None], root: Path, folder: Path) -> Mapping[str, Any]:
    """Have the runner compare the project's tests with and without the merge, as the run itself ran them."""
    repo = board.started.repo
    assert repo is not None
    setup, given = approved_set_up(board), GivenChange("the merge", files=changed)
    run_request = prepare(
        "Merge", "verify-merge", repo=root, test_command=repo.test_command, setup_command=setup, given=given
    )
    is_bare = any(opened.sandbox == "none" for opened in board.all(Opened))
    options: Options = {"out": folder / TRIALS, "sandbox": not is_bare, "memory": False}
    result = await start(run_request, options)
    report = f"the tests' results are in {result.folder / 'report.html'}"
    if result.status == "rejected":
        faults = [one_line(each.objection.claim, 300) for each in hearings(open_board(result.folder))]
        raise CrewError(
            "\n".join(["nothing was applied, as the merged files fail a test:", *(faults or [result.reason])]), report
        )
    if result.status not in ("accepted", "unproven"):
        raise CrewError(f"nothing was applied, as the merged files could not be tested: {result.reason}", report)
    return result.summary


def _require_unchanged(root: Path, swaps: list[Swap]) -> None:
    if unknown := [swap.path for swap in swaps if hash_of(file_at(root, swap.path)) != swap.before]:
        raise CrewError(
            f"nothing was applied, as the merge did not see these as they are now: {listed(unknown)}",
            "they were edited meanwhile, or git ignores them, or they may hold secrets",
        )
