import hashlib
import json

import pytest

from crewboard.board import messages as m
from crewboard.report import open_board, summary

from . import stage


def attention(record):
    return [(point["kind"], point["text"]) for point in record["attention"]]


def test_run_json_has_exactly_the_public_keys(tmp_path):
    run = stage.accepted(tmp_path)
    record = json.loads((run.folder / "run.json").read_text())
    assert record == run.record == summary(open_board(run.folder))
    assert " ".join(record) == (
        "format id status reason hint resume_with request crew model sandbox repo parent started seconds checked tests "
        "baseline criteria files deleted result usage disputes questions attention messages"
    )
    assert (record["format"], record["id"], record["status"]) == (1, run.folder.name, "accepted")
    assert (record["crew"], record["model"], record["sandbox"]) == ("software", "scripted", "bubblewrap")
    assert record["files"]["login.py"] == hashlib.sha256(stage.LOGIN.encode()).hexdigest()
    assert record["tests"] == {"passed": 3, "failed": 0, "skipped": 0}
    assert (record["usage"]["calls"], record["usage"]["prompt_tokens"], record["usage"]["cost"]) == (8, 9600, 0.025)


def test_a_dispute_is_recorded_with_both_sides_and_its_ruling(tmp_path):
    run = stage.accepted(tmp_path)
    assert run.record["disputes"] == [
        {
            "id": run.dispute.id,
            "task": "code",
            "raised_by": "tests",
            "claim": run.objection.claim,
            "defence": "C2 says that three wrong passwords lock the account.",
            "at_fault": "objection",
            "reason": "The spec says three failures, and the test counts four.",
            "arbiter": "evidence",
            "confidence": 0.94,
            "flagged": False,
        }
    ]


def test_a_paused_run_lists_its_waiting_question_and_its_open_dispute(tmp_path):
    record = stage.paused(tmp_path).record
    assert [question["choices"] for question in record["questions"]] == [["work", "objection"]]
    assert [(dispute["at_fault"], dispute["arbiter"]) for dispute in record["disputes"]] == [(None, None)]


@pytest.mark.parametrize("costs", [[], [None], [0.5, None]])
def test_cost_is_null_unless_every_call_has_a_price(tmp_path, costs):
    run = stage.Stage(tmp_path)
    for cost in costs:
        run.call("dev", "code", cost=cost)
    assert run.end("error", "it broke").record["usage"]["cost"] is None


def test_time_spent_paused_is_not_counted(tmp_path):
    run = stage.paused(tmp_path)
    run.clock += 3600
    run.open()
    run.call("dev", "code", seconds=10)
    assert summary(run.board)["seconds"] == pytest.approx(run.record["seconds"] + 10)


def test_the_tests_reported_are_those_of_the_best_draft_and_not_of_the_last(tmp_path):
    assert stage.rejected(tmp_path).record["tests"] == {"passed": 2, "failed": 1, "skipped": 0}


def test_the_gate_outranks_another_check_that_ran_the_same_tests(tmp_path):
    run = stage.Stage(tmp_path)
    run.check(stage.outcomes("passed"), [], final=True)
    run.post(
        m.CheckResult(
            task="tests", check="skeleton", passed=True, tests=(m.TestCase(id=stage.LOCKOUT, outcome="failed"),)
        )
    )
    assert run.end("accepted", "done").record["tests"] == {"passed": 3, "failed": 0, "skipped": 0}


def test_a_dropped_test_is_no_longer_counted(tmp_path):
    run = stage.disputed(tmp_path)
    run.check({"test_right_password": "passed"}, [])
    assert summary(run.board)["tests"] == {"passed": 1, "failed": 0, "skipped": 0}


def test_a_run_with_no_ending_is_paused_unless_it_is_running(tmp_path):
    board = stage.disputed(tmp_path).board
    assert (summary(board)["status"], summary(board, running=True)["status"]) == ("paused", "running")
    assert summary(board, running=True)["seconds"] > summary(board)["seconds"]
    assert list(summary(board)["files"]) == ["login.py", "tests/test_login.py"]


def test_what_deserves_a_look_comes_gravest_first(tmp_path):
    run = stage.accepted(tmp_path)
    assert attention(run.record) == [
        ("overruled", run.objection.claim),
        ("changed test", "test_third_failure_locks, as ruled"),
        ("no test", "C3: A password is never stored as it was given."),
        ("assumption", "Accounts are kept in memory."),
        ("assumption", "A locked account stays locked."),
        ("advice", "A way to unlock an account would be useful."),
    ]
    kinds = [kind for kind, _ in attention(stage.rejected(tmp_path).record)]
    assert kinds[:3] == ["failing check", "open objection", "weak ruling"]


def test_a_criterion_whose_only_test_was_skipped_has_no_test(tmp_path):
    run = stage.disputed(tmp_path)
    run.check(stage.outcomes("skipped"), [])
    assert ("no test", "C2: Three wrong passwords in a row lock the account.") in attention(summary(run.board))


def test_an_advisory_check_is_not_called_failing(tmp_path):
    run = stage.Stage(tmp_path)
    run.post(m.CheckResult(task="tests[a]", check="mutants", passed=False, findings=(m.Finding(message="one lived"),)))
    assert attention(summary(run.board)) == [("advisory check", "mutants: one lived")]


@pytest.mark.parametrize(
    "data", [None, {}, {"goal": 3, "criteria": "many", "assumptions": 7}, {"criteria": ["a", {"x": 1}, {"id": 4}]}]
)
def test_any_shape_of_spec_can_be_reported(tmp_path, data):
    run = stage.Stage(tmp_path)
    run.submit("product", "spec", text="A spec.", data=data)
    assert attention(run.end("accepted", "done", checked=False).record)[0][0] == "unchecked"
    assert "accepted, unchecked" in (run.folder / "report.html").read_text()


def test_results_on_other_files_say_nothing_of_the_draft(tmp_path):
    run = stage.disputed(tmp_path)
    run.submit("dev", "code", {"login.py": stage.LOGIN}, round=1)
    record = run.end("paused", "stopped before the tests ran again", {"login.py": stage.LOGIN}).record
    assert record["tests"] == {"passed": 0, "failed": 0, "skipped": 0}


def test_a_check_that_was_given_up_does_not_haunt_an_accepted_run(tmp_path):
    run = stage.Stage(tmp_path)
    run.post(m.CheckResult(task="review", to="code", check="an overruled test", passed=False))
    assert attention(run.end("accepted", "done").record) == []
