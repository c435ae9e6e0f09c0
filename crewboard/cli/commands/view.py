"""`crew view` serves the runs to a browser."""

import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from ..options import Db, Json, Out, complete_run, print_json, select_place, select_run

app = typer.Typer()


@app.command()
def view(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Open at this run. Default: the list.", autocompletion=complete_run),
    ] = None,
    out: Out = None,
    db: Db = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Default: any free one.", show_default=False)
    ] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="On a desktop, open the browser.")] = True,
    as_json: Json = False,
) -> None:
    """Watch, review and speak to runs in a browser."""
    from urllib.parse import quote

    from ...report.server import serve
    from ..user_input import speaker_for

    place, chosen = select_run(out, run, db) if run else (select_place(out, db), None)

    def announce(origin: str, token: str) -> None:
        address = f"{origin}/{f'runs/{quote(chosen)}' if chosen else ''}?token={token}"
        if as_json:
            print_json({"url": address})
            return
        print(address, flush=True)
        typer.echo(f"Serving {place} to this machine alone. Ctrl-C stops it.", err=True)
        if browser and sys.stdout.isatty() and _has_desktop():
            typer.launch(address)

    with suppress(KeyboardInterrupt):
        serve(place, speaker_for(place), port, announce)


def _has_desktop() -> bool:
    return sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
