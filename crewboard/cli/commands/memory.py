"""`crew memory`: list, search, add and forget long-term memories."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import UsageError

if TYPE_CHECKING:
    from ...memory import Entry, LongTerm

_LONGEST_LIFE = 1000 * 365 * 86400  # A later date could not be printed.

app = typer.Typer()
memory = typer.Typer(help="List, search, add and forget what crews remember.")
app.add_typer(memory, name="memory")

Project = Annotated[
    Path | None, typer.Option("--project", "--repo", metavar="DIR", help="The project. Default: the working folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object for each entry.")]


@memory.callback(invoke_without_command=True)
def _bare(context: typer.Context, project: Project = None, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_entries(project, as_json)
    elif project or as_json:
        # Ignoring a --project here would make `forget --all` erase another project.
        raise UsageError("options go after the subcommand", f"crew memory {context.invoked_subcommand} --project DIR")


@memory.command("list")
def list_entries(project: Project = None, as_json: Json = False) -> None:
    """List the entries, oldest first."""
    _show(_open(project).entries(), as_json, 'Nothing is remembered here. Add with: crew memory add "TEXT"')


@memory.command()
def search(
    query: Annotated[str, typer.Argument(help="What to look for, in any words.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most entries to show.")] = 5,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Find entries by meaning, as an agent would."""
    _show(_open(project).recall(query, limit), as_json, "Nothing remembered here is close to that.")


@memory.command()
def add(
    text: Annotated[str, typer.Argument(help="What to remember.")],
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Erase it after this long, such as 30d.")] = None,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Keep a fact or a preference for later runs."""
    from ...definition import parse_duration

    try:
        seconds = None if expires is None else min(parse_duration(expires), _LONGEST_LIFE)
    except ValueError as error:
        raise UsageError(f"--expires {error}", "give days as in 30d") from None
    _show([_open(project).add(text, seconds=seconds)], as_json)


@memory.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Ids, or their unique beginnings.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Forget all of this project.")] = False,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Erase entries, and print what they were."""
    if bool(ids) == everything:
        raise UsageError("say what to forget: ids, or --all", "`crew memory list` shows the ids")
    store = _open(project)
    entries = store.entries()
    chosen = entries if everything else list(dict.fromkeys(_find(entries, start) for start in ids or ()))
    store.forget(*(entry.id for entry in chosen))
    _show(chosen, as_json, "Nothing was remembered here.")


def _open(project: Path | None) -> "LongTerm":
    from ...memory import LocalEmbedder, LongTerm, project_of

    store = LongTerm(project_of(project or "."), embedder=LocalEmbedder(lambda text: print(text, file=sys.stderr)))
    # What is remembered of a folder that has gone can still be listed and forgotten.
    if project and not project.is_dir() and not store.folder.exists():
        raise UsageError(f"there is no folder {project}")
    return store


def _find(entries: Sequence["Entry"], start: str) -> "Entry":
    found = [entry for entry in entries if start and entry.id.startswith(start)]
    if len(found) != 1:
        problem = f"{len(found)} ids begin with {start!r}" if found else f"no memory has the id {start!r}"
        raise UsageError(f"{problem}, so nothing was forgotten", "`crew memory list` shows the ids")
    return found[0]


def _show(entries: Sequence["Entry"], as_json: bool, if_none: str = "") -> None:
    if not entries:
        print(if_none, file=sys.stderr)
    for entry in entries:
        fields = asdict(entry)
        score = f"{fields['score']:.2f}  " if "score" in fields else ""
        # A model wrote some of these, and a terminal would obey its escape sequences.
        text = "".join(letter if letter.isprintable() else " " for letter in entry.text)
        line = f"{entry.id}  {score}{datetime.fromtimestamp(entry.created):%Y-%m-%d}  {entry.kind:<10}  {text}"
        if entry.expires:
            line += f"  (until {datetime.fromtimestamp(entry.expires):%Y-%m-%d %H:%M})"
        print(json.dumps(fields, ensure_ascii=False) if as_json else line)
