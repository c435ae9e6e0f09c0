"""The moves of a run, and the races between them, without a worker's process."""

import asyncio
from contextlib import closing

import pytest

pytest.importorskip("dbos", reason="the extra `cluster` is not installed")

from crewboard.api.starting import prepare
from crewboard.board import Board
from crewboard.board.messages import Ended, Notice
from crewboard.cluster import liveness, queue
from crewboard.cluster.admission import Admission
from crewboard.cluster.claimed_run import MOST_TAKEOVERS, work_on
from crewboard.cluster.client import Client
from crewboard.cluster.journal import Fenced, PostgresJournal
from crewboard.cluster.runs import DatabaseRuns

pytestmark = pytest.mark.database


@pytest.fixture
def runs(postgres):
    runs = DatabaseRuns.at(postgres.new_database(), create=True)
    with closing(runs.database):
        yield runs


@pytest.fixture
def run(runs):
    return Client(runs, {}).submit(prepare("a slug function", "solo"))


def board_of(runs, claim):
    return Board(PostgresJournal(runs.database, claim.run, claim.holder))


def shift(runs, claim, folder):
    # A run that got as far as choosing a model would fail on this name, before any connection.
    return asyncio.run(work_on(claim, "worker", runs.database, Admission({"model": "nowhere/none"}), folder))


def test_a_run_has_one_holder_and_a_claim_may_be_sent_again(runs, run):
    claim = queue.claim(runs.database, run, "a", "first")
    assert queue.claim(runs.database, run, "b", "second") is None
    assert queue.claim(runs.database, run, "a", "first") == claim


def test_the_dead_lose_their_runs_and_cannot_write_even_before_a_takeover(runs, run):
    claim = queue.claim(runs.database, run, "silent", "old")
    board, before = board_of(runs, claim), runs.board(run).journal.entries()
    assert queue.release(runs.database) == [run]
    with pytest.raises(Fenced):
        board.post(Notice(topic="late", text="late"))
    with pytest.raises(Fenced):
        board.journal.put([b"late"])
    assert not queue.settle(runs.database, claim, {"status": "accepted"}, b"")
    assert runs.board(run).journal.entries() == before
    assert runs.summary(run)["reason"] == "waiting for a worker"


def test_the_living_keep_their_runs_and_one_of_them_looks_for_the_dead(runs, run):
    for worker in ("a", "b"):
        liveness.Heartbeat(runs.database, worker, 600).beat()
    queue.claim(runs.database, run, "b", "holder")
    assert liveness.reap(runs.database, "a", pytest.fail) == []
    runs.database.execute("UPDATE crewboard.workers SET expires = now() WHERE id = 'b'")
    assert liveness.reap(runs.database, "b", pytest.fail) == []
    assert liveness.reap(runs.database, "a", pytest.fail) == [run]


def test_a_workflow_whose_worker_died_before_claiming_is_recovered(runs, run):
    runs.database.execute("UPDATE dbos.workflow_status SET status = 'PENDING', executor_id = 'dead'")
    liveness.Heartbeat(runs.database, "a", 600).beat()
    recovered = []
    liveness.reap(runs.database, "a", recovered.extend)
    assert recovered == ["dead"]


def test_a_worker_that_has_just_reached_the_database_judges_nobody(runs):
    heartbeat = liveness.Heartbeat(runs.database, "a", 600)
    heartbeat.beat()
    assert not heartbeat.steady()


def test_an_append_whose_answer_was_lost_may_be_sent_again(runs, run):
    journal = PostgresJournal(runs.database, run, queue.claim(runs.database, run, "a", "holder").holder)
    before = journal.entries()
    for _ in range(2):
        journal.append(len(before) + 1, ['"once"'])
    assert journal.entries() == [*before, '"once"']


def test_a_run_that_ended_just_before_its_worker_died_does_not_end_again(runs, run, tmp_path):
    board_of(runs, queue.claim(runs.database, run, "a", "old")).post(Ended(status="rejected", reason="no good"))
    before = runs.board(run).journal.entries()
    queue.release(runs.database)
    assert shift(runs, queue.claim(runs.database, run, "b", "new"), tmp_path / run)["status"] == "rejected"
    assert runs.board(run).journal.entries() == before


def test_a_run_that_keeps_losing_its_worker_is_stopped(runs, run, tmp_path):
    for number in range(MOST_TAKEOVERS + 1):
        queue.claim(runs.database, run, "doomed", str(number))
        queue.release(runs.database)
    record = shift(runs, queue.claim(runs.database, run, "b", "last"), tmp_path / run)
    assert (record["status"], record["reason"]) == ("error", "6 workers died while they had it")


def test_a_pause_outlives_the_worker_that_was_asked(runs, run, tmp_path):
    queue.claim(runs.database, run, "a", "old")
    queue.pause(runs.database, [run])
    queue.release(runs.database)
    record = shift(runs, queue.claim(runs.database, run, "b", "new"), tmp_path / run)
    assert (record["status"], record["reason"]) == ("paused", "interrupted")


def test_a_queued_run_pauses_at_once_and_resumes_only_from_what_was_read(runs, run):
    queue.pause(runs.database, [run])
    assert queue.claim(runs.database, run, "a", "holder") is None
    count = len(runs.board(run).messages)
    assert not queue.resume(runs.database, run, {}, count + 1)
    assert queue.resume(runs.database, run, {"calls": 9}, count)
    assert not queue.resume(runs.database, run, {}, count)
    assert queue.claim(runs.database, run, "a", "holder").asked == {"calls": 9}


def test_two_submitters_of_one_line_get_one_run(runs):
    client, beginning = Client(runs, {}), prepare("a slug function", "solo")
    assert [client.submit(beginning, run, "key") for run in ("first", "second")] == ["first", "first"]
    assert runs.ids() == ["first"]


@pytest.mark.parametrize(
    ("asked", "keys"),
    [
        ({}, {"CREW_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"}),
        ({"model": "openai/another"}, {"CREW_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"}),
        ({"model": "deepseek/another"}, {"OPENAI_API_KEY", "DEEPSEEK_API_KEY"}),
        ({"base_url": "https://api.deepseek.com/v1"}, {"DEEPSEEK_API_KEY"}),
        ({"base_url": "https://models.example/v1"}, set()),
    ],
)
def test_a_run_is_given_only_the_keys_meant_for_where_it_goes(runs, run, monkeypatch, asked, keys):
    for name in ("CREW_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY"):
        monkeypatch.setenv(name, name)
    driver = asyncio.run(Admission({"model": "openai/own"}).driver(runs.board(run), asked))
    settings = driver.settings
    assert (settings.keys.keys() - {"CREW_API_KEY"}) | ({"CREW_API_KEY"} if settings.api_key else set()) == keys
