"""A run survives being stopped anywhere, and can be replayed."""

import asyncio
import json
import shutil
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

import crewboard
from crewboard.api import replaying
from crewboard.board import JournalError
from crewboard.report import open_board
from crewboard.testing import Fault, ScriptedEndpoint, tool_call

from ..fixtures import make
from ..fixtures.replies import (
    APPROVE,
    CHAIN,
    FILES,
    GOOD,
    ONE,
    REVIEWED,
    always,
    contents,
    file,
    resume,
)

RUNS = Path(make.__file__).with_name("runs")


def alter(folder, *statement):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal, journal:
        journal.execute(*statement)


def calls(folder):
    return Counter((each.key, each.digest) for each in open_board(folder).messages if each.kind == "call")


def replay(folder):
    return asyncio.run(replaying.replay(folder, {}))[1]


@pytest.mark.long
def test_a_disputed_run_killed_after_any_commit_resumes_to_the_same_files_and_repeats_no_call(play, tmp_path):
    commits = set()

    def note_commit(_):
        """Messages are shown only once their whole transaction is in the journal."""
        (journal,) = tmp_path.glob("out/*/journal.sqlite")
        with closing(sqlite3.connect(journal)) as reader:
            commits.add(reader.execute("SELECT max(id) FROM entries").fetchone()[0])

    whole = play(make.SCRIPT, make.CREW, on_message=note_commit)
    assert (whole.status, len(whole.messages("ruling")), len(commits) > 20) == ("accepted", 1, True)
    with ScriptedEndpoint(make.SCRIPT) as endpoint:
        for last in sorted(commits):
            killed = tmp_path / f"killed-{last}" / whole.folder.name
            killed.mkdir(parents=True)
            shutil.copy(whole.folder / "journal.sqlite", killed)
            alter(killed, "DELETE FROM entries WHERE id > ?", (last,))
            owed = len(whole.endpoint.requests) - calls(killed).total()
            endpoint.requests.clear()
            result = crewboard.resume(killed, model=endpoint.model, base_url=endpoint.url)
            assert result.status == "accepted", (last, result.reason)
            assert contents(killed / "artifacts") == contents(whole.folder / "artifacts"), last
            assert (len(endpoint.requests), calls(killed)) == (owed, calls(whole.folder)), last
            assert len(result.summary["disputes"]) == 1, last


def test_a_text_dialect_run_that_is_given_one_call_at_a_time_pays_for_each_once_and_replays(play):
    run = play(make.SCRIPT, make.CREW, tools=False, limits={"calls": 1})
    result, limit = run.result, 1
    while result.status == "paused" and limit < 12:
        limit += 1
        result, endpoint = resume(run.folder, make.SCRIPT, tools=False, limits={"calls": limit})
        assert len(endpoint.requests) <= 1
    assert (result.status, result.usage["calls"]) == ("accepted", make.CALLS)
    assert replay(run.folder) == []


def test_a_rejected_run_goes_on_with_more_rounds(play):
    crew = FILES.replace('["**"]', '["**"], checks: [{run: sh check.sh}]')
    run = play({"code": [file("check.sh", "false")]}, crew, limits={"rounds": 0})
    assert resume(run.folder, {})[0].status == "rejected"
    assert resume(run.folder, {"code": [file("check.sh", "true")]}, limits={"rounds": 1})[0].status == "accepted"
    assert replay(run.folder) == []


def test_a_run_rejected_for_unusable_replies_is_asked_again_on_resume_and_replays(play):
    run = play({"draft": ["Hi"], "review": ["Fine by me"] * 3}, REVIEWED)
    assert (run.status, resume(run.folder, {"review": [APPROVE]})[0].status) == ("rejected", "accepted")
    assert replay(run.folder) == []


def test_resuming_an_accepted_run_calls_nothing_and_keeps_the_users_edits(play):
    run = play({"code": [GOOD]}, FILES)
    (run.folder / "artifacts/slug.py").write_text("mine")
    assert (resume(run.folder, {})[0].status, run.file("slug.py")) == ("accepted", "mine")


def test_two_drivers_cannot_share_a_run(play, tmp_path):
    def second_driver(_):
        with pytest.raises(crewboard.CrewError, match="another process is driving"):
            crewboard.resume(out=tmp_path / "out")
        return "Hello"

    run = play({"say": [second_driver]}, ONE)
    assert run.status == "accepted"


def test_a_sibling_call_in_flight_is_kept_when_the_provider_fails_another(play):
    refused = threading.Event()

    def late(_):
        refused.wait(30)
        return "Two"

    crew = CHAIN.replace("description: Go on", "description: Go on, context: []")
    watch = lambda message: getattr(message, "topic", "") == "attempt" and refused.set()  # noqa: E731
    run = play({"first": [Fault(401)], "second": [late]}, crew, on_message=watch)
    assert (run.status, run.file("second.md")) == ("paused", "Two\n")


def test_a_replay_runs_the_checks_again_and_says_what_differs(play):
    run = play(make.SCRIPT, make.CREW)
    before = contents(run.folder)
    assert (replay(run.folder), contents(run.folder)) == ([], before)
    alter(run.folder, 'UPDATE entries SET body = replace(body, \'"run": "grep\', \'"run": "! grep\') WHERE id = 1')
    differences = "\n".join(replay(run.folder))
    assert "it was accepted" in differences
    assert "of code now fails" in differences


def test_a_run_that_has_not_finished_is_not_replayed(play):
    with pytest.raises(crewboard.UsageError, match="has not finished"):
        replay(play({}, ONE, limits={"calls": 0}).folder)


def test_a_newer_journal_is_refused_and_left_as_it_is(play):
    run = play({}, ONE, limits={"calls": 0})
    alter(run.folder, "PRAGMA user_version = 99")
    before = contents(run.folder)
    with pytest.raises((JournalError, crewboard.CrewError), match="format 99, newer"):
        resume(run.folder, {})
    assert contents(run.folder) == before


def test_the_log_has_ids_timings_and_tokens_of_each_call(play):
    run = play({"code": [tool_call("write_file", path="a", content="b"), Fault(500), "done"]}, FILES)
    lines = [json.loads(line)["record"]["extra"] for line in (run.folder / "run.log").read_text().splitlines()]
    assert {line["run"] for line in lines} == {run.result.id}
    logged = {line["step"]: line for line in lines if "prompt_tokens" in line}
    for call in run.messages("call"):
        line = logged[call.key]
        assert (line["task"], line["prompt_tokens"]) == ("code", call.usage.prompt_tokens)
        assert line["seconds"] > 0
    assert any(line.get("tool") == "write_file" for line in lines)
    assert lines[-1]["status"] == "accepted"


@pytest.mark.parametrize("kept", sorted(RUNS.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_run_kept_from_an_earlier_version_opens_and_resumes(kept, tmp_path):
    folder = shutil.copytree(kept, tmp_path / kept.name)
    done = {each.task for each in open_board(folder).messages if each.kind == "submission"}
    assert "spec" in done
    script = {} if kept.name == "finished" else make.SCRIPT | {"spec": always(Fault(400))}
    result, endpoint = resume(folder, script, limits={"calls": 40})
    assert (result.status, contents(folder / "artifacts")) == ("accepted", {"greeting.txt": b"Hello\n"})
    assert [dispute["at_fault"] for dispute in result.summary["disputes"]] == ["work"]
    assert "spec" not in {request.task for request in endpoint.requests}
    assert (folder / "report.html").is_file()


def test_a_finished_and_a_paused_run_are_kept():
    assert {path.name for path in RUNS.glob("*/*")} == {"finished", "paused"}
