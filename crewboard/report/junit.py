"""A run's test results as JUnit XML, for a CI system to show."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..board import Board
from ..board.messages import TestCase
from ..board.proof import test_cases
from ..board.views import ending
from .results import is_advisory, standing_checks
from .words import one_line, plain

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def junit_xml(board: Board) -> str:
    """Return the tests as XML, each under its file. A run that is not accepted shows as failing, even if no test is."""
    cases = test_cases(checks := standing_checks(board))
    ended = ending(board)
    if not any(case.has_failed for case in cases) and not (ended and ended.status == "accepted"):
        failing = [result for result in checks if not result.passed and not is_advisory(board, result)]
        reasons = [ended.reason if ended else "the run has not ended", *(f"{r.check}: {r.summary}" for r in failing)]
        cases.append(TestCase(id="crew::run is accepted", outcome="error", message="\n".join(reasons)))
    counts = Counter(case.outcome for case in cases)
    totals = {
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name=plain(board.started.run))
    for case in cases:
        # A parameter may itself hold `::`.
        test, bracket, parameters = plain(case.id).partition("[")
        where, _, name = test.rpartition("::")
        group = where.replace(".py::", ".").removesuffix(".py").replace("/", ".").replace("::", ".")
        element = SubElement(
            suite, "testcase", classname=group or "tests", name=name + bracket + parameters, time=f"{case.seconds:.3f}"
        )
        if case.covers:
            SubElement(SubElement(element, "properties"), "property", name="covers", value=plain(" ".join(case.covers)))
        if case.outcome != "passed":
            SubElement(element, _TAGS[case.outcome], message=one_line(case.message)).text = plain(case.message)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
