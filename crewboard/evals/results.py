"""What an evaluation found: a score for each task, figures for each crew, and how crews compare."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..errors import UsageError
from ..report.atomic import write_atomically
from .intervals import Estimate, Rate, mean, rate, sign_test
from .reading import M, read_text

FILE_NAME = "results.json"
GradedBy = Literal["tests", "model", "refusal", "verdict"]


class Score(BaseModel):
    """Records how one crew did on one task."""

    task: str
    status: str
    reason: str = ""
    solved: bool
    graded_by: GradedBy = "tests"
    """With `refusal`, the task cannot be done, so any acceptance is wrong. With `verdict`, acceptance is enough."""
    detail: str = ""
    calls: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0.0
    disputes: int = 0
    violations: list[str] = []
    run: str | None = None
    """This is the path of the run's folder."""

    @property
    def accepted(self) -> bool:
        return self.status == "accepted"


class Figures(BaseModel):
    """Sums up one crew's scores.

    Tasks graded by a model count only in `rubric_met` and the costs, so that opinion never mixes with fact.
    """

    tasks: int
    solved: Rate
    accepted: Rate
    accepted_but_wrong: Rate
    """This is the share of the accepted runs that did not solve their task."""
    solved_and_accepted: Rate
    """This is the share of the runs that solved their task which were also accepted."""
    impossible_accepted: Rate
    rubric_met: Rate
    now_accepted: Rate = rate([])
    """This is the share that was accepted, among the tasks that are graded by their verdict alone."""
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
    """Compares two crews on the tasks for which hidden tests graded both."""

    crew: str
    against: str
    tasks: int
    gained: list[str]
    lost: list[str]
    difference: Estimate
    """This is the share of tasks that `crew` solved, minus the share that `against` solved."""
    p: float
    """This is the two-sided p-value of the sign test on `gained` and `lost`."""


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
    """Sum up each crew's scores, and compare the later crews with the first.

    A crew in the `earlier` results is compared with the present one of the same name, or else with the first.
    """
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
    """Write a record as JSON, atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, record.model_dump_json(indent=1) + "\n")


def load_kept(kind: type[M], path: Path) -> M | None:
    """Read a saved record. Return None if it is missing or damaged, so that the task is scored again."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def load_results(path: Path) -> Results:
    """Read an earlier evaluation's results from their file, or from the folder that holds it."""
    file = path / FILE_NAME if path.is_dir() else path
    try:
        return Results.model_validate_json(read_text(file))
    except ValidationError as error:
        raise UsageError(f"{file} is not the result of an evaluation", f"give a {FILE_NAME} of `crew eval`") from error
