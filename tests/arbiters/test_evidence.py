import pytest

from crewboard.board.messages import Ruling
from crewboard.library.arbiters.evidence import evidence

TESTS, EXAMPLES = "tests/test_double.py", "tests/test_request_examples.py"


def code(body):
    return {"double.py": f"def double(n):\n    return {body}\n"}


def suite(**claims):
    return "from double import double\n" + "".join(
        f"def test_{name}():\n    assert {x}\n" for name, x in claims.items()
    )


def spec(call, returns):
    return {"criteria": [{"examples": [{"call": call, "returns": returns}]}], "modules": [{"path": "double.py"}]}


RIGHT = [code("n * 2"), code("2 * n"), code("n + n"), code("n << 1"), code("n * 4 // 2")]
AGAINST_THE_TEST = [{"expected": "6", "test_is": "wrong"}, {"at_fault": "objection", "reason": "it is 6"}]
OFF_AT_THREE = code("5 if n == 3 else 2 * n")


@pytest.fixture
def hear(case, stage):
    def hear(work, claim, *, data=None, witnesses=RIGHT, limit=5, **more):
        files = {TESTS: suite(it=claim, zero="double(0) == 0"), EXAMPLES: suite(one="double(1) == 2"), **work}
        context = stage(files, witnesses=witnesses, **more)
        disputed = case(spec=data or {}, source="check", subject=f"{TESTS}::test_it")
        return evidence(disputed, context, witnesses=limit), context

    return hear


def test_gathering_stops_once_the_code_is_clearly_wrong(hear):
    verdict, context = hear(code("n + 2"), "double(3) == 6")
    assert (verdict.at_fault, context.attempts, context.prompts) == ("work", [1], [])
    assert verdict.confidence > 0.9 and 101 in verdict.cites


def test_a_test_is_overruled_only_by_a_quorum_that_leaves_out_the_code_itself(hear):
    verdict, context = hear(RIGHT[0], "double(3) == 7", replies=AGAINST_THE_TEST)
    assert (verdict.at_fault, context.attempts) == ("objection", [1, 2, 3, 4])
    assert "3 gave 6 too" in verdict.reason


@pytest.mark.parametrize(
    ("replies", "fault"),
    [
        ([{"expected": "7", "test_is": "right", "quote": "Write double(n) in double.py"}], "work"),
        ([{"expected": "7", "test_is": "right"}, {"at_fault": "work", "reason": "the request says so"}], "work"),
        (
            [{"expected": "7", "test_is": "right", "quote": "words that it never said"}, AGAINST_THE_TEST[1]],
            "objection",
        ),
        ([AGAINST_THE_TEST[0], {"at_fault": "work", "reason": "it may be"}], "objection"),
    ],
)
def test_witnesses_who_all_agree_do_not_outvote_the_words_of_the_request(hear, replies, fault):
    verdict, _ = hear(RIGHT[0], "double(3) == 7", replies=replies)
    assert (verdict.at_fault, verdict.confidence >= 0.6) == (fault, True)


def test_the_users_examples_cannot_be_overruled(case, stage):
    context = stage()
    verdict = evidence(case(spec={}, source="check", subject=f"{EXAMPLES}::test_one"), context)
    assert (verdict.at_fault, verdict.confidence, context.attempts) == ("work", 1, [])


@pytest.mark.parametrize(
    ("body", "claim", "fault"),
    [("n * 2", "double(1) == 3", "objection"), ("n * 9", "double(1) == 3", "both"), ("n", "double( 1 ) == 2", "work")],
)
def test_the_users_example_settles_a_test_of_the_same_call(body, claim, fault, hear):
    verdict, context = hear(code(body), claim)
    assert (verdict.at_fault, context.attempts) == (fault, [])


def test_a_spec_that_contradicts_the_request_is_sent_back_only_once(hear):
    wrong = spec("double(1)", "3")
    assert hear(RIGHT[0], "double(1) == 3", data=wrong)[0].at_fault == "authority"
    history = [Ruling(arbiter="evidence", at_fault="authority", reason="")]
    assert hear(RIGHT[0], "double(1) == 3", data=wrong, history=history)[0].at_fault == "objection"


def test_a_wrong_example_of_the_spec_does_not_save_the_test_copied_from_it(hear):
    verdict, _ = hear(code("-n * -2"), "double(3) == 7", data=spec("double(3)", "7"), replies=AGAINST_THE_TEST)
    assert verdict.at_fault == "objection"


def test_the_specs_examples_show_which_witnesses_are_sound(hear):
    only_small = code("2 * n if n < 3 else 5")
    _, context = hear(
        OFF_AT_THREE,
        "double(3) == 6",
        data=spec("double(9)", "18"),
        witnesses=[only_small, RIGHT[0]],
        limit=2,
        replies=[{}, {}],
    )
    assert "1 passed it (standing 93%), 1 gave 5 too (standing 86%)" in context.notes[0]


