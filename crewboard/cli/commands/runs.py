"""`crew runs` lists the runs, and `crew show` describes one."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from ..options import Db, Json, Out, Run, print_json, select_place, select_run

app = typer.Typer()


@app.command()
def runs(
    out: Out = None,
    db: Db = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, metavar="N", help="Only the latest N.")] = None,
    stats: Annotated[bool, typer.Option("--stats", help="Give figures across the runs instead.")] = False,
    as_json: Json = False,
) -> None:
    """List the runs, the latest last."""
    from ...report.runs import listing

    place = select_place(out, db)
    ids = place.ids()[-(limit or 0) :]
    records = listing(place, ids)
    if stats and (ids or as_json):
        from ...report.statistics import statistics

        (print_json if as_json else _print_statistics)(statistics(place, ids))
    elif as_json:
        for record in records:
            print_json(record)
    elif found := list(records):
        _print_table(found)
    else:
        typer.echo(f'There are no runs in {place}. Start one with: crew kickoff "build login module"', err=True)


def _print_statistics(figures: Mapping[str, Any]) -> None:
    from ...report.words import counted, duration, money, one_line

    def spread(name: str, shown: Callable[[float], str]) -> str:
        return ", ".join(f"{label} {shown(value)}" for label, value in (figures[name] or {}).items()) or "-"

    rate, tools = figures["success_rate"], figures["tools"]
    calls, errors = (sum(each[key] for each in tools.values()) for key in ("calls", "errors"))
    failing = sorted((name for name in tools if tools[name]["errors"]), key=lambda name: -tools[name]["errors"])
    worst = ", ".join(f"{one_line(name, 40)} {tools[name]['errors']} of {tools[name]['calls']}" for name in failing[:5])
    unpriced = f", without {counted(figures['unpriced_runs'], 'run')} of unknown price" * bool(figures["unpriced_runs"])
    rows = {
        "Runs": f"{figures['runs']}: "
        + ", ".join(f"{count} {status}" for status, count in figures["statuses"].items()),
        "Success": "-" if rate is None else f"{rate:.0%} of the finished runs were accepted",
        "Steps a run": spread("steps", lambda value: f"{round(value, 1):g}"),
        "Time a run": spread("seconds", duration),
        "Time a call": spread("call_seconds", duration),
        "Cost a run": spread("cost", money),
        "Cost in all": money(figures["total_cost"]) + unpriced * (figures["total_cost"] is not None),
        "Tool errors": f"{errors} in {counted(calls, 'call')}" + f": {worst}" * bool(worst),
    }
    print("\n".join(f"{label:<13}{text}" for label, text in rows.items()))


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
