"""The kinds of turn that the engine sets: a job, a fresh attempt at one, a typed question, a colleague's question."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from ..board import digest
from ..board.messages import ARBITER, ModelCall, Notice, Question, Submission, ToolCall
from ..definition import resolve
from ..definition.crew import Agent
from ..errors import Mistake
from ..turn import Assignment, Expected, Outcome, take_turn
from .answers import as_data, as_markdown, expected_of, fit, may_stand, output_type, schema_of
from .audience import unread_messages
from .briefing import brief, earlier_results, filled
from .context import TaskContext
from .decisions import Cause
from .delegation import DELEGATE, delegation_tool
from .graph import Job, review_tests
from .guardrails import guarded
from .news import news_for
from .run import Run
from .state import content
from .tactics import tactics_for
from .task_tools import (
    configured,
    named_tools,
    reading_tools,
    require_known_settings,
    required_tools,
    shell_tool,
    task_tools,
)

T = TypeVar("T", bound=BaseModel)

# Fresh attempts are worth having only if they differ.
ATTEMPT_TEMPERATURE = 0.7
# Once this many were made, the likeliest answers have been seen, and further ones look wider.
_FIRST_ATTEMPTS, _WIDER_TEMPERATURE = 5, 1.0


class Lesson(BaseModel):
    lesson: str


def do_job(context: TaskContext, causes: Sequence[Cause] = (), *, attempt_number: int = 0) -> Outcome:
    """Run the agent's turn on its job. `attempt_number` is the number of a fresh attempt, or 0 for normal work."""
    run, task, tactics = context.current_run, context.job.task, tactics_for(context)
    agent = _agent(context, context.author)
    if attempt_number or (tactics.repeats_itself and run.state.failures.get(context.task)):
        temperature = _WIDER_TEMPERATURE if attempt_number > _FIRST_ATTEMPTS else ATTEMPT_TEMPERATURE
        agent = agent.model_copy(update={"temperature": temperature})
    own_brief = tactics.own_brief(task)
    expected = expected_of(
        context,
        may_contest=any(cause.contestable for cause in causes),
        # Work whose context has changed may be right as it is, and what a submission says may be all that must change.
        may_stand=may_stand(context) or (context.output() is not None and (not causes or task.output is not None)),
        plain=bool(own_brief) and hasattr(output_type(context), "from_plain"),
    )
    if expected.from_plain and not (causes or unread_messages(context.job, run.graph, run.state)):
        with suppress(Mistake):  # The request may be in that form already.
            return Outcome(delivered=True, value=expected.from_plain(""))

    wanted = task.expected_output and f"Expected output: {task.expected_output}"
    text = filled(context, own_brief or f"{task.description.strip()}\n\n{wanted}").strip()
    if not own_brief:
        text = f"{text}\n\n{_call_output_hook(context, 'guidance') or ''}".strip()
    if own_brief and text.count("```") % 2:
        # Such a brief may end in an open block, which is then how the reply begins.
        text, fence, opening = text.rpartition("```")
        if "\n" not in opening:
            start, grammar = _call_output_hook(context, "plain_start") or ("", "")
            opening, expected = f"{opening}\n{start}", replace(expected, grammar=grammar)
        text, expected = text.strip(), replace(expected, opening=fence + opening)
    topic, reviews = context.request or text, bool(context.job.reviews)
    if reviews and task.shell and run.base and tactics.uses_a_shell:
        text += f"\n\nYou have {run.gateway.steps(agent)} replies at most, and each may hold several calls."
    extra = []
    if not attempt_number:
        # A tiny model bends its work to any ruling that it is shown, so it recalls only if its crew insists.
        recalls = tactics.full_brief or agent.memory is True
        known = run.resources.briefing(agent, context.task, topic, recalls=recalls)
        extra = [known, earlier_results(context), _lessons(context, agent, text, causes)]
    told = brief(context, text, causes, run.gateway.traits(agent.model).context_window, extra)
    # Whatever a named tool does outside the workspace is not to be done again off the record.
    named = [] if attempt_number else named_tools(context, agent, task)
    if task.shell and tactics.uses_a_shell and not attempt_number:
        named = [shell_tool(context, judges=reviews), *named]
    if task.coworkers and not attempt_number:
        named.append(delegation_tool(context, partial(_run_coworker, context)))
    tools = configured([*task_tools(context, is_attempt=bool(attempt_number)), *named], agent)
    for name in (agent.name, *task.coworkers):
        require_known_settings(context, run.crew.agents[name])
    needs_tools = bool(task.must_use or task.coworkers) or not told.complete
    explores = needs_tools or any(tool.traits.group not in tactics.optional_tools for tool in named)
    if attempt_number and expected.opening and not explores:
        # Another attempt costs less than correcting this one.
        agent = agent.model_copy(update={"limits": agent.limits.model_copy(update={"steps": 1})})
    rest: dict[str, Any] = {
        "shared": told.shared,
        "explores": explores,
        "shows_every_file": told.complete and task.shell,
        "is_attempt": bool(attempt_number),
        # A revision builds on work that has used them.
        "required_tools": () if attempt_number or context.output() else required_tools(context, tools),
    }
    outcome = _turn(context, agent, told.brief, expected, tools=tools, judges=reviews, **rest)
    if (
        reviews
        and outcome.cut_short
        and not (outcome.value and any(each.blocking for each in outcome.value.objections))
    ):
        raise Mistake(f"the review was cut short, which is no approval: {outcome.cut_short}")
    return outcome


