"""The crew's tasks as they stand now: conditions decided, and lists fanned out into one job for each item."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

from ..board.messages import Objection, Started
from ..definition import fill, holds
from ..definition.crew import Check, Crew, Task
from .state import State

REVIEW_TEST = "review-test-"
_ITEM_FIELD = re.compile(r"\{item\.(\w+)}")


@dataclass(frozen=True)
class Job:
    """A job is a task, or one item's share of it. Its context, reviews and checks name jobs."""

    name: str
    task: Task
    context: tuple[str, ...] = ()
    reviews: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    writes: tuple[str, ...] = ()
    output_file: str | None = None
    item: Any = None
    skipped: bool = False

    @property
    def owns(self) -> tuple[str, ...]:
        """The patterns of all that it may write."""
        exact = "/" + re.sub(r"([][*?\\])", r"\\\1", (self.output_file or "").removeprefix("./"))
        return (*self.writes, exact) if self.output_file else self.writes

    @property
    def planner(self) -> str | None:
        """The task that split the work, if this job is one of several parts."""
        return self.task.for_each.split(".")[0] if self.task.for_each and self.name != self.task.name else None


Graph = dict[str, Job]


def values(crew: Crew, started: Started, state: State) -> dict[str, Any]:
    """Return the values that a `when:` condition may read."""
    outputs = {name: state.current(name) for name in crew.tasks}
    answers = {name: out and (out.text if out.data is None else out.data) for name, out in outputs.items()}
    return {**crew.inputs, **started.inputs, "request": started.request, "repo": bool(started.repo), **answers}


def expand(crew: Crew, started: Started, state: State) -> Graph:
    """Turn the crew's tasks into jobs, ordered so that each follows those in its context."""
    known = values(crew, started, state)
    items = {task.name: _items(task, known) for task in crew.tasks.values()}
    jobs = {}
    for task in crew.tasks.values():
        for label, item in items[task.name].items():
            job = _job(crew, task, label, items, placeholders(crew, started, {"item": item}))
            unwanted = task.when is not None and not holds(task.when, known | {"item": item})
            skipped = unwanted or (task.for_each is not None and item is None)
            tests = tuple(
                Check(name=REVIEW_TEST + kept.key, against=job.name) for kept in backed_objections(state, job.name)
            )
            jobs[job.name] = replace(job, skipped=skipped, checks=job.checks + tests)
    jobs = {name: replace(job, checks=tuple(_alone(each, jobs) for each in job.checks)) for name, job in jobs.items()}
    order = TopologicalSorter({name: job.context for name, job in jobs.items()}).static_order()
    return {name: jobs[name] for name in order}


def _alone(check: Check, jobs: Graph) -> Check:
    unopposed = check.alone and check.against and jobs[check.against].skipped
    return check.model_copy(update={"against": None}) if unopposed else check


def closure(graph: Graph, names: Iterable[str]) -> list[str]:
    """List the named jobs and all that they build on, without the skipped ones."""
    reached = set(names)
    for name in reversed(graph):
        if name in reached:
            reached.update(graph[name].context)
    return [name for name, job in graph.items() if name in reached and not job.skipped]


def review_tests(state: State, job: str) -> list[Objection]:
    """List the backed objections that came with a test. Those tests are now part of the suite."""
    return [objection for objection in backed_objections(state, job) if objection.test]


def backed_objections(state: State, job: str) -> list[Objection]:
    """List the reviewers' objections whose test or command failed, and which were not overruled."""
    kept: dict[str, Objection] = {}
    for objection in state.objections.get(job, ()):
        ruling = state.ruling_on(objection)
        if ruling and ruling.at_fault != "work":
            kept.pop(objection.key, None)
        elif objection.is_backed and objection.blocking and not state.fell(objection):
            kept.setdefault(objection.key, objection)
    return list(kept.values())


def placeholders(crew: Crew, started: Started, answers: Mapping[str, Any]) -> dict[str, str]:
    """Return what `{names}` stand for: the inputs, `request`, `item`, and `name.field` for each of these answers."""
    names = {**crew.inputs, **started.inputs, "request": started.request}
    for name, answer in answers.items():
        if isinstance(answer, Mapping):
            names |= {f"{name}.{field}": as_text(value) for field, value in answer.items()}
    return names if answers.get("item") is None else names | {"item": as_text(answers["item"])}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def listed(answers: Mapping[str, Any], path: str) -> list[Any]:
    """Return the list at a dotted path, or an empty one if there is none."""
    found: Any = answers
    for part in path.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found if isinstance(found, list) else []


def _items(task: Task, known: Mapping[str, Any]) -> dict[str, Any]:
    """Map the label that ends each job's name to that job's item.

    A lone item has an empty label. Without a list there is one such item, None.
    """
    found = listed(known, task.for_each or "")
    if len(found) < 2:
        return {"": found[0] if found else None}
    names = [item.get("name") if isinstance(item, Mapping) else None for item in found]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(found) + 1)]
    return {f"[{name}]": item for name, item in zip(names, found, strict=True)}


def _job(crew: Crew, task: Task, label: str, items: Mapping[str, Mapping[str, Any]], names: Mapping[str, str]) -> Job:
    item = items[task.name][label]

    def paired(other: str) -> bool:
        return task.for_each is not None and crew.tasks[other].for_each == task.for_each

    def jobs(others: Iterable[str]) -> tuple[str, ...]:
        return tuple(other + each for other in others for each in ([label] if paired(other) else items[other]))

    # An item builds on the finished work of the items that it needs, but not on the tests or reviews of them.
    makers = [name for name, other in crew.tasks.items() if paired(name) and other.writes and not _examines(other)]
    needed = [maker + need for need in _needs(label, items[task.name]) for maker in makers]
    checks = []
    for check in task.checks:
        targets = jobs([check.against]) if check.against else (None,)
        for target in targets:
            name = check.name if len(targets) == 1 else f"{check.name}:{target}"
            checks.append(check.model_copy(update={"name": name, "against": target}))
    return Job(
        name=task.name + label,
        task=task,
        context=(*jobs(task.context), *needed),
        reviews=jobs(task.reviews),
        checks=tuple(checks),
        writes=tuple(pattern for written in task.writes for pattern in _patterns(written, item, names)),
        output_file=task.output_file and fill(task.output_file, names),
        item=item,
    )


def _examines(task: Task) -> bool:
    return any(check.against for check in task.checks)


def _needs(label: str, items: Mapping[str, Any]) -> list[str]:
    """List the earlier items that this one needs, directly or not. Later ones are left out, so there is no cycle."""
    labels = list(items)
    wanted = {label}
    for each in reversed(labels[: labels.index(label) + 1]):
        needs = items[each].get("needs") if isinstance(items[each], Mapping) else None
        if each in wanted and isinstance(needs, list):
            wanted.update(f"[{need}]" for need in needs)
    return [each for each in labels[: labels.index(label)] if each in wanted]


def _patterns(pattern: str, item: Any, names: Mapping[str, str]) -> list[str]:
    fields = item if isinstance(item, Mapping) else {}
    if (whole := _ITEM_FIELD.fullmatch(pattern)) and isinstance(several := fields.get(whole[1], []), list):
        return [as_text(each) for each in several]
    return [fill(pattern, names)]
