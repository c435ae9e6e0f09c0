"""The tests in a Python file, and the criteria that they name."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from crewboard import Context

from .._files import lines_of, original
from .._test_ids import criteria_named
from ._source import Function, Import, first_line, sources, tree_of, used_names
from ._test_set_up import Piece, is_test, pieces, reached, tables_in


@dataclass(frozen=True)
class Test:
    node: Function
    first: int
    """Its first line, with any decorators and the comments right above."""
    text: str
    owners: tuple[ast.ClassDef, ...]
    """The classes that it is in."""
    around: tuple[Piece, ...]
    """All the set-up in its file and its classes."""

    @property
    def last(self) -> int:
        return self.node.end_lineno or self.first

    @property
    def code(self) -> str:
        """The test's source, normalised so that layout and comments make no difference."""
        return ast.unparse(self.node)

    @cached_property
    def piece(self) -> Piece:
        return pieces(self.node)[0]

    @cached_property
    def support(self) -> list[Piece]:
        return reached(self.node, self.owners, self.around)

    @property
    def set_up(self) -> set[str]:
        return {each for piece in self.support for each in (piece.text, *piece.rows)}

    @property
    def rows(self) -> set[str]:
        """The cases that it takes from tables outside itself."""
        return {row for piece in self.support for row in piece.rows}

    @property
    def claim(self) -> str:
        """The test's code with its data and fixtures. Mending any of them makes a new claim."""
        rest = [piece for piece in self.support if not isinstance(piece.node, Import)]
        return "\n".join([self.code, *(each for piece in rest for each in (piece.text, *sorted(piece.rows)))])

    @property
    def covers(self) -> tuple[str, ...]:
        """The criteria that the test names or, if it names none, those that its classes do."""
        own = [self.node.name, ast.get_docstring(self.node) or "", *re.findall(r"#.*", self.text)]
        shared = [re.sub(r"(?=[A-Z])", " ", each.name) + f" {ast.get_docstring(each)}" for each in self.owners]
        return criteria_named(" ".join(own)) or criteria_named(" ".join(shared))


@lru_cache(maxsize=32)
def tests_in(source: str) -> dict[str, Test]:
    """Return a file's tests by the names that pytest gives them, such as `TestLogin::test_lockout`."""
    tree, lines, found = tree_of(source), lines_of(source), {}
    tables = tables_in(tree)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    inherited = {name for node in classes.values() for base in node.bases for name in used_names(base)}

    def set_up(body: list[ast.stmt]) -> tuple[Piece, ...]:
        return tuple(piece for node in body if not is_test(node) for piece in pieces(node, tables))

    def visit(body: list[ast.stmt], owners: tuple[ast.ClassDef, ...], around: tuple[Piece, ...]) -> None:
        for node in body:
            if isinstance(node, Function) and is_test(node):
                first = first_line(node)
                while first > 1 and lines[first - 2].lstrip().startswith("#"):
                    first -= 1
                text = "\n".join(lines[first - 1 : node.end_lineno]) + "\n"
                found["::".join(each.name for each in (*owners, node))] = Test(node, first, text, owners, around)
            elif isinstance(node, ast.ClassDef) and (
                node.name.startswith("Test") or node.bases or node.name in inherited
            ):
                members = [each for owner in (*_bases(node, classes), node) for each in owner.body]
                visit(node.body, (*owners, node), around + set_up(members))

    visit(tree.body, (), set_up(tree.body))
    return found


def _bases(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> Iterator[ast.ClassDef]:
    for base in node.bases:
        if (found := classes.get(ast.unparse(base))) and found.lineno < node.lineno:
            yield from (*_bases(found, classes), found)


def test_named(name: str, tests: Mapping[str, Test]) -> str:
    """Find the key in `tests` for a name or id from the runner, which may be a subclass's. Return "" if none fits."""
    if name in tests:
        return name
    file, method = name.partition(".py::")[0] if ".py::" in name else "", name.rpartition("::")[2]
    fitting = (each for each, test in tests.items() if test.owners and test.node.name == method)
    return next((each for each in fitting if each.startswith(file)), "")


def own_tests(context: Context) -> dict[str, Test]:
    """Return the Python tests that the task at hand wrote or changed, by id."""
    found: dict[str, Test] = {}
    for path in filter(context.toolchains["python"].is_test, sources(context)):
        before = {test.code for test in tests_in(original(context, path) or "").values()}
        found |= {
            f"{path}::{name}": test for name, test in tests_in(context.read(path)).items() if test.code not in before
        }
    return found


def changed_tests(context: Context, path: str) -> list[str]:
    """List the ids of a file's tests that are new, or whose code, data or fixtures changed."""
    before = tests_in(original(context, path) or "")
    now = tests_in(context.read(path)).items()
    return [f"{path}::{name}" for name, test in now if name not in before or before[name].claim != test.claim]
