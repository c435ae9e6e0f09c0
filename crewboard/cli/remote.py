"""With `--db`, a command submits its run to a cluster's workers and watches, instead of driving the run itself."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from ..report.next_steps import database_flag, program
from .driving import drive
from .flags import run_options
from .options import print_json

if TYPE_CHECKING:
    from ..api import Options, Result
    from ..cluster.client import Client


def open_client(given: dict[str, Any], *, create: bool) -> "Client":
    from ..cluster.client import Client
    from ..cluster.runs import DatabaseRuns

    for name, instead in (("trust", "--trust-crew"), ("no_sandbox", "--no-sandbox")):
        if given.get(name):
            typer.echo(f"note: --{name.replace('_', '-')} binds no worker; each has its own {instead}", err=True)
    return Client(DatabaseRuns.at(given["db"], create=create), run_options(given))


def note_if_no_worker(client: "Client") -> None:
    from ..cluster.liveness import any_worker_up

    if not any_worker_up(client.runs.database):
        command = f"{program()} {shlex.join(['worker', *database_flag(str(client.runs))])}"
        typer.echo(f"note: no worker is up; start one with: {command}", err=True)


def announce(client: "Client", run: str, as_json: bool) -> None:
    """Print a submitted run's id, or its summary as JSON. This is the whole output of `--detach`."""
    print_json(client.runs.summary(run)) if as_json else print(run, flush=True)


def submit_to_cluster(
    given: dict[str, Any], submit: Callable[["Client"], tuple[str, int]], *, create: bool
) -> NoReturn:
    """Queue a run by calling `submit`, follow it unless `--detach` is given, and exit.

    `submit` returns the run's id and the number of its earlier messages, which are not shown again.
    """
    client = open_client(given, create=create)
    run, old = submit(client)
    if client.runs.running(run):
        note_if_no_worker(client)
    if given.get("detach"):
        announce(client, run, given["json"])
        raise typer.Exit

    async def follow(options: "Options") -> "Result":
        return await client.follow(run, old, options.get("on_message"))

    drive(follow, given, client.runs.board(run).messages[:old], database=str(client.runs))
