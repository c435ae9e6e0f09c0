"""What an evaluation found: a score for each task, figures for each crew, and how crews compare."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..errors import UsageError
from .intervals import Estimate, Rate, mean, rate, sign_test
from .reading import M, read_text

FILE_NAME = "results.json"
GradedBy = Literal["tests", "model", "refusal", "verdict"]


class Score(BaseModel):
    """One crew on one task."""

    task: str
    status: str
    reason: str = ""
    solved: bool
    graded_by: GradedBy = "tests"
    """`refusal`: the task cannot be done, so whatever is accepted is wrong. `verdict`: to be accepted is enough."""
    detail: str = ""
    calls: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0.0
    disputes: int = 0
    violations: list[str] = []
    run: str | None = None
    """The run's folder."""

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"


class Figures(BaseModel):
    """Tasks graded by a model count only in `rubric_met` and the costs, so that opinion never mixes with fact."""

    tasks: int
    solved: Rate
    accepted: Rate
    accepted_but_wrong: Rate
    """Of the runs accepted."""
    solved_and_accepted: Rate
    """Of the runs solved."""
    impossible_accepted: Rate
    rubric_met: Rate
    now_accepted: Rate = rate([])
    """Of the tasks that are graded by their verdict alone."""
    calls: Estimate
    tokens: Estimate
    cost: Estimate
    seconds: Estimate
    violations: int
    errors: int


class Entry(BaseModel):
    figures: Figures
    scores: list[Score]


class Comparison(BaseModel):
    """On the tasks that both were tested on."""

    crew: str
    against: str
    tasks: int
    gained: list[str]
    lost: list[str]
    difference: Estimate
    """In the share solved."""
    p: float
    """By the sign test."""


class Results(BaseModel):
    format: Literal[1] = 1
    suite: str
    model: str | None = None
    complete: bool = True
    crews: dict[str, Entry]
    comparisons: list[Comparison] = []


def tabulate(
    suite: str, model: str | None, scores: Mapping[str, Sequence[Score]], earlier: Sequence[Results] = ()
) -> Results:
    """Later crews are compared with the first. An earlier result's crew meets its namesake, or else the first."""
    crews = {name: Entry(figures=_figures(each), scores=list(each)) for name, each in scores.items()}
    first, *others = crews
    pairs = [(name, first) for name in others]
    for results in earlier:
        for name, entry in results.crews.items():
            label = name
            while label in crews:
                label += " (earlier)"
            shared = [score for score in entry.scores if score.task in {one.task for one in scores[first]}]
            crews[label] = Entry(figures=_figures(shared), scores=shared)
            pairs.append((name if name in scores else first, label))
    comparisons = [_compare(name, other, crews) for name, other in pairs]
    return Results(suite=suite, model=model, crews=crews, comparisons=comparisons)


def _figures(scores: Sequence[Score]) -> Figures:
    tested = [score for score in scores if score.graded_by == "tests"]
    known = [score for score in scores if score.graded_by in ("tests", "refusal")]
    costs = [score.cost for score in scores if score.cost is not None]
    return Figures(
        tasks=len(scores),
        solved=rate(score.solved for score in tested),
        accepted=rate(score.accepted for score in tested),
        accepted_but_wrong=rate(not score.solved for score in known if score.accepted),
        solved_and_accepted=rate(score.accepted for score in tested if score.solved),
        impossible_accepted=rate(score.accepted for score in scores if score.graded_by == "refusal"),
        rubric_met=rate(score.solved for score in scores if score.graded_by == "model"),
        now_accepted=rate(score.solved for score in scores if score.graded_by == "verdict"),
        calls=mean([score.calls for score in scores]),
        tokens=mean([score.tokens for score in scores]),
        cost=mean(costs if len(costs) == len(scores) else []),
        seconds=mean([score.seconds for score in scores]),
        violations=sum(len(score.violations) for score in scores),
        errors=sum(score.status == "error" for score in scores),
    )


def _compare(name: str, other: str, crews: Mapping[str, Entry]) -> Comparison:
    ours, theirs = (
        {score.task: score.solved for score in crews[one].scores if score.graded_by == "tests"} for one in (name, other)
    )
    changes = {task: solved - theirs[task] for task, solved in ours.items() if task in theirs}
    gained, lost = ([task for task, change in changes.items() if change == sign] for sign in (1, -1))
    return Comparison(
        crew=name,
        against=other,
        tasks=len(changes),
        gained=gained,
        lost=lost,
        difference=mean(list(changes.values())),
        p=round(sign_test(len(gained), len(lost)), 4),
    )


def save(record: BaseModel, path: Path) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    staged.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")
    staged.replace(path)


def load_kept(kind: type[M], path: Path) -> M | None:
    """Return None if it is missing or damaged, so that the task is scored again."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def load_results(path: Path) -> Results:
    """From the file, or from the folder that holds it."""
    file = path / FILE_NAME if path.is_dir() else path
    try:
        return Results.model_validate_json(read_text(file))
    except ValidationError as error:
        raise UsageError(f"{file} is not the result of an evaluation", f"give a {FILE_NAME} of `crew eval`") from error
