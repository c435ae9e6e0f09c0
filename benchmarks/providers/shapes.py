"""Checking JSON against the request types of an SDK, strictly: an unknown key is a fault, as it is at the provider."""

import collections.abc
import functools
import types
from typing import Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def fault_in(value: Any, kind: Any, place: str = "body") -> str:
    """Return the first way in which the value does not fit the type, or "" if it fits."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        faults = [fault_in(value, option, place) for option in arguments]
        return max(faults, key=len) if all(faults) else ""
    if origin is Literal:
        return "" if value in arguments else f"{place}: unexpected value"
    if is_typeddict(kind):
        return _fault_in_object(value, kind, place) if isinstance(value, dict) else f"{place}: no object"
    if origin is dict:
        return "" if isinstance(value, dict) else f"{place}: no object"
    if origin and issubclass(origin, collections.abc.Iterable):
        if not isinstance(value, list):
            return f"{place}: no list"
        return next(filter(None, (fault_in(item, arguments[0], f"{place}.{n}") for n, item in enumerate(value))), "")
    return "" if isinstance(value, int | float if kind is float else kind) else f"{place}: wrong type"


def _fault_in_object(value: dict[str, Any], kind: Any, place: str) -> str:
    fields, required = _fields(kind)
    if "type" in value and "type" in fields and (fault := fault_in(value["type"], fields["type"], place)):
        return fault
    if missing := required - value.keys():
        return f"{place}.{min(missing)}: Field required"
    if extra := value.keys() - fields.keys():
        return f"{place}.{min(extra)}: Extra inputs are not permitted"
    return next(filter(None, (fault_in(item, fields[name], f"{place}.{name}") for name, item in value.items())), "")


@functools.cache
def _fields(kind: Any) -> tuple[dict[str, Any], set[str]]:
    marked = get_type_hints(kind, include_extras=True)
    required: Any = Required
    return get_type_hints(kind), {name for name, hint in marked.items() if get_origin(hint) is required}
