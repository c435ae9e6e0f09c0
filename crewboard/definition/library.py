"""Finds a name in the user's library, then in the built-in one. Python is read, never imported."""

import ast
import os
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from ..library import ROOT
from .diagnostics import Diagnostics
from .references import BUILT_IN, built_in_modules, folded
from .values import Place

Role = Literal["tool", "check", "function", "output type", "arbiter"]

YAML_SUFFIXES = (".yaml", ".yml")
FOLDERS: dict[Role, str] = {
    "tool": "tools",
    "check": "tasks",
    "function": "tasks",
    "output type": "tasks",
    "arbiter": "arbiters",
}
_LEADING_NAME = re.compile(r"^(?:(?:async +def|def|class) +)?(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Symbol:
    """A public top-level definition."""

    name: str
    module: str
    kind: Literal["function", "tool", "class", "value"]
    options: tuple[str, ...] | None = None
    """What `with:` may give it, if that can be told."""
    returns: str | None = None
    """The annotation of a function's result, as it is written."""

    def serves_as(self, role: Role) -> bool:
        if self.kind == "value":
            return not self.name.isupper()
        if role == "tool":
            return self.kind in ("tool", "class")
        if role == "check" and self.returns in ("None", "str", "bool"):
            return False
        return (self.kind == "class") == (role == "output type")


class Library:
    def __init__(self, home: Path | None, diagnostics: Diagnostics) -> None:
        """Search the user's five library folders under `home`, and then the built-in ones."""
        self.home = None if home == ROOT.resolve() else home
        self.roots = [self.home, ROOT] if self.home else [ROOT]
        self._diagnostics = diagnostics
        self._read: dict[str, list[tuple[Path, bytes, str, set[str]]]] = {}
        self._listing = cache(_files)

    def entry(self, folder: str, name: str, skip: Collection[Path] = ()) -> Path | None:
        """Find the YAML file of an agent, task or crew. Skipping the files in use lets one build on its namesake."""
        same = [path for path in self._entries(folder) if path.stem.replace("_", "-") == name.replace("_", "-")]
        return next((path for path in map(Path.resolve, same) if path not in skip), None)

    def entries(self, folder: str) -> list[str]:
        return sorted({path.stem for path in self._entries(folder)})

    def symbol(self, role: Role, name: str) -> Symbol | None:
        """Find the definition that a name stands for. One that cannot serve in the role is the last resort."""
        found = [symbol for symbol in self._symbols(FOLDERS[role], name) if folded(symbol.name) == folded(name)]
        return next((symbol for symbol in found if symbol.serves_as(role)), found[0] if found else None)

    def symbols(self, role: Role) -> list[str]:
        """List the names to choose from, as a crew would spell them."""
        found = [each for each in self._symbols(FOLDERS[role]) if each.serves_as(role) and each.kind != "value"]
        if role == "tool":
            return [each.name for each in found if each.kind == "tool" or not each.module.startswith(BUILT_IN)]
        return [each.name.replace("_", "-") for each in found]

    def path(self, written: str, place: Place) -> Iterator[Path]:
        """Yield what a path may mean: beside the file that it is written in, or at the top of the library."""
        for folder in (place.path.parent, self.home or ROOT):
            # pathlib's expanduser raises on a name such as `~$notes.docx`.
            yield folder / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111

    def _entries(self, folder: str) -> Iterator[Path]:
        for root in self.roots:
            yield from (path for path in self._listing(root / folder) if path.suffix in YAML_SUFFIXES)

    def _symbols(self, folder: str, name: str = "") -> Iterator[Symbol]:
        """Yield the definitions in a library folder.

        Only the files that may define `name` are parsed, so a fault in another is not this crew's.
        """
        for path, source, module, words in self._modules(folder):
            if name and folded(name) not in words:
                continue
            try:
                yield from definitions(source, module)
            except (SyntaxError, ValueError, RecursionError) as error:
                if name:
                    place = Place(path, getattr(error, "lineno", 0) or 0)
                    self._diagnostics.mistake(place, f"is not valid Python: {getattr(error, 'msg', error)}")

    def _modules(self, folder: str) -> list[tuple[Path, bytes, str, set[str]]]:
        if folder not in self._read:
            self._read[folder] = []
            for root in self.roots:
                own = [path for path in self._listing(root / folder) if path.suffix == ".py"]
                for path, module in built_in_modules(folder) if root == ROOT else zip(own, map(str, own), strict=True):
                    source = path.read_bytes()
                    words = _LEADING_NAME.findall(source.decode("utf-8-sig", errors="replace").replace("\r", "\n"))
                    self._read[folder].append((path, source, module, set(map(folded, words))))
        return self._read[folder]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!_.]*") if path.is_file())


def parse_python(source: bytes | str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


@cache
def definitions(source: bytes, module: str) -> list[Symbol]:
    found = []
    for node in parse_python(source).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marked = any(ast.unparse(mark).split("(")[0].endswith("tool") for mark in node.decorator_list)
            arguments = node.args.kwonlyargs if marked else node.args.args[1:] + node.args.kwonlyargs
            options = None if node.args.kwarg else tuple(argument.arg for argument in arguments)
            returns = ast.unparse(node.returns) if node.returns else None
            found.append(Symbol(node.name, module, "tool" if marked else "function", options, returns))
        elif isinstance(node, ast.ClassDef):
            found.append(Symbol(node.name, module, "class"))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Call | ast.Name):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found += [Symbol(target.id, module, "value") for target in targets if isinstance(target, ast.Name)]
    return [symbol for symbol in found if not symbol.name.startswith("_")]
