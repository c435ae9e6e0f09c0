import json
import sqlite3
from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard.board import Board, SqliteJournal
from crewboard.board.journal import FORMAT
from crewboard.board.messages import ModelCall, Notice, Usage
from crewboard.report.runs import KNOWN_JOURNALS


def call(turn, texts):
    prompt = tuple({"role": "user", "content": text} for text in texts)
    return ModelCall(key=f"{turn}/1", digest="d", model="m", prompt=prompt, reply={}, usage=Usage())


@settings(database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.sampled_from("xyz"), max_size=4)), max_size=8))
def test_every_prompt_reads_back_whole_however_turns_interleave_or_rewrite_their_history(steps):
    journal = SqliteJournal(":memory:", create=True)
    board, calls = Board(journal), [call(*step) for step in steps]
    for each in calls:
        board.post(each)
    for reader in (board, Board(journal)):
        assert [message.prompt for message in reader.messages] == [each.prompt for each in calls]


def test_a_message_is_stored_once_however_many_prompts_repeat_it():
    board, texts = Board(SqliteJournal(":memory:", create=True)), [f"step {number}." for number in range(50)]
    for count in range(1, 51):
        board.post(call("a", texts[:count]))
        board.post(call("b", ["another turn"]))
    assert ["".join(board.journal.entries()).count(text) for text in texts] == [1] * 50


def test_a_journal_of_format_1_keeps_its_entries_and_its_number_until_something_is_added(tmp_path):
    def stored():
        with closing(sqlite3.connect(tmp_path / "j")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0], [
                row[0] for row in db.execute("SELECT body FROM entries")
            ]

    old = [json.dumps(call("a", "xyz"[:number]).model_dump() | {"id": number}) for number in (1, 2)]
    with closing(SqliteJournal(tmp_path / "j", create=True)) as journal:
        journal.append(1, old)
    with closing(sqlite3.connect(tmp_path / "j")) as db:
        db.execute("PRAGMA user_version = 1")
    with closing(SqliteJournal(tmp_path / "j")) as journal:
        board = Board(journal)
        assert stored() == (1, old)
        board.post_all([Notice(topic="t", text="resumed"), call("a", "xyz")])
        assert [len(each.prompt) for each in Board(journal).all(ModelCall)] == [1, 2, 3]
    assert (stored()[0], stored()[1][:2], json.loads(stored()[1][3])["continues"]) == (2, old, [2, 2])


def test_the_listing_of_runs_knows_every_format():
    assert tuple(range(1, FORMAT + 1)) == KNOWN_JOURNALS
