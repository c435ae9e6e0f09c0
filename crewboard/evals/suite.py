"""Suites: our own format, HumanEval, Exercism and SWE-bench, all read as one kind of task."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..errors import Mistake, UsageError
from ..workspace import clean_path
from .reading import SHIPPED, is_yaml, read_lines, read_text, read_yaml, validate_record
from .results import GradedBy
from .swe_bench import Instance

_BUILT_IN = {"basics": SHIPPED / "basics", "one-liners": SHIPPED / "one-liners.yaml"}


class StartingProject(BaseModel):
    """The files that a task starts from, with their commands as `crew kickoff` takes them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    folder: Path
    test_command: str | None = None
    setup_command: str | None = None
    lint_command: str | None = None


class Task(BaseModel):
    """Describes one task of a suite. Only `request`, `inputs` and `project` ever reach the crew."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    request: str = ""
    inputs: dict[str, str] = {}
    kind: Literal["ordinary", "edge", "impossible", "contradictory"] = "ordinary"
    tests: dict[str, str] = {}
    support: dict[str, str] = {}
    """The hidden tests need these files."""
    reference: dict[str, str] = {}
    rubric: tuple[str, ...] = ()
    expect: Literal["accepted"] | None = None
    """A task that sets this has neither tests nor a rubric, and is graded by its verdict alone."""
    project: StartingProject | None = None
    instance: Instance | None = None
    """For a task from SWE-bench, this holds its repository and its hidden tests."""

    @property
    def solvable(self) -> bool:
        return self.kind in ("ordinary", "edge")

    @property
    def graded_by(self) -> GradedBy:
        return "refusal" if not self.solvable else "model" if self.rubric else "verdict" if self.expect else "tests"

    @model_validator(mode="after")
    def _can_be_graded(self) -> Self:
        if not self.request.strip() and not self.inputs:
            raise ValueError("a task needs a `request` or `inputs`")
        if self.solvable and sum(map(bool, (self.tests or self.instance, self.rubric, self.expect))) != 1:
            raise ValueError("a task needs either `tests` or a `rubric`, or else `expect: accepted`")
        try:
            for path in (*self.tests, *self.support, *self.reference):
                if clean_path(path) != path:
                    raise ValueError(f"write the path {path!r} as {clean_path(path)}")
        except Mistake as mistake:
            raise ValueError(str(mistake)) from mistake
        return self


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: Sequence[Task]


class _HumanEval(BaseModel):
    task_id: str
    prompt: str
    entry_point: str
    test: str
    canonical_solution: str = ""

    def fields(self) -> dict[str, Any]:
        name = self.entry_point
        # The prompt comes first because some tests call the other functions that it defines.
        test = f"{self.prompt}\n    pass\n\nfrom solution import {name}\n\n{self.test}\n\n"
        return {
            "id": self.task_id,
            "request": f"Write the function `{name}` in `solution.py`.\n\n```python\n{self.prompt.strip()}\n```",
            "tests": {"test_hidden.py": f"{test}def test_hidden():\n    check({name})\n"},
            "reference": {"solution.py": self.prompt + self.canonical_solution} if self.canonical_solution else {},
        }


class _Exercism(BaseModel):
    task_id: str
    instructions: str
    stubs: dict[str, str]
    tests: dict[str, str]
    support: dict[str, str] = {}
    reference: dict[str, str] = {}

    def fields(self) -> dict[str, Any]:
        stubs = [
            f"Write `{path}`, keeping these names:\n\n```\n{text.strip()}\n```" for path, text in self.stubs.items()
        ]
        return {
            "id": self.task_id,
            "request": "\n\n".join([self.instructions.strip(), *stubs]),
            "tests": self.tests,
            "support": self.support,
            "reference": dict(zip(self.stubs, self.reference.values(), strict=False)),
        }


def load_suite(name_or_path: str, *, only: Sequence[str] = (), limit: int | None = None) -> Suite:
    """Load a shipped suite, a YAML file or a folder of them, a JSON Lines file, or a folder of Exercism exercises."""
    path = _BUILT_IN.get(name_or_path, Path(name_or_path))
    if not path.exists():
        raise UsageError(f"there is no suite {name_or_path!r}", f"give a path, or one of {', '.join(_BUILT_IN)}")
    tasks = [validate_record(Task, _as_fields(record, place), place) for place, record in _records(path).items()]
    if not tasks:
        raise UsageError(f"{path} holds no tasks", "docs/evaluation.md describes the formats")
    ids = Counter(task.id for task in tasks)
    if twice := [name for name, count in ids.items() if count > 1]:
        raise UsageError(f"{path} has two tasks named {twice[0]!r}", "give each task a name of its own")
    if unknown := [name for name in only if name not in ids]:
        raise UsageError(f"{path} has no task {unknown[0]!r}", f"it has {', '.join(list(ids)[:8])}...")
    tasks = [_resolve_project(task, path if path.is_dir() else path.parent) for task in tasks]
    chosen = [task for task in tasks if not only or task.id in only]
    return Suite(path.resolve().name.partition(".")[0] or "suite", chosen[:limit])


def _resolve_project(task: Task, beside: Path) -> Task:
    if task.project is None:
        return task
    if not (folder := beside / task.project.folder).is_dir():
        raise UsageError(f"the task {task.id!r} starts from {folder}, which is no folder")
    return task.model_copy(update={"project": task.project.model_copy(update={"folder": folder.resolve()})})


def _as_fields(record: dict[str, Any], place: str) -> dict[str, Any]:
    if "base_commit" in record:
        instance = validate_record(Instance, record, place)
        return {"id": instance.instance_id, "request": instance.problem_statement, "instance": instance}
    if "entry_point" in record:
        if "disputes" in record:
            raise UsageError(f"{place} holds disputes, not tasks", "score them with: crew eval disputes FILE")
        return validate_record(_HumanEval, record, place).fields()
    return validate_record(_Exercism, record, place).fields() if "instructions" in record else record


def _records(path: Path) -> dict[str, dict[str, Any]]:
    if path.is_file():
        return read_yaml(path, "tasks") if is_yaml(path) else read_lines(path)
    if configs := sorted([*path.glob(".meta/config.json"), *path.glob("*/.meta/config.json")]):
        return {str(config): _exercise(config) for config in configs}
    files = sorted(filter(is_yaml, path.iterdir()))
    return {place: record for file in files for place, record in read_yaml(file, "tasks").items()}


def _exercise(config: Path) -> dict[str, Any]:
    """Read the exercise of an Exercism track whose `.meta/config.json` is `config`."""
    folder = config.parent.parent
    try:
        roles = json.loads(read_text(config))["files"]
        named = {
            role: {name: read_text(folder / clean_path(name)) for name in roles.get(role, ())}
            for role in ("solution", "test", "editor", "example")
        }
    except (ValueError, LookupError, TypeError, AttributeError, Mistake) as error:
        raise UsageError(f"{config} does not list an exercise's `files`") from error
    pages = [folder / ".docs" / f"{name}.md" for name in ("introduction", "instructions", "instructions.append")]
    return {
        "task_id": folder.resolve().name,
        "instructions": "\n\n".join(read_text(page) for page in pages if page.is_file()),
        "stubs": named["solution"],
        "tests": named["test"],
        "support": named["editor"],
        "reference": named["example"],
    }
