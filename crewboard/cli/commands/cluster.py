"""`crew worker` works on a cluster's queue, and `crew fetch` copies a run from a cluster."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ...errors import UsageError
from .. import flags as flag
from ..flags import run_options
from ..options import Db, Json, Out, Run, out_folder, print_json

app = typer.Typer()


@app.command()
def worker(
    db: Db = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Runs at once. It holds for all of the database's workers, and is 4 until set."
        ),
    ] = None,
    model: flag.Model = None,
    base_url: flag.BaseUrl = None,
    requests_per_minute: flag.RequestsPerMinute = None,
    trust_crew: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Let this crew run its Python and read its documents here. May be repeated."),
    ] = None,
    lease: Annotated[
        str, typer.Option(metavar="TIME", help="How long it may be silent and not count as dead.")
    ] = "10s",
    drain: Annotated[str, typer.Option(metavar="TIME", help="How long its runs may go on after SIGTERM.")] = "10m",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where it keeps runs' logs meanwhile. Default: ./crew-output.")
    ] = None,
    json: Json = False,
    no_sandbox: flag.NoSandbox = False,
) -> None:
    """Work on the runs in a cluster's queue.

    It uses this machine's keys and sandbox. SIGTERM or Ctrl-C drains it: the runs under way finish. A second one
    hands them to other workers at once.
    """
    options = run_options(dict(locals()))
    url, lease_seconds, drain_seconds = _required(db), _seconds("--lease", lease), _seconds("--drain", drain)
    stop, hurry, output = threading.Event(), threading.Event(), threading.Lock()
    from loguru import logger

    from ...cluster.worker import Worker
    from ...report.words import one_line

    def print_event(event: str, run: str, text: str) -> None:
        with output, suppress(OSError):
            if json:
                print_json({"time": time.time(), "event": event, "run": run or None, "text": text})
            else:
                print(time.strftime("%F %T"), one_line(f"{run}  {text}".strip(), 600), file=sys.stderr, flush=True)

    logger.remove()
    joined = Worker(url, options, print_event, lease=lease_seconds, trusted=trust_crew or ())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: (hurry if stop.is_set() else stop).set())
    joined.start(concurrency)
    # Poll, because a signal that is delivered to another thread would not wake a blocking wait here.
    while not stop.is_set():
        time.sleep(0.1)
    joined.drain(drain_seconds, hurry)
    os._exit(0)  # All is in the database. An orderly exit would wait for the threads of runs that were handed back.


@app.command()
def fetch(run: Run = None, db: Db = None, out: Out = None, as_json: Json = False) -> None:
    """Copy a cluster's run into its usual folder."""
    url = _required(db)
    from ...cluster.fetching import fetch
    from ...cluster.runs import DatabaseRuns
    from ...report import choose_run

    runs = DatabaseRuns.at(url)
    result = fetch(runs, choose_run(runs, run), out_folder(out))
    print_json(result.summary | {"folder": str(result.folder)}) if as_json else print(result.folder)


def _required(url: str | None) -> str:
    if not url:
        raise UsageError("no database is named", "give --db postgresql://USER@HOST/DATABASE, or set CREW_DB")
    return url


def _seconds(name: str, text: str) -> float:
    from ...definition import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{name} {error}") from None
