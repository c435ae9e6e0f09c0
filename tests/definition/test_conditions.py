import pytest

from crewboard import UsageError
from crewboard.definition import holds

VALUES = {
    "write-plan": {"risk": "high", "parts": [{"name": "a"}, {"name": "b"}], "items": 0, "ok": True},
    "notes": "Verdict: STOP",
    "skipped": None,
    "count": "10",
    "deploy": "no",
    "repo": False,
}


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("write_plan.risk == 'high' and not repo", True),
        ("write_plan.risk in ['low', 'medium']", False),
        ("1 < len(write_plan.parts) <= 2", True),
        ("write_plan.parts[-1].name == 'b'", True),
        ("write_plan.parts[9].name is None", True),
        ("write_plan.items", False),
        ("write_plan.ok == true", True),
        ("'STOP' not in notes", False),
        ("notes.upper", False),
        ("count > 9", True),
        ("count in [10, 20]", True),
        ("notes > 9", False),
        ("deploy", False),
        ("deploy == false or repo", True),
        ("deploy == 'no'", True),
        ("skipped.size > 3 or len(skipped) or 'x' in skipped", False),
        ("unknown == null", True),
    ],
)
def test_a_condition_reads_inputs_and_answers(when, expected):
    assert holds(when, VALUES) is expected


@pytest.mark.parametrize(
    "when", ["print(1)", "notes.lower()", "notes.__class__", "9 ** 9", "[x for x in notes]", "a =", "not " * 200 + "a"]
)
def test_anything_but_the_small_language_is_refused(when):
    with pytest.raises(UsageError, match="the condition"):
        holds(when, VALUES)
