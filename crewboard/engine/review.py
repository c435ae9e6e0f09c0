"""A review: what a reviewer may say, and what the runner makes of it."""

import re

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from ..board.messages import Evidence, Objection, Posted
from ..errors import Mistake
from ..workspace.test_blocks import test_blocks
from .context import TaskContext
from .objections import EXPERIMENT, claim_key, lodge
from .review_experiments import Tried, try_command, try_test

_LINE = re.compile(r"([\w./-]+\.\w+)(?::| line |#L)(\d{1,9})")


class Point(BaseModel):
    claim: str = Field(min_length=1, description="What is wrong")
    cites: str | None = Field(None, description="The criterion's id, or path:line")
    task: str | None = Field(None, description="The task at fault")
    test: str | None = Field(None, description="A whole test file that fails because of it; the runner will try it")
    command: str | None = Field(None, description="Or a shell command that exits non-zero because of it")
    blocking: bool = Field(True, description="false for mere advice")
    repeats: int | None = Field(None, description="The number of your earlier objection, if this is the same one")


class Review(BaseModel):
    correct: SkipJsonSchema[bool | None] = None
    objections: list[Point] = Field(max_length=50, description="With no blocking one, it approves")


def earlier_objections(context: TaskContext) -> list[Objection]:
    """List this reviewer's earlier blocking objections, each once."""
    state = context.current_run.state
    raised = (each for name in context.job.reviews for each in state.objections.get(name, ()))
    return list({each.key: each for each in raised if each.task == context.task and each.blocking}.values())


def verify(context: TaskContext, review: Review) -> None:
    """Raise `Mistake` if a review faults the work without an objection, or blocks it by citing what is not there."""
    if review.correct is False and not review.objections:
        raise Mistake("If it is not correct, say what is wrong in an objection.")
    shown = "\n".join([context.request, *(output.text for output in context.outputs.values())])
    for point in (each for each in review.objections if each.blocking):
        cited = (point.cites or "").strip()[:300]
        if line := _LINE.search(cited):
            # A path may hold spaces and brackets, which the pattern alone would take for its beginning.
            named = [path for path in context.paths() if cited[: line.end(1)].endswith(path)]
            path = max(named, key=len, default=line[1])
            if not 0 < int(line[2]) <= len(context.read(path).splitlines()):
                raise Mistake(f"{path} has no line {line[2]}. Cite a line that exists.")
        elif cited and cited not in context.files.tree:
            first = re.split(r"[\s:,;]+", cited)[0]
            if cited not in shown and not (
                any(map(str.isdigit, first)) and re.search(rf"\b{re.escape(first)}\b", shown)
            ):
                raise Mistake(f"{cited!r} is neither a criterion's id nor path:line. Cite one that exists.")


def objections_of(context: TaskContext, review: Review) -> list[Posted]:
    """Return what is to be posted right after the review. Each test or command that it holds is tried first."""
    tried = [_tried(context, point, target) for point in review.objections if (target := _target(context, point))]
    # An experiment that fails makes an objection of mere advice, and one that passes ends an objection.
    fallen = [each.objection for each in tried if each.passes and each.objection.blocking]
    standing = [
        each.objection.model_copy(update={"blocking": each.objection.blocking or each.fails})
        for each in tried
        if each.objection not in fallen
    ]
    if review.correct is False and not any(each.blocking for each in standing):
        standing, fallen = [_as_blocking(each) for each in tried], []
    by_key = {each.key: each for each in sorted(standing, key=lambda each: each.blocking)}
    messages = lodge(context.current_run.state, [by_key[key] for key in dict.fromkeys(each.key for each in standing)])
    for objection in fallen:
        text = f"The objection's own {'test' if objection.test else 'command'} passes, so the objection falls."
        messages += [objection, Evidence(task=context.task, reply_to=-1, text=text, data={"falls": True})]
    return messages


def _tried(context: TaskContext, point: Point, target: str) -> Tried:
    earlier = earlier_objections(context)
    repeated = earlier[point.repeats - 1] if point.repeats and 0 < point.repeats <= len(earlier) else None
    objection = Objection(
        author=context.author,
        task=context.task,
        to=target,
        claim=point.claim,
        key=repeated.key
        if repeated and repeated.to == target
        else claim_key(context.current_run.state, target, point.claim),
        submission=context.outputs[target].id,
        source="review",
        subject=point.cites or "",
        blocking=point.blocking,
    )
    trials = [try_test(context, objection, point.test)] if point.test else []
    if point.command and not any(each.fails for each in trials):
        trials.append(try_command(context, objection, point.command))
    return max(trials, key=lambda each: (each.fails, not each.passes), default=Tried(objection))


def _as_blocking(tried: Tried) -> Objection:
    """Make an objection block although nothing backs it, because the review calls the work incorrect."""
    claim = tried.objection.claim + f"{EXPERIMENT}experiment passes, yet it calls the work incorrect." * tried.passes
    return tried.objection.model_copy(update={"claim": claim, "blocking": True, "test": "", "command": ""})


def _target(context: TaskContext, point: Point) -> str | None:
    reviewed = [name for name in context.job.reviews if name in context.outputs]
    graph = context.current_run.graph
    named = [name for name in reviewed if point.task in (name, graph[name].task.name, graph[name].task.agent)]
    cited = [name for name in named or reviewed if any(path in (point.cites or "") for path in context.paths(name))]
    # `test_x.py` contains `x.py`, so the longest path that is cited decides.
    cited.sort(key=lambda name: -max(len(path) for path in context.paths(name) if path in (point.cites or "")))
    target = next(iter([*_owner_of_cited_tests(context, point, cited), *cited, *named, *reviewed]), None)
    if target and point.test:
        # A test that fails shows a fault in the code, even if the point is that the tests have missed it.
        return next((check.against for check in graph[target].checks if check.against in reviewed), target)
    return target


def _owner_of_cited_tests(context: TaskContext, point: Point, tasks: list[str]) -> list[str]:
    """Name the tester, if the point cites a line in the test blocks of a file that also holds code."""
    if not (line := _LINE.search(point.cites or "")) or line[1] not in context.files.tree:
        return []
    path, text = line[1], context.files.tree.text_or_empty(line[1])
    firsts = ((text.count("\n", 0, text.find(block)) + 1, block) for block in test_blocks(path, text).values())
    within = any(first <= int(line[2]) <= first + block.count("\n") for first, block in firsts)
    return [name for name in tasks if within and name == context.current_run.scopes().tests_owner(path)]
