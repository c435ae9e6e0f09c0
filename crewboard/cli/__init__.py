"""The `crew` command: a thin layer over the Python API."""

import atexit
import gc
import io
import json
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from ..errors import CrewError, UsageError
from ..version import VERSION
from . import commands


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"crew {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A software crew whose "accepted" can be trusted. Start with: crew kickoff "build login module" """


def build() -> typer.Typer:
    """Each module in `commands` has an `app`, and imports what is heavy only inside its commands."""
    app = typer.Typer(
        name="crew",
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)
    return app


def _fail(message: str, hint: str, code: int) -> None:
    print(f"error: {message}" + (f"\nhint: {hint}" if hint else ""), file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"format": 1, "status": "error", "reason": message, "hint": hint}))
    sys.exit(code)


def main() -> None:
    # Most objects here are imported modules': searching them for garbage is a sixth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        build()(prog_name="crew")
    except CrewError as error:
        _fail(error.message, error.hint, 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        from ..board import JournalError

        if os.environ.get("CREW_TRACEBACK"):
            raise
        if isinstance(error, JournalError | OSError):
            _fail(str(error), "", 1)
        _fail(f"internal fault: {error!r}", "set CREW_TRACEBACK=1 to see where", 1)
