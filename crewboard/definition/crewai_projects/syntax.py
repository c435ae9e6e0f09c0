"""What a crewAI project's Python says of its agents and tasks, read from the syntax tree and never run."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..decoding import read_text
from ..diagnostics import Diagnostics
from ..library import parse_python
from ..values import Place, Table, Text, shown

_KINDS = {"Agent": "agent", "Task": "task", "ConditionalTask": "task"}
_NAMING_KEYS = ("agent", "context", "tools")


@dataclass
class Wiring:
    file: str = ""
    agents: dict[str, Table] = field(default_factory=dict)
    """The keyword arguments of each `Agent(...)` by its name in the code, with its YAML key under `config`."""
    tasks: dict[str, Table] = field(default_factory=dict)
    """The keyword arguments of each `Task(...)` are kept in the same way, in the order that they run."""
    settings: list[str] = field(default_factory=list)
    """What else `Crew(...)` is given, and the hooks around it."""


def read_wiring(folder: Path, agents: Collection[str], tasks: Collection[str], diagnostics: Diagnostics) -> Wiring:
    """Read the wiring from crew.py or else the first file that makes a task. `agents` and `tasks` are YAML keys."""
    for path in sorted(folder.glob("*.py"), key=lambda path: (path.name != "crew.py", path.name)):
        if b"Task" not in path.read_bytes().replace(b"\0", b""):
            continue
        try:
            tree = parse_python(read_text(path, diagnostics))
        except (SyntaxError, ValueError, RecursionError) as error:
            diagnostics.stop(Place(path, getattr(error, "lineno", 0) or 0), f"is not valid Python: {error.args[0]}")
        wiring = _Module(path, tree, {"agent": agents, "task": tasks}, diagnostics).wiring()
        if wiring.tasks:
            return wiring
    return Wiring()


def _callee(node: ast.expr) -> str:
    """Return the last name in `self.writer()`, `writer` or `tools.Search(n=3)`."""
    while isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _calls(node: ast.AST, name: str = "", pinned: bool = False) -> Iterator[tuple[str, ast.Call]]:
    """Yield each call in source order, with the method or variable that it is known by."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        name, pinned = node.name, any(_callee(mark) in ("agent", "task") for mark in node.decorator_list)
    elif isinstance(node, ast.Assign | ast.AnnAssign) and not pinned:
        name = _callee(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    elif isinstance(node, ast.Call):
        yield name, node
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, name, pinned)


