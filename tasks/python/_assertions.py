"""Whether a test could ever fail for the right reason."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from crewboard import Context

from ._source import (
    Definition,
    Function,
    Import,
    bound_names,
    called_names,
    callee,
    definitions,
    module_name,
    tree_of,
    used_names,
)
from ._test_set_up import is_test

_ASSERTING = ("assert", "raises", "warns", "deprecated_call", "failIf", "failUnless")
_PATCHING = {"patch", "setattr"}


def callable_from(context: Context, path: str, tree: ast.Module) -> list[Function]:
    """List the functions of a test file, of the test-side modules that it imports, and of its conftest.py files."""
    file = PurePosixPath(path)
    imports = (ast.unparse(node).replace(",", " ").replace(".", " ") for node in tree.body if isinstance(node, Import))
    wanted = {"conftest", *(word for line in imports for word in line.split())}
    beside = [
        each
        for each in context.paths()
        if each == "conftest.py" or (each.startswith(f"{file.parts[0]}/") and each.endswith(".py"))
        if PurePosixPath(each).stem in wanted and any("test" in part for part in PurePosixPath(each).parts)
    ]
    trees = [tree, *(tree_of(context.read(each)) for each in beside)]
    return [node for each in trees for _, node in definitions(each) if isinstance(node, Function)]


def asserts_something(test: Function, functions: list[Function]) -> bool:
    """Tell whether a test asserts anything, by itself or through any of these functions."""
    reached = [test]
    for function in reached:
        if any(map(_asserts, ast.walk(function))):
            return True
        used = used_names(function)
        reached += [each for each in functions if each.name in used - {test.name} and each not in reached]
    return False


def copies_and_mocks(path: str, tree: ast.Module, modules: Mapping[str, str]) -> Iterator[str]:
    """Report each copy or mock of the code under test. A mock of one function may serve the test of another."""
    own = bound_names(ast.Module([node for node in tree.body if not isinstance(node, Import)], []))
    aliases = {each.asname: each.name for each in ast.walk(tree) if isinstance(each, ast.alias) and each.asname}
    everything = {node.name for skeleton in modules.values() for _, node in definitions(tree_of(skeleton))}
    tests = [node for _, node in definitions(tree) if is_test(node)]
    for module, skeleton in modules.items():
        for name in sorted(own & {node.name for node in tree_of(skeleton).body if isinstance(node, Definition)}):
            yield f"{path} defines its own `{name}`. Import it from {module_name(module)}."
        home = module_name(module).rpartition(".")[2]
        declared = {tuple(f"{home}.{name}".split(".")[-2:]) for name, _ in definitions(tree_of(skeleton))}
        for node in ast.walk(tree):
            *_, owner, name = f".{_replaced(node)}".split(".")
            if (aliases.get(owner, owner).rpartition(".")[2], name) not in declared:
                continue
            scopes = [test for test in tests if node in ast.walk(test)] or tests
            called = {each for scope in scopes for each in called_names(scope)}
            if name in called or not called & everything:
                yield f"{path}:{getattr(node, 'lineno', 1)} replaces `{name}`, which is what it should test."


def _replaced(node: ast.AST) -> str:
    """Return the dotted name of what a node patches, or "" if it patches nothing."""
    match node:
        case ast.Assign(targets=[ast.Attribute() as target]):
            return ast.unparse(target)
        case ast.Call(args=[ast.Constant(value=str(dotted)), *_]) if used_names(node.func) & _PATCHING:
            return dotted
        case ast.Call(args=[owner, ast.Constant(value=str(name)), *_]) if used_names(node.func) & _PATCHING:
            return f"{ast.unparse(owner)}.{name}"
    return ""


def _asserts(node: ast.AST) -> bool:
    match node:
        case ast.Assert(test=claim):
            return not _always_true(claim)
        case ast.Call():
            return callee(node) == "fail" or callee(node).lstrip("_").startswith(_ASSERTING)
        case ast.Raise():
            return "AssertionError" in used_names(node)
    return False


def _always_true(test: ast.expr) -> bool:
    match test:
        case ast.Constant(value=value):
            return bool(value)
        case ast.Tuple(elts=[_, *_]):
            return True
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[same]) if ast.dump(left) == ast.dump(same):
            return not called_names(left)
        case ast.BoolOp(op=ast.Or(), values=values):
            return any(map(_always_true, values))
    return not used_names(test)
