"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..report import Runs


def out_folder(out: Path | None) -> Path:
    """`--out`, or else what the settings say."""
    if out:
        return out
    from ..settings import load_settings

    return Path(load_settings({}).out)


def select_run(out: Path | None, run: str | None) -> tuple["Runs", str]:
    """The place that holds the run which the user means, and its id there."""
    from ..report import FolderRuns, find_run

    folder = find_run(out_folder(out), run)
    return FolderRuns(folder.parent), folder.name


def print_json(value: Any) -> None:
    """One line of ASCII, so that no terminal takes any of it for a control sequence."""
    print(json.dumps(value).replace("\x7f", "\\u007f"), flush=True)


def complete_run(context: typer.Context, incomplete: str) -> list[str]:
    from ..errors import CrewError
    from ..report import FolderRuns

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
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
