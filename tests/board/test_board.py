"""The board and its journal."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crewboard.board import Board, JournalError, SqliteJournal, content_hash
from crewboard.board.messages import USER, Answer, Ended, Notice, Opened, Question, ToolCall, Usage
from crewboard.board.views import ending, total, waiting_questions


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ?#% journal.sqlite"


@pytest.fixture
def board(path):
    with closing(SqliteJournal(path, create=True)) as journal:
        yield Board(journal)


def notice(text="text", **fields):
    return Notice(topic="test", text=text, **fields)


def reopened(path):
    with closing(SqliteJournal(path, readonly=True)) as journal:
        return Board(journal)


def test_a_message_is_in_the_journal_before_anyone_sees_it(board, path):
    found = []
    board.watch(lambda message: found.append(reopened(path)[message.id]))
    assert [board.post(notice("界\n\0"))] == found


def test_messages_from_many_threads_get_consecutive_ids_and_are_watched_in_order(board):
    seen = []
    board.watch(lambda message: seen.append(message.id))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(board.post, [notice()] * 40))
    assert seen == list(range(1, 41))


def test_a_negative_reply_counts_back_from_the_message(board):
    board.post(notice())
    assert [each.reply_to for each in board.post_all([notice(), notice(reply_to=-1), notice(reply_to=1)])] == [
        None,
        2,
        1,
    ]


def test_entries_are_stored_all_or_none(board):
    board.journal.append(2, ["{}"])
    with pytest.raises(JournalError):
        board.post_all([notice(), notice()])
    assert (board.journal.entries(), list(board.messages)) == (["{}"], [])


def test_a_reader_catches_up(board, path):
    with closing(SqliteJournal(path, readonly=True)) as journal:
        reader = Board(journal)
        assert [board.post(notice())] == reader.refresh()
        assert reader.refresh() == []


def test_secrets_are_hidden_at_any_depth_but_placeholders_are_left(board):
    board.hide(["sk-secret", "sk-secret-longer", "none"])
    posted = board.post(notice("none sk-secret-longer", data={"sk-secret": [{"a": ("sk-secret",)}]}))
    assert posted.text == "none [redacted]"
    assert "secret" not in "".join(board.journal.entries())


def test_half_a_surrogate_pair_is_stored(board):
    assert board.post(notice("a\ud800b")).text == "a?b"


def test_a_step_is_found_only_with_the_same_input(board):
    board.post(ToolCall(key="k", digest="d", tool="t"))
    finished = board.post(ToolCall(key="k", digest="d", tool="t", result="done"))
    assert (board.step(ToolCall, "k", "d"), board.step(ToolCall, "k", "other")) == (finished, None)


def test_contents_are_kept_by_hash(board):
    assert board.journal.put([b"\xff", b"\xff"]) == [content_hash(b"\xff")] * 2
    assert board.journal.get(content_hash(b"\xff")) == b"\xff"
    with pytest.raises(JournalError, match="lacks"):
        board.journal.get(content_hash(b"other"))


@pytest.mark.parametrize("entry", ["{", "[]", '{"kind": "novel"}', '{"kind": "notice"}'])
def test_a_damaged_entry_is_a_clear_error(board, path, entry):
    board.journal.append(1, [entry])
    with pytest.raises(JournalError, match="damaged"):
        reopened(path)


def test_a_missing_foreign_or_newer_file_is_a_clear_error(path):
    with pytest.raises(JournalError):
        SqliteJournal(path)
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(JournalError, match="upgrade"):
        SqliteJournal(path)
    path.write_text("not a database" * 20)
    with pytest.raises(JournalError):
        SqliteJournal(path)


def test_a_closed_journal_is_one_file(board, path):
    board.post(notice())
    board.journal.close()
    assert list(path.parent.iterdir()) == [path]


def test_a_total_cost_is_known_only_if_every_part_is():
    known, unknown = Usage(calls=1, cost=0.25), Usage(calls=1)
    assert [total(parts).cost for parts in ([known, known], [known, unknown], [])] == [0.5, None, None]


def test_an_ending_holds_until_the_run_is_opened_again(board):
    assert board.post(Ended(status="paused", reason="")) == ending(board)
    board.post(Opened(version="0", settings={}, limits={}, sandbox="none"))
    assert ending(board) is None


def test_only_unanswered_questions_to_the_user_wait(board):
    first, second, _ = board.post_all([Question(to=to, key="k", text="?") for to in (USER, USER, "code")])
    board.post(Answer(reply_to=first.id, text="!"))
    assert waiting_questions(board) == [second]
