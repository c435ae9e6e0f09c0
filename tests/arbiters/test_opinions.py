import pytest

from crewboard import UsageError
from crewboard.library.arbiters.evidence import evidence
from crewboard.library.arbiters.human import human
from crewboard.library.arbiters.judge import judge
from crewboard.library.arbiters.priority import priority
from crewboard.library.arbiters.vote import vote


def ruling(at_fault, **more):
    return {"at_fault": at_fault, "reason": f"because {at_fault}", **more}


@pytest.mark.parametrize("arbiter", [judge, evidence])
@pytest.mark.parametrize("fault", ["work", "objection", "both"])
def test_a_bare_ruling_is_confident_and_takes_one_call(arbiter, fault, case, stage):
    context = stage(replies=[ruling(fault)])
    verdict = arbiter(case(spec={}), context)
    assert (verdict.at_fault, verdict.reason, verdict.confidence) == (fault, f"because {fault}", 1)
    assert len(context.prompts) == 1 and not context.attempts


def test_a_failing_test_without_a_spec_goes_to_the_judge(case, stage):
    context = stage(replies=[ruling("objection")])
    assert evidence(case(source="check", subject="tests/test_a.py::test_a"), context).at_fault == "objection"
    assert not context.attempts


def test_the_judge_sees_both_positions_without_names_in_either_order(case, stage):
    context = stage(replies=[ruling("work")] * 8)
    for key in "abcdefgh":
        judge(case(key=key), context)
    for prompt in context.prompts:
        assert all(part in prompt for part in ("return n + 2", "double(3) is 5", "It is what was asked."))
        assert "carol" not in prompt and "dave" not in prompt
    assert {prompt.index("# The work") < prompt.index("# The objection") for prompt in context.prompts} == {True, False}


def test_only_a_crew_with_an_authority_can_have_it_faulted(case, stage):
    context = stage(replies=[ruling("authority")] * 2)
    assert judge(case(), context) is None
    assert judge(case(spec={}), context).at_fault == "authority"
    assert ['"authority"' in prompt for prompt in context.prompts] == [False, True]


@pytest.mark.parametrize(("given", "read"), [(0.4, 0.4), (85, 0.85), ("30%", 0.3), ("low", 0.3), (None, 1), (-2, 0)])
def test_confidence_is_read_however_it_is_put(given, read, case, stage):
    assert judge(case(), stage(replies=[ruling("work", confidence=given)])).confidence == read


def test_huge_work_is_cut_and_the_file_in_question_is_kept(case, stage):
    files = {f"a{number}.py": "x = 1\n" * 5000 for number in range(9)} | {"z.py": "the_point = 1\n"}
    context = stage(files, replies=[ruling("work")])
    judge(case(subject="z.py:1"), context)
    assert "the_point" in context.prompts[0] and len(context.prompts[0]) < 62_000


def test_the_majority_wins_and_no_two_seats_get_the_same_prompt(case, stage):
    context = stage(replies=[ruling("objection"), ruling("work"), ruling("objection")])
    verdict = vote(case(), context)
    assert (verdict.at_fault, round(verdict.confidence, 2)) == ("objection", 0.67)
    assert len(set(context.prompts)) == len(context.notes) == 3


@pytest.mark.parametrize(("tie", "outcome"), [("work", "work"), ("objection", "objection"), ("hand-on", None)])
def test_a_tie_follows_the_stated_rule_and_is_weak(tie, outcome, case, stage):
    context = stage(replies=[ruling("objection"), ruling("work")])
    verdict = vote(case(), context, models=["a", "b"], tie=tie)
    assert context.models == ["a", "b"]
    assert (verdict and (verdict.at_fault, verdict.confidence)) == (outcome and (outcome, 0.5))


def test_spoiled_votes_weaken_the_verdict(case, stage):
    assert vote(case(), stage(replies=[{}, ruling("objection"), {}])).confidence < 0.6
    assert vote(case(), stage(replies=[{}] * 3)) is None


@pytest.mark.parametrize(
    ("arbiter", "options"),
    [(vote, {"tie": "coin"}), (vote, {"models": "a"}), (evidence, {"witnesses": -1}), (evidence, {"witnesses": "x"})],
)
def test_a_bad_option_is_the_users_error(arbiter, options, case, stage):
    with pytest.raises(UsageError):
        arbiter(case(), stage(), **options)


@pytest.mark.parametrize(
    ("owner", "fault", "confident"), [(2, "objection", True), (0, "work", True), (1, "work", False)]
)
def test_the_higher_rank_wins(owner, fault, confident, case, stage):
    verdict = priority(case(ranks={"work": owner, "objection": 1}), stage())
    assert (verdict.at_fault, verdict.confidence >= 0.6) == (fault, confident)


def test_the_user_is_shown_the_dispute_and_may_give_a_reason(case, stage):
    context = stage(answers=["Objection: 5 is fine"])
    verdict = human(case(), context)
    assert (verdict.at_fault, verdict.reason) == ("objection", "5 is fine")
    text, choices = context.questions[0]
    assert "double(3) is 5" in text and choices == ["work", "objection", "both", "environment"]


def test_an_unclear_answer_is_never_taken_for_a_ruling(case, stage):
    assert human(case(), stage(answers=["work is fine", "both"])).at_fault == "both"
    assert human(case(), stage(answers=["?", "authority", ""])) is None
