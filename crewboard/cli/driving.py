"""Drives a run from a terminal: shows its progress, asks its questions, handles signals, and exits."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, NoReturn

from ..errors import UsageError
from .failing import report_failure
from .flags import run_options
from .options import print_json

if TYPE_CHECKING:
    from ..api import Options, Result
    from ..board.messages import Message, Question
    from .progress import Progress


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
        except Exception as error:
            return report_failure(error)

    logger.remove()
    code = asyncio.new_event_loop().run_until_complete(main())
    try:
        sys.stdout.flush()
    finally:
        # All is on disk. An orderly exit would wait for a tool's thread, and spend a second taking crewAI apart.
        # While a thread is still importing crewAI, as after an early error, it can even abort the process.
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
    from .ending import print_ending
    from .progress import Progress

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

    from ..engine.questions import read_answer
    from ..errors import Pause
    from ..report.words import plain

    choices = f" [{'/'.join(question.choices)}, then any reason]" if question.choices else ""
    choices += " [or Enter, to leave it to the crew]" * question.optional
    # A prompt on the main thread blocks the event loop, whose handler for Ctrl-C would then never run.
    on_loop = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, lambda *_: os._exit(130)) if on_loop else None
    try:
        with progress.suspended():
            print(f"\n{plain(question.text)}", file=sys.stderr)
            while True:
                print(f"Your answer{choices}: ", end="", file=sys.stderr, flush=True)
                if not (said := sys.stdin.readline()) and not question.optional:
                    raise Pause("waiting for your answer", '`crew answer "..."` goes on')
                try:
                    read_answer(question, said)
                    return said.strip()
                except UsageError as error:
                    print(error.message, file=sys.stderr)
    finally:
        if on_loop:
            signal.signal(signal.SIGINT, before)
