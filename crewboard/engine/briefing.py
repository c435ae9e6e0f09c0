"""What an agent is told: its task, its context and what is addressed to it, and nothing else."""

import difflib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..board.messages import RULED, Answer, CheckResult, Objection, Response, Submission
from ..definition import fill
from ..errors import Mistake
from ..turn.observations import marked
from ..workspace import repo_map
from .audience import has_unread_answer, unread_messages
from .context import TaskContext
from .decisions import Cause
from .graph import placeholders
from .review import earlier_objections
from .tactics import tactics_for

if TYPE_CHECKING:
    import jinja2

CONVENTIONS = "AGENTS.md"
# Each pair holds the characters allowed for each token of the model's window, and a cap on their total.
_FILES_ROOM, _MOST_FILES = 1.2, 60_000
_MAP_ROOM, _MOST_MAP = 0.3, 5_000
_MOST_CHANGE, _MOST_HUNKS = 300_000, 40
_MOST_EARLIER = 24_000
_LONGEST_POINT = 1800
_LONGEST_WHOLE = 8000


@dataclass(frozen=True)
class Briefing:
    shared: str
    brief: str
    complete: bool
    """The brief shows every file that the task may see."""


@dataclass(frozen=True)
class _File:
    path: str
    text: str | None
    """It is None if the file cannot be shown."""
    remark: str = ""

    @property
    def fence(self) -> str:
        return "`" + max(["``", *re.findall("`+", self.text or "")], key=len)


def filled(context: TaskContext, text: str) -> str:
    """Fill in the text's `{names}`: inputs, `request`, `item`, and `task.field` of the typed answers in context."""
    answers = {name: output.data for name, output in context.outputs.items() if name != context.task}
    return fill(
        text,
        placeholders(context.current_run.crew, context.current_run.board.started, answers | {"item": context.item}),
    )


def brief(context: TaskContext, task: str, causes: Sequence[Cause], window: int, extra: Sequence[str] = ()) -> Briefing:
    run, job = context.current_run, context.job
    started, authority = run.board.started, context.authority if context.task != run.crew.authority else None
    # A reviewer is shown the whole change, as far as its window allows.
    room = min(int(window * _FILES_ROOM), _MOST_CHANGE if job.reviews else _MOST_FILES)
    full = tactics_for(context).full_brief
    shown = {name: output for name, output in context.outputs.items() if name in (job.name, *job.context)}
    shown = {name: output for name, output in shown.items() if full or not run.fills_in(name)}
    files: dict[str, list[_File]] = {}
    for name in sorted(shown, key=lambda name: name != job.name):
        files[name] = []
        for path in shown[name].files:
            file = _shown(context, shown[name], path, numbered=full and name in job.reviews)
            files[name].append(file if len(file.text or "") <= room else _left_out(file))
            room -= len(files[name][-1].text or "")

    to_change = []
    for file in _to_change(context, {file.path for listed in files.values() for file in listed}) if full else ():
        if len(file.text or "") <= min(room, _LONGEST_WHOLE):
            to_change.append(file)
            room -= len(file.text or "")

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
    results = [each for each in results if run.state.is_of_current_work(each)]
    remarks = dict.fromkeys(f"{kind}: {text}" for result in results if full for kind, text in result.attention)
    own = None if job.reviews else context.output()
    text = _template("brief").render(
        context=[
            (output, files[name])
            for name, output in shown.items()
            if name != job.name and output is not authority and (output.text or output.files)
        ],
        to_change=to_change,
        results=[result for result in results if result.tests or (full and result.summary and not result.not_run)],
        remarks=list(remarks),
        not_run=[each.check for each in results if full and each.not_run],
        passed=[each.check for each in results if full and not (each.tests or each.findings or each.summary)],
        earlier=earlier_objections(context),
        rulings=_rulings(context, causes, full=full),
        own=own,
        has_news=bool(unread_messages(job, run.graph, run.state)) or has_unread_answer(job, run.graph, run.state),
        own_files=files.get(job.name, []),
        own_notes=own.notes if full and own else (),
        points=[_point(context, cause, with_reasons=full) for cause in causes],
        extra=[each for each in extra if each],
        task=task,
    )
    complete = not run.base and all(file.text is not None for listed in files.values() for file in listed)
    return Briefing(shared.strip(), text.strip(), complete)


def earlier_results(context: TaskContext) -> str:
    """Return the latest of what this task's tools said in the runs that this one follows, as far as there is room."""
    run, lines = context.current_run, list[str]()
    own = [each for each in run.board.started.earlier_results if each.task == context.task]
    room = min(run.gateway.traits(context.model).context_window // 2, _MOST_EARLIER) if own else 0
    for each in reversed(own):
        line = f"{each.tool}({json.dumps(each.arguments, ensure_ascii=False)}):\n{each.result}"
        if room > 0:
            lines.insert(0, line[:room])
        room -= len(line)
    return "# What your tools said in the earlier work\n" + marked("\n\n".join(lines)) if lines else ""


def _left_out(file: _File) -> _File:
    """Replace the text of a file that is too long with a remark. For a diff, the remark lists the hunks' lines."""
    if file.remark != "changes":
        return replace(file, text=None, remark="too long to show: read it with a tool")
    hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)", file.text or "")
    places = ", ".join(hunks[:_MOST_HUNKS]) + " and further on" * (len(hunks) > _MOST_HUNKS)
    return replace(
        file, text=None, remark=f"its changes are too long to show: read them with a tool, from lines {places}"
    )


