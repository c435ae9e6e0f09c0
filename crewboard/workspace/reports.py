"""Reading JUnit XML and TAP, which a runner that has no probe may give."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from xml.etree import ElementTree

from ..board.messages import TestCase

JUNIT = "junit.xml"
"""The file in the sandbox's `report` folder that `$CREW_JUNIT` names."""

_DOCUMENT = re.compile(r"<(testsuites?)\b.*</\1>", re.DOTALL)
_PLAN = re.compile(r"^1\.\.(\d+)\s*(#.*)?$", re.MULTILINE)
_MOST_COMMENTS = 12
_POINT = re.compile(r"( *)(not )?ok\b *(\d*) *(?:- *)?(.*?)(?: *(?<!\\)# *(?:(?i:(skip|todo))\S* *(.*)|time=\S+))?")
_BAIL_OUT = re.compile(r"^Bail out!", re.MULTILINE)
_NUMBERED = re.compile(r"^(not )?ok \d", re.MULTILINE)
# Go prints such a line for a package, prove for a file, and unittest for a test that has printed something.
_LOOK_ALIKE = re.compile(r"^ok( *\t.*)?$\n?", re.MULTILINE)


def junit_cases(report: bytes | str, files: Container[str]) -> Iterator[TestCase]:
    """Yield the tests in one report. Raises `ValueError` if it is malformed."""
    try:
        document = ElementTree.fromstring(report)
    except ElementTree.ParseError as error:
        raise ValueError(f"its JUnit report is malformed: {error}") from error
    for suites, element in _test_elements(document):
        file, group, name = (element.get(key, "") for key in ("file", "classname", "name"))
        file = file.rpartition("/workspace/")[2].removeprefix("./")
        module = file.rpartition(".")[0].replace("/", ".")
        groups = [group] if group else [suite for suite in suites if suite != file or file not in files]
        if file in files:
            groups = [file, *(each.removeprefix(module).lstrip(".") for each in groups)]
        case = TestCase(id="::".join(filter(None, [*groups, name])), outcome="passed")
        for tag, outcome in (("skipped", "skipped"), ("error", "error"), ("failure", "failed")):
            for detail in element.iterfind(tag):
                case = case.model_copy(
                    update={"outcome": outcome, "message": detail.get("message") or detail.text or ""}
                )
        yield case


def _test_elements(document: ElementTree.Element) -> Iterator[tuple[tuple[str, ...], ElementTree.Element]]:
    """Yield each test in the order of the report, with the names of the suites around it."""
    pending: list[tuple[tuple[str, ...], ElementTree.Element]] = [((), document)]
    while pending:
        suites, element = pending.pop()
        if element.tag == "testcase":
            yield suites, element
        elif element.tag == "testsuite":
            suites = (*suites, element.get("name", ""))
        pending += [(suites, child) for child in reversed(element)]


def printed_junit(output: str) -> str:
    """Return the JUnit report within a command's output, or "" if there is none."""
    found = _DOCUMENT.search(output) if "</testsuite>" in output else None
    return f"<all>{found[0]}</all>" if found else ""


def tap_streams(output: str) -> list[str]:
    """Split a command's output into one piece for each program that printed TAP.

    Without a plan, lines that begin with "ok" are not taken for TAP.
    """
    if not _PLAN.search(output) and not re.search(r"^TAP version \d+", output, re.MULTILINE):
        return []
    streams: list[list[str]] = [[]]
    planned, given = None, 0
    for line in (_LOOK_ALIKE.sub("", output) if _NUMBERED.search(output) else output).splitlines():
        plan, point = _PLAN.match(line), _POINT.fullmatch(line.rstrip())
        if planned is not None and (plan or (point and given >= planned)):
            streams.append([])
            planned, given = None, 0
        streams[-1].append(line)
        planned = int(plan[1]) if plan else planned
        given += bool(point and not point[1])
    return ["\n".join(lines) for lines in streams]


def tap_cases(output: str) -> list[TestCase]:
    """List the tests in one or more streams of TAP."""
    points: list[tuple[int, TestCase]] = []
    is_numbered = _NUMBERED.search(output)
    # prove sums up each file with a bare "ok", and the whole run with a report.
    for line in re.sub(r"(?s)\nTest Summary Report\n.*?\nResult: ", "\n", output).splitlines():
        if line.rstrip() == "ok" and is_numbered:
            continue
        if point := _POINT.fullmatch(line.rstrip()):
            indent, failed, number, name, directive, reason = point.groups()
            name, first = name or f"test {number or len(points) + 1}", len(points)
            while first and points[first - 1][0] > len(indent):  # Subtests come before the test that holds them.
                first -= 1
            inner = [case.model_copy(update={"id": f"{name}::{case.id}"}) for _, case in points[first:]]
            own = TestCase(
                id=name, outcome="skipped" if directive else "failed" if failed else "passed", message=reason or ""
            )
            is_explained = inner and (not failed or any(case.outcome == "failed" for case in inner))
            points[first:] = [(len(indent), case) for case in (inner if is_explained else [*inner, own])]
        elif points and points[-1][1].outcome == "failed" and re.match(r"#(?! Subtest)|\s+(?![\s.-]|1\.\.)", line):
            depth, case = points[-1]
            points[-1] = depth, case.model_copy(update={"message": f"{case.message}\n{line.lstrip('# ')}".lstrip()})
    # Diagnostics that went to standard error may be out of their place.
    comments = "\n".join(re.findall(r"^#(?! Subtest) *(.*)", output, re.MULTILINE)[-_MOST_COMMENTS:])
    cases = [case for _, case in points]
    return [
        case.model_copy(update={"message": case.message or comments}) if case.has_failed else case for case in cases
    ]


def tap_is_whole(output: str) -> bool:
    """Tell whether TAP has a plan, and as many results as that promises."""
    planned = [int(plan[1]) for plan in _PLAN.finditer(output)]
    given = len(re.findall(r"^(not )?ok\b", output, re.MULTILINE))
    return bool(planned) and given >= sum(planned) and not _BAIL_OUT.search(output)


class KnownTests:
    """Recognises a second report on the same tests, as when pytest also writes JUnit XML.

    Each format spells a test's file and groups in its own way, so only the last words of the ids are compared.
    """

    def __init__(self, cases: Sequence[TestCase]) -> None:
        self._names = {name for case in cases for name in _names(case.id)}
        self._any_failed = any(case.has_failed for case in cases)

    def are_repeated_by(self, report: Sequence[TestCase]) -> bool:
        """Tell whether most of a report's tests are known. One that has the only failure is never a repetition."""
        if not self._any_failed and any(case.has_failed for case in report):
            return False
        spelled = (_words(case.id) for case in report)
        known = sum(any(words[start:] in self._names for start in range(len(words))) for words in spelled)
        return known > len(report) / 2


def _names(test_id: str) -> Iterable[tuple[str, ...]]:
    """Return the words by which another report may name a test or one of its groups."""
    first, *rest = test_id.split("::")
    if not rest:  # A file that did not load may be named as a module.
        return _words(first), _words(first.removesuffix(".py"))
    return (_words(" ".join(rest[:end])) for end in range(1, len(rest) + 1))


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", re.sub(r" \(\d+\)$", "", name)))
