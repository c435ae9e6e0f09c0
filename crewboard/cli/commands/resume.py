"""`crew resume`, `answer` and `approve` continue a stopped run, and `crew replay` repeats a finished one."""

from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from .. import flags as flag
from ..driving import drive, until_signalled
from ..flags import run_options
from ..options import Db, Json, Out, Run, RunOption, print_json
from ..remote import submit_to_cluster

if TYPE_CHECKING:
    from ...cluster.client import Client

app = typer.Typer()


@app.command()
def resume(
    run: Run = None,
    model: flag.Model = None,
    base_url: flag.BaseUrl = None,
    effort: flag.Effort = None,
    out: Out = None,
    json: Json = False,
    max_calls: flag.MaxCalls = None,
    max_tokens: flag.MaxTokens = None,
    max_cost: flag.MaxCost = None,
    max_time: flag.MaxTime = None,
    max_rounds: flag.MaxRounds = None,
    trust: flag.Trust = False,
    no_sandbox: flag.NoSandbox = False,
    db: Db = None,
    detach: flag.Detach = False,
) -> None:
    """Go on with a run that stopped. No finished call is paid for again."""
    _resume(dict(locals()))


@app.command()
def answer(
    text: Annotated[str, typer.Argument(help="Where there are choices: one of them, then any reason.")],
    run: RunOption = None,
    out: Out = None,
    json: Json = False,
    db: Db = None,
    detach: flag.Detach = False,
) -> None:
    """Answer a run's question, or rule on its dispute, and go on."""
    _resume(dict(locals()), text)


@app.command()
def approve(
    run: Run = None,
    no: Annotated[bool, typer.Option("--no", help="Refuse it.")] = False,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Goes back to the agent.", show_default=False)] = "",
    out: Out = None,
    json: Json = False,
    db: Db = None,
    detach: flag.Detach = False,
) -> None:
    """Approve or refuse what a run waits for, and go on."""
    _resume(dict(locals()), f"{'no' if no else 'yes'} {reason}", approval=True)


@app.command()
def replay(run: Run = None, out: Out = None, json: Json = False, trust: flag.Trust = False) -> None:
    """Run a finished run again, with no model but real checks.

    The replies come from its journal. Exits with 0 if the outcome is the same, and 1 if it differs.
    """
    options = run_options(dict(locals()))
    from ...api import locate, replaying
    from ...report.words import plain

    async def work() -> int:
        folder = locate(run, options)
        ended, differences = await replaying.replay(folder, options)
        if json:
            print_json({"id": folder.name, "status": ended.status, "same": not differences, "differences": differences})
        else:
            listed = "".join(f"\n- {plain(line)}" for line in differences)
            print(f"The outcome differs:{listed}" if differences else f"The same outcome: {ended.status}.")
        return int(bool(differences))

    until_signalled(work)


def _resume(given: dict[str, Any], said: str | None = None, *, approval: bool = False) -> NoReturn:
    from ...api import locate, resume_async, user_input
    from ...report import choose_run, open_board

    def queue_again(client: "Client") -> tuple[str, int]:
        run = choose_run(client.runs, given["run"])
        old = len(client.runs.board(run).messages)
        client.resume(run) if said is None else client.answer(run, said, approval=approval)
        return run, old

    if given["db"]:
        submit_to_cluster(given, queue_again, create=False)
    run_options(given)  # What it refuses must be refused before an answer is posted.
    folder = locate(given["run"], {"out": given["out"]})
    if said is not None:
        user_input.answer(folder, said, approval=approval)
    drive(lambda options: resume_async(folder, **options), given, open_board(folder).messages)
