"""What a run's checks prove of the criteria in its spec."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .messages import CheckResult, TestCase


@dataclass(frozen=True)
class Criterion:
    id: str
    text: str
    tests: list[TestCase]
    is_for_review: bool
    approved: bool
    """A review has approved the delivered files."""
    weakness: str = ""
    """Why a check found that its tests prove nothing, although they pass."""

    @property
    def fails(self) -> bool:
        return any(test.has_failed for test in self.tests)

    @property
    def proving(self) -> list[TestCase]:
        """List the criterion's tests that pass with the change, and not without it."""
        return [test for test in self.tests if test.outcome == "passed" and not test.guard]

    @property
    def doubt(self) -> str:
        """Say why the criterion's tests do not prove it, or nothing if they do."""
        passing = [test for test in self.tests if test.outcome == "passed"]
        if self.fails:
            return "a test of it fails"
        if not passing:
            return "no test covers it"
        return "its tests pass without the change too" if all(test.guard for test in passing) else self.weakness

    @property
    def state(self) -> Literal["proven", "reviewed", "unproven"]:
        if not self.doubt:
            return "proven"
        return "reviewed" if self.is_for_review and self.approved and not self.fails else "unproven"


def test_cases(checks: Sequence[CheckResult]) -> list[TestCase]:
    """List each test once, with the gate's result if it has one, and else with the latest."""
    with_tests = [result for result in checks if result.tests]
    cases: dict[str, TestCase] = {}
    for result in [result for result in with_tests if result.final] or with_tests:
        for case in result.tests:
            earlier = cases.get(case.id)
            ties = {"covers": earlier.covers, "guard": earlier.guard} if earlier and not case.covers else None
            cases[case.id] = case.model_copy(update=ties) if ties else case
    return list(cases.values())


def criteria_of(listed: Iterable[Any], checks: Sequence[CheckResult], *, approved: bool) -> list[Criterion]:
    """Tie a spec's criteria to the results of the checks on one version of the files."""
    cases = test_cases(checks)
    weaknesses = {name: why for result in checks for name, why in result.proof.items()}
    return [
        Criterion(
            name := str(item["id"]),
            str(item.get("text", "")),
            [case for case in cases if name in case.covers],
            item.get("proof") == "review",
            approved,
            weaknesses.get(name, ""),
        )
        for item in listed
        if isinstance(item, Mapping) and "id" in item
    ]
