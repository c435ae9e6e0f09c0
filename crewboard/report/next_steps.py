"""The commands that a person would type next. Each works as it is pasted, from any folder."""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .runs import DEFAULT_OUT, RECEIPTS, Runs
from .words import plain

_ONLY_A_COMMAND = re.compile(r"`crew [^`-]*` goes on")
_LONGEST_QUOTED = 200


def program() -> str:
    """Return `crew` if the shell finds this installation under that name, and else what starts it by its path."""
    script = Path(sysconfig.get_path("scripts"), "crew")
    launcher = Path(sys.prefix).with_name("crew")  # A checkout's `./crew`, beside its `.venv`.
    found = shutil.which("crew")
    if found and Path(found).is_absolute() and Path(found).resolve() in (script.resolve(), launcher.resolve()):
        return "crew"
    return shlex.join([str(script)] if script.is_file() else [sys.executable, "-m", "crewboard"])


def database_flag(address: str) -> list[str]:
    """Return the words by which a command names a cluster's database. Its password is not among them."""
    return [] if os.environ.get("CREW_DB") else ["--db", address]


@dataclass(frozen=True)
class Commands:
    """Writes the commands for one run, which has a `folder`, or is in a cluster's `database`, or both."""

    run: str
    folder: Path | None = None
    database: str | None = None
    out: Path | None = None
    """A cluster's run is to be fetched into this folder."""

    def local(self, verb: str, *words: str, by_flag: bool = False) -> str:
        """Return a command that works on the run's folder. `by_flag` is for those that take the run as `--run`."""
        folder = (self.folder or self._out / self.run).absolute()
        return plain(f"{program()} {shlex.join([verb, *['--run'] * by_flag, str(folder), *words])}")

    def live(self, verb: str, *words: str, by_flag: bool = False) -> str:
        """Return a command that works on the run itself, wherever that is driven."""
        if self.database is None:
            return self.local(verb, *words, by_flag=by_flag)
        named = [*database_flag(self.database), *["--run"] * by_flag, self.run, "--out", str(self._out.absolute())]
        return plain(f"{program()} {shlex.join([verb, *named, *words])}")

    def resume(self, resume_with: Mapping[str, str] | None) -> str:
        given = (resume_with or {}).items()
        variables = [f"{name}={shlex.quote(value)} " for name, value in given if re.fullmatch(r"CREW_\w+", name)]
        flags = [word for name, value in given if name.startswith("--") for word in (name, value)]
        return plain("".join(variables)) + self.live("resume", *flags)

    def revise(self, request: str = "") -> str:
        is_quotable = 0 < len(request) <= _LONGEST_QUOTED and request.isprintable() and request[0] not in "-@"
        command = self.local("revise", request if is_quotable else "what to change", by_flag=True)
        return command if self.folder else f"{self.live('fetch')} && {command}"

    @property
    def _out(self) -> Path:
        return self.folder.parent if self.folder else self.out or DEFAULT_OUT


def commands_for(place: Runs, run: str) -> Commands:
    folder = place.folder(run)
    return Commands(run, folder, None if folder else str(place))


def next_steps(record: Mapping[str, Any], commands: Commands) -> list[tuple[str, str]]:
    """List each command with what it is for, the likeliest first."""
    status, resume_with = record["status"], record.get("resume_with")
    has_files = bool(record["files"] or record["deleted"] or (record["parent"] and record["repo"]))
    revise = [(commands.revise(), "ask for a change")] * bool(record["files"])
    if status == "running":
        return [(commands.live("log", "--follow"), "follow it")]
    if record["questions"] and status == "paused" and not resume_with:
        return _answers(record["questions"][0]["choices"], commands)
    if status in ("paused", "error"):
        return [(commands.resume(resume_with), "raise the limit, and go on" if resume_with else "go on from there")]
    if status != "accepted":
        again = [(commands.resume(resume_with), "let it try again")] * (resume_with is not None)
        return [*again, (commands.live("log"), "see all that was tried"), *revise]
    if not commands.folder:
        return [(commands.live("fetch"), "copy its folder to this machine")]
    if "change" in record:
        adds_tests = bool({*record["files"]} - {*record["change"]})
        add = (commands.local("apply"), "add the crew's tests to the repository")
        return [(commands.live("log"), "see all that was tried"), *[add] * adds_tests]
    if record["repo"] and has_files:
        return [(commands.local("diff"), "read the changes"), (commands.local("apply"), "make them in the repository")]
    copy = commands.local("apply", "--to", str(_destination(record, commands.folder)))
    return [*[(copy, "copy the work into a folder")] * has_files, *revise]


def advice(record: Mapping[str, Any]) -> str:
    """Return the run's hint without the command in it, which the next steps give in full."""
    hint: str = record["hint"]
    if record.get("resume_with") or _ONLY_A_COMMAND.fullmatch(hint):
        return ""
    return hint.replace("`crew resume`", "resume", 1)


def _destination(record: Mapping[str, Any], folder: Path) -> Path:
    """Choose where a new project goes: where it or the run that it revises went before, or else a new folder."""
    for run in filter(None, (folder.name, record["parent"])):
        with suppress(OSError, ValueError, LookupError, TypeError):
            return Path(json.loads((folder.with_name(run) / RECEIPTS).read_bytes())[-1]["target"])
    name = re.sub(r"^[\d-]{16}", "", folder.name)
    short = Path.cwd() / (name.rpartition("-")[0] or name)
    return Path.cwd() / name if short.exists() else short


def _answers(choices: list[str], commands: Commands) -> list[tuple[str, str]]:
    if sorted(choices) == ["no", "yes"]:
        return [(commands.live("approve"), "say yes"), (commands.live("approve", "--no", "--reason", "why"), "say no")]
    # A model words the choices, and none may pass for an option.
    given = [["--", choice] if choice.startswith("-") else [choice] for choice in choices or ["your answer"]]
    return [(commands.live("answer", *words, by_flag=True), "" if choices else "answer, and go on") for words in given]


def nearby(path: Path) -> Path:
    """Return the path as it is shortest to type from here."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path
