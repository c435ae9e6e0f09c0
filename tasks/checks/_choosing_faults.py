"""Which code the faults are put into, and in which order they are tried."""

import re
from collections import Counter
from collections.abc import Iterator

from crewboard import Context

from .._files import added_text, is_test_file, original, original_paths, text_of
from .._plan import files_of, kind_of, what_was_asked
from ._faults import Fault, changed_lines, mutants_of, undone_hunks
from ._new_tests import test_files
from ._syntax import grammar_of

_MOST_FILES = 10


def faults_to_try(context: Context) -> list[Fault]:
    """List the faults to try.

    Each function gets one before any gets a second, so a short budget still sees them all.
    """
    found = list(_in_tested_code(context) if kind_of(context) == "tests" else _in_the_change(context))
    on_line: Counter[str] = Counter()
    in_function: Counter[tuple[str, str]] = Counter()

    def rank_on_line(fault: Fault) -> int:
        on_line[fault.place] += 1
        return on_line[fault.place]

    def rank_in_function(fault: Fault) -> int:
        in_function[fault.path, fault.function] += 1
        return in_function[fault.path, fault.function]

    found.sort(key=lambda fault: fault.kind == "subtle")
    found.sort(key=lambda fault: (fault.kind == "subtle", rank_on_line(fault)))
    return sorted(found, key=lambda fault: (fault.kind == "subtle", rank_in_function(fault)))


def changed_sources(context: Context) -> dict[str, str]:
    """Map each source file of the change to its text."""
    output, tests = context.output(context.against), [] if context.against else test_files(context)
    paths = [path for path in context.paths(context.against or context.task) if grammar_of(context, path)]
    return {path: context.read(path, version=output) for path in paths if path not in tests and text_of(context, path)}


def _in_the_change(context: Context) -> Iterator[Fault]:
    for path, source in changed_sources(context).items():
        grammar, before = grammar_of(context, path), original(context, path) or ""
        # To undo part of a refactor is no fault.
        if before and kind_of(context) != "refactor":
            yield from undone_hunks(grammar, path, before, source)
        yield from mutants_of(grammar, path, source, changed_lines(before, source))


def _in_tested_code(context: Context) -> Iterator[Fault]:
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
    found = [
        fault for path in paths for fault in mutants_of(grammar_of(context, path), path, original(context, path) or "")
    ]
    choices = ([fault for fault in found if fault.function in names] for names in (tested & asked, tested, asked))
    yield from next(filter(None, choices), found)


def _code_among(context: Context, paths: list[str]) -> list[str]:
    return [path for path in paths if grammar_of(context, path) and not is_test_file(context, path)]
