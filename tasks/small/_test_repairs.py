"""Repairs to a tiny model's tests. Told of such faults, it sends the same file back."""

import ast
import re

from crewboard import Context

from .._files import original
from .._plan import criteria_of, modules_of
from ..python._assertions import asserts_something, callable_from
from ..python._repairs import declared_names, new_test_files, with_imports, without_statements, write_if_sound
from ..python._source import (
    Function,
    definitions,
    first_line,
    is_python,
    is_stub,
    replace_lines,
    sources,
    tree_of,
    undefined_names,
    used_names,
)
from ..python._tests import tests_in
from ._derived_tests import with_derived_tests
from ._mending import with_mended_tests


def keep_what_parses(context: Context) -> None:
    """In new test files, leave out each test or top-level statement that does not parse."""
    for path, source in sources(context).items():
        if original(context, path) is None and not is_python(source):
            # A line that begins in the first column begins a piece, unless it closes one or follows a decorator.
            pieces = re.split(r"(?m)(?<=\n)(?=[^\s)\]}#])", source)
            joined = re.findall(r"(?:@[^\0]*\0)*[^\0]*\0", "\0".join([*pieces, ""]))
            kept = "".join(filter(is_python, (each.replace("\0", "") for each in joined)))
            if "assert" in kept:
                context.note(f"left out of {path} what did not parse")
                write_if_sound(context, path, kept)


def repair_small_tests(context: Context) -> None:
    """In new test files, add what follows from the spec or a ruling, and leave out what could never count."""
    for path, source in new_test_files(context).items():
        if context.output():
            source = _without_faulted(context, path, with_mended_tests(context, path, source))
        else:
            source = with_derived_tests(context, path, source)
        source = with_imports(context, path, source, declared_names(context))
        kept = _without_worthless(context, path, source, declared_names(context))
        write_if_sound(context, path, _with_criteria(context, path, kept))


def _without_faulted(context: Context, path: str, source: str) -> str:
    """Leave out the tests that a check of the tests themselves has found fault with, unless that leaves none."""
    draft, tests = context.output(), tests_in(source)
    results = [each for each in context.board() if each.kind == "check" and each.task == context.task]
    failed = [each for each in results if draft and each.id > draft.id and not each.passed]
    said = " ".join(one.message for each in failed for one in each.findings if one.own or not each.to)
    faulted = [name for name in tests if "::" not in name and re.search(rf"\b{name}\b", said)]
    if not faulted or len(faulted) == len(tests):
        return source
    context.note(f"left out of {path} what a check found fault with: {', '.join(faulted)}")
    return without_statements(source, [tests[name].node for name in faulted])


def _without_worthless(context: Context, path: str, source: str, declared: dict[str, str]) -> str:
    """Drop the tests that assert nothing, cannot run, use undeclared attributes or try only code that was given.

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
                or _uses_undeclared_attribute(test.node, declared, members)
                or set() < used_names(test.node) & declared.keys() <= given
            )
        )
    }
    if not worthless or len(worthless) == len(tests):
        return source
    context.note(f"left out of {path} what could not count as a test: {', '.join(worthless)}")
    return without_statements(source, [test.node for test in worthless.values()])


def _uses_undeclared_attribute(test: Function, declared: dict[str, str], members: set[str]) -> bool:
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
    """Mark a test as covering a criterion if it calls a function of which the spec has only that criterion."""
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
