"""Arguments and options that several commands share."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import CrewError
from ..folders import config_folder
from ..report.runs import DEFAULT_OUT, FolderRuns, Runs, choose_run, find_run


def out_folder(out: Path | None) -> Path:
    """Return the folder that holds the runs: `--out` if it is given, or else the one in the settings."""
    if out:
        return out
    files = (Path(".env"), Path("crewboard.toml"), config_folder() / "settings.toml")
    # Loading the settings takes longer than listing the runs, so skip it unless they may name a folder.
    if "CREW_OUT" not in os.environ and not any(map(_may_set_out, files)):
        return DEFAULT_OUT
    from ..settings import load_settings

    return Path(load_settings({}).out)


def _may_set_out(file: Path) -> bool:
    try:
        return b"out" in file.read_bytes().lower()
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def select_place(out: Path | None, db: str | None) -> Runs:
    if not db:
        return FolderRuns(out_folder(out))
    from ..cluster.runs import DatabaseRuns

    return DatabaseRuns.at(db)


def select_run(out: Path | None, run: str | None, db: str | None = None) -> tuple[Runs, str]:
    """Return the folder or database that holds the run which the user means, and that run's id."""
    if db:
        place = select_place(out, db)
        return place, choose_run(place, run)
    folder = find_run(out_folder(out), run)
    return FolderRuns(folder.parent), folder.name


def print_json(value: Any) -> None:
    """Print a value as one line of ASCII JSON, so that no terminal takes any of it for a control sequence."""
    print(json.dumps(value).replace("\x7f", "\\u007f"), flush=True)


def complete_run(context: typer.Context, incomplete: str) -> list[str]:
    given = context.params.get("out")
    try:
        ids = FolderRuns(out_folder(Path(given) if given else None)).ids()
    except (CrewError, OSError):
        return []
    return [run for run in reversed(ids) if run.startswith(incomplete)]


_RUN_HELP = "A run's id, a unique part of it, or its folder. Default: the latest."

Run = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help=_RUN_HELP, show_default=False, autocompletion=complete_run)
]
RunOption = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help=_RUN_HELP, show_default=False, autocompletion=complete_run)
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The folder that holds the runs. Default: ./crew-output.", show_default=False
    ),
]
Db = Annotated[
    str | None,
    typer.Option("--db", metavar="URL", envvar="CREW_DB", help="A cluster's PostgreSQL database.", show_default=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
