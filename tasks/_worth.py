"""Whether a test could ever fail for the right reason."""

import ast

from ._python import Function, definitions, used_names


def asserts_something(test: Function, module: ast.Module, depth: int = 0) -> bool:
    """By itself, or through a function of the same file."""
    for node in ast.walk(test):
        if isinstance(node, ast.Assert) and not _always_true(node.test):
            return True
        if isinstance(node, ast.Call) and any(
            name.startswith(("assert", "raises", "warns", "fail")) for name in used_names(node.func)
        ):
            return True
    called = used_names(test)
    others = [
        node for _, node in definitions(module) if isinstance(node, Function) and node.name in called - {test.name}
    ]
    return depth < 2 and any(asserts_something(other, module, depth + 1) for other in others)


def _always_true(test: ast.expr) -> bool:
    match test:
        case ast.Constant(value=value):
            return bool(value)
        case ast.Tuple(elts=[_, *_]):
            return True
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]) if ast.dump(left) == ast.dump(
            right
        ):
            return not any(isinstance(each, ast.Call) for each in ast.walk(left))
        case ast.BoolOp(op=ast.Or(), values=values):
            return any(map(_always_true, values))
    return not used_names(test) and not isinstance(test, ast.Constant)
