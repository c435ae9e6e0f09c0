"""One test for each row of the table of disputes."""

import pytest

from crewboard.testing import tool_call


def file(path, text):
    return f"{path}\n```python\n{text}\n```"


GOOD = file("slug.py", "def slug(t):\n    return t.lower().replace(' ', '-')")
OTHER = file("slug.py", "def slug(t):\n    return '-'.join(t.lower().split())")
BAD = file("slug.py", "def slug(t):\n    return t")
TEST = file("test_slug.py", "from slug import slug\ndef test_slug():\n    assert slug('A b') == 'a-b'")
WRONG_TEST = TEST.replace("'a-b'", "'a_b'")
APPROVE = {"objections": []}
HOLE = {"objections": [{"claim": "The title reaches the URL unescaped: an injection hole"}]}
CONTEST = {"stance": "contest", "reason": "Escaping is the caller's job"}

NOTES = """
agents: {a: {role: Writer}, b: {role: Critic}}
tasks:
  rules: {agent: b, description: "Set rules for {request}"}
  draft: {agent: a, description: Write it}
  review: {agent: b, description: Review it, reviews: [draft]}
authority: rules
arbiter: judge
"""


def ruling(side):
    return {"at_fault": side, "reason": f"The {side} is at fault"}


@pytest.mark.parametrize("tools", [True, False], ids=["native", "text"])
def test_sound_work_costs_one_call_for_each_task(play, tools):
    run = play({"code": [GOOD], "tests": [TEST], "review": [APPROVE]}, tools=tools)
    assert run.status == "accepted"
    assert set(run.result.files) == {"slug.py", "test_slug.py"}
    assert not run.messages("dispute")


def test_a_failed_own_check_means_a_revision_and_no_dispute(play):
    run = play({"code": [file("slug.py", "import nowhere"), GOOD], "tests": [TEST], "review": [APPROVE]})
    assert run.status == "accepted"
    assert "No module named 'nowhere'" in run.prompts("code")[1]
    assert not run.messages("objection")


def test_a_task_that_is_out_of_rounds_is_rejected_with_a_draft(play):
    drafts = [file("slug.py", f"import {name}") for name in ("neither", "nor", "nowhere")]
    run = play({"code": drafts, "tests": [TEST]}, limits={"rounds": 2})
    assert (run.status, run.result.exit_code) == ("rejected", 3)
    assert run.file("slug.py") == "import nowhere\n"
    assert not (run.folder / "artifacts").exists()


def test_files_in_answer_to_an_objection_concede_it(play):
    run = play({"code": [BAD, GOOD], "tests": [TEST], "review": [APPROVE]})
    assert run.status == "accepted"
    assert [response.stance for response in run.messages("response")] == ["concede"]


def test_a_bare_concession_is_followed_by_a_revision(play):
    run = play({"code": [BAD, {"stance": "concede", "reason": "True"}, GOOD], "tests": [TEST], "review": [APPROVE]})
    assert run.status == "accepted"
    assert "You conceded" in run.prompts("code")[2]


@pytest.mark.parametrize("contest", [CONTEST, tool_call("contest", reason=CONTEST["reason"])], ids=["json", "tool"])
def test_review_claims_a_security_hole_dev_contests_and_the_arbiter_overrules(play, contest):
    run = play({"code": [GOOD, contest], "tests": [TEST], "review": [HOLE], "arbiter": [ruling("objection")]})
    assert run.status == "accepted"
    (decided,) = run.messages("ruling")
    assert {run.board[cited].kind for cited in decided.cites} >= {"objection", "response"}
    assert "caller's job" in run.prompts("arbiter")[0]
    assert "injection hole" in (run.folder / "DECISIONS.md").read_text()


def test_after_a_ruling_against_the_work_its_owner_cannot_contest_again(play):
    script = {"code": [GOOD, CONTEST, CONTEST, OTHER], "tests": [TEST], "review": [HOLE, APPROVE]}
    run = play(script | {"arbiter": [ruling("work")]})
    assert run.status == "accepted"
    assert "split()" in run.file("slug.py")
    assert len(run.messages("dispute")) == 1


def test_an_objection_that_stands_after_a_revision_goes_to_the_arbiter(play):
    run = play({"code": [GOOD, OTHER], "tests": [TEST], "review": [HOLE, HOLE], "arbiter": [ruling("objection")]})
    assert run.status == "accepted"
    assert [dispute.cause for dispute in run.messages("dispute")] == ["repeated"]


def test_a_revision_that_is_undone_goes_to_the_arbiter(play):
    second = {"objections": [{"claim": "Runs of blanks must be kept"}]}
    script = {"code": [GOOD, OTHER, GOOD], "tests": [TEST], "review": [HOLE, second, APPROVE]}
    run = play(script | {"arbiter": [ruling("objection")]})
    assert run.status == "accepted"
    assert [dispute.cause for dispute in run.messages("dispute")] == ["undone"]


