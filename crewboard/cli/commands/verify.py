"""`crew verify` judges a change that somebody else made."""

import sys
from typing import Annotated, Any

import typer

from ...errors import UsageError
from .. import flags as flag
from ..driving import drive
from ..options import Db, Json, Out
from ..reading import read_inputs, read_request
from ..remote import submit_to_cluster

app = typer.Typer()

_REQUEST = "What the change is meant to do: text, - or @FILE. Default: the messages of its commits."


@app.command()
def verify(
    request: Annotated[str | None, typer.Argument(metavar="[REQUEST]", help=_REQUEST, show_default=False)] = None,
    repo: Annotated[str | None, flag.option("--repo", "DIR", "The project. Default: the current folder.")] = None,
    base: Annotated[str | None, flag.option("--base", "REF", "Judge all since the branch left this commit.")] = None,
    diff: Annotated[str | None, flag.option("--diff", "FILE", "Judge this diff; - is standard input.")] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Only run experiments: no key, no download.")] = False,
    crew: Annotated[str | None, flag.option("--crew", "NAME|PATH", "A crew that builds on verify.")] = None,
    inputs: flag.Inputs = None,
    arbiter: flag.ArbiterName = None,
    seed: flag.Seed = 0,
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
    """Judge somebody's change: by default, what is not committed.

    Your files stay as they are. Exits with 0 if the change is accepted, 3 if rejected, 5 if nothing fails but nothing
    shows that it works, 4 if paused, and 2 for bad usage.
    """
    given = dict(locals())
    from ...api import verify_async
    from ...api.verifying import prepare_verification

    if request == diff == "-":
        raise UsageError("the request and the diff cannot both come from standard input", "give one as a file")
    text = read_request(request)
    work: dict[str, Any] = {name: given[name] for name in (*flag.WORK, "base", "no_model")}
    work |= {"inputs": read_inputs(inputs), "diff": sys.stdin.buffer.read() if diff == "-" else diff}
    if db:
        run_request = prepare_verification(text, **work)
        submit_to_cluster(given, lambda client: (client.submit(run_request), 0), create=True)
    drive(lambda options: verify_async(text, **work, **options), given)
