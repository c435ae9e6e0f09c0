import json
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock

from crewboard.board import JournalError
from crewboard.board import messages as m
from crewboard.errors import UsageError
from crewboard.report import FolderRuns, find_run, open_board

from . import stage


def test_a_run_is_found_by_default_by_id_by_part_and_by_path(tmp_path, monkeypatch):
    first, last = (
        stage.Stage(tmp_path, "20260101-000000-a-1111").folder,
        stage.Stage(tmp_path, "20260102-000000-b-2222").folder,
    )
    (tmp_path / "zz-not-a-run").mkdir()
    assert find_run(tmp_path, None) == last
    assert (
        find_run(tmp_path, first.name) == find_run(tmp_path, "1111") == find_run(tmp_path / "else", str(first)) == first
    )
    monkeypatch.chdir(first)
    assert find_run(tmp_path / "else", ".") == first


def test_of_runs_begun_in_one_second_the_latest_is_the_one_that_began_last(tmp_path):
    stage.Stage(tmp_path, "20260101-000000-z-1111")
    later = stage.Stage(tmp_path, "20260101-000000-a-2222")
    assert find_run(tmp_path, None) == later.folder


def test_a_wrong_or_ambiguous_name_gets_a_hint(tmp_path):
    with pytest.raises(UsageError, match="there are no runs"):
        find_run(tmp_path / "missing", None)
    stage.Stage(tmp_path, "20260101-000000-slug-1111"), stage.Stage(tmp_path, "20260102-000000-slug-2222")
    with pytest.raises(UsageError, match="matches 2 runs"):
        find_run(tmp_path, "slug")
    with pytest.raises(UsageError) as raised:
        find_run(tmp_path, "20260101-000000-slog-1111")
    assert raised.value.hint == "did you mean 20260101-000000-slug-1111?"


def test_a_run_is_running_only_while_its_lock_is_held_and_looking_takes_nothing(tmp_path):
    run, runs = stage.disputed(tmp_path), FolderRuns(tmp_path)
    assert runs.summary(run.folder.name)["status"] == "paused"
    assert not (run.folder / ".lock").exists()
    for _ in range(2):
        with FileLock(run.folder / ".lock", timeout=0):
            assert runs.summary(run.folder.name)["status"] == "running"
        assert not runs.running(run.folder.name)


def test_run_json_is_not_believed_once_the_run_has_gone_on(tmp_path):
    run = stage.paused(tmp_path)
    run.open()
    run.call("dev", "code")
    assert FolderRuns(tmp_path).summary(run.folder.name)["usage"]["calls"] == run.record["usage"]["calls"] + 1


@pytest.mark.parametrize("damage", ["", "[]", "{", json.dumps({"format": 1})])
def test_a_damaged_run_json_is_made_up_for_by_the_journal(tmp_path, damage):
    run = stage.Stage(tmp_path).end("error", "it broke")
    (run.folder / "run.json").write_text(damage)
    assert FolderRuns(tmp_path).summary(run.folder.name) == run.record


def test_a_newer_journal_is_refused(tmp_path):
    run = stage.Stage(tmp_path).end("error", "it broke")
    with closing(sqlite3.connect(run.folder / "journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 99")
    with pytest.raises(JournalError, match="upgrade"):
        FolderRuns(tmp_path).summary(run.folder.name)


def test_an_open_board_follows_cannot_post_and_lets_the_driver_close_to_one_file(tmp_path):
    run = stage.Stage(tmp_path)
    board = open_board(run.folder)
    posted = run.post(m.Notice(topic="t", text="later"))
    assert board.refresh() == [posted]
    with pytest.raises(JournalError):
        board.post(m.Notice(topic="t", text="mine"))
    run.journal.close()
    assert [file.name for file in run.folder.iterdir()] == ["journal.sqlite"]