def _to_change(context: TaskContext, shown: set[str]) -> Iterator[_File]:
    """Yield the existing files that the task's `writes` name one by one. It would have to read them first."""
    for path in dict.fromkeys(pattern.removeprefix("/").replace("\\", "") for pattern in context.job.writes):
        if path in context.current_run.base and path not in shown:
            with suppress(Mistake):
                yield _File(path, context.read(path))


@functools.cache
def _template(name: str) -> "jinja2.Template":
    import jinja2

    source = Path(__file__).with_name(f"{name}.md.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(source)


def _shown(context: TaskContext, output: Submission, path: str, *, numbered: bool) -> _File:
    """Prepare one file of a submission for the brief.

    An existing file is shown as a diff if it is under review or long, and otherwise whole.
    """
    if output.files[path] is None:
        return _File(path, None, "deleted")
    try:
        text = context.read(path, version=output)
        before = context.read(path, original=True) if path in context.current_run.base else None
    except Mistake:
        return _File(path, None, "binary")
    if before is not None and (output.task in context.job.reviews or len(text) > _LONGEST_WHOLE):
        old, new = before.splitlines(keepends=True), text.splitlines(keepends=True)
        lines = difflib.unified_diff(old, new, "before", "after", n=8)
        return _File(path, "".join(line.removesuffix("\n") + "\n" for line in lines), "changes")
    if numbered:
        text = "\n".join(f"{number} {line}" for number, line in enumerate(text.splitlines(), 1) if line.strip())
    return _File(path, text)


def _point(context: TaskContext, cause: Cause, *, with_reasons: bool) -> str:
    message, ruling = cause.message, cause.ruling
    if isinstance(message, Answer):
        return f"The user did not approve it: {message.text or 'no reason given'}"
    if isinstance(message, CheckResult):
        findings = [each for each in message.findings if each.own and not message.passed] or message.findings
        return "\n".join(finding.message[:_LONGEST_POINT] for finding in findings)[: 3 * _LONGEST_POINT]
    claim = _claim(message)
    if ruling is None:
        return claim if cause.contestable else f"{claim}\nYou conceded this."
    reason = f" {ruling.reason[:_LONGEST_POINT]}" if with_reasons else ""
    if with_reasons and message.to != context.task and (defence := _defence(context, message)):
        claim += f"\n`{message.to}` contested this: {defence}"
    if ruling.at_fault == "authority" or context.task not in (message.to, message.task):
        return f"{claim}\nThe arbiter found your work silent or wrong on this. Amend that alone.{reason}"
    if with_reasons and ruling.at_fault == "both":
        reason = f" It found both the work and the objection at fault.{reason}"
    if message.to == context.task:
        return f"{claim}\nThe arbiter upheld this, so your work must change.{reason}"
    return f"{claim}\nThe arbiter ruled that this test is wrong. Mend or drop it, and leave the others.{reason}"


def _defence(context: TaskContext, objection: Objection) -> str:
    response = context.current_run.state.reply(Response, objection)
    return response.reason[:_LONGEST_POINT] if response and response.stance == "contest" else ""


def _claim(objection: Objection) -> str:
    about = f"({objection.subject}) " if objection.subject and objection.subject not in objection.claim else ""
    test = f"\n```\n{objection.test[:_LONGEST_POINT]}\n```" if objection.test else ""
    return f"{about}{objection.claim[:_LONGEST_POINT]}{test}"


def _rulings(context: TaskContext, causes: Sequence[Cause], *, full: bool) -> list[dict[str, Any]]:
    """List the earlier rulings that a brief repeats, because they bind both sides and their reviewer.

    A tiny model is told only of those on a review, as it bends its work to any failing test that it is shown.
    """
    state, told = context.current_run.state, {cause.ruling.id for cause in causes if cause.ruling}
    # A fresh attempt has no work of its own yet, and must owe nothing to the disputes about another draft.
    concerned = {context.task, *context.job.reviews} if context.output() or context.job.reviews else set()
    ruled = {
        ruling.id: {
            # A test's failure is long and has since been dealt with, so its name says enough.
            "claim": (objection.source == "check" and objection.subject) or objection.claim[:300],
            "outcome": RULED[ruling.at_fault],
            "reason": ruling.reason[:600] * full,
            "defence": _defence(context, objection)[:600] if objection.task == context.task else "",
        }
        for objections in list(state.objections.values())
        for objection in list(objections)
        if concerned & {objection.task, objection.to} and (full or objection.source == "review")
        if (ruling := state.ruling_on(objection)) and ruling.at_fault and ruling.id not in told
    }
    # Hearings end in any order, and a prompt must not depend on which.
    return sorted(ruled.values(), key=lambda each: (each["claim"], each["outcome"]))