class _Module:
    def __init__(
        self, path: Path, tree: ast.Module, keys: dict[str, Collection[str]], diagnostics: Diagnostics
    ) -> None:
        self.path, self.tree, self.keys, self.diagnostics = path, tree, keys, diagnostics
        self.assignments: dict[str, list[ast.expr]] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                self.assignments.setdefault(_callee(target), []).append(node.value)

    def wiring(self) -> Wiring:
        wiring, crews = Wiring(shown(self.path)), []
        for name, call in _calls(self.tree):
            if kind := _KINDS.get(_callee(call)):
                section = wiring.agents if kind == "agent" else wiring.tasks
                table = self.arguments(call, kind, name)
                name = name if name and name not in section else table.get("config") or f"{kind}_{len(section) + 1}"
                section[Text(name, table.place)] = table
            elif _callee(call) == "Crew":
                crews.append({keyword.arg: keyword.value for keyword in call.keywords if keyword.arg})
        for crew in crews:
            wiring.settings += [key for key in crew if key not in ("agents", "tasks")]
        for node in ast.walk(self.tree):
            marks = map(_callee, getattr(node, "decorator_list", ()))
            wiring.settings += [f"@{mark}" for mark in marks if mark in ("before_kickoff", "after_kickoff")]
        if len(crews) == 1 and "tasks" in crews[0]:
            order = self.names(crews[0]["tasks"])
            if order and all(name in wiring.tasks for name in order):
                wiring.tasks = {name: wiring.tasks[name] for name in order}
        return wiring

    def arguments(self, call: ast.Call, kind: str, name: str) -> Table:
        table = Table(Place(self.path, call.lineno))
        for keyword in call.keywords:
            key = self.config_key(keyword, kind)
            if key is not None:
                table.setdefault("config", key)
            elif keyword.arg and not (isinstance(keyword.value, ast.Constant) and keyword.value.value is None):
                value = self.value(keyword.arg, keyword.value)
                if value is None:
                    self.diagnostics.notice(
                        f"`{keyword.arg}` is set by code, and has no effect here", f"{kind} `{name}`"
                    )
                else:
                    table[Text(keyword.arg, Place(self.path, keyword.lineno))] = value
        return table

    def config_key(self, keyword: ast.keyword, kind: str) -> Text | None:
        """Return the `x` of `config=self.tasks_config["x"]`, or of `role=config["x"]["role"]`."""
        if keyword.arg in _NAMING_KEYS:
            return None
        for node in ast.walk(self.followed(keyword.value)):
            index = node.slice if isinstance(node, ast.Subscript) else None
            if isinstance(node, ast.Call) and _callee(node) == "get" and node.args:
                index = node.args[0]
            if isinstance(index, ast.Constant) and isinstance(index.value, str):
                inner = isinstance(node, ast.Subscript) and isinstance(node.value, ast.Subscript)
                if index.value in self.keys[kind] or (keyword.arg == "config" and not inner):
                    return self.text(index.value, index)
        return None

    def value(self, key: str, node: ast.expr) -> Any:
        """Read a literal or, for the keys that take them, names. Return None where only running the code would tell."""
        if key == "agent":
            return self.text(_callee(node), node) if _callee(node) else None
        if key == "context":
            return self.names(node)
        if key == "tools":
            tools = self.names(node)
            # `search = SerperDevTool()` is known by its class.
            return tools and [Text(self.origin(tool), tool.place) for tool in tools]
        node = self.followed(node)
        if isinstance(node, ast.Call) and key == "llm" and _callee(node) == "LLM":
            given = {"model": node.args[0]} if node.args else {}
            given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            model = Table(Place(self.path, node.lineno), {name: self.value(name, at) for name, at in given.items()})
            return model if model.get("model") else None
        if isinstance(node, ast.Call) and _callee(node) == "dedent" and node.args:
            node = node.args[0]
        if isinstance(node, ast.JoinedStr) and key in ("role", "goal", "backstory", "description", "expected_output"):
            # What an f-string takes from a variable becomes an input.
            parts = [
                f"{{{_callee(part.value)}}}" if isinstance(part, ast.FormattedValue) else ast.literal_eval(part)
                for part in node.values
            ]
            return self.text("".join(parts), node)
        if isinstance(node, ast.Constant) and node.value is not None:
            return self.text(str(node.value), node)
        return None

    def names(self, node: ast.expr) -> list[Text] | None:
        node = self.followed(node)
        if not isinstance(node, ast.List | ast.Tuple):
            return None
        items = [item.value if isinstance(item, ast.Starred) else item for item in node.elts]
        return [self.text(_callee(item) or ast.unparse(item), item) for item in items]

    def origin(self, name: Text) -> str:
        made = self.assigned(name, name.place.line)
        return _callee(made) if isinstance(made, ast.Call) and _callee(made)[:1].isupper() else name

    def followed(self, node: ast.expr) -> ast.expr:
        """Return the expression that was assigned to a variable, or any other node as it is."""
        return (isinstance(node, ast.Name | ast.Attribute) and self.assigned(_callee(node), node.lineno)) or node

    def assigned(self, name: str, line: int) -> ast.expr | None:
        """Find the nearest assignment above the line, or else below it: methods reuse names such as `tools`."""
        values = self.assignments.get(name, ())
        return min(values, key=lambda value: (value.lineno > line, abs(value.lineno - line)), default=None)

    def text(self, text: str, node: ast.expr) -> Text:
        return Text(text, Place(self.path, node.lineno))
