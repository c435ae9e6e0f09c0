"""Changes crewAI while a project is imported, so that its objects only keep their arguments and nothing runs."""

import ast
import builtins
import inspect
import linecache
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest.mock import patch

import crewai

_KICKOFFS = ("kickoff", "kickoff_async", "akickoff", "kickoff_for_each", "kickoff_for_each_async", "akickoff_for_each")
_OTHER_RUNS = {
    crewai.Crew: ("train", "test", "replay"),
    crewai.Agent: ("kickoff", "kickoff_async", "execute_task"),
    crewai.Task: ("execute_sync", "execute_async"),
    crewai.Flow: ("kickoff", "kickoff_async", "akickoff"),
}
_REAL_LLM: Any = crewai.LLM


class Stopped(BaseException):
    """Ends the project's code where it would start to run something. It is no `Exception`, which the code may catch."""


@dataclass
class Seen:
    """What the project's code has done."""

    inputs: dict[str, str]
    """The values with which `input()` is answered, by the name of the variable that takes each."""
    asked: list[str] = field(default_factory=list)
    given: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The arguments of each agent, task and crew, by its `id`."""
    configs: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The `config` among those arguments, which tells the YAML entry that each was made from."""
    names: dict[int, str] = field(default_factory=dict)
    kept_alive: list[Any] = field(default_factory=list)
    kicked_off: Any = None
    kickoff_inputs: Any = None
    other_run: str = ""


class LazyModel:
    """Stands in for `crewai.LLM`, which wants a key and its provider's SDK. The real one is made if a tool uses it."""

    is_importing = False

    def __init__(self, model: str = "", **options: Any) -> None:
        self.model, self.options = model, options

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("model", "options") or LazyModel.is_importing:
            raise AttributeError(name)
        return getattr(self.real(), name)

    def call(self, *arguments: Any, **options: Any) -> Any:
        return self.real().call(*arguments, **options)

    def real(self) -> Any:
        if LazyModel.is_importing:
            raise RuntimeError("it calls a model while it is imported")
        return _REAL_LLM(model=self.model, **self.options)


@contextmanager
def intercepting(seen: Seen) -> Iterator[None]:
    with ExitStack() as stack:

        def replace(owner: Any, name: str, value: Any) -> None:
            if hasattr(owner, name):
                stack.enter_context(patch.object(owner, name, value))

        for kind in (crewai.Agent, crewai.Task, crewai.Crew):
            replace(kind, "__init__", _keeping_arguments(seen))
        for name in _KICKOFFS:
            replace(crewai.Crew, name, _catching_kickoff(seen))
        for owner, names in _OTHER_RUNS.items():
            for name in names:
                replace(owner, name, _refusing(seen, f"{owner.__name__}.{name}()"))
        replace(crewai, "LLM", LazyModel)
        replace(crewai.llm, "LLM", LazyModel)
        replace(LazyModel, "is_importing", True)
        replace(builtins, "input", _answering(seen))
        yield
    _let_agents_take_lazy_models()


def _keeping_arguments(seen: Seen) -> Any:
    """Make an `__init__` that only records its arguments.

    crewAI's own validation makes clients and stores, and refuses what its older versions took.
    """

    def initialize(self: Any, /, **arguments: Any) -> None:
        config = seen.configs[id(self)] = dict(arguments.pop("config", None) or {})
        given = {**config, **{k: v for k, v in arguments.items() if v is not None}}
        blank = type(self).model_construct(**given)
        for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__"):
            object.__setattr__(self, slot, getattr(blank, slot))
        seen.given[id(self)] = given
        seen.names[id(self)] = _name_in_code(inspect.currentframe())
        seen.kept_alive.append(self)

    return initialize


def _catching_kickoff(seen: Seen) -> Any:
    def kickoff(self: Any, inputs: Any = None, *_: Any, **__: Any) -> None:
        if seen.kicked_off is None:
            seen.kicked_off, seen.kickoff_inputs = self, inputs
        raise Stopped

    return kickoff


def _refusing(seen: Seen, what: str) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        seen.other_run = what
        raise Stopped

    return refuse


def _answering(seen: Seen) -> Any:
    def answer(prompt: object = "") -> str:
        name = _name_in_code(inspect.currentframe(), of_function=False) or "input"
        name = f"{name}_{len(seen.asked) + 1}" if name in seen.asked else name
        seen.asked.append(name)
        if len(seen.asked) > 50:
            raise EOFError("it keeps asking for input")
        return seen.inputs.get(name, f"{{{name}}}")

    return answer


def _name_in_code(own: FrameType | None, *, of_function: bool = True) -> str:
    """Return the variable that the calling statement assigns, or else the function that it stands in."""
    caller = own and own.f_back
    if caller is None:
        return ""
    for node in ast.walk(ast.parse("".join(linecache.getlines(caller.f_code.co_filename)))):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.lineno <= caller.f_lineno <= (node.end_lineno or 0):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(node.value, ast.Call) and (name := getattr(target, "id", "") or getattr(target, "attr", "")):
                return name
    function = caller.f_code.co_name
    return function if of_function and function.isidentifier() else ""


def _let_agents_take_lazy_models() -> None:
    """Patch `Agent` to accept a `LazyModel`.

    A tool may make an agent of its own later, from a model that was made during the import.
    """
    original = crewai.Agent.__init__

    def initialize(self: Any, /, **arguments: Any) -> None:
        original(self, **{name: each.real() if type(each) is LazyModel else each for name, each in arguments.items()})

    setattr(crewai.Agent, "__init__", initialize)  # noqa: B010
