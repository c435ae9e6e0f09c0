"""Reading Python source without running it."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from contextlib import suppress

from crewboard import Context, Mistake

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef


def parse(source: str) -> ast.Module:
    """Raises `SyntaxError`, also for what only the compiler refuses, such as a `return` outside a function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            tree = ast.parse(source)
            compile(tree, "<source>", "exec", dont_inherit=True)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None
    return tree


def tree_of(source: str) -> ast.Module:
    """Empty if it does not parse: the `parses` check says so, and the others need not."""
    with suppress(SyntaxError):
        return parse(source)
    return ast.Module([], [])


def sources(context: Context, task: str | None = None) -> dict[str, str]:
    """The Python files that a task wrote; by default, the task at hand."""
    return {path: context.read(path) for path in context.paths(task or context.task) if path.endswith(".py")}


def original(context: Context, path: str) -> str | None:
    """The file as it was before the run, or None if it is new."""
    with suppress(Mistake):
        return context.read(path, original=True)
    return None


def new_lines(context: Context, path: str) -> set[int]:
    """The numbers of the lines that were not in the file before the run. Faults in the others are not the crew's."""
    before = set((original(context, path) or "").splitlines())
    return {number for number, line in enumerate(context.read(path).splitlines(), 1) if line not in before}


def definitions(tree: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Functions, classes and methods, by dotted name."""
    for node in tree.body:
        if isinstance(node, Definition):
            yield prefix + node.name, node
        if isinstance(node, ast.ClassDef):
            yield from definitions(node, f"{prefix}{node.name}.")


def is_public(name: str) -> bool:
    return not any(part.startswith("_") and part != "__init__" for part in name.split("."))


def bound_names(tree: ast.Module | ast.ClassDef) -> set[str]:
    """The names that a module or class binds at its top level."""
    names: set[str] = set()
    for statement in tree.body:
        if isinstance(statement, Definition):
            names.add(statement.name)
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
    return names


def used_names(node: ast.AST) -> set[str]:
    """Plain names and attribute names alike."""
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    }


def undefined_names(tree: ast.Module) -> list[tuple[str, int]]:
    """Each name that is used and never defined, with its line."""
    from pyflakes import checker, messages

    kinds = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
    found = checker.Checker(tree, withDoctest=False).messages
    names = [(str(each.message_args[0]), int(each.lineno)) for each in found if isinstance(each, kinds)]
    return sorted((each for each in names if not hasattr(builtins, each[0])), key=lambda each: each[1])


def module_name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def is_stub(function: Function) -> bool:
    """Its body says nothing, or only that it is not implemented."""
    return all(
        isinstance(statement, ast.Pass)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        or (isinstance(statement, ast.Raise | ast.Return) and any("NotImplemented" in n for n in used_names(statement)))
        for statement in function.body
    )


def hollowed(source: str, body: str = "raise NotImplementedError") -> str:
    """The source with `body` in place of each function's, after its docstring."""
    tree = tree_of(source)
    for _, node in definitions(tree):
        if isinstance(node, Function):
            node.body = node.body[: ast.get_docstring(node) is not None] + ast.parse(body).body
    return ast.unparse(tree) + "\n"


def replace_lines(source: str, edits: list[tuple[int, int, str]]) -> str:
    """Put each text in place of lines `first` to `last`, counted from 1. The ranges must not overlap."""
    lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
    for first, last, text in sorted(edits, reverse=True):
        lines[first - 1 : last] = [text]
    return "".join(lines)
