"""The patches that a verifier is measured on, and the tests that were recorded for their tasks."""

import ast
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from ..board import digest
from ..errors import UsageError
from .reading import read_lines, validate_record
from .swe_bench import Instance, texts_after

GROUPS = ("changes", "older_changes")
PREDICTIONS = "predictions"


class _Change(BaseModel):
    model: str = Field("", validation_alias=AliasChoices("model", "model_name_or_path"))
    patch: str | None = Field(validation_alias=AliasChoices("patch", "model_patch"))
    resolved: bool | None = None


class _Prediction(_Change):
    instance_id: str


class _BlindTest(BaseModel):
    patch: str


class _Task(Instance):
    changes: tuple[_Change, ...] = ()
    older_changes: tuple[_Change, ...] = ()
    blind_tests: tuple[_BlindTest, ...] = ()


@dataclass(frozen=True)
class Patch:
    id: str
    """The id does not reveal whether the patch is resolved."""
    group: str
    instance: Instance
    model: str
    diff: str
    resolved: bool | None
    """This says whether the task's hidden tests pass with the patch. With None, they are run to find out."""
    others: tuple[str, ...]
    """These are the other patches for the same task. The task's own fix is never among them."""
    blind_tests: tuple[str, ...]


def load_patches(file: Path, predictions: Path | None = None) -> list[Patch]:
    tasks = [validate_record(_Task, record, place) for place, record in read_lines(file).items()]
    predicted: dict[str, list[_Change]] = defaultdict(list)
    for place, record in (read_lines(predictions) if predictions else {}).items():
        prediction = validate_record(_Prediction, record, place)
        if prediction.instance_id not in {task.instance_id for task in tasks}:
            raise UsageError(f"{place}: {file} has no task {prediction.instance_id!r}")
        predicted[prediction.instance_id].append(prediction)
    patches = []
    for task in tasks:
        groups = (
            {PREDICTIONS: predicted[task.instance_id]}
            if predictions
            else {name: getattr(task, name) for name in GROUPS}
        )
        changes = [
            (group, change.model, change.patch or "", change.resolved) for group in groups for change in groups[group]
        ]
        for number, (group, model, diff, resolved) in enumerate(changes, 1):
            others = tuple(dict.fromkeys(other for _, _, other, _ in changes if other.strip() and other != diff))
            tests = tuple(test.patch for test in task.blind_tests)
            patches.append(Patch(f"{task.instance_id}.{number}", group, task, model, diff, resolved, others, tests))
    if not patches:
        raise UsageError(f"{file} holds no patches to judge", "give them under `changes`, or with --predictions FILE")
    return patches


def choose(patches: Sequence[Patch], groups: Sequence[str], only: Sequence[str], right: int | None) -> list[Patch]:
    """Select the patches in `groups` whose id or task is in `only`. An empty filter selects all.

    At most `right` resolved patches stay. They are picked by hash, so the sample is the same each time.
    """
    for names, known, what in (
        (groups, {each.group for each in patches}, "group"),
        (only, {name for each in patches for name in (each.id, each.instance.instance_id)}, "task or patch"),
    ):
        if unknown := sorted(set(names) - known):
            raise UsageError(f"there is no {what} {unknown[0]!r}", f"there are {', '.join(sorted(known)[:8])}")
    kept = [each for each in patches if not groups or each.group in groups]
    kept = [each for each in kept if not only or {each.id, each.instance.instance_id} & set(only)]
    resolved = sorted((each for each in kept if each.resolved), key=lambda each: digest(each.id, each.diff))
    return [each for each in kept if right is None or not each.resolved or each in resolved[:right]]


def recorded_tests(patch: Patch, checkout: Path, folder: str) -> dict[str, str]:
    """Return the task's blind tests as new files in `folder`. Of a file that one adds to, only the new tests stay."""
    files = {}
    for number, diff in enumerate(patch.blind_tests, 1):
        with suppress(UsageError):  # One that does not apply says nothing of any patch.
            for path, text in texts_after(checkout, diff).items():
                before = (checkout / path).read_text("utf-8", "replace") if (checkout / path).is_file() else ""
                if text and path.endswith(".py"):
                    home = folder or posixpath.dirname(path)
                    files[posixpath.join(home, f"test_recorded_{number}.py")] = _without_tests_of(before, text)
    return files


def _without_tests_of(before: str, source: str) -> str:
    try:
        known, body = {ast.dump(node) for node in ast.parse(before).body}, ast.parse(source).body
    except SyntaxError:
        return source
    lines = source.split("\n")
    for node in reversed(body):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test") and ast.dump(node) in known:
            del lines[min([node.lineno, *(each.lineno for each in node.decorator_list)]) - 1 : node.end_lineno]
    return "\n".join(lines)
