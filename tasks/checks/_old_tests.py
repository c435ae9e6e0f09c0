"""What became of the tests that the project had before the run."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from crewboard import Context, TestCase, TestRun

from .._plan import is_overridden, spec_of
from .._request import sentences
from .._test_ids import family, file_of, is_meant_by, without_parameters

_WANTS_A_PASS = re.compile(r"(?i)\b(pass|green|fix|mend|fail)")
_DEMANDS_A_PASS = re.compile(r"(?i)\b(make|so that|must|should)\b[^,;:]*\bpass")
_WAIVES = re.compile(
    r"(?i)\b(ignore|disregard|never mind)\b|\bleave\b.*\b(alone|as it is|failing|red)\b|\bunrelated\b"
    r"|(\bnot|n['’]t|\bno need to) (need to |have to |try to )?(fix|mend|worry|bother)"
)


@dataclass(frozen=True)
class Comparison:
    """A run of the whole suite beside the baseline."""

    pairs: list[tuple[TestCase, TestCase | None]]
    """Each test of the baseline, with what it is now. None means that it no longer ran."""
    added: list[TestCase]

    @classmethod
    def of(cls, baseline: TestRun, ran: TestRun) -> "Comparison":
        now, known = {case.id: case for case in ran.cases}, {case.id for case in baseline.cases}
        unknown: dict[str, list[TestCase]] = defaultdict(list)
        for case in ran.cases:
            if case.id not in known:
                unknown[_family_key(case)].append(case)
        # An id that varies between runs has gone, and another of its family has come in its place.
        pairs = []
        for case in baseline.cases:
            relatives = unknown[_family_key(case)]
            pairs.append((case, now.get(case.id) or (relatives.pop(0) if relatives else None)))
        return cls(pairs, [case for cases in unknown.values() for case in cases])

    def broken(self) -> list[tuple[TestCase, TestCase | None]]:
        """List the tests that passed before, and do not now."""
        return [
            (old, new) for old, new in self.pairs if old.outcome == "passed" and (not new or new.outcome != "passed")
        ]


def _family_key(case: TestCase) -> str:
    """Return a case's id without what may vary between runs. The small numbers of runs and subtests are kept."""
    return family(case.whole) + re.sub(r"(?=[\w.:-]*\d)[\w.:-]{8,}", "#", case.id.removeprefix(case.whole))


def did_not_load(case: TestCase) -> bool:
    """Tell whether this case stands for a whole file that could not be imported or compiled."""
    return case.outcome == "error" and "::" not in case.id


def failure_reason(case: TestCase | None, ran: TestRun) -> str:
    """Say what happened to a test that did not pass."""
    if case:
        return case.message or case.outcome
    return next((each.message for each in ran.failures if did_not_load(each)), ran.problem or "it no longer runs")


def holds_an_override(context: Context, case: TestCase) -> bool:
    """Tell whether the spec overrides any earlier test in this case's file."""
    if not spec_of(context).get("overrides"):
        return False
    earlier = (each.id for each in context.baseline().cases if file_of(each.id) == file_of(case.id))
    return any(is_overridden(context, each) for each in earlier)


def must_be_mended(context: Context) -> list[TestCase]:
    """List the tests that did not pass before, and must at the end."""
    baseline = context.baseline()
    nothing_ran = baseline.exit_code_only or all(map(did_not_load, baseline.cases))
    skipped = [case for case in baseline.cases if case.outcome == "skipped"]
    failing = [case for case in baseline.failures if not case.is_part]
    return [
        *(case for case in failing if nothing_ran or _is_named(context.request, case.id)),
        *(case for case in skipped if _is_named_itself(context.request, case.id)),
    ]


def unmended(context: Context, comparison: Comparison, ran: TestRun) -> Iterator[tuple[str, str]]:
    """Yield the id of each test that must be mended and is not, with a complaint."""
    wanted = {case.id for case in must_be_mended(context)}
    for old, new in comparison.pairs:
        if old.id not in wanted or (new and new.outcome == "passed"):
            continue
        if _is_named(context.request, old.id):
            why = "The request names it, so it must pass"
        else:
            why = "No earlier test runs without it, and a suite that does not run is no pass"
        if did_not_load(old) and not new:
            inner = [case for case in ran.cases if file_of(case.id) == old.id]
            failing = [case for case in inner if case.has_failed and _is_named(context.request, old.id)]
            if not failing and (inner or is_overridden(context, old.id)):
                continue
            new = failing[0] if failing else None
        yield old.id, f"{old.id} did not pass before. {why}. Now: {failure_reason(new, ran)}"


def _is_named(request: str, test_id: str) -> bool:
    wanting = [each for each in sentences(request) if _DEMANDS_A_PASS.search(each) or not _WAIVES.search(each)]
    return any(_names(each, test_id) for each in wanting)


def _names(sentence: str, test_id: str) -> bool:
    words = [word.rstrip(".:") for word in re.findall(r"[\w./:-]+(?:\[[^\]\s]*\])?", sentence)]
    name, wants_a_pass = without_parameters(test_id).rpartition("::")[2], bool(_WANTS_A_PASS.search(sentence))
    if (" " in name and name in sentence) or (
        wants_a_pass and (f"`{name}`" in sentence or ("_" in name and name in words))
    ):
        return True
    for word in (each for each in words if "test" in each.lower() or "::" in each):
        is_file = word == file_of(test_id) or file_of(test_id).endswith(f"/{word}")
        # A file may be named only as the place for new tests, and a plain word may be a group's name by chance.
        telling = wants_a_pass if is_file else not (word.isalpha() and word.islower())
        if telling and is_meant_by(test_id, word.replace("/", "::") if ".go::" in test_id and not is_file else word):
            return True
    return False


def _is_named_itself(request: str, test_id: str) -> bool:
    """Tell whether the request asks by the test's own name for it to pass.

    Only that revives a skipped test, as a file or a group may hold many that cannot run here.
    """
    name = without_parameters(test_id).rpartition("::")[2]
    naming = [each for each in sentences(request) if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", each)]
    return any(re.search(r"(?i)\b(pass|green)", each) and _is_named(each, test_id) for each in naming)
