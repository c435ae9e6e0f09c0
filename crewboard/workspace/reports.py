"""Reading JUnit XML and TAP, which a runner that has no probe may give."""

import re
from collections.abc import Container, Iterator
from xml.etree import ElementTree

from ..board.messages import TestCase

JUNIT = "junit.xml"
"""The file in the sandbox's `report` folder that `$CREW_JUNIT` names."""

_DOCUMENT = re.compile(r"<(testsuites?)\b.*</\1>", re.DOTALL)
_PLAN = re.compile(r"^1\.\.(\d+)\s*(#.*)?$", re.MULTILINE)
_POINT = re.compile(r"( *)(not )?ok\b *(\d*) *(?:- *)?(.*?)(?: *(?<!\\)# *(?:(?i:(skip|todo))\S* *(.*)|time=\S+))?")
_BAIL_OUT = re.compile(r"^Bail out!", re.MULTILINE)


def junit_cases(report: bytes | str, files: Container[str]) -> Iterator[TestCase]:
    """Yield the tests in one report. Raises `ValueError` if it is malformed."""
    try:
        document = ElementTree.fromstring(report)
    except ElementTree.ParseError as error:
        raise ValueError(f"its JUnit report is malformed: {error}") from error
    for element in document.iter("testcase"):
        file, group, name = (element.get(key, "") for key in ("file", "classname", "name"))
        file = file.rpartition("/workspace/")[2].removeprefix("./")
        module = file.rpartition(".")[0].replace("/", ".")
        parts = (file, group.removeprefix(module).lstrip("."), name) if file in files else (group, name)
        case = TestCase(id="::".join(filter(None, parts)), outcome="passed")
        for tag, outcome in (("skipped", "skipped"), ("error", "error"), ("failure", "failed")):
            for detail in element.iterfind(tag):
                case = case.model_copy(
                    update={"outcome": outcome, "message": detail.get("message") or detail.text or ""}
                )
        yield case


def printed_junit(output: str) -> str:
    """Return the JUnit report within a command's output, or "" if there is none."""
    found = _DOCUMENT.search(output) if "</testsuite>" in output else None
    return f"<all>{found[0]}</all>" if found else ""


def tap_cases(output: str) -> list[TestCase]:
    """List the tests in a command's output. Without a plan, lines that begin with "ok" are not taken for TAP."""
    if not _PLAN.search(output) and not re.search(r"^TAP version \d+", output, re.MULTILINE):
        return []
    points: list[tuple[int, TestCase]] = []
    for line in output.splitlines():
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
    return [case for _, case in points]


def tap_is_whole(output: str) -> bool:
    """Tell whether TAP has a plan, and as many results as that promises."""
    planned = [int(plan[1]) for plan in _PLAN.finditer(output)]
    given = len(re.findall(r"^(not )?ok\b", output, re.MULTILINE))
    return bool(planned) and given >= sum(planned) and not _BAIL_OUT.search(output)
