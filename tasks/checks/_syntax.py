"""Reading source in any language that a toolchain names a grammar for."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from crewboard import Context

from ..python._source import Function, is_docstring, tree_of

_FUNCTION = re.compile(r"(generator_)?(function|method)(_(definition|declaration|item|expression))?|arrow_function")
_TEST_CALL = re.compile(r"(test|it)(\.\w+)*\s*[(`]")
_TEST_FUNCTION = re.compile(r"func (Test|Example|Fuzz)")
_IMPORT = re.compile(r"import_(from_)?(statement|declaration)|use_declaration")
_REQUIRE = re.compile(r"[^=]+=\s*require\([^)]*\);?$")
_CLASS = re.compile(r"class_(definition|declaration)")


def grammar_of(context: Context, path: str) -> str:
    """Name the file's grammar, or nothing if no toolchain knows one."""
    grammar = next((each.grammar for each in context.toolchains.values() if path.endswith(each.extensions)), "")
    return "tsx" if grammar == "typescript" and path.endswith(".tsx") else grammar


def walk(grammar: str, source: str) -> Iterator[tuple[Any, str | None]]:
    """Yield each node with the name of the outermost function around it. That is None outside any function."""
    from ast_grep_py import SgRoot

    pending: list[tuple[Any, str | None]] = [(SgRoot(source, grammar).root(), None)]
    while pending:
        node, function = pending.pop()
        yield node, function
        inner = _name(node) if function is None and _is_function(node) else function
        pending += [(child, inner) for child in reversed(node.children())]


def defined_names(grammar: str, source: str) -> list[str]:
    """List the functions, methods and classes, but not those inside a function."""
    outer = (node for node, function in walk(grammar, source) if function is None)
    return [name for node in outer if (_is_function(node) or _CLASS.fullmatch(node.kind())) and (name := _name(node))]


def signatures(grammar: str, source: str) -> list[str]:
    """List what stands before the body of each function, method and class that is not inside a function."""
    outer = (node for node, function in walk(grammar, source) if function is None)
    found = []
    for node in (each for each in outer if _is_function(each) or _CLASS.fullmatch(each.kind())):
        body, name = node.field("body"), _name(node)
        head = " ".join(source[node.range().start.index : (body or node).range().start.index].split("#")[0].split())
        found += [head if name in head else f"{name} = {head}"] if name else []
    return found


def normalized_source(grammar: str, source: str, *, strict: bool = False) -> str:
    """Return a text that is the same for two sources which differ only in comments, layout and documentation.

    A program can read its own docstrings and annotations, so with `strict` they count.
    """
    if grammar != "python":
        comments = [node.range() for node, _ in walk(grammar, source) if node.kind().endswith("comment")]
        for comment in reversed(comments):
            blanks = " " * (comment.end.index - comment.start.index)
            source = source[: comment.start.index] + blanks + source[comment.end.index :]
        return " ".join(re.findall(r"""'[^'\n]*'|"[^"\n]*"|`[^`]*`|\w+|\S""", source))
    tree = tree_of(source)
    for node in () if strict else ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | Function):
            node.body = [statement for statement in node.body if not is_docstring(statement)]
        if isinstance(node, Function):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return ast.dump(tree) if tree.body else source


def apart_from_imports(grammar: str, source: str) -> tuple[str, set[str]]:
    """Return the source without the imports that stand outside any function, and the words of those imports."""
    words: set[str] = set()
    outer = (
        [node for node, function in walk(grammar, source) if function is None and _is_import(node)] if grammar else []
    )
    for node in outer:
        words.update(re.findall(r"\w+", node.text()))
        source = source.replace(node.text(), "", 1)
    return source, words


def tests_by_name(grammar: str, source: str) -> dict[str, str]:
    """Map the name or title of each test in a file that is not Python to its text. Namesakes share an entry."""
    found: dict[str, str] = {}
    for node, _ in walk(grammar, source) if grammar else ():
        if name := _test_name(node):
            found[name] = f"{found.get(name, '')}{node.text()}\n"
    return found


def is_title_of(name: str, test_id: str) -> bool:
    """Tell whether a test in the source gave this id. Its title may be a template, and it may have subtests."""
    pattern = ".*".join(map(re.escape, re.split(r"\$\{.*?\}|\$\w+|%[a-z#]", name)))
    return any(re.fullmatch(rf"(?s){pattern}( \(\d+\))?", part) for part in test_id.split("::")[1:])


def first_error(grammar: str, source: str) -> int | None:
    """Return the number of the first line that does not parse."""
    # The grammar of TypeScript takes `f<typeof import("x")>()` for an error.
    source = re.sub(r"""\btypeof import\(["'][^()\n]*\)""", "unknown", source)
    return next((line_of(node) for node, _ in walk(grammar, source) if _is_error(node)), None)


def line_of(node: Any) -> int:
    return int(node.range().start.line) + 1


def _is_error(node: Any) -> bool:
    """Tell whether a node is a syntax error, or an empty token that the parser made up for a missing bracket."""
    return bool(node.kind() == "ERROR" or (node.kind() in ("}", ")", "]") and not node.text()))


def _test_name(node: Any) -> str:
    """Return the name of the test that this node is, or nothing if it is none."""
    if node.kind() == "call_expression" and _TEST_CALL.match(node.text()) and (given := node.field("arguments")):
        return next((each.text()[1:-1] for each in given.children() if "string" in each.kind()), "")
    if node.kind() == "function_item":
        marks = takewhile(lambda each: each.kind() == "attribute_item", node.prev_all())
        return _name(node) if any("test" in mark.text() for mark in marks) else ""
    return _name(node) if node.kind() == "function_declaration" and _TEST_FUNCTION.match(node.text()) else ""


def _is_import(node: Any) -> bool:
    return bool(
        _IMPORT.fullmatch(node.kind()) or (node.kind() == "lexical_declaration" and _REQUIRE.match(node.text()))
    )


def _is_function(node: Any) -> bool:
    return bool(node.is_named() and _FUNCTION.fullmatch(node.kind()))


def _name(node: Any) -> str:
    """Return a function's or class's name or, if it has none, that of whatever it is assigned to."""
    parent = node.parent()
    found = node.field("name") or parent.field("name") or parent.field("left") or parent.field("key")
    return str(found.text()).rpartition(".")[2] if found else ""
