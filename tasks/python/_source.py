"""Reading Python source without running it."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from contextlib import suppress

from crewboard import Context

from .._files import lines_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom

# Pyflakes and `ast.unparse` recurse, and run out of stack long before the compiler does.
_DEEPEST = 150


def parse(source: str) -> ast.Module:
    """Parse source. Raises `SyntaxError` also for what only the compiler refuses, such as a stray `return`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = ast.parse(source)
            compile(tree, "<source>", "exec", dont_inherit=True)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None
    level: list[ast.AST] = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise SyntaxError("it is nested too deeply", ("<source>", getattr(level[0], "lineno", 1), 1, ""))
    return tree


def is_python(source: str) -> bool:
    with suppress(SyntaxError):
        return bool(parse(source))
    return False


def tree_of(source: str) -> ast.Module:
    """Parse source, or return an empty module if that fails. The `parses` check reports it, so others need not."""
    with suppress(SyntaxError):
        return parse(source)
    return ast.Module([], [])


def sources(context: Context, task: str | None = None) -> dict[str, str]:
    """Return the Python files that a task wrote; by default, the task at hand."""
    return {path: context.read(path) for path in context.paths(task or context.task) if path.endswith(".py")}


def definitions(tree: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Yield the functions, classes and methods, each with its dotted name."""
    for node in tree.body:
        if isinstance(node, Definition):
            yield prefix + node.name, node
        if isinstance(node, ast.ClassDef):
            yield from definitions(node, f"{prefix}{node.name}.")


def is_public(name: str) -> bool:
    return not any(part.startswith("_") and part != "__init__" for part in name.split("."))


def bound_names(tree: ast.Module | ast.ClassDef) -> set[str]:
    """Return the names that a module or class binds at its top level."""
    names: set[str] = set()
    pending: list[ast.AST] = list(tree.body)
    while pending:
        node = pending.pop()
        if isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return names


def used_names(node: ast.AST) -> set[str]:
    """Return the plain names and the attribute names that occur in a node."""
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    }


def undefined_names(tree: ast.Module, path: str = "") -> list[tuple[str, int]]:
    """List each name that is used and never defined, with its line."""
    from pyflakes import checker, messages

    kinds = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
    found = checker.Checker(tree, path, withDoctest=False).messages
    names = [(str(each.message_args[0]), int(each.lineno)) for each in found if isinstance(each, kinds)]
    return sorted((each for each in names if not hasattr(builtins, each[0])), key=lambda each: each[1])


def module_name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def callee(call: ast.Call) -> str:
    """Return the last part of the called name, such as `c` for `a.b.c()`."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def called_names(node: ast.AST) -> set[str]:
    return {callee(each) for each in ast.walk(node) if isinstance(each, ast.Call)}


def is_docstring(node: ast.stmt) -> bool:
    """Tell whether a statement is only a constant, as a docstring or `...` is."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_stub(function: Function) -> bool:
    """Tell whether a function's body does nothing, or only says that it is not implemented."""
    return all(
        isinstance(statement, ast.Pass)
        or is_docstring(statement)
        or (isinstance(statement, ast.Raise | ast.Return) and any("NotImplemented" in n for n in used_names(statement)))
        for statement in function.body
    )


def with_bodies_replaced(source: str, body: str) -> str:
    """Return the source with `body` in place of each function's, after its docstring."""
    tree = tree_of(source)
    for _, node in definitions(tree):
        if isinstance(node, Function):
            node.body = node.body[: ast.get_docstring(node) is not None] + ast.parse(body).body
    return ast.unparse(tree) + "\n"


def replace_lines(source: str, edits: list[tuple[int, int, str]]) -> str:
    """Put each text in place of lines `first` to `last`, counted from 1. The ranges must not overlap.

    A range that ends before it starts is an insertion; those at one place keep their order.
    """
    lines = [line + "\n" for line in lines_of(source.removesuffix("\n"))]
    for first, last, text in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        lines[first - 1 : last] = [text]
    return "".join(lines)
