"""`crew apply` and `crew undo`: the only code that touches the user's working files."""

import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import CrewError, UsageError
from .atomic import write_atomically
from .lineage import Lineage
from .next_steps import Commands
from .runs import RECEIPTS
from .swapping import Swap, file_at, hash_of, remove_empty, swap_all
from .words import listed


@dataclass(frozen=True)
class Receipt:
    """Records what an apply did to a folder. It is saved beforehand, so that even a killed apply can be undone."""

    target: str
    swaps: list[Swap]
    folders: list[str]
    """The apply had to create these folders."""
    time: float = field(default_factory=time.time)


def apply(work: Lineage, record: Mapping[str, Any], folder: Path, to: Path | None, *, force: bool = False) -> Receipt:
    """Bring a run's files into `to`, or else into its repository. They come from the journal, as they were checked."""
    require_applicable(work, record, force=force)
    repo = Path(record["repo"]).resolve() if record["repo"] else None
    if not (root := to.resolve() if to else repo):
        raise UsageError("the run had no --repo, so there is no folder to apply it to", "name one with --to DIR")
    if not root.is_dir() and (root.exists() or root == repo):
        raise UsageError(f"{root} is not a folder", "name one with --to DIR")

    merging = Commands(folder.name, folder).local("apply", "--merge", *["--force"] * force)
    return carry_out(_plan(work, root, merging if root == repo else None), work, folder, root)


def require_applicable(work: Lineage, record: Mapping[str, Any], *, force: bool) -> None:
    if record["status"] == "running":
        raise CrewError("the run is still at work", "wait for it to end")
    if not work.after:
        raise CrewError("the run has no files to apply")
    if record["status"] != "accepted" and not force:
        raise CrewError(
            f"the files are only a draft, as the run's status is {record['status']}", "add --force to take it"
        )


def carry_out(swaps: list[Swap], work: Lineage, folder: Path, root: Path) -> Receipt:
    """Make the swaps under `root`, with a receipt in the run's folder."""
    missing = {parent for swap in swaps if swap.after for parent in (root / swap.path).parents if not parent.is_dir()}
    receipt = Receipt(str(root), swaps, sorted(map(str, missing)))
    if swaps:
        earlier = receipts(folder)
        _save(folder, [*earlier, receipt])
        try:
            root.mkdir(parents=True, exist_ok=True)
            swap_all(root, swaps, work.content)
        except BaseException as error:
            if any(hash_of(root / swap.path) != swap.before for swap in swaps):
                raise CrewError(f"the files were only partly applied: {error}", "crew undo takes that back") from error
            remove_empty(list(missing))
            _save(folder, earlier)
            if isinstance(error, OSError):
                raise CrewError(f"nothing was applied: {error}") from error
            raise
    return receipt


def _plan(work: Lineage, root: Path, merging: str | None) -> list[Swap]:
    """List the swaps that bring a run's files into `root`. Raises `CrewError` if one would overwrite an edit.

    `merging` is the command to offer if the run's repository has moved on, and None for any other folder.
    """
    modes, in_repo = work.boards[0].started.modes, merging is not None
    swaps, conflicts = [], []
    for path, after in sorted(work.after.items()):
        file = file_at(root, path)
        if (found := hash_of(file)) == after:
            continue
        # In another folder, a file that is missing was never there. In the repository, someone removed it.
        if found not in work.versions(path) and (found or in_repo):
            conflicts.append(path)
        swaps.append(Swap(path, found, after, file.stat().st_mode if found else modes.get(path)))
    if conflicts and in_repo:
        raise CrewError(
            f"nothing was applied, as these changed since the run began: {listed(conflicts)}",
            f"merge the two, with the project's tests run on the result first: {merging}",
        )
    if conflicts:
        raise CrewError(
            f"nothing was applied, as {root} has its own {listed(conflicts)}", "move that, or name another folder"
        )
    return swaps


def undo(work: Lineage, folder: Path) -> Receipt:
    """Take back the run's latest apply, and return a receipt of the swaps that undid it."""
    if not (applied := receipts(folder)):
        raise CrewError("this run has not been applied, so there is nothing to undo")
    last = applied[-1]
    root = Path(last.target)
    found = {swap.path: hash_of(file_at(root, swap.path)) for swap in last.swaps}
    if edited := [swap.path for swap in last.swaps if found[swap.path] not in (swap.before, swap.after)]:
        raise CrewError(
            f"nothing was undone, as these changed since they were applied: {listed(edited)}",
            "undoing would lose those edits: put the files back as they were applied first",
        )
    swaps = [swap.reversed() for swap in last.swaps if found[swap.path] == swap.after]
    if swaps:
        try:
            swap_all(root, swaps, work.content)
        except OSError as error:
            raise CrewError(f"cannot undo: {error}", "mend that, and run crew undo again") from error
    remove_empty([Path(made) for made in last.folders])
    _save(folder, applied[:-1])
    return Receipt(last.target, swaps, [])


def receipts(folder: Path) -> list[Receipt]:
    try:
        saved = json.loads((folder / RECEIPTS).read_bytes())
        return [Receipt(**each | {"swaps": [Swap(**swap) for swap in each["swaps"]]}) for each in saved]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError) as error:
        raise CrewError(
            f"{folder / RECEIPTS} is damaged", "remove it; earlier applies can then not be undone"
        ) from error


def _save(folder: Path, applied: list[Receipt]) -> None:
    if applied:
        write_atomically(folder / RECEIPTS, json.dumps([asdict(receipt) for receipt in applied], indent=2))
    else:
        (folder / RECEIPTS).unlink(missing_ok=True)
