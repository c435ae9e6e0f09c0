"""`crew diff`, `crew apply` and `crew undo` show a run's changes, make them, and take them back."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ...errors import CrewError, UsageError
from ..options import Json, Out, Run, out_folder, print_json

if TYPE_CHECKING:
    from ...report.applying import Receipt
    from ...report.diffs import Change
    from ...report.lineage import Lineage

app = typer.Typer()

COLOURS = {"+": "green", "-": "red", "@": "cyan", "added": "green", "deleted": "red", "changed": "yellow"}


@app.command()
def diff(
    run: Run = None,
    out: Out = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only count the lines of each file.")] = False,
    as_json: Json = False,
) -> None:
    """Print a run's changes as a unified diff.

    It is against the files as they were when the run began. Piped, it is exact, for `git apply`.
    """
    from ...report import find_run
    from ...report.diffs import changes
    from ...report.words import one_line

    record, work = _work_of(find_run(out_folder(out), run))
    found = changes(work)
    if not found:
        typer.echo("The run changed no file.", err=True)
    elif record["status"] != "accepted":
        typer.echo(f"This is a draft: the run's status is {record['status']}.", err=True)
    for change in found:
        patch = "".join(change.header + change.lines)
        if as_json:
            counts = {"path": change.path, "change": change.kind, "added": change.added, "removed": change.removed}
            print_json(counts if stat else counts | {"diff": patch.encode(errors="replace").decode()})
        elif stat:
            print(f"{change.kind:<8}{f'+{change.added}':>6}{f'-{change.removed}':>6}  {one_line(change.path, 1000)}")
        elif sys.stdout.isatty():
            _print_coloured(change)
        else:
            sys.stdout.buffer.write(change.patch)


def _print_coloured(change: "Change") -> None:
    from rich.text import Text

    from ...report.words import plain
    from ..terminal import Terminal

    Terminal().say(
        *(Text(plain(line).removesuffix("\n"), "bold") for line in change.header),
        *(Text(plain(line).removesuffix("\n"), COLOURS.get(line[0], "")) for line in change.lines),
    )


@app.command()
def apply(
    run: Run = None,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to copy into. Default: the run's --repo.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Commit it on this new branch, and leave the files alone.")
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Merge it into files that have changed since, if the tests allow.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Take the draft of a run that was not accepted.")] = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Bring accepted work into the repository, a branch or a folder.

    All files or none are written. It refuses, even with --force, to overwrite one that changed since the run began.
    """
    from ...report import applying, find_run
    from ...report.integrity import altered

    if (to is not None) + (branch is not None) + merge > 1:
        raise UsageError("--to, --branch and --merge each say where the work goes", "give only one of them")
    folder = find_run(out_folder(out), run)
    record, work = _work_of(folder)
    if "changed" in altered(record, folder).values():
        typer.echo("warning: artifacts/ has been edited; the files are taken as they were accepted", err=True)
    if branch is not None:
        _commit(work, record, folder, branch, force, as_json)
    elif merge:
        _merge(work, record, folder, force, as_json)
    else:
        _report(folder, "applied", applying.apply(work, record, folder, to, force=force), as_json)


def _work_of(folder: Path) -> "tuple[dict[str, Any], Lineage]":
    from ...report import FolderRuns, open_board
    from ...report.lineage import lineage_in

    record = FolderRuns(folder.parent).summary(folder.name)
    return record, lineage_in(folder, open_board(folder), record)


def _commit(work: "Lineage", record: dict[str, Any], folder: Path, name: str, force: bool, as_json: bool) -> None:
    from ...report.atomic import write_atomically
    from ...report.branching import commit_to_branch
    from ...report.pull_request import SUMMARY, summary_document
    from ...report.words import plain

    summary = folder.absolute() / SUMMARY
    made = commit_to_branch(work, record, name, force=force)
    write_atomically(summary, summary_document(work.boards[0], record, work.boards[:0:-1]))
    for warning in made.warnings:
        typer.echo(f"warning: {warning}", err=True)
    if as_json:
        where = {"target": record["repo"], "branch": name, "commit": made.commit, "summary": str(summary)}
        print_json({"id": folder.name, "status": "committed", **where, "files": made.files})
        return
    _list(made.files)
    print(plain(f"Committed {made.commit[:8]} on the new branch {name}, from {made.parent[:8]}: {made.subject}"))
    print(plain(f"For a pull request: {summary}"))
    print(plain(f"Check it out with: {shlex.join(['git', '-C', record['repo'], 'switch', name])}"))


def _merge(work: "Lineage", record: dict[str, Any], folder: Path, force: bool, as_json: bool) -> NoReturn:
    from ...api.merging import merge
    from ...report.words import tally
    from ..driving import until_signalled

    async def merge_and_tell() -> int:
        typer.echo("Merging, and running the project's tests on the result.", err=True)
        done = await merge(work, record, folder, force=force)
        if done.trial:
            before, after = (tally(done.trial[key] or {}) for key in ("baseline", "tests"))
            typer.echo(f"Tests with the merge: {after}. Without it: {before}.", err=True)
        _report(folder, "applied", done.receipt, as_json)
        return 0

    until_signalled(merge_and_tell)


@app.command()
def undo(run: Run = None, out: Out = None, as_json: Json = False) -> None:
    """Take back a `crew apply`: by default, the latest.

    It refuses if one of the files has been edited since.
    """
    from ...report import applying, find_run
    from ...report.runs import RECEIPTS

    if run:
        folder = find_run(out_folder(out), run)
    elif applied := list(out_folder(out).glob(f"*/{RECEIPTS}")):
        folder = max(applied, key=lambda file: applying.receipts(file.parent)[-1].time).parent
    else:
        raise CrewError(f"no run in {out_folder(out)} has been applied, so there is nothing to undo")
    _report(folder, "undone", applying.undo(_work_of(folder)[1], folder), as_json)


def _report(folder: Path, status: str, receipt: "Receipt", as_json: bool) -> None:
    from ...report.next_steps import Commands
    from ...report.words import counted, one_line

    done = {swap.path: "deleted" if not swap.after else "changed" if swap.before else "added" for swap in receipt.swaps}
    if as_json:
        print_json({"id": folder.name, "status": status, "target": receipt.target, "files": done})
        return
    target, count = one_line(receipt.target, 1000), counted(len(done), "file")
    if not done:
        print(f"Nothing to do: {target} is already so.")
        return
    _list(done)
    if status == "applied":
        print(f"Applied {count} to {target}\nTake it back with: {Commands(folder.name, folder).local('undo')}")
    else:
        print(f"Took back the changes to {count} in {target}")


def _list(files: dict[str, str]) -> None:
    from rich.text import Text

    from ...report.words import one_line
    from ..terminal import Terminal

    Terminal().say(
        *(Text.assemble((f"  {kind:<8}", COLOURS[kind]), one_line(path, 1000)) for path, kind in files.items())
    )
