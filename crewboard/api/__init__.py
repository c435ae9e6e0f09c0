"""Starting and resuming runs. The command line is a thin layer over these functions."""

import asyncio
import shutil
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ..board import Board, SqliteJournal
from ..board.journal import FILE_NAME
from ..board.messages import ModelCall
from ..definition.crew import Crew
from ..errors import UsageError
from ..report import find_run, open_board
from ..settings import load_settings
from .driver import Driver, Interrupted, hold
from .options import Options, Result, checked, flags
from .starting import RunRequest, begin, follow_on, new_folder, prepare
from .verifying import prepare_verification

__all__ = [
    "Interrupted",
    "Options",
    "Result",
    "kickoff",
    "kickoff_async",
    "resume",
    "resume_async",
    "verify",
    "verify_async",
]


async def kickoff_async(
    request: str = "",
    *,
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    repo: str | Path | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
    revises: str | Path | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run a crew (by default `software`) on a request, and return how it ended.

    `revises` names an earlier run, whose crew, files and rulings this one starts from. `UsageError` is raised for
    what can be refused before any model is called. Cancelling pauses the run.
    """
    trust = checked(options).get("trust", False)
    if revises is None:
        commands = (test_command, setup_command, lint_command)
        preparing = partial(prepare, request, crew, inputs, arbiter, seed, repo, *commands, trust=trust)
        # A trusted crewAI project is imported here, which takes seconds.
        run_request = await asyncio.to_thread(preparing) if isinstance(crew, str | Path) else preparing()
    else:
        run_request = follow_on(request, open_board(locate(revises, options)), crew, inputs, arbiter, seed, trust)
    with _plainly_cancelled():
        return await start(run_request, options)


async def verify_async(
    request: str = "",
    *,
    repo: str | Path | None = None,
    base: str | None = None,
    diff: str | Path | bytes | None = None,
    no_model: bool = False,
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Judge a change that somebody else made in `repo`, by default the current folder, and return the verdict.

    The change is what is not committed, or all since the commit `base`, or `diff`: a file, or its content as bytes.
    """
    checked(options)
    change: dict[str, Any] = {"repo": repo, "base": base, "diff": diff, "no_model": no_model}
    commands: dict[str, Any] = {
        "test_command": test_command,
        "setup_command": setup_command,
        "lint_command": lint_command,
    }
    run_request = prepare_verification(
        request, **change, crew=crew, inputs=inputs, arbiter=arbiter, seed=seed, **commands
    )
    with _plainly_cancelled():
        return await start(run_request, options)


async def resume_async(run: str | Path | None = None, **options: Unpack[Options]) -> Result:
    """Go on with a run, by default the latest under `out`. What is not given is as the run recorded it."""
    folder = locate(run, checked(options))
    with _plainly_cancelled(), hold(folder), closing(SqliteJournal(folder / FILE_NAME)) as journal:
        board = Board(journal)
        driver = await Driver.for_resume(board, options)
        return await driver.drive(board, folder)


def kickoff(request: str = "", **arguments: Any) -> Result:
    """Call `kickoff_async` and wait for its result, in code without an event loop."""
    return _blocking(kickoff_async(request, **arguments))


def verify(request: str = "", **arguments: Any) -> Result:
    """Call `verify_async` and wait for its result, in code without an event loop."""
    return _blocking(verify_async(request, **arguments))


def resume(run: str | Path | None = None, **options: Unpack[Options]) -> Result:
    """Call `resume_async` and wait for its result, in code without an event loop."""
    return _blocking(resume_async(run, **options))


def locate(run: str | Path | None, options: Options) -> Path:
    return find_run(load_settings(flags(options)).out, None if run is None else str(run))


async def start(run_request: RunRequest, options: Options) -> Result:
    driver = await Driver.for_start(run_request, options)
    is_first = not driver.settings.out.exists()
    folder = new_folder(driver.settings.out, run_request)
    board = None
    try:
        with hold(folder), closing(SqliteJournal(folder / FILE_NAME, create=True)) as journal:
            board = Board(journal)
            first = begin(run_request, folder.name, journal, folder.parent)
            if run_request.given:
                # A folder that was there before may hold the user's own files, which git must go on seeing.
                ((folder.parent if is_first else folder) / ".gitignore").write_text("*\n", "utf-8")
            return await driver.drive(board, folder, first)
    except Exception as error:
        # A run that never began is not left for `crew resume` to find.
        if not (board and board.messages) or (isinstance(error, UsageError) and not board.all(ModelCall)):
            shutil.rmtree(folder, ignore_errors=True)
            if is_first and run_request.given:
                with suppress(OSError):
                    folder.parent.rmdir()
        raise


@contextmanager
def _plainly_cancelled() -> Iterator[None]:
    """Turn `Interrupted` into a plain `CancelledError`.

    On Python 3.11, `asyncio.timeout` knows a cancellation only by its exact class.
    """
    try:
        yield
    except Interrupted as interrupted:
        raise asyncio.CancelledError from interrupted


def _blocking(coroutine: Coroutine[Any, Any, Result]) -> Result:
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        coroutine.close()
        raise UsageError("an event loop is running already", "await the function's _async form instead")
    return asyncio.run(coroutine)
