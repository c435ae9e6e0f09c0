"""Notes which tests run the changed lines of Python files. Only those files are touched, so nothing else slows down.

As such a file is imported, a mark is compiled in before each changed statement within a function. The file itself and
its line numbers stay as they are.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

MARKS = "__crew_reach__"
_ELSEWHERE = -1
"""This mark says that a test started another Python process, whose lines are not seen."""

_hits: dict[int, int] = {}
_statements: list[tuple[str, list[int]]] = []
"""The file and the changed lines of each mark."""
_loaded: set[str] = set()


def install() -> None:
    """Watch the lines that the probe's settings name."""
    settings = json.loads(os.environ["CREW_PROBE"])
    root, watched = settings["root"], settings["watched"]
    loader, plain = SourceFileLoader, SourceFileLoader.source_to_code
    names = {Path(path).name for path in watched}

    def source_to_code(self: Any, data: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        if Path(path).name in names and (file := os.path.relpath(Path(path).resolve(), root)) in watched:
            changed = {line for first, last in watched[file] for line in range(first, last + 1)}
            data = compile(data, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
            _mark(data, file, changed, in_function=False)
            _loaded.add(file)
        return plain(self, data, path, *arguments, **options)

    setattr(builtins, MARKS, _hits)
    loader.source_to_code = source_to_code  # type: ignore[method-assign]
    sys.dont_write_bytecode = True  # Another process must not load the marks.
    os.register_at_fork(before=lambda: _hits.update({_ELSEWHERE: 1}))


def note_process(command: Any) -> None:
    """Remember that the running test starts this command, if that may run the project's code."""
    words = [str(word) for word in command] if isinstance(command, (list, tuple)) else str(command).split()
    is_script = bool(words) and (Path(sys.executable).parent / Path(words[0]).name).exists()
    if is_script or any("python" in word or word.endswith((".py", ".sh")) for word in words):
        _hits[_ELSEWHERE] = 1


def report(send: Callable[..., None], test: str = "") -> None:
    """Send what has run since the last report, as the doing of this test or, without one, of no single test."""
    if marks := list(_hits):
        _hits.clear()
        lines = [_statements[mark] for mark in marks if mark != _ELSEWHERE]
        send("reached", id=test, statements=lines, elsewhere=_ELSEWHERE in marks)


def finish(send: Callable[..., None]) -> None:
    """Send all that was watched, whether it ran or not."""
    if hasattr(builtins, MARKS):
        report(send)
        send("watched", statements=_statements + [(file, []) for file in _loaded])


def _mark(node: ast.AST, file: str, changed: set[int], *, in_function: bool) -> None:
    is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    in_function = is_function or (in_function and not isinstance(node, ast.ClassDef))
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            _mark(child, file, changed, in_function=in_function)
    for name in ("body", "orelse", "finalbody") if in_function else ():
        block = getattr(node, name, [])
        block[:] = [each for statement in block for each in (*_mark_for(statement, file, changed), statement)]


def _mark_for(statement: ast.stmt, file: str, changed: set[int]) -> list[ast.stmt]:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return []  # A docstring has to stay first.
    inner = [each.lineno for each in ast.walk(statement) if isinstance(each, ast.stmt) and each is not statement]
    last = max(statement.lineno, min(inner) - 1) if inner else statement.end_lineno or statement.lineno
    if not (lines := sorted(changed.intersection(range(statement.lineno, last + 1)))):
        return []
    _statements.append((file, lines))
    mark = ast.parse(f"{MARKS}[{len(_statements) - 1}] = 1").body[0]
    for part in ast.walk(mark):
        ast.copy_location(part, statement)
    return [mark]
