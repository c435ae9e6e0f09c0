"""The spec's interface as modules that load, and do nothing."""

import ast

from ._source import Function, definitions, tree_of, with_bodies_replaced

# Not NotImplementedError, which is a RuntimeError: a sound test may expect one of those.
_BODY = "raise Exception('not implemented')"


def importable_skeleton(skeleton: str) -> str:
    """Make a skeleton importable, although it may use a type before defining it, or give a constant no value."""
    tree = tree_of(with_bodies_replaced(skeleton, _BODY))
    for node in tree.body:
        if isinstance(node, ast.AnnAssign) and node.value is None:
            node.value = ast.Constant(...)
    future = [node for node in tree.body if getattr(node, "module", "") == "__future__"]
    rest = [node for node in tree.body if node not in future]
    return "from __future__ import annotations\n" + ast.unparse(ast.Module([*future, *rest], [])) + "\n"


def without_declarations(skeleton: str) -> tuple[str, set[str]]:
    """Strip a skeleton of its fields, members, base classes and values, and return it with the names that lost any."""
    tree, emptied = tree_of(importable_skeleton(skeleton)), set()
    for _, node in list(definitions(tree)):
        if isinstance(node, ast.ClassDef):
            kept = [each for each in node.body if not isinstance(each, ast.Assign | ast.AnnAssign)]
            if node.bases or node.decorator_list or len(kept) < len(node.body):
                emptied.add(node.name)
            node.bases, node.keywords, node.decorator_list, node.body = [], [], [], kept or [ast.Pass()]
    for each in tree.body:
        if isinstance(each, ast.Assign | ast.AnnAssign):
            targets = each.targets if isinstance(each, ast.Assign) else [each.target]
            if names := {target.id for target in targets if isinstance(target, ast.Name)} - {"__all__"}:
                each.value = ast.Constant(...)
                emptied |= names
    return ast.unparse(tree) + "\n", emptied


def has_behaviour(skeleton: str) -> bool:
    return any(isinstance(node, Function) for _, node in definitions(tree_of(skeleton)))
