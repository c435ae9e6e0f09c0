"""Mechanical repairs before a submission, which would each cost a round. Every one is noted on the record."""

import ast
import re
import sys
from collections.abc import Mapping
from itertools import count

from crewboard import Context

from ._plan import criteria_of, modules_of, spec_of
from ._python import (
    Definition,
    Function,
    Import,
    bound_names,
    called_names,
    definitions,
    first_line,
    is_python,
    is_stub,
    lines_of,
    module_name,
    original,
    replace_lines,
    sources,
    tree_of,
    undefined_names,
    used_names,
)
from ._record import keep_tests
from ._suite import tests_in
from ._worth import asserts_something, callable_from

_TYPING = {"Any", "Callable", "Dict", "Iterable", "List", "Optional", "Sequence", "Set", "Tuple", "Union"}


def tidy_code(context: Context) -> None:
    """In new modules: adds forgotten standard imports, and takes out demonstrations that would run on import."""
    for path, source in sources(context).items():
        if original(context, path) is None:
            tidied = _with_imports(context, path, _without_demonstration(context, path, source), {})
            _write(context, path, tidied)


def tidy_tests(context: Context) -> None:
    """In new test files: makes them test the real code and name their criteria. Then holds them to the record."""
    modules = spec_of(context).get("modules", ())
    skeletons = {module_name(each["path"]): tree_of(each["skeleton"]) for each in modules}
    declared = {
        node.name: home for home, tree in skeletons.items() for node in tree.body if isinstance(node, Definition)
    }
    constants = {
        name: home
        for home, tree in skeletons.items()
        for name in bound_names(ast.Module([node for node in tree.body if not isinstance(node, Import)], []))
    }
    for path, source in sources(context).items():
        if original(context, path) is None and context.toolchains["python"].is_test(path) and tree_of(source).body:
            source = _without_copies(context, path, source, declared, skeletons)
            source = _with_imports(context, path, _as_tests(context, path, source), constants | declared)
            _write(context, path, _with_criteria(context, path, _without_worthless(context, path, source, declared)))
    keep_tests(context)


def _write(context: Context, path: str, tidied: str) -> None:
    """The repairs go by whole lines, which an odd layout can defeat."""
    if is_python(tidied):
        context.write(path, tidied)
    elif tidied != context.read(path):
        context.note(f"left {path} as it was written after all: the repairs would have broken it")


def _without(source: str, nodes: list[ast.stmt]) -> str:
    """Also without the comments right above each."""
    lines, ends = lines_of(source), {0, *(node.end_lineno for node in tree_of(source).body)}
    gone: set[int] = set()
    for node in nodes:
        first = first_line(node)
        while first - 1 not in ends and (lines[first - 2].lstrip().startswith("#") or not lines[first - 2].strip()):
            first -= 1
        gone.update(range(first, (node.end_lineno or first) + 1))
    return replace_lines(source, [(line, line, "") for line in gone]).strip("\n") + "\n" if nodes else source


def _without_demonstration(context: Context, path: str, source: str) -> str:
    body, declared = tree_of(source).body, bound_names(tree_of(modules_of(context).get(path, "")))
    last = max(
        (index for index, node in enumerate(body) if isinstance(node, Definition) and not node.name.startswith("test")),
        default=len(body),
    )
    tail = [
        node
        for node in body[last + 1 :]
        if (not isinstance(node, ast.If) or "unittest" in ast.unparse(node)) and "__all__" not in used_names(node)
    ]
    shown = ast.Module(tail, [])
    tries = called_names(shown) & declared and any(isinstance(node, ast.Assert | Function) for node in tail)
    if path.endswith("__main__.py") or not declared or not (tries or "print" in called_names(shown)):
        return source
    needed = {name for name, _ in undefined_names(ast.Module(body[: last + 1], []))}
    if bound_names(shown) & (declared | needed):
        return source
    context.note(f"left out the demonstration at the end of {path}")
    return _without(source, tail)


