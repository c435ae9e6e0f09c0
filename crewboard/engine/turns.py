"""The kinds of turn that the engine sets: a job, a fresh attempt at one, a typed question, a colleague's question."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel

from ..board import digest
from ..board.messages import ARBITER, ModelCall, Notice, Question, Submission
from ..definition import resolve
from ..definition.crew import Agent, Ref
from ..errors import Mistake
from ..turn import Assignment, Expected, Outcome, take_turn
from ..turn.toolbox import Tool, as_tool
from .agenda import Cause
from .answers import as_data, as_markdown, expected_of, fit, may_stand, output_type, schema_of
from .briefing import brief, filled
from .desk import Desk
from .graph import Job
from .run import Run
from .state import content

T = TypeVar("T", bound=BaseModel)

# Fresh attempts are worth having only if they differ.
ATTEMPT_TEMPERATURE = 0.7
# Once this many were made, the likeliest answers have been seen, and further ones look wider.
_FIRST_ATTEMPTS, _WIDER_TEMPERATURE = 5, 1.0


class Lesson(BaseModel):
    lesson: str


def do_job(desk: Desk, causes: Sequence[Cause] = (), *, afresh: int = 0) -> Outcome:
    """`afresh` is the number of a fresh attempt."""
    run, task = desk.engine, desk.job.task
    agent = _agent(desk, desk.author)
    traits = run.gateway.traits(agent.model)
    if afresh or (traits.small and run.state.failures.get(desk.task)):
        temperature = _WIDER_TEMPERATURE if afresh > _FIRST_ATTEMPTS else ATTEMPT_TEMPERATURE
        agent = agent.model_copy(update={"temperature": temperature})
    small_brief = task.small_brief if traits.small else ""
    plain = bool(small_brief) and hasattr(output_type(desk), "from_plain")
    expected = expected_of(desk, may_contest=any(cause.contestable for cause in causes), plain=plain)
    if expected.from_plain and not causes:
        with suppress(Mistake):  # The request may be in that form already.
            return Outcome(delivered=True, value=expected.from_plain(""))

    wanted = task.expected_output and f"Expected output: {task.expected_output}"
    text = filled(desk, small_brief or f"{task.description.strip()}\n\n{wanted}").strip()
    if small_brief and text.count("```") % 2:
        # A small brief may end in an open block, which is then how the reply begins.
        text, fence, opening = text.rpartition("```")
        text, expected = text.strip(), replace(expected, opening=fence + opening + "\n" * ("\n" not in opening))
    topic = desk.request or text
    extra = [] if afresh else [run.equipment.briefing(agent, desk.task, topic), _lessons(desk, agent, text, causes)]
    told = brief(desk, text, causes, traits.context_window, extra)
    # Whatever a named tool does outside the workspace is not to be done again off the record.
    named = [] if afresh else run.equipment.tools(agent, task.tools)
    tools = {(tool.name, tool.traits.group): tool for tool in [*_standard_tools(desk, bool(afresh)), *named]}
    optional = ("files", "board", "slots") if traits.small else ("files",)
    explores = not told.complete or any(tool.traits.group not in optional for tool in named)
    if afresh and expected.opening and not explores:
        # Another attempt costs less than correcting this one.
        agent = agent.model_copy(update={"limits": agent.limits.model_copy(update={"steps": 1})})
    return _turn(desk, agent, told.brief, expected, shared=told.shared, tools=list(tools.values()), explores=explores)


def submission_of(desk: Desk, outcome: Outcome) -> Submission:
    """The outcome as a submission, once the task's `tidy` has gone over it."""
    task, text, data = desk.job.task, outcome.text, None
    if outcome.value is not None:
        text, data = as_markdown(outcome.value), as_data(outcome.value)
    if desk.job.output_file:
        desk.write(desk.job.output_file, text.rstrip("\n") + "\n")
    desk.notes.clear()
    if task.tidy:
        resolve(task.tidy)(desk, **task.tidy.options)
    if desk.job.writes and task.agent and not desk.changes and not may_stand(desk):
        raise Mistake("it left no file new or changed")
    files, notes = dict(sorted(desk.changes.items())), tuple(desk.notes)
    return Submission(author=desk.author, task=desk.task, text=text, data=data, files=files, notes=notes)


def attempt(run: Run, job: Job, number: int) -> Submission | None:
    """The job done from its context alone. Nothing of it reaches the board but its calls."""
    key = _attempt_key(run, job, number)

    def make() -> Submission | None:
        desk = Desk(run, job, job.context, key=key, author=job.task.agent or "", off_record=True)
        try:
            return submission_of(desk, do_job(desk, afresh=number))
        except Mistake:
            return None

    return run.once(key, make) if job.task.agent else None


def tokens_written(run: Run, job: Job, number: int) -> int:
    """By the model, in that attempt."""
    prefix = f"{_attempt_key(run, job, number)}/"
    return sum(call.usage.completion_tokens for call in run.board.all(ModelCall) if call.key.startswith(prefix))


