"""The `crew` command: a thin layer over the Python API."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from ..version import VERSION
from . import commands
from .failing import report_failure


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
    """Assemble the `crew` command from the `app` of each module in `commands`.

    Those modules import what is heavy only inside their commands, so that start-up stays fast.
    """
    app = typer.Typer(
        name="crew",
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in commands.MODULES:
        app.add_typer(import_module(f"{commands.__name__}.{module}").app)
    return app


def main() -> None:
    # Most objects belong to imported modules, and searching them for garbage takes a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        build()(prog_name="crew")
    except Exception as error:
        sys.exit(report_failure(error))
