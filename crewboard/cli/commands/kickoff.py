"""`crew kickoff` starts a new run, and `crew revise` starts one from an earlier run."""

from typing import Annotated, Any

import typer

from .. import flags as flag
from ..driving import drive
from ..options import Db, Json, Out, RunOption
from ..reading import read_inputs, read_request
from ..remote import submit_to_cluster

app = typer.Typer()

_HELP = "What to build: text, - for standard input, or @FILE."


@app.command()
def kickoff(
    request: Annotated[str | None, typer.Argument(metavar="[REQUEST]", help=_HELP, show_default=False)] = None,
    crew: flag.CrewName = None,
    inputs: flag.Inputs = None,
    arbiter: flag.ArbiterName = None,
    seed: flag.Seed = 0,
    repo: flag.Repo = None,
    test_command: flag.TestCommand = None,
    setup_command: flag.SetupCommand = None,
    lint_command: flag.LintCommand = None,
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
    """Run a crew on a request.

    Exits with 0 if the work is accepted, 3 if rejected, 4 if paused, 130 if interrupted, 2 for bad usage, and 1 for
    any other error.
    """
    given = dict(locals())
    from ...api import kickoff_async
    from ...api.starting import prepare

    text = read_request(request)
    work: dict[str, Any] = {name: given[name] for name in flag.WORK} | {"inputs": read_inputs(inputs)}
    if db:
        run_request = prepare(text, **work, trust=trust)
        submit_to_cluster(given, lambda client: (client.submit(run_request), 0), create=True)
    drive(lambda options: kickoff_async(text, **work, **options), given)


@app.command()
def revise(
    request: Annotated[str, typer.Argument(help="What should change: text, - or @FILE.", show_default=False)],
    run: RunOption = None,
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
) -> None:
    """Start a run from an earlier one's spec, files and rulings."""
    given = dict(locals())
    from ...api import kickoff_async, locate

    text, earlier = read_request(request), locate(run, {"out": out})
    drive(lambda options: kickoff_async(text, revises=earlier, **options), given | {"out": out or earlier.parent})
