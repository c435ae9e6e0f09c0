"""Listing runs, and looking at one."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from ..options import Db, Json, Out, Run, print_json, select_place, select_run

app = typer.Typer()


@app.command()
def runs(
    out: Out = None,
    db: Db = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, metavar="N", help="Only the latest N.")] = None,
    as_json: Json = False,
) -> None:
    """List the runs, the latest last."""
    from ...report.runs import listing

    place = select_place(out, db)
    records = listing(place, place.ids()[-(limit or 0) :])
    if as_json:
        for record in records:
            print_json(record)
    elif found := list(records):
        _print_table(found)
    else:
        typer.echo(f'There are no runs in {place}. Start one with: crew kickoff "build login module"', err=True)


def _print_table(records: list[dict[str, Any]]) -> None:
    from rich.cells import cell_len
    from rich.text import Text

    from ..terminal import STATUSES, Terminal

    terminal = Terminal()
    rows = [("RUN", "STATUS", "TESTS", "TIME", "TOKENS", "COST", "REQUEST"), *map(_cells, records)]
    widths = [max(cell_len(row[column]) for row in rows) for column in range(6)]
    styles = ["dim", *(STATUSES[record["status"]][1] for record in records)]
    lines = []
    for number, (row, style) in enumerate(zip(rows, styles, strict=True)):
        line = Text(style="" if number else "dim")
        for column, width in enumerate(widths):
            gap = " " * (width - cell_len(row[column]))
            line.append((row[column] + gap if column < 2 else gap + row[column]) + "  ", style if column == 1 else None)
        # The id begins with the request's words, so a narrow terminal loses little without it.
        if not terminal.is_terminal or terminal.width - line.cell_len >= 12:
            line.append(row[-1])
        line.rstrip()
        if terminal.is_terminal:
            line.truncate(terminal.width, overflow="ellipsis")
        lines.append(line)
    terminal.say(*lines)


def _cells(record: Mapping[str, Any]) -> tuple[str, ...]:
    from ...report.words import duration, money, one_line, rounded, tokens, verdict

    if "usage" not in record:
        return one_line(record["id"]), "unreadable", "-", "-", "-", "-", one_line(record["reason"], 300)
    tests, usage = record["tests"], record["usage"]
    return (
        one_line(record["id"]),
        verdict(record),
        f"{tests['passed']}/{sum(tests.values())}" if any(tests.values()) else "-",
        duration(record["seconds"]),
        rounded(tokens(usage)),
        "-" if usage["cost"] is None else money(usage["cost"]),
        one_line(record["request"], 80),
    )


@app.command()
def show(run: Run = None, out: Out = None, db: Db = None, as_json: Json = False) -> None:
    """Show a run's verdict, and verify its artifacts."""
    from ...report.integrity import altered

    place, run = select_run(out, run, db)
    record, folder = place.summary(run), place.folder(run)
    changes = altered(record, folder) if folder else {}
    if as_json:
        print_json(record | {"altered": changes})
        return
    from ..ending import print_ending

    print_ending(record, folder, whole=True, altered=changes, database=str(place) if db else None)
