import pytest

from crewboard.library.arbiters._weighing import PASS, Trial, answer, decide, weigh

GAVE_5, GAVE_7, CRASH = "assert 5 == 6", "assert 7 == 6", "ValueError: no"


def odds(disputed, *, sound=None):
    """Each implementation passes all of six other tests if it is sound, and none if not."""
    record = ["" if one else f"assert {n} == 99" for n, one in enumerate(sound or [True] * len(disputed), 10)]
    return weigh(Trial(disputed), [Trial(record)] * 6).odds


def ruling(disputed, *, sound=None):
    return decide(odds(disputed, sound=sound))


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


def test_one_witness_that_passes_keeps_a_test_against_one_that_agrees_with_the_code():
    assert ruling([GAVE_5, GAVE_5, ""]) == "work"


def test_one_witness_that_passes_is_no_veto():
    assert ruling([GAVE_5, GAVE_5, GAVE_5, GAVE_5, ""]) == "objection"


@pytest.mark.parametrize("no", ["assert False == True", "assert False", "assert not True", "Failed: DID NOT RAISE"])
def test_a_pass_says_less_where_the_answer_is_yes_or_no(no):
    assert odds([no, ""])["work"] < 0.5 < 0.6 < odds([GAVE_5, ""])["work"]


@pytest.mark.parametrize("failure", [GAVE_5, "assert False == True", "Failed: DID NOT RAISE", CRASH])
@pytest.mark.parametrize("witnesses", [1, 3, 5])
@pytest.mark.parametrize("other_tests", [1, 6])
@pytest.mark.parametrize("wrong_alike", [0, 6])
def test_a_test_that_sound_witnesses_all_fail_as_the_code_does_is_overruled_with_confidence(
    failure, witnesses, other_tests, wrong_alike
):
    failed, passed = Trial([failure] * (1 + witnesses)), Trial([""] * (1 + witnesses))
    found = weigh(failed, [passed] * other_tests + [failed] * wrong_alike).odds
    assert decide(found) == "objection" and found["objection"] >= 0.6


def test_unsound_witnesses_that_agree_on_a_third_answer_do_not_overrule_a_test():
    others = [Trial([GAVE_5] * 3, given=True), *[Trial([CRASH, "", ""])] * 6]
    assert decide(weigh(Trial([GAVE_5, GAVE_7, GAVE_7]), others).odds) == "work"


def test_a_witness_that_fails_the_users_example_is_outvoted_however_many_tests_it_passes():
    others = [Trial([CRASH, "", CRASH, CRASH], given=True), *[Trial([CRASH, "", "", ""])] * 100]
    found = weigh(Trial([GAVE_5, "", GAVE_7, GAVE_7]), others).odds
    assert found["work"] > 0.9


def test_an_answer_that_the_code_also_gives_wrongly_elsewhere_counts_against_it():
    def chance(elsewhere):
        return weigh(Trial([GAVE_5, GAVE_7]), [Trial([elsewhere, ""]), Trial(["", ""])]).odds["objection"]

    assert chance("assert 5 == 9") < chance("assert 4 == 9") / 2


def test_a_test_that_only_a_poor_witness_passes_hardly_harms_the_standing_of_the_others():
    disputed, good = Trial([GAVE_5, "", GAVE_7]), [Trial(["", "", GAVE_7])] * 6
    doubted = weigh(disputed, [*good, Trial([GAVE_7, GAVE_7, ""])])
    assert doubted.standings[0] == pytest.approx(weigh(disputed, good).standings[0], abs=0.02)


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
