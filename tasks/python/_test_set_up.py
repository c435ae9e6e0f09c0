"""What a test rests on in its file: imports, fixtures, data and marks. Changing those changes the test."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ._source import Definition, Function, Import, bound_names, is_docstring, used_names

# What pytest and unittest call or read by its name alone.
_IMPLICIT = re.compile(r"(?i)pytest\w*|collect_ignore\w*|__test__|\*|(async)?(set_?up|tear_?down)\w*")


@dataclass(frozen=True)
class Piece:
    """One statement, or one name of an import."""

    node: ast.stmt
    text: str
    """Its source without layout, comments or `rows`."""
    rows: frozenset[str]
    """The cases that it gives to a parametrized test."""
    binds: frozenset[str]
    ambient: bool
    """Whether it acts on tests that do not name it, as an autouse fixture does."""


def is_test(node: ast.stmt) -> bool:
    """Tell whether a statement is a test function, and not a fixture with a name such as `test_user`."""
    return (
        isinstance(node, Function)
        and node.name.startswith("test")
        and not any("fixture" in used_names(each) for each in node.decorator_list)
    )


def pieces(node: ast.stmt, tables: frozenset[str] = frozenset()) -> list[Piece]:
    """Split a statement into pieces. A class is taken without the tests in it.

    `tables` names the lists that tests are parametrized by.
    """
    if isinstance(node, Import) and len(node.names) > 1:
        singles = [_with(node, names=[alias]) for alias in node.names]
        return [piece for single in singles for piece in pieces(single)]
    if is_docstring(node) or isinstance(node, ast.Pass) or _is_main_guard(node):
        return []
    binds = frozenset(bound_names(ast.Module([node], [])))
    bare, rows = _without_rows(node, bool(binds & tables))
    if holds_tests(node):
        bare = _with(node, body=[ast.Pass()])
    autouse = any("autouse" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))
    plain = isinstance(node, Definition | Import | ast.Assign | ast.AnnAssign) and bool(binds)
    ambient = autouse or not plain or any(map(_IMPLICIT.fullmatch, binds))
    return [Piece(node, ast.unparse(bare), frozenset(rows), binds, ambient)]


def tables_in(tree: ast.Module) -> frozenset[str]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and _parametrizes(node))
    return frozenset(call.args[1].id for call in calls if isinstance(call.args[1], ast.Name))


def reached(test: Function, owners: Sequence[ast.ClassDef], around: Sequence[Piece]) -> list[Piece]:
    """List those of the pieces around a test that it uses, however indirectly."""
    names = {test.name, *(owner.name for owner in owners)} | _mentions(test)
    found: list[Piece] = []
    while more := [each for each in around if each not in found and (each.ambient or each.binds & names)]:
        found += more
        names.update(name for each in more for name in _mentions(each.node))
    return [each for each in around if each in found]


def holds_tests(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and any(is_test(each) or holds_tests(each) for each in node.body)


def _mentions(node: ast.stmt) -> set[str]:
    """Return the names that a statement may refer to, including fixtures asked for by a parameter or a string."""
    walked = list(ast.walk(_with(node, body=[]) if holds_tests(node) else node))
    return {
        *(each.id for each in walked if isinstance(each, ast.Name)),
        *(each.attr for each in walked if isinstance(each, ast.Attribute) and _is_self(each.value)),
        *(each.arg for each in walked if isinstance(each, ast.arg)),
        *_fixtures_named(walked),
    }


def _is_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def _fixtures_named(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("usefixtures", "getfixturevalue"):
            yield from (str(each.value) for each in node.args if isinstance(each, ast.Constant))


def _without_rows(node: ast.stmt, is_table: bool) -> tuple[ast.stmt, list[str]]:
    if is_table and isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.List | ast.Tuple):
        return _with(node, value=ast.List([], ast.Load())), [ast.unparse(row) for row in node.value.elts]
    if not isinstance(node, Function):
        return node, []
    marks, rows = copy.deepcopy(node.decorator_list), []
    for mark in marks:
        if isinstance(mark, ast.Call) and _parametrizes(mark) and isinstance(mark.args[1], ast.List | ast.Tuple):
            rows += [f"{ast.unparse(mark.args[0])}: {ast.unparse(row)}" for row in mark.args[1].elts]
            mark.args[1].elts = []
            mark.keywords = [each for each in mark.keywords if each.arg != "ids"]
    return _with(node, decorator_list=marks), rows


def _parametrizes(call: ast.Call) -> bool:
    return "parametrize" in used_names(call.func) and len(call.args) > 1


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse


def _with(node: ast.stmt, **fields: object) -> ast.stmt:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed
