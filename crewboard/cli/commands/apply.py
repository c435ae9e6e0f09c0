"""A run's changes: reading them, making them, and taking them back."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import CrewError
from ..options import Json, Out, Run, out_folder, print_json, select_run

if TYPE_CHECKING:
    from ...report.applying import Receipt
    from ...report.diffs import Change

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

    It is against the files as they were when the run began. Piped, it is exact, for `git apply` or `patch -p1`.
    """
    from ...report.diffs import changes
    from ...report.lineage import lineage
    from ...report.words import one_line

    place, run = select_run(out, run)
    record = place.summary(run)
    found = changes(lineage(place, run, record))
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
            sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))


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
    force: Annotated[bool, typer.Option("--force", help="Take the draft of a run that was not accepted.")] = False,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Copy accepted work into the repository, or a named folder.

    All files or none are written. It refuses, even with --force, to overwrite one that changed since the run began.
    """
    from ...report import FolderRuns, applying, find_run
    from ...report.integrity import altered
    from ...report.lineage import lineage
    from ...report.next_steps import run_arguments

    folder = find_run(out_folder(out), run)
    place = FolderRuns(folder.parent)
    record = place.summary(folder.name)
    receipt = applying.apply(lineage(place, folder.name, record), record, folder, to, force=force)
    if "changed" in altered(record, folder).values():
        typer.echo("warning: artifacts/ has been edited; the files were applied as they were accepted", err=True)
    _report(folder.name, "applied", receipt, as_json)
    if receipt.swaps and not as_json:
        print(f"Take it back with: crew undo {run_arguments(folder)}")


@app.command()
def undo(run: Run = None, out: Out = None, as_json: Json = False) -> None:
    """Take back a `crew apply`: by default, the latest.

    It refuses if one of the files has been edited since.
    """
    from ...report import FolderRuns, applying, find_run
    from ...report.lineage import lineage

    if run:
        folder = find_run(out_folder(out), run)
    elif applied := list(out_folder(out).glob(f"*/{applying.RECEIPTS}")):
        folder = max(applied, key=lambda file: applying.receipts(file.parent)[-1].time).parent
    else:
        raise CrewError(f"no run in {out_folder(out)} has been applied, so there is nothing to undo")
    place = FolderRuns(folder.parent)
    work = lineage(place, folder.name, place.summary(folder.name))
    _report(folder.name, "undone", applying.undo(work, folder), as_json)


def _report(run: str, status: str, receipt: "Receipt", as_json: bool) -> None:
    from rich.text import Text

    from ...report.words import counted, one_line
    from ..terminal import Terminal

    done = {swap.path: "deleted" if not swap.after else "changed" if swap.before else "added" for swap in receipt.swaps}
    if as_json:
        print_json({"id": run, "status": status, "target": receipt.target, "files": done})
        return
    target, count = one_line(receipt.target, 1000), counted(len(done), "file")
    outcome = f"Applied {count} to {target}" if status == "applied" else f"Took back the changes to {count} in {target}"
    Terminal().say(
        *(Text.assemble((f"  {kind:<8}", COLOURS[kind]), one_line(path, 1000)) for path, kind in done.items()),
        outcome if done else f"Nothing to do: {target} is already so.",
    )
