"""`crew batch` starts a run for each request in a file."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ...errors import UsageError
from .. import flags as flag
from ..driving import until_signalled
from ..flags import run_options
from ..options import Db, Json, Out, out_folder
from ..reading import read_inputs, read_text
from ..remote import announce, note_if_no_worker, open_client

if TYPE_CHECKING:
    from ...api.batch import BatchResult
    from ...api.batch_input import BatchLine
    from ..batch_progress import BatchProgress

app = typer.Typer()

_FILE = "A request on each line, JSON, JSON Lines or CSV. - is standard input."


@app.command()
def batch(
    file: Annotated[str, typer.Argument(metavar="FILE", help=_FILE, show_default=False)],
    concurrency: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at once. Default: 4, or with --db all.")
    ] = None,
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
    total_calls: Annotated[int | None, typer.Option(metavar="N", help="Model calls for all runs together.")] = None,
    total_tokens: Annotated[int | None, typer.Option(metavar="N", help="Tokens for all runs together.")] = None,
    total_cost: Annotated[float | None, typer.Option(metavar="USD", help="Cost of all runs together.")] = None,
    total_time: Annotated[str | None, typer.Option(metavar="1h", help="Pause the batch after this long.")] = None,
    requests_per_minute: flag.RequestsPerMinute = None,
    trust: flag.Trust = False,
    no_sandbox: flag.NoSandbox = False,
    db: Db = None,
    detach: flag.Detach = False,
) -> None:
    """Run a crew on each line of a file.

    The --max limits bound each run, and the --total limits all of them. The same command again skips the runs that
    have finished, and resumes the rest. Exits with 0 if all are accepted, or else as kickoff would for the worst.
    """
    given = dict(locals())
    from ...api.batch import DEFAULT_CONCURRENCY, batch_async

    options, batch_lines = run_options(given), _read(file)
    total = {"calls": total_calls, "tokens": total_tokens, "cost": total_cost, "time": total_time}
    work = {name: given[name] for name in flag.WORK}
    work["inputs"] = read_inputs(inputs)
    if db:
        _submit(batch_lines, work, given)

    async def run_here(progress: "BatchProgress") -> "BatchResult":
        options["on_message"] = progress.on_message
        at_once = concurrency or DEFAULT_CONCURRENCY
        return await batch_async(
            batch_lines, concurrency=at_once, total=total, on_outcome=progress.on_outcome, **work, **options
        )

    _watch(run_here, len(batch_lines), given)


def _submit(batch_lines: list["BatchLine"], work: dict[str, Any], given: dict[str, Any]) -> NoReturn:
    from ...api.batch_entries import prepare_all

    if any(value is not None for name, value in given.items() if name.startswith("total_")):
        raise UsageError("workers share no total budget", "bound each run with the --max limits")
    if given["requests_per_minute"] is not None:
        raise UsageError("each worker has its own rate limit", "give --requests-per-minute to crew worker")
    if given["detach"] and given["concurrency"]:
        raise UsageError("--detach submits every run at once", "leave out --concurrency, or give it to crew worker")
    entries = prepare_all(batch_lines, **work, trust=given["trust"])
    client = open_client(given, create=True)
    note_if_no_worker(client)
    if given["detach"]:
        for entry in entries:
            announce(client, client.enter(entry)[0], given["json"])
        raise typer.Exit
    _watch(lambda progress: client.batch(entries, given["concurrency"], progress.on_outcome), len(entries), given)


def _watch(start: Callable[["BatchProgress"], Awaitable["BatchResult"]], runs: int, given: dict[str, Any]) -> NoReturn:
    from ...api.batch import BatchInterrupted
    from ..batch_progress import BatchProgress

    async def work() -> int:
        with BatchProgress(runs, given["json"]) as progress:
            try:
                result = await start(progress)
            except BatchInterrupted as interrupted:
                result = interrupted.result
        progress.close(result, str(out_folder(given["out"])))
        return result.exit_code

    until_signalled(work)


def _read(file: str) -> list["BatchLine"]:
    from ...api.batch_input import read_batch

    text = read_text(None if file == "-" else file, "FILE has a request on each line")
    return read_batch(text, file)
