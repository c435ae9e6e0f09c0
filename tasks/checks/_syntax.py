"""Reading source in any language that a toolchain names a grammar for."""

import re
from collections.abc import Iterator
from typing import Any

from crewboard import Context

_FUNCTION = re.compile(r"(generator_)?(function|method)(_(definition|declaration|item|expression))?|arrow_function")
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


def first_error(grammar: str, source: str) -> int | None:
    """Return the number of the first line that does not parse."""
    return next((line_of(node) for node, _ in walk(grammar, source) if node.kind() == "ERROR"), None)


def line_of(node: Any) -> int:
    return int(node.range().start.line) + 1


def _is_import(node: Any) -> bool:
    return bool(
        _IMPORT.fullmatch(node.kind()) or (node.kind() == "lexical_declaration" and _REQUIRE.match(node.text()))
    )


def _is_function(node: Any) -> bool:
    return bool(node.is_named() and _FUNCTION.fullmatch(node.kind()))


def _name(node: Any) -> str:
    """A function without a name of its own takes that of whatever it is assigned to."""
    parent = node.parent()
    found = node.field("name") or parent.field("name") or parent.field("left") or parent.field("key")
    return str(found.text()).rpartition(".")[2] if found else ""
