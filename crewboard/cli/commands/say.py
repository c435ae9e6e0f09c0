"""`crew say` posts the user's message to a running or paused run."""

from typing import Annotated

import typer

from ..options import Db, Json, Out, RunOption, print_json, select_run
from ..reading import read_request

app = typer.Typer()


@app.command()
def say(
    text: Annotated[str, typer.Argument(help="What the crew should know: text, - or @FILE.", show_default=False)],
    to: Annotated[str | None, typer.Option(metavar="AGENT", help="Only this agent, or task. Default: all.")] = None,
    run: RunOption = None,
    out: Out = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Post a message to a running or paused run.

    Agents get it at their next step, and work that it outdates is done again.
    """
    from ...report.next_steps import commands_for, next_steps
    from ..user_input import speaker_for

    place, run = select_run(out, run, db)
    message = speaker_for(place).say(run, read_request(text), to)
    record = place.summary(run)
    if as_json:
        print_json({"id": run, "status": record["status"], "message": message.id, "to": message.to or None})
    elif record["status"] == "running":
        print(f"Posted to {run}. It reaches {message.to or 'the agents'} at the next step.")
    else:
        command, _ = next_steps(record, commands_for(place, run))[0]
        print(f"Posted to {run}, which has stopped. It is read when the run goes on:\n{command}")
