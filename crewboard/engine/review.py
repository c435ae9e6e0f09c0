"""A review: what a reviewer may say, and what the runner makes of it."""

import re

from pydantic import BaseModel, Field

from ..board.messages import Evidence, Objection, Posted
from ..errors import Mistake
from ..workspace import toolchain_for
from ..workspace.test_blocks import test_blocks
from .context import TaskContext
from .graph import closure
from .objections import TEST_FAILED, claim_key, lodge

_LINE = re.compile(r"([\w./-]+\.\w+)(?::| line |#L)(\d{1,9})")
_TEST_NAME = re.compile(r"^(test_)?.*?((?:[._-](?:test|spec))?\.\w+)$")


class Point(BaseModel):
    claim: str = Field(min_length=1, description="What is wrong")
    cites: str | None = Field(None, description="The criterion's id, or path:line")
    task: str | None = Field(None, description="The task at fault")
    test: str | None = Field(None, description="A whole test file that fails because of it; the runner will try it")
    blocking: bool = Field(True, description="false for mere advice")
    repeats: int | None = Field(None, description="The number of your earlier objection, if this is the same one")


class Review(BaseModel):
    objections: list[Point] = Field(max_length=50, description="With no blocking one, it approves")


def earlier_objections(context: TaskContext) -> list[Objection]:
    """This reviewer's points so far, each once."""
    state = context.current_run.state
    raised = (each for name in context.job.reviews for each in state.objections.get(name, ()))
    return list({each.key: each for each in raised if each.task == context.task and each.blocking}.values())


def verify(context: TaskContext, review: Review) -> None:
    """A blocking objection may cite only what exists."""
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
    """To be posted right after the review. A test that an objection carries is tried first."""
    state, earlier = context.current_run.state, earlier_objections(context)
    standing: dict[str, Objection] = {}
    fallen: list[Posted] = []
    for point in review.objections:
        if (target := _target(context, point)) is None:
            continue
        repeated = earlier[point.repeats - 1] if point.repeats and 0 < point.repeats <= len(earlier) else None
        objection = Objection(
            author=context.author,
            task=context.task,
            to=target,
            claim=point.claim,
            key=repeated.key if repeated and repeated.to == target else claim_key(state, target, point.claim),
            submission=context.outputs[target].id,
            source="review",
            subject=point.cites or "",
            blocking=point.blocking,
        )
        if point.test and point.blocking:
            objection, passed = _try_test(context, objection, point.test)
            if passed:
                text = "The objection's own test passes, so the objection falls."
                fallen += [objection, Evidence(task=context.task, reply_to=-1, text=text, data={"falls": True})]
                continue
        if objection.blocking or objection.key not in standing:
            standing[objection.key] = objection
    return [*lodge(state, standing.values()), *fallen]


def _target(context: TaskContext, point: Point) -> str | None:
    reviewed = [name for name in context.job.reviews if name in context.outputs]
    graph = context.current_run.graph
    named = [name for name in reviewed if point.task in (name, graph[name].task.name, graph[name].task.agent)]
    cited = [name for name in named or reviewed if any(path in (point.cites or "") for path in context.paths(name))]
    # `test_x.py` contains `x.py`, so the longest path that is cited decides.
    cited.sort(key=lambda name: -max(len(path) for path in context.paths(name) if path in (point.cites or "")))
    target = next(iter([*_owner_of_cited_tests(context, point, cited), *cited, *named, *reviewed]), None)
    if target and point.test and point.blocking:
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


def _test_path(context: TaskContext, name: str) -> str:
    """Name a new test file: beside the tests under review or else the project's own, and in their manner."""
    toolchain = context.project.toolchain if context.project.is_repository else toolchain_for(context.files.tree)
    written = [path for job in context.job.reviews for path in context.paths(job)]
    for path in [*written, *context.paths()] if context.project.is_repository else ():
        folder, _, file = path.rpartition("/")
        manner = _TEST_NAME.match(file)
        if manner and toolchain.is_test(path) and file.endswith(toolchain.extensions):
            sibling = f"{folder}/{manner[1] or ''}{name}{manner[2]}".removeprefix("/")
            if toolchain.is_test(sibling):
                return sibling
    return toolchain.test_file.replace("{name}", name)


def _try_test(context: TaskContext, objection: Objection, source: str) -> tuple[Objection, bool]:
    """The objection as it stands after its test was run, and whether that passed. A broken test is left off."""
    run = context.current_run
    bench = TaskContext(run, run.graph[objection.to], closure(run.graph, [objection.to]), key=f"{context.key}/test")
    if not (path := _test_path(context, f"review_{objection.key}")):
        return objection, False
    ran = bench.test([path], {path: source}, timeout=bench.project.timeout)
    cases = ran.cases
    if not ran.selective:  # The whole suite ran, and it may have passed the new file over.
        known = {(case.id, case.outcome) for case in bench.test(timeout=bench.project.timeout).cases}
        cases = tuple(case for case in cases if (case.id, case.outcome) not in known)
    failed = [case for case in cases if case.outcome == "failed"]
    passed = not ran.problem and {case.outcome for case in cases} - {"skipped"} == {"passed"}
    if not passed and not failed:
        return objection, False
    claim = objection.claim + (TEST_FAILED + failed[0].message if failed else "")
    return objection.model_copy(update={"claim": claim, "test": source, "subject": path}), passed
