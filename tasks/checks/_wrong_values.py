"""Making a function return a wrong value.

The value keeps its type, its shape and, unless it is a Boolean, its truth. So a test of only those lets it pass.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Kind = Literal["hunk", "raise", "plain", "subtle"]

_PYTHON_SOURCE = """
import copy, enum, sys

def wrong(value, depth=0, keep_others=False):
    kind, inner = type(value), lambda each: wrong(each, depth + 1, keep_others)
    if value is None or kind is bool:
        return 0 if value is None else not value
    if kind in (int, float):
        return -value if abs(value) == 1 else value * 2 or kind(1)
    if kind in (str, bytes):
        text = "y" if value in ("x", b"x") else "x"
        return text if kind is str else text.encode()
    if isinstance(value, enum.Enum):
        return next((each for each in kind if each is not value), None)
    if depth > 3:
        return value
    if kind in (list, tuple, set, frozenset) or isinstance(value, tuple) and hasattr(value, "_make"):
        return getattr(value, "_make", kind)(map(inner, value or [None]))
    if kind is dict:
        return {key: inner(each) for key, each in value.items()} or {0: 0}
    if getattr(value, "__dict__", None) and not callable(value) and (other := copy.copy(value)) is not value:
        vars(other).update({key: wrong(each, depth + 1, True) for key, each in vars(value).items()})
        return other
    return value if keep_others else object()

def resized(value):
    return {0: 0} if type(value) is dict else value * 2 if type(value) in (list, tuple, str, bytes) else value

sys.crew_faults = {"wrong": wrong, "resized": resized}
"""
# An expression, as no line of the file may move. It runs the source above once.
_SYS = "__import__('sys')"
_IN_PYTHON = f"({_SYS}.__dict__.get('crew_faults') or exec({_PYTHON_SOURCE!r}, {{}}) or {_SYS}.crew_faults)"
_WRONG_IN_TYPESCRIPT = (
    "(function wrong(v: any, depth: any = 0): any { const inner = (each: any) => wrong(each, depth + 1);"
    ' if (v == null || typeof v === "boolean") return v == null ? 0 : !v;'
    ' if (typeof v === "number") return Math.abs(v) === 1 ? -v : v * 2 || 1;'
    ' if (typeof v === "string") return v === "x" ? "y" : "x";'
    ' if (depth > 3 || (depth && typeof v !== "object")) return v;'
    " if (v.then) return v.then(inner);"
    " if (Array.isArray(v)) return v.length ? v.map(inner) : [0];"
    " if (!Object.keys(v).length) return { x: 0 };"
    " const other = Object.create(Object.getPrototypeOf(v));"
    " Object.keys(v).forEach((key: any) => { other[key] = inner(v[key]); }); return other; })"
)
_RESIZED_IN_TYPESCRIPT = '((v: any): any => (Array.isArray(v) || typeof v === "string" ? (v as any).concat(v) : v))'
_IN_TYPESCRIPT = _WRONG_IN_TYPESCRIPT, _RESIZED_IN_TYPESCRIPT
# For each grammar, the function that makes a value wrong, and the one that gives it another length.
_AT_RUN_TIME = {
    "python": (f"{_IN_PYTHON}['wrong']", f"{_IN_PYTHON}['resized']"),
    "javascript": tuple(re.sub(r"(:| as) any", "", each) for each in _IN_TYPESCRIPT),
    "typescript": _IN_TYPESCRIPT,
    "tsx": _IN_TYPESCRIPT,
}
_NO_VALUE = ("None", "NotImplemented", "null", "undefined", "nil", '""', "()", "Ok(())")
_FUNCTIONS = ("function_declaration", "method_declaration", "func_literal", "function_item", "closure_expression")


class Edit(NamedTuple):
    node: Any
    text: str
    """What takes the node's place."""
    kind: Kind
    change: str = ""
    """The description of the edit, or "" if the code before and after says it well enough."""


def wrong_results(node: Any, grammar: str) -> Iterator[Edit]:
    """Yield the edits that make this node return a wrong value, if it returns one."""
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
        wrong, resized = (_edit(value, f" {each}(({value.text()}))") for each in _AT_RUN_TIME[grammar])
        yield from (wrong, resized._replace(kind="subtle"))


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
