"""Many runs from one file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import UsageError
from .. import driving as flag
from ..driving import read_inputs, run_options, until_signalled
from ..options import Json, Out, out_folder

if TYPE_CHECKING:
    from ...api.orders import Order

app = typer.Typer()

_FILE = 'A request on each line, or JSON Lines of {"request", "inputs"}. - is standard input.'


@app.command()
def batch(
    file: Annotated[str, typer.Argument(metavar="FILE", help=_FILE, show_default=False)],
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs go on at once.")] = 4,
    crew: flag.CrewName = None,
    inputs: flag.Inputs = None,
    arbiter: flag.ArbiterName = None,
    seed: flag.Seed = 0,
    repo: flag.Repo = None,
    test_command: flag.TestCommand = None,
    model: flag.Model = None,
    base_url: flag.BaseUrl = None,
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
) -> None:
    """Run a crew on each line of a file.

    The --max limits bound each run, and the --total limits all of them. The same command again skips the runs that
    have finished, and resumes the rest. Exits with 0 if all are accepted, or else as kickoff would for the worst.
    """
    given = dict(locals())
    from ...api.batch import BatchInterrupted, batch_async
    from ..tally import Tally

    orders = _read(file)
    total = {"calls": total_calls, "tokens": total_tokens, "cost": total_cost, "time": total_time}

    async def work() -> int:
        with Tally(len(orders), json) as tally:
            options = run_options(given) | {"on_message": tally.hear}
            try:
                result = await batch_async(
                    orders,
                    concurrency=concurrency,
                    total=total,
                    crew=crew,
                    inputs=read_inputs(inputs),
                    arbiter=arbiter,
                    seed=seed,
                    repo=repo,
                    test_command=test_command,
                    on_outcome=tally.count,
                    **options,
                )
            except BatchInterrupted as interrupted:
                result = interrupted.result
        tally.close(result, str(out_folder(out)))
        return result.exit_code

    until_signalled(work)


def _read(file: str) -> list["Order"]:
    from ...api.orders import read_orders

    try:
        raw = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}", "FILE has a request on each line") from None
    except UnicodeError:
        raise UsageError(f"{file} is neither UTF-8 nor UTF-16 text", "save it as UTF-8") from None
    return read_orders(text, json_lines=file.lower().endswith((".jsonl", ".ndjson")))
