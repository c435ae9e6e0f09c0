"""`crew eval --add` keeps a run that went wrong as a task of a suite."""

import io
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from ..board import Board
from ..board.messages import UserMessage
from ..board.views import ending
from ..errors import UsageError
from ..report import open_board
from ..report.atomic import write_atomically
from ..workspace import Tree
from .reading import is_yaml, read_text, read_yaml, validate_record
from .suite import Task

DEFAULT_SUITE = Path("regressions.yaml")


@dataclass(frozen=True)
class AddedCase:
    suite: Path
    task: Task
    crew: str
    """This names the run's crew, as `--crew` takes it."""


def add_case(run: Path, suite: Path, tests: Sequence[Path] = (), rubric: Sequence[str] = ()) -> AddedCase:
    """Add the run's request to a YAML file, or to a folder of them. The files that it began with are copied beside."""
    file = suite / DEFAULT_SUITE if suite.is_dir() else suite
    if not is_yaml(file):
        raise UsageError(f"cases can only be added to a YAML file or a folder of them, and {suite} is neither")
    board = open_board(run)
    with closing(board.journal):
        started, name = board.started, re.sub(r"^\d{8}-\d{6}-", "", board.started.run)
        if file.exists() and any(each["id"] == name for each in read_yaml(file, "tasks").values()):
            raise UsageError(f"{file} has that run already, as `{name}`", "edit the case there")
        fields = _request_of(board) | _grading_of(board, tests, rubric)
        copy = file.parent / f"{file.stem}-projects" / name
        if started.base or started.repo:
            commands = {
                key: getattr(started.repo, key, None) for key in ("test_command", "setup_command", "lint_command")
            }
            fields["project"] = {"folder": f"{copy.parent.name}/{name}"} | {k: v for k, v in commands.items() if v}
        task = validate_record(Task, {"id": name, **fields}, str(file))
        try:
            (copy if task.project else file).parent.mkdir(parents=True, exist_ok=True)
            if task.project:
                Tree(board.journal, started.base, started.modes, started.repo.links if started.repo else {}).export(
                    copy
                )
            _append(file, name, fields)
        except OSError as error:
            shutil.rmtree(copy, ignore_errors=True)
            raise UsageError(f"cannot write {file}: {error.strerror}") from error
    return AddedCase(suite, task, started.crew.get("source") or started.crew["name"])


def _request_of(board: Board) -> dict[str, Any]:
    started = board.started
    if started.change is not None:
        raise UsageError(f"{started.run} judged a given change", "`crew eval patches` measures a verifier")
    request = "\n\n".join([started.request, *(message.text for message in board.all(UserMessage))]).strip()
    return {key: value for key, value in (("request", request), ("inputs", dict(started.inputs))) if value}


def _grading_of(board: Board, tests: Sequence[Path], rubric: Sequence[str]) -> dict[str, Any]:
    """Return the fields that say how a case is graded: by given tests, by a rubric, or by its verdict.

    The run's own tests are never used, because they failed to settle it and fit only its own spec.
    """
    if tests and rubric:
        raise UsageError("a case is graded by tests or by a rubric", "give only --test or only --rubric")
    if tests:
        root = Path(board.started.repo.path) if board.started.repo else None
        placed = {_place_of(path.resolve(), root): read_text(path) for path in tests}
        if len(placed) < len({path.resolve() for path in tests}):
            raise UsageError("two of the tests have the same name", "rename one, as they are to lie in one folder")
        return {"tests": placed}
    if rubric:
        return {"rubric": list(rubric)}
    if (ended := ending(board)) and ended.status == "accepted":
        hint = "say what it got wrong: give a test that its work fails with --test FILE, or a point with --rubric TEXT"
        raise UsageError(f"{board.started.run} was accepted, so its verdict cannot show the fault", hint)
    return {"expect": "accepted"}


def _place_of(test: Path, root: Path | None) -> str:
    return test.relative_to(root).as_posix() if root and test.is_relative_to(root) else test.name


def _append(file: Path, name: str, fields: dict[str, Any]) -> None:
    """Add a case to a YAML file, keeping the comments and the layout of the cases that are there."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 120
    document = yaml.load(read_text(file)) if file.exists() else {"tasks": {}}
    walk_tree(fields)
    document["tasks"][name] = fields
    yaml.dump(document, text := io.StringIO())
    write_atomically(file, text.getvalue())
