"""Making a function return a wrong value. It is of the right type, so a test that checks only the type lets it pass."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Kind = Literal["hunk", "raise", "plain", "subtle"]

# Each of these turns a value into the empty one of its type, and an empty one into something else.
_IN_PYTHON = (
    "(lambda v: (lambda w: 0 if v is None else None if w is None else v.__class__() if v else w)"
    "({w.__class__: w for w in (True, 1, 1.0, 'x', b'x', [0], (0,), {0: 0}, {0})}.get(v.__class__)))"
)
_IN_JAVASCRIPT = (
    '((v) => typeof v === "boolean" ? !v : typeof v === "number" ? (v ? 0 : 1) : typeof v === "string" ? (v ? "" : "x")'
    " : Array.isArray(v) ? (v.length ? [] : [0]) : v == null ? 0 : v.constructor === Object ? {} : null)"
)
_IN_TYPESCRIPT = _IN_JAVASCRIPT.replace("(v) =>", "(v: any): any =>")
_AT_RUN_TIME = {"python": _IN_PYTHON, "javascript": _IN_JAVASCRIPT, "typescript": _IN_TYPESCRIPT, "tsx": _IN_TYPESCRIPT}
_NO_VALUE = ("None", "NotImplemented", "null", "undefined", "nil", '""', "()", "Ok(())")
_FUNCTIONS = ("function_declaration", "method_declaration", "func_literal", "function_item", "closure_expression")


class Edit(NamedTuple):
    node: Any
    text: str
    """What takes the node's place."""
    kind: Kind
    change: str = ""
    """How it is told, unless the code before and after says it well enough."""


def wrong_results(node: Any, grammar: str) -> Iterator[Edit]:
    """Yield the edit that makes this node return a wrong value, if it returns one."""
    value = _returned(node, grammar)
    if value is None or value.text() in _NO_VALUE:
        return
    if grammar == "go":
        yield from _in_go(node, [each for each in value.children() if each.is_named()])
    elif grammar == "rust" and (function := _function_of(node)) and (result := function.field("return_type")):
        others = {"bool": f"!({value.text()})", "Ordering": f"({value.text()}).reverse()"}
        default = f"{{ let _: {result.text()} = {value.text()}; Default::default() }}"
        yield _edit(value, "1" if value.text() == "0" else others.get(result.text(), default))
    elif grammar in _AT_RUN_TIME:
        yield _edit(value, f" {_AT_RUN_TIME[grammar]}(({value.text()}))")


def _returned(node: Any, grammar: str) -> Any:
    inner = [each for each in node.children() if each.is_named() and "comment" not in each.kind()]
    if node.kind().startswith("return_"):
        return inner[0] if inner else None
    if node.kind() == "arrow_function" and node.parent().kind() != "arguments":
        return None if (body := node.field("body")).kind() == "statement_block" else body
    if grammar == "rust" and node.kind() == "block" and node.parent().kind() == "function_item" and inner:
        return None if inner[-1].text().endswith(";") else inner[-1]
    return None


def _in_go(statement: Any, values: list[Any]) -> Iterator[Edit]:
    function = _function_of(statement)
    if not (result := function and function.field("result")):
        return
    declared = [each.field("type") for each in result.children() if each.kind() == "parameter_declaration"]
    types = [each.text() for each in declared or [result]]
    if len(types) != len(values):
        return
    fails = types[-1] == "error" and values[-1].text() != "nil"
    value, kind = (values[-1], types[-1]) if fails else (values[0], types[0])
    zero = f"func({kind}) (zero {kind}) {{ return }}({value.text()})"
    if value.text() not in _NO_VALUE:
        yield _edit(value, "1" if value.text() == "0" else f"!({value.text()})" if kind == "bool" else zero)


def _function_of(node: Any) -> Any:
    return next((each for each in node.ancestors() if each.kind() in _FUNCTIONS), None)


def _edit(value: Any, text: str) -> Edit:
    shown = re.sub(r"\s+", " ", value.text())[:100]
    return Edit(value, text, "plain", f"a wrong value returned in place of `{shown}`")
