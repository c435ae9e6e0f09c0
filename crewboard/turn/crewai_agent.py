"""Runs a turn as a crewAI agent. Call `load_crewai` before importing this module.

crewAI gets the persona, the brief, the tools and a model. It builds the prompt, asks the model, dispatches the tool
calls in order or on threads, and asks again. The journal sits inside that model and inside each of those tools, so a
resumed turn walks through the same steps and pays for none of them.
"""

import contextvars
import functools
import json
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import crewai
from crewai.agent.spreadsheet_inputs import no_spreadsheet_urls
from crewai.agents.agent_executor import AgentExecutor, AgentExecutorState
from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure, ToolFailurePolicy
from crewai_core.printer import set_suppress_console_output
from pydantic import BaseModel

from ..definition.crew import Agent
from .assignment import Halt
from .signature import Tool
from .toolbox import Toolbox

_BEFORE_THE_BRIEF = "\nCurrent Task: "
# crewAI fills in `{tools}`, `{role}` and the like wherever it finds them, so each brace travels with this mark.
_MARKED_BRACE = "{\ue000"
# Turns that start together are set up one by one, so that the first can wait for its model while the rest are set up.
_SETTING_UP = threading.Lock()

# Unless its state's type is named like this, crewAI derives a class for each turn: a third of a short turn's cost.
AgentExecutor.model_fields["initial_state"].default = AgentExecutorState
AgentExecutor.model_rebuild(force=True)


class Steps(Protocol):
    """The model's side of a turn."""

    def begin(self, persona: str, brief: str) -> None:
        """Take the prompt that crewAI has built."""

    def advance(self) -> bool:
        """Go on until tool calls wait in the toolbox. Return false once the turn is over."""


def run_agent(agent: Agent, brief: str, steps: Steps, toolbox: Toolbox) -> None:
    """Run the turn to its end. An exception from the model or a tool passes through crewAI unseen."""
    with ExitStack() as setting_up:
        setting_up.enter_context(_SETTING_UP)
        _run(agent, brief, _Model(model="gateway", steps=steps, toolbox=toolbox, on_first_call=setting_up.close))


def _run(agent: Agent, brief: str, model: "_Model") -> None:
    worker = crewai.Agent(
        role=_marked(agent.role.strip()),
        goal=_marked(agent.goal.strip() or "Do the task well"),
        backstory=_marked(agent.backstory.strip()),
        llm=model,
        tools=[_journalled(tool, model.toolbox) for tool in model.toolbox.tools],
        max_iter=sys.maxsize,  # The turn counts steps: crewAI would pay for one more, and call it a success.
        respect_context_window=False,
        use_better_compaction=False,
        cache=False,
        tool_failure_policy=ToolFailurePolicy.IGNORE,
    )

    def kick_off() -> None:
        set_suppress_console_output(True)
        with no_spreadsheet_urls():
            worker.kickoff(_marked(brief))

    try:
        # crewAI stops after five like calls in a row, though they may each have changed a file.
        while not model.is_finished:
            # Each Halt leaks one of crewAI's event scopes into its context, and it raises at a depth of 100.
            contextvars.copy_context().run(kick_off)
    except Halt as halt:
        if isinstance(halt.__cause__, Exception):
            raise halt.__cause__ from None
        raise


class _Model(crewai.BaseLLM):
    """The gateway as crewAI sees it: a model with native tool calls, whichever dialect the real one speaks."""

    steps: Any
    toolbox: Any
    on_first_call: Any
    calls_made: int = 0
    is_finished: bool = False

    def supports_function_calling(self) -> bool:
        return True

    def call(self, messages: Any, tools: Any = None, *_: Any, **__: Any) -> Any:
        with _hidden_from_crewai():
            self.calls_made += 1
            if self.calls_made == 1:
                self.on_first_call()
                persona, brief = (_unmarked(message["content"]) for message in messages[:2])
                self.steps.begin(persona, brief.removeprefix(_BEFORE_THE_BRIEF))
            self.toolbox.close_batch(lambda call_id: _result_of(call_id, messages))
            if not tools:
                return "The turn goes on."
            if not self.steps.advance():
                self.is_finished = True
                return "The turn is over."
            return self._calls(tools)

    def _calls(self, declared: Sequence[Any]) -> list[dict[str, Any]]:
        # crewAI respells the names, as `get_weather` for `getWeather`, and keeps their order.
        names = {ours.name: theirs["function"]["name"] for ours, theirs in zip(self.toolbox.tools, declared)}  # noqa: B905
        return [
            {
                "id": call.key,
                "type": "function",
                "function": {"name": names[call.tool], "arguments": json.dumps(_as_keywords(call.arguments))},
            }
            for call in self.toolbox.open_batch()
        ]


class _JournalledTool(BaseTool):
    perform: Callable[..., Any]

    def _run(self, **arguments: Any) -> str | ToolFailure:
        with _hidden_from_crewai():
            done = self.perform(self.name, lambda given: _as_keywords(given) == arguments)
        return str(done.result) if done.ok else ToolFailure(message=done.result)


def _journalled(tool: Tool, toolbox: Toolbox) -> BaseTool:
    return _JournalledTool(
        name=tool.name,
        description=tool.description,
        args_schema=_arguments_type(json.dumps(_parameters(tool.schema))),
        # crewAI runs a batch in order as soon as one of its tools has a limit, and otherwise on threads.
        max_usage_count=None if tool.is_independent else sys.maxsize,
        perform=toolbox.perform,
    )


def _parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """Keep each parameter's name, type and description. crewAI fails on some of the rest, such as a stray `$ref`."""
    kept = ("type", "description")
    properties = {
        name: {key: part[key] for key in kept if isinstance(part, dict) and isinstance(part.get(key), str)}
        for name, part in schema.get("properties", {}).items()
        if name.isidentifier() and name not in ("anyOf", "oneOf", "allOf", "discriminator", "format")
    }
    return {"type": "object", "properties": properties}


@functools.lru_cache(maxsize=512)
def _arguments_type(schema: str) -> type[BaseModel]:
    """Make a type with this schema and no fields. crewAI then leaves bad arguments to the toolbox, which journals."""

    class Arguments(BaseModel):
        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> Any:
            return json.loads(schema)

    return Arguments


def _as_keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """Drop an argument named `self`, because crewAI passes the arguments to a method by keyword."""
    return {name: value for name, value in arguments.items() if name != "self"}


def _result_of(call_id: str, messages: Sequence[Any]) -> str:
    return next((str(each["content"]) for each in reversed(messages) if each.get("tool_call_id") == call_id), "")


def _marked(text: str) -> str:
    return text.replace("{", _MARKED_BRACE)


def _unmarked(text: str) -> str:
    return text.replace(_MARKED_BRACE, "{")


@contextmanager
def _hidden_from_crewai() -> Iterator[None]:
    """Wrap any exception in `Halt`, because crewAI would swallow it, or read its text and retry for ever."""
    try:
        yield
    except Exception as error:
        raise Halt from error