def test_opinions_settle_what_witnesses_leave_open_and_the_first_is_blind(hear):
    replies = [{"expected": "5", "test_is": "wrong"}, {"at_fault": "objection", "reason": "three is special"}]
    verdict, context = hear(OFF_AT_THREE, "double(3) == 6", witnesses=RIGHT[:1], replies=replies)
    blind, ruling = context.prompts
    assert verdict.at_fault == "objection" and "three is special" in verdict.reason
    assert "n == 3" not in blind and "n == 3" in ruling and "1. On the test" in ruling


def test_the_spec_is_silent_only_if_both_opinions_say_so(hear):
    silent = {"at_fault": "authority", "reason": "it does not say"}
    for reading, fault in (("unspecified", "authority"), ("right", "work")):
        replies = [{"expected": "?", "test_is": reading}, silent]
        assert hear(OFF_AT_THREE, "double(3) == 6", witnesses=RIGHT[:1], replies=replies)[0].at_fault == fault


def test_a_witness_without_the_file_does_not_inherit_the_disputed_code(hear):
    verdict, _ = hear(
        OFF_AT_THREE, "double(3) == 6", witnesses=[{"other.py": ""}, *RIGHT[:2]], limit=3, replies=[{}, {}]
    )
    assert verdict.at_fault == "work" and "too" not in verdict.reason


def test_a_reviewers_test_is_tried_like_any_other(case, stage):
    context = stage(code("n + 2") | {EXAMPLES: suite(one="double(1) == 2")}, witnesses=RIGHT)
    verdict = evidence(case(spec={}, subject="tests/test_review.py", test=suite(it="double(3) == 6")), context)
    assert (verdict.at_fault, context.prompts) == ("work", [])


def test_a_failure_that_does_not_recur_goes_to_the_judge(hear):
    verdict, context = hear(RIGHT[0], "double(3) == 6", replies=[{"at_fault": "both", "reason": "it is flaky"}])
    assert (verdict.reason, context.attempts) == ("it is flaky", [])


@pytest.mark.long
def test_witnesses_that_fail_the_users_examples_do_not_use_up_the_limit(hear):
    squares = [code(f"n * n + {k} - {k}") for k in range(3)]
    witnesses = [*squares, *RIGHT[1:]]
    verdict, context = hear(RIGHT[0], "double(3) == 9", witnesses=witnesses, limit=3, replies=AGAINST_THE_TEST)
    assert (verdict.at_fault, context.attempts) == ("objection", [1, 2, 3, 4, 5, 6])


def test_without_examples_a_tiny_models_code_that_no_witness_agrees_with_cannot_overrule_a_test(case, stage):
    files = {TESTS: suite(it="double(3) == 6", a="double(0) is None", b="double(1) is None"), **code("None")}
    context = stage(files, witnesses=[code("n"), code("n * n"), code("1 / 0"), code("n // 0")])
    context.small = True
    verdict = evidence(case(spec={}, source="check", subject=f"{TESTS}::test_it"), context)
    assert verdict.at_fault == "work"
    assert "the test stands" in verdict.reason


@pytest.mark.parametrize(("words", "fault"), [("For 3, the result is 6.", "work"), ("", "objection")])
def test_a_tiny_models_witnesses_cannot_overrule_an_example_that_the_request_gives_in_words(case, stage, words, fault):
    files = {TESTS: suite(it="double(3) == 6", two="double(2) == 4"), **code("n + 2")}
    context = stage(files, witnesses=[code("2 + n"), code("n + 1 + 1"), code("1 + n + 1"), code("n - -2")])
    context.small, context.request = True, f"{context.request} {words}"
    verdict = evidence(case(spec={}, source="check", subject=f"{TESTS}::test_it"), context)
    assert verdict.at_fault == fault
    assert words in verdict.reason


def test_examples_that_cannot_be_loaded_yet_do_not_discredit_every_witness(case, stage):
    files = {TESTS: suite(it="double(3) == 7", zero="double(0) == 0"), EXAMPLES: "import another_part\n", **RIGHT[0]}
    context = stage(files, witnesses=RIGHT[1:] * 5, replies=[{}, {}])
    evidence(case(spec={}, source="check", subject=f"{TESTS}::test_it"), context)
    assert len(context.attempts) <= 5


@pytest.mark.parametrize(("confidence", "is_settled"), [(0.95, True), (0.6, False)])
def test_a_test_that_breaks_before_it_reaches_any_code_is_overruled_if_the_arbiter_is_sure(
    hear, confidence, is_settled
):
    opinion = {"at_fault": "objection", "reason": "its helper is broken", "confidence": confidence}
    verdict, _ = hear(RIGHT[0], "double(int('three')) == 6", replies=[opinion, *AGAINST_THE_TEST])
    assert ("its helper is broken" in verdict.reason and verdict.at_fault == "objection") == is_settled
