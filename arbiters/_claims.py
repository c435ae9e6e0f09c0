"""What simple tests and examples claim, so that they can be compared without running anything."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from crewboard import Case

from ._exhibits import functions_in

Claims = Mapping[str, Any]
"""Maps a call, as normalised source, to the value that it is said to return."""


def claims_of_tests(source: str) -> dict[str, Claims]:
    """Return the claims of each test that does nothing but compare calls of one function with literals."""
    return {name: found for name, test in functions_in(source).items() if (found := _claims(test))}


def spec_examples(case: Case) -> Iterator[Mapping[str, Any]]:
    """Yield the examples of an authority that is shaped like the software crew's spec."""
    for criterion in entries(case.authority.data if case.authority else None, "criteria"):
        yield from (one for one in entries(criterion, "examples") if one.get("call") and "returns" in one)


def claims_of_spec(case: Case) -> Claims:
    found: dict[str, Any] = {}
    for example in spec_examples(case):
        if not example.get("given"):
            source = f"def test(): assert {example['call']} == {example['returns']}"
            found |= claims_of_tests(source).get("test", {})
    return found


def entries(data: Mapping[str, Any] | None, key: str) -> list[Mapping[str, Any]]:
    """List the objects under `key`. Any crew's typed answer may be the authority, so no shape is assumed."""
    listed = (data or {}).get(key)
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []


def contradiction(claims: Claims, examples: Claims) -> str | None:
    """Find a call for which the claims and the examples give different values.

    Floats are skipped, as an example's may be rounded.
    """
    for call, value in claims.items():
        if call in examples and examples[call] != value and not _has_float([value, examples[call]]):
            return call
    return None


def repeats(claims: Claims, examples: Claims) -> bool:
    return bool(claims) and all(call in examples and examples[call] == value for call, value in claims.items())


def _has_float(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return any(map(_has_float, value)) if isinstance(value, list | tuple | set) else isinstance(value, float)


def _claims(test: ast.FunctionDef | ast.AsyncFunctionDef) -> Claims:
    """Return a test's claims, or none if there is any sign of state: a fixture, a second function, a repeated call."""
    if any(argument.arg != "self" for argument in test.args.args):
        return {}
    found: dict[str, Any] = {}
    named: dict[str, ast.expr] = {}
    for statement in test.body:
        match statement:
            case ast.Expr(value=ast.Constant()) | ast.ImportFrom() | ast.Import():
                continue
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name not in named:
                named[name] = value
            case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right])):
                call, value = (
                    named.pop(side.id, side) if isinstance(side, ast.Name) else side for side in (left, right)
                )
                if not (claim := _claim(call, value)) or claim[0] in found:
                    return {}
                found[claim[0]] = claim[1]
            case _:
                return {}
    return found if not named and len({call.partition("(")[0] for call in found}) == 1 else {}


def _claim(call: ast.expr, value: ast.expr) -> tuple[str, Any] | None:
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        return None
    try:
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            ast.literal_eval(argument)
        return ast.unparse(call), ast.literal_eval(value)
    except (ValueError, TypeError):
        return None
