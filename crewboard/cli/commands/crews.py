"""Commands for people who write crews."""

import json
import shlex
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..options import Json, print_json
from ..reading import read_inputs

if TYPE_CHECKING:
    from ...definition.crew import Crew, Task

app = typer.Typer()


class FileKind(StrEnum):
    crew = "crew"
    agent = "agent"
    task = "task"


@app.command()
def validate(
    path: Annotated[
        str, typer.Argument(help="A crew file, a folder, a crewAI project, or a built-in crew's name.")
    ] = ".",
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="KEY=VALUE", help="Also check that no input is missing.")
    ] = None,
    mermaid: Annotated[
        bool, typer.Option("--mermaid", help="Print the graph of tasks as a Mermaid flowchart.")
    ] = False,
    imports: Annotated[bool, typer.Option("--trust", help="Import a crewAI project, which runs its code.")] = False,
    as_json: Json = False,
) -> None:
    """Check a crew with no model. Only --trust runs its code."""
    from ...definition import graph, load_crew, needed_inputs, require_inputs, trust
    from ...definition.diagnostics import InvalidCrew

    given = read_inputs(inputs)
    try:
        crew = load_crew(path, trust=imports, inputs=given)
        if given:
            # The request is not an --input: it comes with the kickoff.
            require_inputs(crew, {"request": "later"} | given)
    except InvalidCrew as error:
        if not as_json:
            raise
        mistakes = [
            {
                "file": str(at.path) if (at := flaw.place) else None,
                "line": at.line or None if at else None,
                "message": flaw.message,
            }
            for flaw in error.flaws
        ]
        print(f"error: {error.message}", file=sys.stderr)
        print_json({"format": 1, "status": "error", "reason": error.message, "hint": error.hint, "mistakes": mistakes})
        raise typer.Exit(2) from None
    needed, powers = list(needed_inputs(crew)), trust.powers(crew)
    if as_json:
        found: dict[str, Any] = {"format": 1, "status": "valid", "name": crew.name, "mistakes": [], "inputs": needed}
        found |= {"notices": [*crew.warnings, *crew.notices], "needs_trust": powers, "trusted": trust.is_trusted(crew)}
        print_json(found | {"mermaid": graph.mermaid(crew), "crew": crew.model_dump(mode="json")})
        return
    for warning in crew.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    for notice in crew.notices:
        print(f"notice: {notice}", file=sys.stderr)
    if mermaid:
        print(graph.mermaid(crew))
        return
    print(f"The crew `{crew.name}` is valid.\n")
    width = max(map(len, crew.tasks))
    for name, task in crew.tasks.items():
        print(f"  {name:<{width}}  {_described(task)}")
    tools = {**crew.project.agent_tools, **crew.project.task_tools} if crew.project else {}
    for holder in (holder for holder in tools if tools[holder]):
        print(f"  tools of {holder}: {', '.join(tool.name for tool in tools[holder])}")
    print(f"\narbiter: {', '.join(ref.name for ref in crew.arbiter)}")
    if needed:
        print(f"inputs:  {', '.join(needed)}")
    trusted = trust.is_trusted(crew)
    for power in powers:
        print(f"{'trusted' if trusted else 'needs trust'} to {power}")
    print(f"next:    {_kickoff_command(crew, path)}{'' if trusted else ' --trust'}")


@app.command()
def init(
    name: Annotated[Path, typer.Argument(help="The folder to write it in; the crew is named after it.")],
    as_json: Json = False,
) -> None:
    """Start a crew of your own, from a small working example."""
    from ...definition.scaffold import scaffold

    files = scaffold(name)
    if as_json:
        print_json({"format": 1, "crew": str(files[0]), "files": [str(file) for file in files]})
        return
    print("".join(f"  {file}\n" for file in files))
    print(f'next: crew kickoff "how a hash table works" --crew {shlex.quote(str(files[0]))}')


@app.command()
def schema(
    kind: Annotated[FileKind, typer.Argument(help="A crew file, or a file in agents/ or tasks/.")] = FileKind.crew,
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of a crew file, for editors."""
    from ...definition.json_schema import json_schema

    print(json.dumps(json_schema(kind.value), indent=None if as_json else 2))


def _described(task: "Task") -> str:
    checks = [check.name + (f" (against {check.against})" if check.against else "") for check in task.checks]
    facts: dict[str, Sequence[str | None]] = {
        "by": [f"{task.compute.name}()" if task.compute else task.agent or f"the given {task.given}"],
        "delegates to": task.coworkers,
        "must use": task.must_use,
        "sees": task.context,
        "when": [task.when],
        "for each of": [task.for_each],
        "reviews": task.reviews,
        "writes": [*task.writes, task.output_file],
        "checked by": checks,
    }
    return "; ".join(f"{label} {text}" for label, values in facts.items() if (text := ", ".join(filter(None, values))))


def _kickoff_command(crew: "Crew", path: str) -> str:
    from ...definition import needed_inputs

    needed = needed_inputs(crew)
    words = ["crew kickoff", *(['"..."'] if "request" in needed else []), f"--crew {shlex.quote(path)}"]
    return " ".join([*words, *(f"--input {name}=..." for name in needed if name != "request")])
