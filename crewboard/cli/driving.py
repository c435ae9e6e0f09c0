"""What the commands that drive a run share: their flags, the terminal's part in the run, and the exit."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ..errors import UsageError
from .options import print_json

if TYPE_CHECKING:
    from ..api import Options, Result
    from ..board.messages import Message, Question
    from .progress import Progress


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Model = Annotated[
    str | None, _option("--model", "NAME", "A model, as provider/model or local:REPO. Default: by your keys.")
]
BaseUrl = Annotated[str | None, _option("--base-url", "URL", "An OpenAI-compatible endpoint.")]
MaxCalls = Annotated[int | None, _option("--max-calls", "N", "Pause after this many model calls.")]
MaxTokens = Annotated[int | None, _option("--max-tokens", "N", "Pause before this many tokens are passed.")]
MaxCost = Annotated[float | None, _option("--max-cost", "USD", "Pause before this cost is passed. Default: 2.")]
MaxTime = Annotated[str | None, _option("--max-time", "10m", "Pause after this long.")]
MaxRounds = Annotated[int | None, _option("--max-rounds", "N", "Revisions allowed to each task. Default: 4.")]
CrewName = Annotated[str | None, _option("--crew", "NAME|PATH", "A built-in crew, crew file or crewAI project.")]
Inputs = Annotated[list[str] | None, _option("--input", "KEY=VALUE", "Fills {KEY} in the crew. May be repeated.")]
ArbiterName = Annotated[
    str | None, _option("--arbiter", "NAME", "evidence, judge, vote, priority or human; a,b chains.")
]
Seed = Annotated[int, _option("--seed", "N", "Varies the model's sampling.")]
Repo = Annotated[Path | None, _option("--repo", "DIR", "Work on a copy of this project.")]
TestCommand = Annotated[str | None, _option("--test-command", "CMD", "Runs that project's tests. Default: found.")]
RequestsPerMinute = Annotated[
    float | None, _option("--requests-per-minute", "N", "To each endpoint, from all of this process's runs.")
]
Detach = Annotated[bool, typer.Option("--detach", help="With --db: submit, print the id, and do not wait.")]
Trust = Annotated[bool, typer.Option("--trust", help="Allow a crew that runs local Python or starts a server.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Go on even if this machine has no sandbox.")]


def run_options(given: dict[str, Any]) -> "Options":
    """From a command's parameters, by their names."""
    if given.get("detach") and not given.get("db"):
        raise UsageError("--detach leaves a run to a cluster's workers", "give their database with --db URL")
    names = ("calls", "tokens", "cost", "time", "rounds")
    return {
        "model": given.get("model"),
        "base_url": given.get("base_url"),
        "out": given.get("out"),
        "limits": {name: given.get(f"max_{name}") for name in names},
        "settings": {"requests_per_minute": given.get("requests_per_minute")},
        "trust": given.get("trust", False),
        "sandbox": not given.get("no_sandbox"),
    }


def read_request(request: str | None) -> str:
    """The argument itself, or standard input for `-`, or a file for `@FILE`."""
    from ..api.starting import LONGEST_REQUEST

    if request is None or (request != "-" and not request.startswith("@")):
        return os.fsencode(request or "").decode(errors="replace")
    most = 4 * LONGEST_REQUEST + 4
    try:
        if request == "-":
            raw = sys.stdin.buffer.read(most)
        else:
            with Path(request[1:]).expanduser().open("rb") as file:
                raw = file.read(most)
        text = raw.decode(
            "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig",
            "strict" if len(raw) < most else "ignore",
        )
    except OSError as error:
        raise UsageError(
            f"cannot read {request[1:]}: {error.strerror}", "@FILE takes the request from a file"
        ) from None
    except UnicodeError:
        raise UsageError("the request is neither UTF-8 nor UTF-16 text", "save it as UTF-8") from None
    return text.replace("\r\n", "\n")


def read_inputs(pairs: Iterable[str] | None) -> dict[str, str]:
    inputs = {}
    for pair in pairs or ():
        name, equals, value = os.fsencode(pair).decode(errors="replace").partition("=")
        if not equals or not name.strip():
            raise UsageError(f"--input {pair} is not KEY=VALUE")
        inputs[name.strip()] = value
    return inputs


def until_signalled(work: Callable[[], Awaitable[int]]) -> NoReturn:
    """Run `work`, cancelling it on Ctrl-C or SIGTERM, and exit with the code that it returns."""
    import asyncio

    from loguru import logger

    async def main() -> int:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        for number in (signal.SIGINT, signal.SIGTERM):
            # A second signal must not cut short the saving that the first began.
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        try:
            return await work()
        except asyncio.CancelledError:
            return 130

    logger.remove()
    code = asyncio.new_event_loop().run_until_complete(main())
    try:
        sys.stdout.flush()
    finally:
        # All is on disk. An orderly exit would wait for a tool's thread, and spend a second taking crewAI apart.
        os._exit(code)


def drive(
    start: "Callable[[Options], Awaitable[Result]]",
    given: dict[str, Any],
    history: "Iterable[Message]" = (),
    database: str | None = None,
) -> NoReturn:
    """Show a run's progress, put its questions to the user, print how it ended, and exit."""
    from asyncio import CancelledError

    from ..api import Interrupted
    from .progress import Progress, print_ending

    async def work() -> int:
        with Progress(given["json"], history) as progress:
            options = run_options(given) | {"on_message": progress}
            if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
                options["ask"] = lambda question: _ask(question, progress)
            try:
                result = await start(options)
            except CancelledError as cancelled:
                if not isinstance(interrupted := cancelled.__cause__ or cancelled, Interrupted):
                    raise
                result = interrupted.result
        if given["json"]:
            print_json(result.summary)
        else:
            print_ending(result.summary, result.folder, database=database)
        return result.exit_code

    until_signalled(work)


def _ask(question: "Question", progress: "Progress") -> str:
    import threading

    from ..engine.people import read_answer
    from ..errors import Pause
    from ..report.words import plain

    choices = f" [{'/'.join(question.choices)}, then any reason]" if question.choices else ""
    # A prompt on the event loop's own thread would never hear of a Ctrl-C.
    on_loop = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, lambda *_: os._exit(130)) if on_loop else None
    try:
        with progress.suspended():
            print(f"\n{plain(question.text)}", file=sys.stderr)
            while True:
                print(f"Your answer{choices}: ", end="", file=sys.stderr, flush=True)
                if not (said := sys.stdin.readline()):
                    raise Pause("waiting for your answer", '`crew answer "..."` goes on')
                try:
                    read_answer(question, said)
                    return said.strip()
                except UsageError as error:
                    print(error.message, file=sys.stderr)
    finally:
        if on_loop:
            signal.signal(signal.SIGINT, before)
