import pytest

from crewboard.library.arbiters._weighing import PASS, Trial, answer, decide, weigh

GAVE_5, GAVE_7, CRASH = "assert 5 == 6", "assert 7 == 6", "ValueError: no"


def ruling(disputed, *, sound=None):
    """Each implementation passes all of six other tests if it is sound, and none if not."""
    record = ["" if one else f"assert {n} == 99" for n, one in enumerate(sound or [True] * len(disputed), 10)]
    return decide(weigh(Trial(disputed), [Trial(record)] * 6).odds)


@pytest.mark.parametrize(
    ("disputed", "fault"),
    [
        ([GAVE_5, "", "", ""], "work"),
        ([GAVE_5, GAVE_5, GAVE_5, GAVE_5], "objection"),
        ([GAVE_5, GAVE_7, GAVE_7, GAVE_7], "both"),
        ([CRASH, CRASH, CRASH, CRASH], "objection"),
        ([CRASH, CRASH, "", ""], "work"),
        ([CRASH], "work"),
    ],
)
def test_sound_witnesses_decide(disputed, fault):
    assert ruling(disputed) == fault


def test_one_sound_witness_outweighs_three_unsound_ones():
    assert ruling([GAVE_5, GAVE_5, GAVE_5, GAVE_5, ""], sound=[False] * 4 + [True]) == "work"


def test_when_the_evidence_is_even_the_test_is_kept():
    assert ruling([GAVE_5, ""]) == "work"


def test_the_users_example_counts_for_more_than_several_written_tests():
    others = [Trial(["", GAVE_7], given=True), *[Trial([GAVE_7, ""])] * 4]
    code, witness = weigh(Trial([GAVE_5, ""]), others).standings
    assert code > 0.5 > witness


def test_a_test_that_nobody_passes_harms_nobodys_standing():
    good = [Trial(["", ""])] * 2
    disputed = Trial([GAVE_5, ""])
    assert weigh(disputed, [*good, Trial([GAVE_7, GAVE_7])]).standings == weigh(disputed, good).standings


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("t.py:3: assert f(1) == 6\nassert 4 == 6", "t.py:3: assert f(1) == 6\nassert 4.0 == 6", True),
        ("t.py:3: f()\nValueError: short\nraised at m.py:2: x", "t.py:3: f()\nValueError: weak", True),
        ("t.py:3: assert f(1)\nassert False", "t.py:4: assert f(2)\nassert False", False),
        ("t.py:3: x\nAssertionError: 1 != 2", "t.py:3: x\nAssertionError: 3 != 2", False),
        (
            "t.py:3: x\nAssertionError: why\nassert 'a' == 'c'",
            "t.py:3: x\nAssertionError: why\nassert 'b' == 'c'",
            False,
        ),
        ("assert '1.0' == '2'", "assert '1' == '2'", False),
        ("t.py:3: f()\nKeyError: 1", "t.py:3: f()\nValueError: 1", False),
    ],
)
def test_failures_are_alike_if_the_behaviour_is(one, other, alike):
    assert (answer(one) == answer(other)) == alike
    assert answer(one) != PASS
