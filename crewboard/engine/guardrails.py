"""The guardrails of an imported crewAI project. They judge each answer once, and a check then reports their verdict."""

import json
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from ..board import digest
from ..board.messages import Finding, Notice
from ..board.views import recorded_notice
from ..definition.crew import Guardrail
from ..errors import Mistake
from ..plugin import Outcome
from .briefing import filled
from .context import TaskContext

_TOPIC, _TYPE_TOPIC = "guardrail", "output type"
_JUDGE = (
    "Judge only whether this answer keeps the rule. If it does not, say what must change.\n\n# Rule\n{}\n\n# Answer\n{}"
)


class Judgement(BaseModel):
    valid: bool
    feedback: str = ""


def guarded(context: TaskContext, text: str, data: dict[str, Any] | None) -> tuple[str, dict[str, Any] | None]:
    """Put the guardrails' verdict on the record, and return the answer as they have left it."""
    run = context.current_run
    guardrails = run.crew.project.guardrails.get(context.job.task.name) if run.crew.project else None
    if not guardrails:
        return text, data
    key = digest(context.key, text)
    if (notice := recorded_notice(_TOPIC, key, run.board, run.recorded)) is None:
        passed, said = _judge(context, guardrails, text, data)
        facts = {"key": key, "passed": passed, "answer": said if passed else text}
        notice = run.board.post(Notice(task=context.task, topic=_TOPIC, text="passed" if passed else said, data=facts))
    answer = notice.data["answer"]
    return answer, _data_in(answer, data)


def validated(context: TaskContext, validator: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return the `data` that the project's pydantic model makes of an answer, or its `faults`.

    The result is recorded, because a default such as the time would differ on a resume or a replay.
    """
    run, key = context.current_run, digest(context.key, data)
    if (notice := recorded_notice(_TYPE_TOPIC, key, run.board, run.recorded)) is None:
        result = run.resources.judge_in_project(validator, data)
        text = f"the answer {'does not fit' if 'faults' in result else 'fits'} the project's output type"
        notice = run.board.post(Notice(task=context.task, topic=_TYPE_TOPIC, text=text, data={"key": key, **result}))
    return notice.data


def verdict(context: TaskContext) -> Outcome:
    output, notices = context.output(), context.current_run.board.all(Notice)
    for notice in reversed(notices):
        if (notice.topic, notice.task) == (_TOPIC, context.task) and output and notice.data["answer"] == output.text:
            findings = [] if notice.data["passed"] else [Finding(message=f"A guardrail refused it: {notice.text}")]
            return Outcome(findings, "a guardrail refused the answer" if findings else "its guardrails pass")
    return Outcome(not_run="no answer was put to the guardrails")


def _judge(
    context: TaskContext, guardrails: tuple[Guardrail, ...], text: str, data: dict[str, Any] | None
) -> tuple[bool, str]:
    """Return whether all pass, with the answer as the last one gave it on, or else with the reason."""
    for guardrail in guardrails:
        try:
            if guardrail.function:
                answer = {"text": text, "data": _data_in(text, data)}
                result = context.current_run.resources.judge_in_project(guardrail.function, answer)
                passed, text = result["passed"], result["text"]
            else:
                judgement = context.ask(_JUDGE.format(filled(context, guardrail.text), text), Judgement)
                passed, text = judgement.valid, text if judgement.valid else judgement.feedback or guardrail.text
        except Mistake as mistake:
            return False, f"it could not judge the answer: {mistake}"
        if not passed:
            return False, text
    return True, text


def _data_in(text: str, data: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return a typed answer's data, read again from its text because a guardrail may have rewritten that."""
    with suppress(ValueError):
        if data is not None and isinstance(rewritten := json.loads(text), dict):
            return rewritten
    return data
