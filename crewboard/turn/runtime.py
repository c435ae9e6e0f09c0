"""The seam with crewAI, and its only import.

crewAI's `Agent` frames the persona and drives the loop of thinking and acting. It is shown one model and one tool,
both ours, and none of the task's text: it would fill in `{tools}`, and open spreadsheets that the text links to.
"""

import contextvars
import functools
import gc
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

from pydantic import BaseModel

from ..definition.crew import Agent
from .assignment import Halt

_IMPORTING = threading.Lock()
# Stands in for "{" in a persona, where crewAI would take it for the start of a placeholder.
_BRACE = "\ue000"


class Actor(Protocol):
    def think(self, persona: str) -> bool:
        """Call the model. True if that leaves tool calls to run."""

    def act(self) -> None: ...


def switch_off_telemetry() -> None:
    """Call before anything that may import crewAI, such as a user's tools."""
    os.environ.update(
        CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false", CREWAI_DISABLE_VERSION_CHECK="true"
    )


def load_crewai() -> Callable[[Agent, Actor], None]:
    """Import crewAI, which takes seconds, without its side effects. Safe to call from any thread, and again."""
    with _IMPORTING:
        return _build()


def run_agent(agent: Agent, actor: Actor) -> None:
    """Think and act in turn, until the actor leaves nothing to run."""
    # A copied context, because each Halt leaks one of crewAI's event scopes, and it raises at a depth of 100.
    contextvars.copy_context().run(load_crewai(), agent, actor)


def _import_quietly() -> None:
    """The import reads `.env`, and writes a key file under the user's data folder."""
    switch_off_telemetry()
    with tempfile.TemporaryDirectory() as scratch, _without_collecting():
        during = {"CREWAI_STORAGE_DIR": scratch, "PYTHON_DOTENV_DISABLED": "1"}
        before = {name: os.environ.get(name) for name in during}
        os.environ.update(during)
        try:
            # Changing HOME instead would mislead the other threads.
            from crewai_core import settings, token_manager

            with (
                patch.object(settings, "DEFAULT_CONFIG_PATH", Path(scratch, "settings.json")),
                patch.object(token_manager.TokenManager, "_get_secure_storage_path", lambda *_: Path(scratch)),
            ):
                import crewai  # noqa: F401
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The import makes little garbage, and the collector would take an eighth of its time to find that out."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():
                gc.freeze()  # Together, these move all that is new to the oldest generation without a look at it.
                gc.unfreeze()
            gc.enable()


def _declare_state_once() -> None:
    """crewAI derives this very class anew for each turn, which is a third of what a short turn costs."""
    from crewai.agents.agent_executor import AgentExecutor, AgentExecutorState
    from crewai.flow.flow import FlowState

    class StateWithId(FlowState, AgentExecutorState):
        pass

    if getattr(AgentExecutor, "_initial_state_t", None) is AgentExecutorState:
        setattr(AgentExecutor, "_initial_state_t", StateWithId)  # noqa: B010


@functools.cache
def _build() -> Callable[[Agent, Actor], None]:
    _import_quietly()
    import crewai
    from crewai.events import event_context
    from crewai.events.event_listener import event_listener
    from crewai.tools import BaseTool

    # It prints panels and warnings to standard output whatever `verbose` says.
    event_listener.formatter.verbose = False
    event_context._console.console.quiet = True
    logging.getLogger("crewai").addHandler(logging.NullHandler())
    _declare_state_once()

    class NoArguments(BaseModel):
        step: int

    class Model(crewai.BaseLLM):
        think: Any

        def supports_function_calling(self) -> bool:
            return True

        def call(self, messages: Any, *_: Any, **__: Any) -> Any:
            if not _guarded(lambda: self.think(messages[0]["content"].replace(_BRACE, "{"))):
                return "done"
            function = {"name": "act", "arguments": f'{{"step": {len(messages)}}}'}
            return [{"id": f"step{len(messages)}", "type": "function", "function": function}]

    class Act(BaseTool):
        name: str = "act"
        description: str = "Run the calls that the model asked for."
        args_schema: type[BaseModel] = NoArguments
        act: Any

        def _run(self, step: int) -> str:
            _guarded(self.act)
            return f"ran {step}"

    def run(agent: Agent, actor: Actor) -> None:
        persona = (agent.role, agent.goal or "Do the task well", agent.backstory)
        role, goal, backstory = (text.strip().replace("{", _BRACE) for text in persona)
        worker = crewai.Agent(
            role=role,
            goal=goal,
            backstory=backstory,
            llm=Model(model="gateway", think=actor.think),
            tools=[Act(act=actor.act)],
            max_iter=sys.maxsize,  # The actor counts steps: crewAI would pay for one more, and call it a success.
            respect_context_window=False,
            use_better_compaction=False,
            cache=False,
        )
        try:
            worker.kickoff("Begin.")
        except Halt as halt:
            if isinstance(halt.__cause__, Exception):
                raise halt.__cause__ from None
            raise

    return run


def _guarded(step: Callable[[], Any]) -> Any:
    """crewAI reads the text of an exception and may retry for ever, so it is never shown one."""
    try:
        return step()
    except Exception as error:
        raise Halt from error
