"""What every journal promises, whether it is kept in SQLite or in PostgreSQL."""

import json
import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from crewboard.board import Board, JournalError, SqliteJournal, content_hash
from crewboard.board.journal import FORMAT
from crewboard.board.messages import Notice

from ..cluster.postgres import postgres  # noqa: F401


class InSqlite:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack

    def writer(self, run="one"):
        return self._stack.enter_context(closing(SqliteJournal(self._folder / run, create=True)))

    def reader(self, run="one"):
        return self._stack.enter_context(closing(SqliteJournal(self._folder / run, readonly=True)))

    def set_format(self, number):
        with closing(sqlite3.connect(self._folder / "one")) as connection:
            connection.execute(f"PRAGMA user_version = {number}")


class InPostgres:
    def __init__(self, server, url, stack):
        self._server, self._url, self._stack, self._prefix = server, url, stack, secrets.token_hex(4)

    def _open(self, run, holder):
        from crewboard.cluster import queue
        from crewboard.cluster.journal import PostgresJournal
        from crewboard.cluster.runs import DatabaseRuns

        database = self._stack.enter_context(closing(DatabaseRuns.at(self._url, create=True).database))
        if holder:
            queue.submit(database, self._prefix + run, [], [], {})
            assert queue.claim(database, self._prefix + run, "worker", holder)
        return PostgresJournal(database, self._prefix + run, holder)

    def writer(self, run="one"):
        return self._open(run, "holder")

    def reader(self, run="one"):
        return self._open(run, None)

    def set_format(self, number):
        self._server.query(self._url, f"UPDATE crewboard.format SET number = {number}")
        self._stack.callback(self._server.query, self._url, f"UPDATE crewboard.format SET number = {FORMAT}")


@pytest.fixture(scope="module")
def url(request):
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.database)])
def store(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield InSqlite(tmp_path, stack)
        else:
            yield InPostgres(request.getfixturevalue("postgres"), request.getfixturevalue("url"), stack)


def test_entries_come_back_in_order_and_from_any_point(store):
    journal, entries = store.writer(), [json.dumps({"n": number}) for number in range(25)]
    assert journal.entries() == []
    journal.append(1, entries[:12])
    journal.append(13, [])
    journal.append(13, entries[12:])
    assert journal.entries() == entries
    assert journal.entries(after=9) == entries[9:]
    assert journal.entries(after=25) == []


def test_a_write_is_there_for_another_connection_once_it_returns(store):
    writer, reader = store.writer(), store.reader()
    writer.append(1, ["{}"])
    (hashed,) = writer.put([b"content"])
    assert (reader.entries(), reader.get(hashed)) == (["{}"], b"content")


def test_a_taken_id_refuses_the_whole_append_and_leaves_the_journal_usable(store):
    journal = store.writer()
    journal.append(2, ['"taken"'])
    with pytest.raises(JournalError):
        journal.append(1, ['"a"', '"b"', '"c"'])
    journal.append(3, ['"next"'])
    assert journal.entries() == ['"taken"', '"next"']


def test_a_reader_cannot_write(store):
    store.writer()
    reader = store.reader()
    with pytest.raises(JournalError):
        reader.append(1, ["{}"])
    with pytest.raises(JournalError):
        reader.put([b"content"])
    assert reader.entries() == []


def test_contents_of_any_kind_come_back_whole_under_their_hashes(store):
    contents = [b"", b"twice", bytes(range(256)), b"twice", secrets.token_bytes(9_000_000), b"after a large one"]
    journal = store.writer()
    hashes = journal.put(iter(contents))
    assert hashes == [content_hash(content) for content in contents] == journal.put(contents)
    assert [journal.get(hashed) for hashed in hashes] == contents
    assert journal.put([]) == []


def test_a_run_sees_nothing_of_another(store):
    one, other = store.writer(), store.writer("other")
    one.append(1, ['"mine"'])
    (hashed,) = one.put([b"mine"])
    assert other.entries() == []
    with pytest.raises(JournalError, match="lacks the file content"):
        other.get(hashed)


@pytest.mark.parametrize("text", ["nul \0 byte", "登录 🔑", "%s %(run)s $1 '; --", 'back\\slash "NULL" {a,b}\r\n'])
def test_a_board_keeps_any_text(store, text):
    Board(store.writer()).post(Notice(topic="text", text=text))
    assert Board(store.reader()).messages[0].text == text


def test_threads_share_a_journal(store):
    board = Board(store.writer())

    def work(number):
        (hashed,) = board.journal.put([str(number).encode()])
        board.post(Notice(topic=str(number), text=hashed))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(40)))
    read = Board(store.reader())
    assert [message.id for message in read.messages] == list(range(1, 41))
    assert sorted(int(read.journal.get(message.text)) for message in read.messages) == list(range(40))


def test_a_newer_format_is_refused(store):
    store.writer()
    store.set_format(FORMAT + 1)
    with pytest.raises(JournalError, match="upgrade crewboard"):
        store.reader()