def _with_imports(context: Context, path: str, source: str, declared: dict[str, str]) -> str:
    tree, homes = tree_of(source), declared | dict.fromkeys(_TYPING, "typing")
    dotted = {
        node.value.id for node in ast.walk(tree) if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    modules = sys.stdlib_module_names | ({"pytest", *declared.values()} if declared else set())
    missing = {name for name, _ in undefined_names(tree, path)}
    lines = [f"import {name}" for name in sorted(missing & dotted & modules - homes.keys())]
    for home in sorted({homes[name] for name in missing if name in homes}):
        lines.append(f"from {home} import {', '.join(sorted(name for name in missing if homes.get(name) == home))}")
    if not lines:
        return source
    context.note(f"added to {path}: {'; '.join(lines)}")
    header = [
        node
        for index, node in enumerate(tree.body)
        if getattr(node, "module", "") == "__future__" or (index == 0 and ast.get_docstring(tree))
    ]
    after = (header[-1].end_lineno or 0) if header else int(source.startswith("#!"))
    gap = "" if isinstance(tree.body[len(header)], Import) else "\n\n"
    return replace_lines(source, [(after + 1, after, "\n".join(lines) + "\n" + gap)])


def _without_copies(
    context: Context, path: str, source: str, declared: dict[str, str], skeletons: Mapping[str, ast.Module]
) -> str:
    """Also without imports of the declared names from anywhere else. The right ones are added afterwards."""
    body = tree_of(source).body
    new_project = not any(message.kind == "started" and message.base for message in context.board())
    copies: list[ast.stmt] = [node for node in body if isinstance(node, Definition) and node.name in declared]
    imports = [node for node in body if isinstance(node, ast.ImportFrom) and new_project]
    strays = [node for node in imports if _is_stray(node, declared, skeletons)]
    if copies:
        context.note(f"left out the copy of the code in {path}, so that it tests the real one")
    return _without(source, [*copies, *strays])


def _is_stray(node: ast.ImportFrom, declared: dict[str, str], skeletons: Mapping[str, ast.Module]) -> bool:
    """A package may pass a name on, and two modules may declare the same. Under another name, it is a yardstick."""
    offered = bound_names(skeletons.get(node.module or "", tree_of("")))
    return any(each.name in declared and each.name not in offered and not each.asname for each in node.names)


def _as_tests(context: Context, path: str, source: str) -> str:
    """Assertions at the top level become tests: one each if they need no set-up, or else one in all."""
    body = tree_of(source).body
    calls = [node for node in body if isinstance(node, ast.Expr) and re.match(r"test\w*\(\)$", ast.unparse(node))]
    loose = [node for node in body if not isinstance(node, Definition | Import | ast.If) and node not in calls]
    # Marks, and the data that they need, work only at the top level.
    marks = [mark for _, node in definitions(tree_of(source)) for mark in node.decorator_list]
    data = {"pytestmark", *(name for mark in marks for name in used_names(mark))} & bound_names(ast.Module(loose, []))
    if data or not any(isinstance(node, ast.Assert) for node in loose):
        return _without(source, list(calls))
    stateless = all(isinstance(node, ast.Assert) or "print" in used_names(node) for node in loose)
    groups = [[node] for node in loose if isinstance(node, ast.Assert)] if stateless else [loose]
    tests: dict[str, str] = {}
    names = dict.fromkeys(tests_in(source), "")
    for group in groups:
        claim = next(node.test for node in group if isinstance(node, ast.Assert))
        subject = ast.unparse(getattr(claim, "left", claim))
        stem = "test_" + re.sub(r"[^a-z0-9]+", "_", subject.lower().replace("-", "minus"))[:60].strip("_")
        # Inputs that differ only in case or punctuation give the same name.
        free = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(each for each in free if names.setdefault(each, subject) == subject)
        lines = "\n".join(map(ast.unparse, group)).split("\n")
        tests[name] = f"\n\ndef {name}():\n" + "".join(f"    {line}\n" for line in lines)
    context.note(f"made tests of the bare assertions in {path}")
    return (_without(source, [*loose, *calls]).rstrip("\n") + "\n" + "".join(tests.values())).lstrip("\n")


def _without_worthless(context: Context, path: str, source: str, declared: dict[str, str]) -> str:
    """Tests that could not count: they assert nothing, cannot run, pry, or try only what was written already.

    One that names a criterion and asserts something is worth a round, and is left to the checks.
    """
    tree, tests = tree_of(source), tests_in(source)
    functions = callable_from(context, path, tree)
    undefined = {line for _, line in undefined_names(tree)}
    members = {name for skeleton in modules_of(context).values() for name in re.findall(r"\w+", skeleton)}
    skeletons = [tree_of(skeleton) for skeleton in modules_of(context).values()]
    given = {node.name for each in skeletons for node in each.body if isinstance(node, Function) and not is_stub(node)}
    worthless = {
        name: test
        for name, test in tests.items()
        if "::" not in name
        if not asserts_something(test.node, functions)
        or (
            not test.covers
            and (
                undefined & set(range(test.first, test.last + 1))
                or _pries(test.node, declared, members)
                or set() < used_names(test.node) & declared.keys() <= given
            )
        )
    }
    if not worthless or len(worthless) == len(tests):
        return source
    context.note(f"left out of {path} what could not count as a test: {', '.join(worthless)}")
    return _without(source, [test.node for test in worthless.values()])


def _pries(test: Function, declared: dict[str, str], members: set[str]) -> bool:
    instances = {
        target.id
        for node in ast.walk(test)
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and ast.unparse(node.value.func) in declared
        for target in node.targets
        if isinstance(target, ast.Name) and ast.unparse(node.value.func)[0].isupper()
    }
    return any(
        isinstance(node, ast.Attribute)
        and ast.unparse(node.value) in instances
        and node.attr not in {*members, *dir(Exception)}
        for node in ast.walk(test)
    )


def _with_criteria(context: Context, path: str, source: str) -> str:
    """Where a criterion is all that the spec says of one function, a test that calls the function covers it."""
    functions = {name for skeleton in modules_of(context).values() for name, _ in definitions(tree_of(skeleton))}
    about = [
        (each["id"], found[1])
        for each in criteria_of(context)
        if (found := re.match(r"`([\w.]+)`", each["text"])) and found[1] in functions
    ]
    sole = {
        name.rpartition(".")[2]: criterion for criterion, name in about if [each for _, each in about].count(name) == 1
    }
    edits = []
    for test in tests_in(source).values():
        if not test.covers and (
            covered := [criterion for name, criterion in sole.items() if name in used_names(test.node)]
        ):
            line = first_line(test.node)
            edits.append((line, line - 1, f"{' ' * test.node.col_offset}# Covers {', '.join(covered)}\n"))
    if edits:
        context.note(f"named the criteria that the tests in {path} cover, by the functions that they call")
    return replace_lines(source, edits)
