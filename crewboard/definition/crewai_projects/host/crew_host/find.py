"""Runs a project's code just far enough to have its crew."""

import ast
import importlib.util
import inspect
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import crewai
from crewai.tools import BaseTool, tool

from .intercept import Seen, Stopped, intercepting

_ENTRY_FUNCTIONS = ("run", "main", "kickoff")


@dataclass
class Found:
    crews: list[Any]
    script: Path
    seen: Seen


def find_crews(root: Path, scripts: list[Path], inputs: dict[str, str]) -> Found:
    """Try each script in turn, and each way of getting at a crew in it. Raises the first fault if none gives one."""
    sys.path[:0] = dict.fromkeys(map(str, [*(script.parent for script in scripts), root / "src", root]))
    _restore_moved_names()
    seen, faults = Seen(inputs), []
    with intercepting(seen):
        for script in scripts:
            sys.argv = [str(script)]
            for way in _ways(_module_name(script, root), seen):
                crews: list[Any] = []
                try:
                    with suppress(Stopped):
                        crews = way()
                except (Exception, SystemExit) as error:
                    faults.append(error)
                if crews := [seen.kicked_off] if seen.kicked_off else crews:
                    return Found(crews, script, seen)
                if seen.other_run:
                    faults.append(RuntimeError(f"it calls {seen.other_run} before it has a crew"))
                    seen.other_run = ""
    raise faults[0] if faults else LookupError("no Crew is made by its code")


def _ways(name: str, seen: Seen) -> Iterator[Callable[[], list[Any]]]:
    """Yield the ways of getting a module's crews, from the one that runs least of its code."""
    yield partial(_without_running, name)
    if (module := sys.modules.get(name)) is None:
        return
    functions = {key: each for key, each in vars(module).items() if inspect.isfunction(each) and _is_own(each, module)}
    if "__main__" in inspect.getsource(module):
        seen.asked.clear()  # The module's code runs once more, and asks the same again.
        yield lambda: _crews_among(runpy.run_module(name, run_name="__main__").values())
        yield partial(_declared, module)
    for key, function in functions.items():
        if _needs_no_argument(function) and (key in _ENTRY_FUNCTIONS or "Crew" in function.__code__.co_names):
            yield partial(lambda called: _crews_among([called()]), function)


def _without_running(name: str) -> list[Any]:
    """Return the module's crews, unless it kicks one off as a script, which may set it up and give it inputs."""
    module = importlib.import_module(name)
    source = inspect.getsource(module)
    return [] if "__main__" in source and "kickoff" in source else _declared(module)


def _declared(module: ModuleType) -> list[Any]:
    """Return the crews of the `@CrewBase` classes that the module defines or, failing that, the crews that it holds."""
    crews = []
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.ClassDef) and _is_marked(node, "CrewBase"):
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef) and _is_marked(each, "crew")]
            crews.append(getattr(getattr(module, node.name)(), methods[0].name if methods else "crew")())
    return _crews_among(crews or vars(module).values())


def _is_marked(node: ast.ClassDef | ast.FunctionDef, decorator: str) -> bool:
    return any(ast.unparse(mark).rpartition(".")[2] == decorator for mark in node.decorator_list)


def _crews_among(values: Any) -> list[Any]:
    return list({id(each): each for each in values if isinstance(each, crewai.Crew)}.values())


def _is_own(function: Any, module: ModuleType) -> bool:
    return bool(function.__module__ == module.__name__)


def _needs_no_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return not inspect.iscoroutinefunction(function)


def _module_name(script: Path, root: Path) -> str:
    """Return a script's dotted name within its package, so that its relative imports work."""
    is_src_layout = script.is_relative_to(root / "src") and not (root / "src" / "__init__.py").exists()
    parts = script.relative_to(root / "src" if is_src_layout else root).with_suffix("").parts
    return ".".join(parts) if all(part.isidentifier() for part in parts[:-1]) else parts[-1]


def _restore_moved_names() -> None:
    """Put `BaseTool` and `tool` back in `crewai_tools`, from which older projects import them."""
    if spec := importlib.util.find_spec("crewai_tools"):
        module = importlib.util.module_from_spec(spec)
        vars(module).update(BaseTool=BaseTool, tool=tool)
        # It takes seconds to load, which a project that does not use it should not pay for.
        assert spec.loader is not None
        sys.modules.setdefault(spec.name, module)
        importlib.util.LazyLoader(spec.loader).exec_module(module)
