"""`when:` conditions: Python's syntax, a handful of its forms, and no `eval`."""

import ast
import functools
import math
import operator
import warnings
from collections.abc import Callable, Mapping, Sized
from typing import Any

from pydantic import BaseModel

from ..errors import UsageError

MAX_LENGTH = 500

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FORMS = (ast.BoolOp, ast.Compare, ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.List, ast.Tuple)


def holds(when: str, values: Mapping[str, Any]) -> bool:
    """Tell whether a condition is true. An unknown name or a missing field is None."""
    try:
        tree = _parse(when)
    except ValueError as error:
        raise UsageError(f"the condition `{when}` {error}") from None
    return _truth(_value(tree, {name.replace("-", "_"): value for name, value in values.items()}))


def mentions(when: str) -> dict[str, set[str]]:
    """Return the names in a condition, each with the fields read from it.

    Raises `ValueError` if it is not a condition.
    """
    nodes = list(ast.walk(_parse(when)))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
    found: dict[str, set[str]] = {name: set() for name in names if name not in _CONSTANTS}
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in found:
            found[node.value.id].add(node.attr)
    return found


@functools.cache
def _parse(when: str) -> ast.expr:
    if len(when) > MAX_LENGTH:
        raise ValueError(f"is longer than {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(when.replace("\n", " ").strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("cannot be read; write something like `plan.size > 3 and mode == 'full'`") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.expr) and not _allowed(node):
            tip = "; write `_` for a `-` in a name" if isinstance(getattr(node, "op", None), ast.Sub) else ""
            tip = "; a name needs no braces" if isinstance(node, ast.Set) else tip
            allowed = "names, fields, literals, comparisons, in, and, or, not and len()"
            raise ValueError(f"cannot have `{ast.unparse(node)}`: it takes {allowed}{tip}")
    return tree


def _allowed(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id="len"), args=[_], keywords=[]) | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
            return True
        case ast.Attribute(attr=field):
            return not field.startswith("__")
    return isinstance(node, _FORMS)


def _value(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name(id=name):
            return _CONSTANTS[name] if name in _CONSTANTS else values.get(name)
        case ast.Attribute(value=owner, attr=field):
            return _field(_value(owner, values), field)
        case ast.Subscript(value=owner, slice=index):
            return _field(_value(owner, values), _value(index, values))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, values) for item in items]
        case ast.Call(args=[argument]):
            return len(sized) if isinstance(sized := _value(argument, values), Sized) else 0
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return not _truth(_value(operand, values))
        case ast.BoolOp(op=joiner, values=parts):
            return (all if isinstance(joiner, ast.And) else any)(_truth(_value(part, values)) for part in parts)
        case ast.Compare(left=left, ops=signs, comparators=rights):
            sides = [_value(side, values) for side in (left, *rights)]
            return all(map(_compare, signs, sides, sides[1:]))
    return ast.literal_eval(node)


def _field(owner: Any, key: Any) -> Any:
    if isinstance(owner, BaseModel):
        owner = owner.model_dump()
    if isinstance(owner, Mapping) and isinstance(key, str):
        return owner.get(key, owner.get(key.replace("_", "-")))
    if isinstance(owner, list | tuple) and isinstance(key, int) and -len(owner) <= key < len(owner):
        return owner[key]
    return None


def _truth(value: Any) -> bool:
    """Convert a value to a boolean. Inputs are text, and `--input deploy=no` must not count as true."""
    return _TRUTHS.get(value.strip().lower(), bool(value.strip())) if isinstance(value, str) else bool(value)


def _coerced(value: Any, other: Any) -> Any:
    """Convert text to the type of the value that it is compared with."""
    if not isinstance(value, str):
        return value
    if isinstance(other, bool):
        return _TRUTHS.get(value.strip().lower(), value)
    if isinstance(other, int | float):
        try:
            return float(value)
        except ValueError:
            return math.nan
    return value.strip()


def _compare(sign: ast.cmpop, left: Any, right: Any) -> bool:
    if isinstance(sign, ast.In | ast.NotIn):
        if isinstance(right, str):
            inside = left is not None and str(left) in right
        else:
            members = right if isinstance(right, list | tuple | Mapping) else ()
            inside = any(_compare(ast.Eq(), left, member) for member in members)
        return inside == isinstance(sign, ast.In)
    try:
        return bool(_COMPARISONS[type(sign)](_coerced(left, right), _coerced(right, left)))
    except TypeError:
        return False
