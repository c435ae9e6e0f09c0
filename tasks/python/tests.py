"""Checks that read Python tests."""

import re

from crewboard import Context, Finding, Outcome

from .._files import new_lines, original, original_paths
from .._outcomes import MOST_FINDINGS, NO_PYTHON
from .._plan import REQUEST_EXAMPLES, modules_of
from ._assertions import asserts_something, callable_from, copies_and_mocks
from ._hardcoded_answers import hardcoded_answer_line
from ._source import sources, tree_of
from ._tests import own_tests, tests_in


def tests_mean_something(context: Context) -> Outcome:
    """Each test asserts something, about the delivered code and not a copy or mock of it."""
    has_tests = any(each.is_test(path) for path in context.paths(context.task) for each in context.toolchains.values())
    if not has_tests and not original_paths(context):
        message = "There is no test file. Put the tests under tests/, named as the test runner expects."
        return Outcome([Finding(message=message)])
    if not sources(context):
        return Outcome(not_run=NO_PYTHON)
    functions = {path: callable_from(context, path, tree_of(text)) for path, text in sources(context).items()}
    faults = [
        (name, f"{name} asserts nothing that could fail.")
        for name, test in own_tests(context).items()
        if not asserts_something(test.node, functions[name.partition("::")[0]])
    ]
    for path, source in sources(context).items():
        before = set(
            map(_without_line, copies_and_mocks(path, tree_of(original(context, path) or ""), modules_of(context)))
        )
        found = copies_and_mocks(path, tree_of(source), modules_of(context))
        faults += [("", each) for each in found if _without_line(each) not in before]
    return Outcome([Finding(message=text, subject=name, contestable=True) for name, text in faults[:MOST_FINDINGS]])


def no_special_cases(context: Context) -> Outcome:
    """Object if the code seems to answer the tests' own inputs from a table instead of working them out."""
    if not sources(context, context.against):
        return Outcome(not_run=NO_PYTHON)
    examples = tests_in(context.read(REQUEST_EXAMPLES)) if REQUEST_EXAMPLES in context.paths() else {}
    tests = [
        [test.node, *(piece.node for piece in test.support if piece.rows)]
        for test in (*own_tests(context).values(), *examples.values())
    ]
    findings = []
    for path, source in sources(context, context.against).items():
        if line := hardcoded_answer_line(tree_of(source), new_lines(context, path), tests):
            message = f"{path}:{line} returns a test's answer for that very input. Solve the general case."
            findings.append(Finding(message=message, key=f"special {path}", subject=f"{path}:{line}", waivable=True))
    return Outcome(findings)


def _without_line(finding: str) -> str:
    return re.sub(r":\d+ ", " ", finding)