def test_an_overruled_test_must_be_mended_by_its_author(play):
    script = {"code": [GOOD, CONTEST], "tests": [WRONG_TEST, TEST], "review": [APPROVE]}
    run = play(script | {"arbiter": [ruling("objection")]})
    assert run.status == "accepted"
    mended = [each for each in run.messages("submission") if each.task == "tests"][-1]
    assert run.messages("ruling")[0].id in mended.answers


def test_a_ruling_against_both_sends_both_back(play):
    run = play(
        {"code": [BAD, CONTEST, GOOD], "tests": [WRONG_TEST, TEST], "review": [APPROVE], "arbiter": [ruling("both")]}
    )
    assert run.status == "accepted"


def test_a_ruling_against_the_authority_has_it_amended_and_the_rest_brought_up_to_date(play):
    script = {"rules": ["Be brief", "Be brief and kind"], "draft": ["Go away", CONTEST, "Please go"]}
    run = play(script | {"review": [HOLE, APPROVE], "arbiter": [ruling("authority")]}, NOTES)
    assert run.status == "accepted"
    assert "Be brief and kind" in run.prompts("draft")[2]
    assert run.file("RESULT.md") == "Please go\n"


def test_no_usable_review_is_no_approval(play):
    run = play({"code": [GOOD], "tests": [TEST], "review": ["Approved."] * 3})
    assert run.status == "rejected"
    assert "review gave nothing usable" in run.result.reason


def test_no_usable_ruling_is_no_approval(play):
    run = play({"code": [GOOD, CONTEST], "tests": [TEST], "review": [HOLE], "arbiter": ["Hmm."] * 3})
    assert run.status == "rejected"


def test_the_next_arbiter_takes_what_the_first_cannot_decide(play):
    crew = NOTES.replace("arbiter: judge", "arbiter: [judge, priority]").replace(
        "role: Writer", "role: Writer, rank: 1"
    )
    run = play({"rules": ["Be brief"], "draft": ["Hi", CONTEST], "review": [HOLE], "arbiter": ["Hmm."] * 3}, crew)
    assert run.status == "accepted"
    assert run.messages("ruling")[0].arbiter == "priority"


def test_an_endless_quarrel_is_heard_once_and_stops_at_the_limit(play):
    script = {"code": lambda _: GOOD, "tests": [TEST], "review": lambda _: HOLE, "arbiter": [ruling("work")]}
    run = play(script, limits={"rounds": 3})
    assert run.status == "rejected"
    assert len(run.prompts("code")) == 4


def test_an_overruled_objection_stays_closed_when_it_is_raised_again(play):
    other = {"claim": "Tabs are not handled"}
    both = {"objections": [*HOLE["objections"], other]}
    script = {"code": [GOOD, CONTEST | {"objections": [1]}, OTHER], "tests": [TEST], "review": [both, HOLE]}
    run = play(script | {"arbiter": [ruling("objection")]})
    assert run.status == "accepted"


def test_an_objection_falls_if_its_test_passes(play):
    carried = {"claim": "It loses digits", "test": "from slug import slug\ndef test_it():\n    assert slug('1') == '1'"}
    run = play({"code": [GOOD], "tests": [TEST], "review": [{"objections": [carried]}]})
    assert run.status == "accepted"
    assert set(run.result.files) == {"slug.py", "test_slug.py"}


FAILING = {"claim": "Blanks pile up", "test": "from slug import slug\ndef test_it():\n    assert slug('a  b') == 'a-b'"}


@pytest.mark.long
def test_a_reviewers_failing_test_joins_the_suite(play):
    run = play({"code": [GOOD, OTHER], "tests": [TEST], "review": [{"objections": [FAILING]}, APPROVE]})
    assert run.status == "accepted"
    (joined,) = set(run.result.files) - {"slug.py", "test_slug.py"}
    assert run.file(joined) == FAILING["test"]


def test_a_reviewers_failing_test_does_not_join_if_overruled(play):
    script = {"code": [GOOD, CONTEST], "tests": [TEST], "review": [{"objections": [FAILING]}]}
    run = play(script | {"arbiter": [ruling("objection")]})
    assert run.status == "accepted"
    assert set(run.result.files) == {"slug.py", "test_slug.py"}


def test_an_objection_may_cite_only_a_line_that_exists(play):
    run = play(
        {
            "code": [GOOD],
            "tests": [TEST],
            "review": [{"objections": [{"claim": "Bad", "cites": "slug.py:90"}]}, APPROVE],
        }
    )
    assert run.status == "accepted"
    assert "slug.py has no line 90" in run.prompts("review")[1]