def _call_output_hook(context: TaskContext, method: str) -> Any:
    """Call a class method with which the output type adds to the brief. Return None if it has no such method."""
    said = getattr(output_type(context), method, None)
    return said(context) if callable(said) else None


def submission_of(context: TaskContext, outcome: Outcome) -> Submission:
    """Make the outcome a submission, once the task's `tidy` has gone over it."""
    job, files, text, data = context.job, context.files, outcome.text, None
    if job.writes and job.task.output:
        # What it said of its files before holds, unless it says otherwise.
        earlier = context.output()
        said = outcome.value.model_dump(mode="json", exclude_defaults=True) if outcome.value else {}
        data = {**((earlier and earlier.data) or {}), **said} or None
    elif outcome.value is not None:
        text, data = as_markdown(outcome.value), as_data(outcome.value)
    if outcome.delivered and not job.writes:
        text, data = guarded(context, text, data)
    if job.output_file:
        context.write(job.output_file, text.rstrip("\n") + "\n")
    context.view.notes.clear()
    if undone := files.undo_foreign_changes():
        context.note(f"undid its changes to files that are not its own: {', '.join(undone[:8])}")
    if job.task.tidy:
        resolve(job.task.tidy)(context, **job.task.tidy.options)
    own = files.own()
    if job.writes and job.task.agent and not own and not may_stand(context):
        raise Mistake("it left no file new or changed")
    notes = tuple(context.view.notes)
    return Submission(
        author=context.author,
        task=context.task,
        text=text,
        data=data,
        files=own,
        notes=notes,
        cut_short=outcome.cut_short,
    )


def attempted_files(context: TaskContext, task: str, number: int) -> dict[str, str] | None:
    run = context.current_run
    if task not in run.graph or not run.graph[task].writes:
        raise Mistake(f"{task} is not a task that writes files.")
    if (made := attempt(run, run.graph[task], number)) is None:
        return None
    return {path: context.read(path, version=made) for path, hashed in made.files.items() if hashed}


def attempt(run: Run, job: Job, number: int) -> Submission | None:
    """Do the job afresh from its context alone, and return the draft. Only its calls reach the board."""
    key = _attempt_key(run, job, number)

    def make() -> Submission | None:
        context = TaskContext(run, job, job.context, key=key, author=job.task.agent or "", off_record=True)
        try:
            return submission_of(context, do_job(context, attempt_number=number))
        except Mistake:
            return None

    return run.once(key, make) if job.task.agent else None


def tokens_written(run: Run, job: Job, number: int) -> int:
    """Count the tokens that the model wrote in one attempt."""
    prefix = f"{_attempt_key(run, job, number)}/"
    return sum(call.usage.completion_tokens for call in run.board.all(ModelCall) if call.key.startswith(prefix))


def _attempt_key(run: Run, job: Job, number: int) -> str:
    made_from = [content(output) for output in run.outputs(job.context).values()]
    basis = digest([*made_from, *(message.key for message in run.state.said)])[:6]
    return f"{job.name}/attempt{number}-{basis}"


def consult(
    context: TaskContext, prompt: str, answer: type[T], model: str | None, temperature: float | None, shell: bool
) -> T:
    name = context.author if context.author in context.current_run.crew.agents else context.job.task.agent or ARBITER
    agent = _without_planning(_agent(context, name))
    chosen = {"model": model or agent.model, "temperature": agent.temperature if temperature is None else temperature}
    expected = Expected("typed", schema_of(answer), lambda data: fit(answer, data, context))
    key = f"{context.key}/ask-{digest(prompt, chosen, context.current_run.state.restarts)[:8]}"
    header = ARBITER if context.author == ARBITER else None
    agent, tools = agent.model_copy(update=chosen), []
    if shell and tactics_for(context, agent.model).uses_a_shell:
        # What it does in the shell must not reach the files of whoever asks.
        run, job, outputs = context.current_run, context.job, context.outputs
        context = TaskContext(run, job, (), key=key, author=context.author, instead=outputs, off_record=True)
        for objection in (each for name in outputs for each in review_tests(run.state, name)):
            context.files.show(objection.subject, objection.test)
        tools = [shell_tool(context, judges=True)]
    outcome = _turn(
        context, agent, prompt, expected, key=key, header=header, tools=tools, explores=bool(tools), judges=True
    )
    if outcome.cut_short:
        raise Mistake(f"the answer was cut short: {outcome.cut_short}")
    value: T = outcome.value
    return value


