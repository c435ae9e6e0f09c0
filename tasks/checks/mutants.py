"""Would the tests notice a fault? Small ones are put into code that passed, one at a time."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from crewboard import Context, Finding, Outcome, TestRun

from .._files import added_text, is_test_file, new_lines, original, original_paths, text_of
from .._plan import files_of, kind_of, what_was_asked
from .._test_ids import without_parameters
from ._new_tests import claimed_among, test_files, test_targets, written_cases
from ._old_tests import did_not_load
from ._syntax import grammar_of, line_of, walk

# These are faults that a fair test should catch. A boundary moved by one is often beyond what the spec says.
_SWAPS = {
    **{"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">=": "<", ">": "<=", "<=": ">"},
    **{"in": "not in", "not in": "in", "is": "is not", "is not": "is", "and": "or", "or": "and"},
    **{"&&": "||", "||": "&&", "+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "+=": "-=", "-=": "+=", "%": "+"},
}
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_NOTHING = {"python": "None", "javascript": "null", "typescript": "null as any", "tsx": "null as any"}
_OPERATION = re.compile(r"binary_|boolean_operator|comparison_operator|augmented_assignment|compound_assignment")
_TIMED_OUT = re.compile(r"(?i)\btime(d |-)?out\b|took (longer|more) than")
_AT_ONCE = 2
_MOST_TARGETS = 200
_MOST_FILES = 10


@dataclass(frozen=True)
class _Mutant:
    path: str
    line: int
    change: str
    source: str


@dataclass(frozen=True)
class _Trial:
    """A mutant that does not compile, or that runs out of time, is neither caught nor a survivor."""

    caught: int = 0
    survivors: list[_Mutant] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    not_run: str = ""

    @property
    def summary(self) -> str:
        return f"the tests catch {self.caught} of {self.caught + len(self.survivors)} mutants"


def mutants(context: Context, *, most: int = 8, seconds: float = 30) -> Outcome:
    """Tries up to `most`, spread over the changed code, and starts none after `seconds`."""
    trial = try_mutants(context, int(most), float(seconds))
    told = "No test notices if {0.path} has {0.change}. If the spec forbids that, add a test."
    findings = [Finding(message=told.format(each), subject=f"{each.path}:{each.line}") for each in trial.survivors]
    return Outcome(findings, trial.summary, not_run=trial.not_run)


def try_mutants(context: Context, most: int = 8, seconds: float = 30) -> _Trial:
    found = list(_mutants_of_tested_code(context) if kind_of(context) == "tests" else _mutants_of_change(context))
    if not found:
        return _Trial(not_run="it found nothing to mutate")
    if not context.baseline().selective:
        return _Trial(not_run="the test command cannot run single tests")
    if not (targets := _targets(context)):
        return _Trial(not_run="no test is tied to the change")
    began = time.monotonic()
    control = context.test(targets, timeout=context.project.timeout)
    needed = max(time.monotonic() - began, sum(case.seconds for case in control.cases))
    own = {case.id for case in written_cases(context, control)} if kind_of(context) == "tests" else None
    passing = {case.id for case in control.cases if case.outcome == "passed" and (own is None or case.id in own)}
    if not passing:
        return _Trial(not_run="no test passes on the code as it is")
    count, deadline = min(most, len(found)), time.monotonic() + seconds
    chosen = [found[index * len(found) // count] for index in range(count)]

    def is_caught(mutant: _Mutant) -> bool | None:
        if time.monotonic() >= deadline:
            return None
        return _is_caught(context.test(targets, {mutant.path: mutant.source}, timeout=10 + 8 * needed), passing)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        fates = list(pool.map(is_caught, chosen))
    survivors = [mutant for mutant, caught in zip(chosen, fates, strict=True) if caught is False]
    not_run = "" if survivors or any(fates) else "no mutant compiled and ended in time"
    return _Trial(fates.count(True), survivors, sorted({*map(without_parameters, passing)}), not_run)


def _is_caught(ran: TestRun, passing: set[str]) -> bool | None:
    failing = [case for case in ran.failures if case.id in passing]
    if any(not _TIMED_OUT.search(case.message) for case in failing):
        return True
    return None if failing or ran.timed_out or any(map(did_not_load, ran.cases)) or not ran.cases else False


def _targets(context: Context) -> list[str]:
    """Name the new tests, and the earlier ones that the tester tied to a criterion."""
    earlier = claimed_among(context, context.baseline().cases)
    return list(dict.fromkeys([*test_targets(context), *map(without_parameters, earlier)]))[:_MOST_TARGETS]


def _mutants_of_change(context: Context) -> Iterator[_Mutant]:
    output, tests = context.output(context.against), [] if context.against else test_files(context)
    for path in context.paths(context.against or context.task):
        if grammar_of(context, path) and path not in tests and text_of(context, path):
            source = context.read(path, version=output)
            lines = new_lines(context, path, source)
            yield from (mutant for _, mutant in _mutants(context, path, source) if mutant.line in lines)


def _mutants_of_tested_code(context: Context) -> Iterator[_Mutant]:
    """Yield mutants of the spec's files, or else of those that define what the tests are about.

    Where the work is about some of their functions, only those are mutated.
    """
    tested = set(re.findall(r"\w+", " ".join(added_text(context, path) for path in test_files(context))))
    asked = set(re.findall(r"\w+", what_was_asked(context)))
    paths = _code_among(context, files_of(context))
    if not paths and (shared := tested & asked):
        definition = re.compile(rf"\b(def|class|function|const|fn|func( \(.*\))?) ({'|'.join(shared)})\b")
        paths = _code_among(context, sorted(original_paths(context)))
        paths = [path for path in paths if definition.search(original(context, path) or "")][:_MOST_FILES]
    found = [each for path in paths for each in _mutants(context, path, original(context, path) or "")]
    choices = ([mutant for name, mutant in found if name in names] for names in (tested & asked, tested, asked))
    yield from next(filter(None, choices), [mutant for _, mutant in found])


def _code_among(context: Context, paths: list[str]) -> list[str]:
    sources = [path for path in paths if grammar_of(context, path)]
    return [path for path in sources if not is_test_file(context, path)]


def _mutants(context: Context, path: str, source: str) -> Iterator[tuple[str, _Mutant]]:
    """Yield each mutant of a file, with the name of the function that it is in."""
    grammar = grammar_of(context, path)
    for node, function in walk(grammar, source):
        if function is not None and (found := _change(node, grammar)):
            part, text = found
            start, end, whole = part.range().start.index, part.range().end.index, node.range()
            after = source[whole.start.index : start] + text + source[end : whole.end.index]
            change = f"`{' '.join(after.split())[:100]}` in place of `{' '.join(node.text().split())[:100]}`"
            yield function, _Mutant(path, line_of(part), change, source[:start] + text + source[end:])


def _change(node: Any, grammar: str) -> tuple[Any, str] | None:
    """Return the child of this node that is to be replaced, and what takes its place."""
    kind = node.kind()
    if _OPERATION.match(kind):
        operators = [child for child in node.children() if not child.is_named() and child.text() in _SWAPS]
        return (operators[0], _SWAPS[operators[0].text()]) if operators else None
    if kind.startswith("return_") and (value := next(filter(lambda child: child.is_named(), node.children()), None)):
        other = _OPPOSITES.get(value.text()) or _NOTHING.get(grammar)
        return (value, other) if other and value.text() not in ("None", "null", "undefined") else None
    return None
