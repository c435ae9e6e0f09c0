"""Mechanical repairs before a submission, which would each cost a round. Every one is noted on the record."""

import ast
import re
import sys
from collections.abc import Collection, Mapping
from itertools import count

from crewboard import Context

from .._files import lines_of, original, original_paths
from .._plan import modules_of, spec_of
from ._source import (
    Definition,
    Function,
    Import,
    bound_names,
    called_names,
    definitions,
    first_line,
    is_python,
    module_name,
    replace_lines,
    sources,
    tree_of,
    undefined_names,
    used_names,
)
from ._tests import tests_in

_TYPING = {"Any", "Callable", "Dict", "Iterable", "List", "Optional", "Sequence", "Set", "Tuple", "Union"}


def repair_code(context: Context) -> None:
    for path, source in sources(context).items():
        if original(context, path) is None:
            repaired = with_imports(context, path, _without_demonstration(context, path, source), {})
            write_if_sound(context, path, repaired)


def repair_tests(context: Context) -> None:
    skeletons, declared = _skeletons(context), declared_names(context)
    constants = {
        name: home
        for home, tree in skeletons.items()
        for name in bound_names(ast.Module([node for node in tree.body if not isinstance(node, Import)], []))
    }
    for path, source in new_test_files(context).items():
        source = _as_tests(context, path, _without_copies(context, path, source, declared, skeletons))
        write_if_sound(context, path, with_imports(context, path, source, constants | declared))


def new_test_files(context: Context) -> dict[str, str]:
    is_test = context.toolchains["python"].is_test
    written = {path: source for path, source in sources(context).items() if is_test(path) and tree_of(source).body}
    return {path: source for path, source in written.items() if original(context, path) is None}


def declared_names(context: Context) -> dict[str, str]:
    """Map each function and class of the spec's skeletons to its module."""
    skeletons = _skeletons(context).items()
    return {node.name: home for home, tree in skeletons for node in tree.body if isinstance(node, Definition)}


def _skeletons(context: Context) -> dict[str, ast.Module]:
    modules = spec_of(context).get("modules", ())
    folder = f"{context.project.folder}/"
    return {module_name(each["path"].removeprefix(folder)): tree_of(each["skeleton"]) for each in modules}


def write_if_sound(context: Context, path: str, tidied: str) -> None:
    """Write a repaired file only if it parses, as the repairs go by whole lines and an odd layout can defeat them."""
    if is_python(tidied):
        context.write(path, tidied)
    elif tidied != context.read(path):
        context.note(f"left {path} as it was written after all: the repairs would have broken it")


def without_statements(source: str, nodes: list[ast.stmt]) -> str:
    """Remove these statements, and the comments right above each."""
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
    return without_statements(source, tail)


def with_imports(context: Context, path: str, source: str, declared: dict[str, str]) -> str:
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
    """Remove copies of the declared names, and imports of them from anywhere else. The right ones are added later."""
    body = tree_of(source).body
    new_project = not original_paths(context)
    copies: list[ast.stmt] = [node for node in body if isinstance(node, Definition) and node.name in declared]
    imports = [node for node in body if isinstance(node, ast.ImportFrom) and new_project]
    strays = [node for node in imports if _is_stray(node, declared, skeletons)]
    if copies:
        context.note(f"left out the copy of the code in {path}, so that it tests the real one")
    return without_statements(source, [*copies, *strays])


def _is_stray(node: ast.ImportFrom, declared: dict[str, str], skeletons: Mapping[str, ast.Module]) -> bool:
    """Tell whether an import takes a declared name from a module whose skeleton does not offer it.

    An import under another name stays, because the test may compare against it.
    """
    offered = bound_names(skeletons.get(node.module or "", tree_of("")))
    return any(each.name in declared and each.name not in offered and not each.asname for each in node.names)


def name_of_test(subject: str, taken: Collection[str]) -> str:
    """Name a test after what it asserts. Inputs that differ only in case or punctuation get numbers."""
    stem = "test_" + re.sub(r"[^a-z0-9]+", "_", subject.lower().replace("-", "minus"))[:60].strip("_")
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def _as_tests(context: Context, path: str, source: str) -> str:
    """Turn top-level assertions into tests: one each if they need no set-up, or else one in all."""
    body = tree_of(source).body
    calls = [node for node in body if isinstance(node, ast.Expr) and re.match(r"test\w*\(\)$", ast.unparse(node))]
    loose = [node for node in body if not isinstance(node, Definition | Import | ast.If) and node not in calls]
    # Marks, and the data that they need, work only at the top level.
    marks = [mark for _, node in definitions(tree_of(source)) for mark in node.decorator_list]
    data = {"pytestmark", *(name for mark in marks for name in used_names(mark))} & bound_names(ast.Module(loose, []))
    if data or not any(isinstance(node, ast.Assert) for node in loose):
        return without_statements(source, list(calls))
    stateless = all(isinstance(node, ast.Assert) or "print" in used_names(node) for node in loose)
    groups = [[node] for node in loose if isinstance(node, ast.Assert)] if stateless else [loose]
    tests: dict[str, str] = {}
    names = dict.fromkeys(tests_in(source), "")
    for group in groups:
        claim = next(node.test for node in group if isinstance(node, ast.Assert))
        subject = ast.unparse(getattr(claim, "left", claim))
        name = name_of_test(subject, [each for each, tested in names.items() if tested != subject])
        names[name] = subject
        lines = "\n".join(map(ast.unparse, group)).split("\n")
        tests[name] = f"\n\ndef {name}():\n" + "".join(f"    {line}\n" for line in lines)
    context.note(f"made tests of the bare assertions in {path}")
    return (without_statements(source, [*loose, *calls]).rstrip("\n") + "\n" + "".join(tests.values())).lstrip("\n")