def answer_colleague(asker: TaskContext, job: Job, question: Question) -> str:
    """Have a job's agent answer another agent's question.

    The answer draws only on what the asker may see too, so that tasks that are blind to each other stay so.
    """
    run = asker.current_run
    sees = [name for name in (*job.context, job.name) if name in asker.outputs and name != asker.task]
    context = TaskContext(run, job, sees, key=question.key, author=job.task.agent or "")
    agent = _without_planning(_agent(context, context.author))
    own = context.outputs.pop(job.name, None)
    shown = [f"{path}\n{context.read(path)}" for path in context.paths(job.name)] or [own.text if own else ""]
    text = f"Your task: {filled(context, job.task.description)}\n\n" + "\n\n".join(shown)
    text += f"\n\nDo not do the task now. {question.author} asks you this; answer briefly.\n\n{question.text}"
    told = brief(context, text, (), run.gateway.traits(agent.model).context_window)
    return _turn(context, agent, told.brief, Expected("text"), is_blind=True, shared=told.shared).text


def _run_coworker(manager: TaskContext, name: str, text: str) -> str:
    """Run a coworker's turn on what its manager has handed it. It may read the manager's files, and writes none."""
    run = manager.current_run
    # The same work may be asked for twice, and is then done twice.
    calls = (call for call in run.board.all(ToolCall) if call.key.startswith(f"{manager.key}/"))
    earlier = sum(call.tool == DELEGATE and call.result is not None for call in calls)
    key = f"{manager.key}/delegate{earlier + 1}-{digest(name, text)[:8]}"
    context = TaskContext(run, manager.job, (), key=key, author=name, instead=manager.outputs)
    agent = _agent(context, name)
    named = named_tools(context, agent, None)
    tools = configured([*reading_tools(context), *named], agent)
    text = "\n\n".join(filter(None, [run.resources.briefing(agent, context.task, text), text]))
    return _turn(context, agent, text, Expected("text"), tools=tools, explores=bool(named or run.base)).text


def _turn(
    context: TaskContext,
    agent: Agent,
    text: str,
    expected: Expected,
    *,
    key: str = "",
    header: str | None = None,
    is_blind: bool = False,
    **rest: Any,
) -> Outcome:
    run = context.current_run
    assignment = Assignment(
        board=run.board,
        gateway=run.gateway,
        wait=run.wait,
        key=key or context.key,
        task=context.task,
        header=header or context.job.task.name,
        agent=agent,
        context=context,
        brief=text,
        expected=expected,
        changes=context.files.changes,
        own_files=context.files.own,
        recorded=run.recorded,
        news=partial(news_for, context, is_blind=is_blind),
        **rest,
    )
    try:
        return take_turn(assignment, tactics_for(context, agent.model).dialect)
    finally:
        context.commands.end_turn()


def _agent(context: TaskContext, name: str) -> Agent:
    agent = context.current_run.crew.agents[name]
    return agent.model_copy(update={key: filled(context, getattr(agent, key)) for key in ("role", "goal", "backstory")})


def _without_planning(agent: Agent) -> Agent:
    return agent.model_copy(update={"planning": "react", "reflect": False})


def _lessons(context: TaskContext, agent: Agent, task: str, causes: Sequence[Cause]) -> str:
    """Return a reflecting agent's lessons from its failed attempts, after asking it for one from the latest."""
    board = context.current_run.board

    def learned() -> dict[str, str]:
        notices = [each for each in board.all(Notice) if (each.topic, each.task) == ("lesson", context.task)]
        return {str(each.data["turn"]): each.text for each in notices}

    if not (agent.reflect and causes):
        return ""
    if context.key not in learned():
        told = brief(context, task, causes, context.current_run.gateway.traits(agent.model).context_window)
        question = f"{told.shared}\n\n{told.brief}\n\nDo not revise yet. In one sentence, what is the lesson?".strip()
        with suppress(Mistake):
            lesson = context.ask(question, Lesson).lesson
            board.post(
                Notice(author=agent.name, task=context.task, topic="lesson", text=lesson, data={"turn": context.key})
            )
    return "\n- ".join(["# Lessons from your earlier attempts", *learned().values()]) if learned() else ""
