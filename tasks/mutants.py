"""How much the tests would notice: small faults are put into code that passed, one at a time."""

import ast
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from crewboard import Context, Finding, Outcome

from ._python import Function, definitions, new_lines, sources, tree_of
from ._suite import test_files

_SWAPS: dict[type, type] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_AT_ONCE = 2


def mutants(context: Context, *, most: int = 8, seconds: float = 30) -> Outcome:
    """Tries up to `most`, spread over the new Python code, and starts none after `seconds`."""
    trees = {path: tree_of(source) for path, source in sources(context, context.against).items()}
    found = [(path, node) for path, tree in trees.items() for node in _mutable(tree, new_lines(context, path))]
    count = min(int(most), len(found))
    spread = [found[index * len(found) // count] for index in range(count)]
    chosen = [(path, node.lineno, *_mutate(trees[path], node)) for path, node in spread]
    deadline, files = time.monotonic() + float(seconds), test_files(context)

    def survives(mutant: tuple[str, int, str, str]) -> bool | None:
        path, _, _, source = mutant
        return context.test(files, {path: source}, timeout=10).passed if time.monotonic() < deadline else None

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        fates = list(pool.map(survives, chosen))
    findings = [
        Finding(
            message=f"No test notices if {path} has {change}. If the spec forbids that, add a test.",
            subject=f"{path}:{line}",
        )
        for (path, line, change, _), survived in zip(chosen, fates, strict=True)
        if survived
    ]
    tried = sum(fate is not None for fate in fates)
    return Outcome(findings, f"the tests catch {tried - len(findings)} of {tried} mutants" if tried else "no mutants")


def _mutable(tree: ast.Module, lines: set[int]) -> Iterator[ast.stmt | ast.expr]:
    for _, function in definitions(tree):
        for statement in function.body if isinstance(function, Function) else ():
            nodes = (node for node in ast.walk(statement) if isinstance(node, ast.stmt | ast.expr))
            yield from (node for node in nodes if node.lineno in lines and _change(node))


def _mutate(tree: ast.Module, node: ast.AST) -> tuple[str, str]:
    """The change in words, and the mutated source."""
    change = _change(node)
    assert change is not None
    field, value = change
    before, kept = ast.unparse(node), getattr(node, field)
    setattr(node, field, value)
    mutant = f"`{ast.unparse(node)[:100]}` in place of `{before[:100]}`", ast.unparse(tree)
    setattr(node, field, kept)
    return mutant


def _change(node: ast.AST) -> tuple[str, Any] | None:
    """Faults that a fair test should catch: a boundary moved by one is often beyond what the spec says."""
    match node:
        case ast.Compare(ops=[op, *rest]) if type(op) in _SWAPS:
            return "ops", [_SWAPS[type(op)](), *rest]
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _SWAPS:
            return "op", _SWAPS[type(op)]()
        case ast.Return(value=ast.Constant(value=bool(value))):
            return "value", ast.Constant(not value)
        case ast.Return(value=ast.expr() as value) if not (isinstance(value, ast.Constant) and value.value is None):
            return "value", ast.Constant(None)
    return None
