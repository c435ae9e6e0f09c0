"""`crew log` prints the messages on a run's board."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import UsageError
from ..options import Db, Json, Out, Run, print_json, select_run

if TYPE_CHECKING:
    from ...board import Board
    from ...board.messages import Message
    from ...report import Runs
    from ..terminal import Terminal

app = typer.Typer()

POLL_SECONDS = 0.2


def _kinds() -> list[str]:
    from ...report.timeline import GROUPS

    return sorted({*GROUPS, *(kind for kinds in GROUPS.values() for kind in kinds)})


def _complete_kind(incomplete: str) -> list[str]:
    return [kind for kind in _kinds() if kind.startswith(incomplete)]


@app.command()
def log(
    run: Run = None,
    out: Out = None,
    db: Db = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing until the run stops.")] = False,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this agent's. May be repeated.")] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only those from or to this task.")] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="Only this kind, such as ruling, check or call, or this group, such as disputes.",
            autocompletion=_complete_kind,
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Print each prompt, reply and tool call whole.")] = False,
    as_json: Json = False,
) -> None:
    """Print a run's board, one message to a line."""
    from ...report.activity import Activity
    from ...report.headlines import without_bulk
    from ...report.timeline import GROUPS
    from ..terminal import Terminal

    place, run = select_run(out, run, db)
    board = place.board(run)
    crew, messages = board.started.crew, board.messages
    _require_known("kind", kind, _kinds())
    _require_known(
        "agent", agent, [*crew.get("agents", ()), "runner", "arbiter", "user", *(m.author for m in messages)]
    )
    _require_known("task", task, [*crew.get("tasks", ()), *(message.task for message in messages if message.task)])
    kinds = {each for name in kind or () for each in GROUPS.get(name, (name,))}

    terminal, activity = Terminal(), Activity()
    for message in _following(place, run, board) if follow else messages:
        activity.take(message)
        tasks = {name for whole in (message.task, message.to) for name in (whole, whole.partition("[")[0])}
        if (kinds and message.kind not in kinds) or (agent and message.author not in agent):
            continue
        if task and tasks.isdisjoint(task):
            continue
        if board.masks:  # The board keeps settings, commands and the crew as they are.
            message = message.model_validate(board.masks.hide_within(message.model_dump()))
        if as_json:
            print_json(message.model_dump(mode="json") if full else without_bulk(message))
            continue
        terminal.say(terminal.message_line(message, activity.elapsed, numbered=True, lines=1 if full else 3))
        if full:
            _print_parts(terminal, message)


def _following(place: "Runs", run: str, board: "Board") -> Iterator["Message"]:
    yield from list(board.messages)
    while True:
        # Asked before reading, so that what was posted last is not missed.
        running = place.running(run)
        yield from board.refresh()
        if not running:
            return
        time.sleep(POLL_SECONDS)


def _print_parts(terminal: "Terminal", message: "Message") -> None:
    from rich.text import Text

    from ...report.timeline import parts
    from ...report.words import one_line, plain

    for label, text in parts(message):
        if text:
            # Indented, so that no text can pass for a message of its own.
            body = "\n".join(f"        {line}".rstrip() for line in plain(text).rstrip().split("\n"))
            terminal.say(Text(f"      {one_line(label)}", "cyan"), body)


def _require_known(what: str, given: Sequence[str] | None, known: Sequence[str]) -> None:
    from difflib import get_close_matches

    from ...report.words import one_line

    names = sorted(set(known))
    for name in given or ():
        if name not in names:
            near = get_close_matches(name, names, n=1)
            hint = f"did you mean {near[0]}?" if near else f"choose from {', '.join(names)}"
            raise UsageError(f"there is no {what} {name!r}", one_line(hint, 600))