def _attempt_key(run: Run, job: Job, number: int) -> str:
    basis = digest([content(output) for output in run.outputs(job.context).values()])[:6]
    return f"{job.name}/attempt{number}-{basis}"


def consult(desk: Desk, prompt: str, answer: type[T], model: str | None, temperature: float | None) -> T:
    name = desk.author if desk.author in desk.engine.crew.agents else desk.job.task.agent or ARBITER
    agent = _plain(_agent(desk, name))
    chosen = {"model": model or agent.model, "temperature": agent.temperature if temperature is None else temperature}
    expected = Expected("typed", schema_of(answer), lambda data: fit(answer, data, desk))
    key = f"{desk.key}/ask-{digest(prompt, chosen, desk.engine.state.rejections)[:8]}"
    header = ARBITER if desk.author == ARBITER else None
    value: T = _turn(desk, agent.model_copy(update=chosen), prompt, expected, key=key, header=header).value
    return value


def answer_colleague(asker: Desk, job: Job, question: Question) -> str:
    """The answer draws only on what the asker may see too, so that tasks that are blind to each other stay so."""
    run = asker.engine
    sees = [name for name in (*job.context, job.name) if name in asker.outputs and name != asker.task]
    desk = Desk(run, job, sees, key=question.key, author=job.task.agent or "")
    agent = _plain(_agent(desk, desk.author))
    own = desk.outputs.pop(job.name, None)
    shown = [f"{path}\n{desk.read(path)}" for path in desk.paths(job.name)] or [own.text if own else ""]
    text = f"Your task: {filled(desk, job.task.description)}\n\n" + "\n\n".join(shown)
    text += f"\n\nDo not do the task now. {question.author} asks you this; answer briefly.\n\n{question.text}"
    told = brief(desk, text, (), run.gateway.traits(agent.model).context_window)
    return _turn(desk, agent, told.brief, Expected("text"), shared=told.shared).text


def _turn(
    desk: Desk, agent: Agent, text: str, expected: Expected, *, key: str = "", header: str | None = None, **rest: Any
) -> Outcome:
    run = desk.engine
    assignment = Assignment(
        board=run.board,
        gateway=run.gateway,
        wait=run.wait,
        key=key or desk.key,
        task=desk.task,
        header=header or desk.job.task.name,
        agent=agent,
        context=desk,
        brief=text,
        expected=expected,
        changes=desk.changes,
        recorded=run.recorded,
        **rest,
    )
    return take_turn(assignment)


def _agent(desk: Desk, name: str) -> Agent:
    agent = desk.engine.crew.agents[name]
    return agent.model_copy(update={key: filled(desk, getattr(agent, key)) for key in ("role", "goal", "backstory")})


def _plain(agent: Agent) -> Agent:
    return agent.model_copy(update={"planning": "react", "reflect": False})


def _standard_tools(desk: Desk, afresh: bool) -> list[Tool]:
    """Those that follow from the task itself. Every schema is paid for in every call, so none is offered in vain."""
    job, graph = desk.job, desk.engine.graph
    names = ["read_file"]
    if desk.engine.base or any(output.files for output in desk.outputs.values()):
        names += ["list_files", "search_files"]
    if job.writes:
        names += ["write_file", "edit_file"]
        names += ["delete_file"] * bool(desk.engine.base or desk.changes)
        names += ["run_checks"] * any(not check.against for check in job.checks)
    tools = [_library_tool(name) for name in names]
    if not afresh and any(other.task.agent not in (None, job.task.agent) for other in graph.values()):
        # Worded alike for all, and ahead of the tools that differ: a prefix cache starts with the tools.
        ask, staffed = _library_tool("ask_agent"), [name for name, other in graph.items() if other.task.agent]
        tools.insert(1, replace(ask, description=f"{ask.description} `to`: {', '.join(staffed[:12])}."))
    return tools


@functools.cache
def _library_tool(name: str) -> Tool:
    module = "board" if name == "ask_agent" else "files"
    return as_tool(resolve(Ref(name=name, module=f"crewboard.library.tools.{module}")))


def _lessons(desk: Desk, agent: Agent, task: str, causes: Sequence[Cause]) -> str:
    """An agent that reflects draws a lesson from each failed attempt, and keeps them all in sight."""
    board = desk.engine.board

    def learned() -> dict[str, str]:
        notices = [each for each in board.all(Notice) if (each.topic, each.task) == ("lesson", desk.task)]
        return {str(each.data["turn"]): each.text for each in notices}

    if not (agent.reflect and causes):
        return ""
    if desk.key not in learned():
        told = brief(desk, task, causes, desk.engine.gateway.traits(agent.model).context_window)
        question = f"{told.shared}\n\n{told.brief}\n\nDo not revise yet. In one sentence, what is the lesson?".strip()
        with suppress(Mistake):
            lesson = desk.ask(question, Lesson).lesson
            board.post(Notice(author=agent.name, task=desk.task, topic="lesson", text=lesson, data={"turn": desk.key}))
    return "\n- ".join(["# Lessons from your earlier attempts", *learned().values()]) if learned() else ""
