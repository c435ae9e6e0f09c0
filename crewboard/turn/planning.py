"""Ways of planning a turn, and the self-critique that may end one. Each works in both dialects."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import Mistake
from ..gateway.replies import parse_json
from .conversation import Conversation
from .forms import catalogue, sketch
from .observations import Observation
from .signature import compact_schema
from .toolbox import Toolbox

T = TypeVar("T", bound=BaseModel)

# Plan-and-execute checks its plan after any failed call, and after this many steps without a check.
STEPS_BETWEEN_CHECKS = 4
MOST_PLANNED_CALLS = 30
_PLACEHOLDER = re.compile(r"#(E\d+)\b")


class Plan(BaseModel):
    steps: list[str]


class PlanCheck(BaseModel):
    holds: bool
    steps: list[str] = []


class PlannedCall(BaseModel):
    tool: str
    arguments: dict[str, Any]


class PlannedCalls(BaseModel):
    calls: list[PlannedCall]


class Critique(BaseModel):
    problems: list[str]


def make_plan(conversation: Conversation, toolbox: Toolbox) -> None:
    tools = f"Your tools:\n{catalogue(toolbox.offered())}\n" if conversation.native else ""
    if plan := _aside(conversation, f"{tools}Do not start yet. First plan the work, in a few short steps.", Plan):
        _adopt(conversation, plan.steps)


def check_plan(conversation: Conversation) -> None:
    question = "Pause. Given these results, does your plan still hold? If not, give the steps that remain."
    if (check := _aside(conversation, question, PlanCheck)) and not check.holds:
        _adopt(conversation, check.steps)


class Waves:
    """ReWOO: one plan of all the calls, run in waves by what each depends on, with no model call in between."""

    def __init__(self, conversation: Conversation, toolbox: Toolbox) -> None:
        tools = f"Your tools:\n{catalogue(toolbox.offered())}\n" if conversation.native else ""
        question = (
            f"{tools}Do not answer yet. List every tool call that you need; you will get all results at once. "
            "In an argument, #E1 stands for the result of the first call, #E2 for the second, and so on."
        )
        plan = _aside(conversation, question, PlannedCalls)
        self._planned = {f"E{n}": call for n, call in enumerate(plan.calls[:MOST_PLANNED_CALLS] if plan else (), 1)}
        self._results: dict[str, Observation] = {}
        conversation.notice("plan", "\n".join(map(self._line, self._planned)))

    @property
    def step(self) -> str:
        """The name of the next wave in the journal."""
        return f"wave{len(self._results)}"

    def next_calls(self) -> list[tuple[str, str]]:
        """Return the name and the JSON arguments of each call whose inputs are now known."""
        texts = {name: result.text for name, result in self._results.items()}
        calls = [self._planned[name] for name in self._ready()]
        return [(call.tool, json.dumps(_filled(call.arguments, texts))) for call in calls]

    def take(self, observations: Sequence[Observation]) -> None:
        """Keep the results of the calls that `next_calls` gave."""
        self._results.update(zip(self._ready(), observations, strict=True))

    def report(self) -> str:
        not_run = Observation("", "Not run: it needs a result that no call gives.")
        told = [f"{self._line(name)}\n{self._results.get(name, not_run).text}" for name in self._planned]
        if not told:
            return "Finish the task."
        return "\n\n".join(["The results of your calls:", *told, "Now finish the task."])

    def _ready(self) -> list[str]:
        done = self._results.keys()
        return [name for name, call in self._planned.items() if name not in done and _needs(call) <= done]

    def _line(self, name: str) -> str:
        call = self._planned[name]
        return f"#{name} = {call.tool}({json.dumps(call.arguments, ensure_ascii=False)})"


def critique(conversation: Conversation) -> list[str]:
    question = "Before you hand this in, check it against the task. List its real faults, or none."
    found = _aside(conversation, question, Critique)
    problems = found.problems if found else []
    nothing = "Found no fault in its own work" if found else "Gave no usable critique of its own work"
    conversation.notice("critique", "\n".join(problems) or nothing)
    return problems


def _aside(conversation: Conversation, question: str, answer: type[T]) -> T | None:
    """Ask a typed question outside the history. Planning is only an aid, so an unusable answer gives None."""
    schema = compact_schema(answer.model_json_schema())
    reply = conversation.ask_aside(f"{question}\nReply with one JSON object: {sketch(schema)}", schema)
    with suppress(Mistake, ValidationError):
        return None if reply.truncated else answer.model_validate(parse_json(reply.text))
    return None


def _adopt(conversation: Conversation, steps: Sequence[str]) -> None:
    if listing := "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)):
        conversation.notice("plan", listing)
        conversation.add_user_message(f"Your plan from here:\n{listing}\nCarry it out.")


def _needs(call: PlannedCall) -> set[str]:
    return set(_PLACEHOLDER.findall(json.dumps(call.arguments)))


def _filled(value: Any, results: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, results) for item in value]
    return _PLACEHOLDER.sub(lambda found: results[found[1]], value) if isinstance(value, str) else value
