"""What an agent is told: its task, its context and what is addressed to it, and nothing else."""

import difflib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..board.messages import Answer, CheckResult, Objection
from ..definition import fill
from ..workspace import repo_map
from .agenda import Cause
from .desk import Desk
from .graph import placeholders
from .review import earlier_objections

if TYPE_CHECKING:
    import jinja2

CONVENTIONS = "AGENTS.md"
# Shares of the model's window, in characters for each token of it; and the most that is worth paying for.
_FILES_ROOM, _MOST_FILES = 1.2, 60_000
_MAP_ROOM, _MOST_MAP = 0.3, 5_000
_LONGEST_POINT = 1800


@dataclass(frozen=True)
class Briefing:
    shared: str
    brief: str
    complete: bool
    """Every visible file is shown in it."""


@dataclass(frozen=True)
class _File:
    path: str
    text: str | None
    """None if there was no room for it."""

    @property
    def fence(self) -> str:
        return "`" + max(["``", *re.findall("`+", self.text or "")], key=len)


def filled(desk: Desk, text: str) -> str:
    """`text` with its `{names}`: inputs, `request`, `item`, and `task.field` of the typed answers in context."""
    answers = {name: output.data for name, output in desk.outputs.items() if name != desk.task}
    return fill(text, placeholders(desk.engine.crew, desk.engine.board.started, answers | {"item": desk.item}))


def brief(desk: Desk, task: str, causes: Sequence[Cause], window: int, extra: Sequence[str] = ()) -> Briefing:
    run, job = desk.engine, desk.job
    started, authority = run.board.started, desk.authority if desk.task != run.crew.authority else None
    room = min(int(window * _FILES_ROOM), _MOST_FILES)
    files: dict[str, list[_File]] = {}
    for name in sorted(desk.outputs, key=lambda name: name != job.name):
        files[name] = []
        for path in desk.paths(name):
            text = desk.read(path)
            if name in job.reviews:
                text = _for_review(desk, path, text)
            files[name].append(_File(path, text if len(text) <= room else None))
            room -= len(text) if len(text) <= room else 0

    map_room = min(int(window * _MAP_ROOM), _MOST_MAP)
    mentioned = any("{request}" in each.description + each.expected_output for each in run.crew.tasks.values())
    asked = job.task.description + job.task.expected_output
    shared = _template("shared").render(
        request="" if "{request}" in asked else started.request if authority or not mentioned else "",
        history=started.history,
        authority=authority,
        map=run.once(("map", map_room), lambda: repo_map(run.base, started.request, map_room)) if run.base else "",
        conventions=run.base.text(CONVENTIONS)[: 2 * map_room] if CONVENTIONS in run.base else "",
    )
    results = [result for (name, _), result in sorted(run.state.results.copy().items()) if name in job.reviews]
    text = _template("brief").render(
        context=[
            (output, files[name])
            for name, output in desk.outputs.items()
            if name != job.name and output is not authority and (output.text or output.files)
        ],
        results=[result for result in results if result.tests],
        passed=[] if desk.small else [each.check for each in results if not each.tests and not each.findings],
        earlier=earlier_objections(desk),
        rulings=_rulings(desk, causes),
        own=desk.output() if not job.reviews else None,
        own_files=files.get(job.name, []),
        points=[_point(desk, cause) for cause in causes],
        extra=[each for each in extra if each],
        task=task,
    )
    complete = not run.base and all(file.text is not None for listed in files.values() for file in listed)
    return Briefing(shared.strip(), text.strip(), complete)


@functools.cache
def _template(name: str) -> "jinja2.Template":
    import jinja2

    source = Path(__file__).with_name(f"{name}.md.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(source)


def _for_review(desk: Desk, path: str, text: str) -> str:
    """With line numbers to cite. A file of the user's is shown as its changes: the rest is not under review."""
    if path not in desk.engine.base:
        lines = enumerate(text.splitlines(), 1)
        return text if desk.small else "\n".join(f"{number} {line}" for number, line in lines if line.strip())
    before = desk.read(path, original=True).splitlines(keepends=True)
    return "".join(difflib.unified_diff(before, text.splitlines(keepends=True), "before", "after", n=8))


def _point(desk: Desk, cause: Cause) -> str:
    message, ruling = cause.message, cause.ruling
    if isinstance(message, Answer):
        return f"The user did not approve it: {message.text or 'no reason given'}"
    if isinstance(message, CheckResult):
        findings = [each for each in message.findings if each.own] or message.findings
        return "\n".join(finding.message for finding in findings)[:_LONGEST_POINT]
    claim = _claim(message)
    if ruling is None:
        return claim if cause.contestable else f"{claim}\nYou conceded this."
    reason = "" if desk.small else f" {ruling.reason[:_LONGEST_POINT]}"
    if ruling.at_fault == "authority":
        return f"{claim}\nThe arbiter found your work silent or wrong on this. Amend that alone.{reason}"
    if message.to == desk.task:
        return f"{claim}\nThe arbiter upheld this, so your work must change.{reason}"
    return f"{claim}\nThe arbiter ruled that this test is wrong. Mend or drop it, and leave the others.{reason}"


def _claim(objection: Objection) -> str:
    about = f"({objection.subject}) " if objection.subject and objection.subject not in objection.claim else ""
    test = f"\n```\n{objection.test[:_LONGEST_POINT]}\n```" if objection.test else ""
    return f"{about}{objection.claim[:_LONGEST_POINT]}{test}"


def _rulings(desk: Desk, causes: Sequence[Cause]) -> list[dict[str, Any]]:
    """Rulings on a reviewer's objections bind for the rest of the run, so both sides keep them in sight."""
    state, told = desk.engine.state, {cause.ruling.id for cause in causes if cause.ruling}
    objections = [each for name in (desk.task, *desk.job.reviews) for each in state.objections.get(name, ())]
    ruled = {
        ruling.id: {"claim": objection.claim[:300], "upheld": ruling.at_fault != "objection"}
        for objection in objections
        if objection.source == "review" and desk.task in (objection.task, objection.to) and desk.output()
        if (ruling := state.ruling_on(objection)) and ruling.at_fault and ruling.id not in told
    }
    return list(ruled.values())
