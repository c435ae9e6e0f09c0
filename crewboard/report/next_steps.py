"""The commands that a person would type next."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .runs import DEFAULT_OUT
from .words import plain


def next_steps(record: Mapping[str, Any], folder: Path | None) -> list[tuple[str, str]]:
    """Each command with what it is for, the likeliest first. With no folder, they leave `--out` to its default."""
    run = run_arguments(folder) if folder else shlex.quote(record["id"])
    status, changed = record["status"], record["files"] or record["deleted"]
    revise = (f'crew revise "what to change" --run {run}', "ask for a change")
    # At a limit, a bare resume would stop again at once.
    raised = re.search(r"crew resume (--max-[a-z]+ [\w.]+)", record["hint"])
    resume = (f"crew resume {run} {raised[1]}", "raise the limit, and go on") if raised else None
    if record["questions"] and status in ("paused", "running"):
        steps = _answers(record["questions"][0]["choices"], run)
    elif status == "running":
        steps = [(f"crew log {run} --follow", "follow it")]
    elif "change" in record and status in ("accepted", "rejected", "unproven"):
        steps = [(f"crew log {run}", "see all that was tried")]
        if status != "accepted":
            steps.append((f'crew revise "what to change" --run {run}', "have the crew work on the change"))
        elif {*record["files"]} - {*record["change"]}:
            steps.append((f"crew apply {run}", "add the crew's tests to the repository"))
    elif status == "accepted" and record["repo"] and changed:
        steps = [(f"crew diff {run}", "read the changes"), (f"crew apply {run}", "make them in the repository")]
    elif status == "accepted":
        steps = [(f"crew apply {run} --to DIR", "copy the work into a folder"), revise] if changed else [revise]
    elif status == "rejected":
        steps = [resume or (f"crew log {run}", "see what went wrong"), revise]
    else:
        steps = [resume or (f"crew resume {run}", "go on from where it stopped")]
    return [(plain(command), purpose) for command, purpose in steps]


def advice(record: Mapping[str, Any]) -> str:
    """The run's hint, unless all that it says is a command which the next steps give in full."""
    hint: str = record["hint"]
    return "" if re.fullmatch(r"`crew [^`-]*` goes on", hint) else hint


def run_arguments(folder: Path) -> str:
    """How a command names this run."""
    run = shlex.quote(folder.name)
    if folder.parent.resolve() == DEFAULT_OUT.resolve():
        return run
    return f"{run} --out {shlex.quote(str(nearby(folder.parent)))}"


def _answers(choices: list[str], run: str) -> list[tuple[str, str]]:
    if sorted(choices) == ["no", "yes"]:
        return [(f"crew approve {run}", "say yes"), (f'crew approve {run} --no --reason "why"', "say no")]
    if choices:
        # A model words the choices, and none may pass for an option.
        forms = ("crew answer {choice} --run {run}", "crew answer --run {run} -- {choice}")
        return [(forms[choice.startswith("-")].format(choice=shlex.quote(choice), run=run), "") for choice in choices]
    return [(f'crew answer "your answer" --run {run}', "answer, and go on")]


def nearby(path: Path) -> Path:
    """The path as it is shortest to type from here."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path
