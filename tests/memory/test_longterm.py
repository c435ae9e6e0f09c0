import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from crewboard import CrewError, UsageError
from crewboard.memory import LongTerm


@pytest.fixture
def memory(embedder):
    return LongTerm("shop", embedder=embedder)


def texts(entries):
    return [entry.text for entry in entries]


def test_the_nearest_few_above_the_threshold_are_recalled_best_first(memory):
    for text in (
        "hash every password slowly",
        "hash password",
        "invoices are in euros",
        "never log a password hash ever",
    ):
        memory.add(text)
    assert texts(memory.recall("password hash", limit=2)) == ["hash password", "hash every password slowly"]
    assert len(memory.recall("password hash", limit=9)) == 3
    assert memory.recall("deploy on friday") == memory.recall(" ") == []


def test_projects_and_users_do_not_see_each_other(memory, embedder, monkeypatch):
    entry = memory.add("the secret plan")
    others = [LongTerm("blog", embedder=embedder)]
    monkeypatch.setenv("CREW_USER", "someone else")
    others.append(LongTerm("shop", embedder=embedder))
    for other in others:
        other.add("a secret of my own plan")
        assert texts(other.recall("the secret plan")) == ["a secret of my own plan"]
        assert other.forget(entry.id) == 0


def test_the_same_text_is_kept_once(memory):
    first = memory.add("Use tabs.", "ruling", "run-1")
    assert memory.add("  use   TABS ") == first and memory.entries() == [first]


def test_a_restatement_is_recalled_once_but_another_number_is_no_restatement(memory):
    for text in ("lock after 3 tries", "after 3 tries, lock", "lock after 5 tries"):
        memory.add(text)
    assert sorted("3" in text for text in texts(memory.recall("lock tries"))) == [False, True]


def test_each_entry_is_embedded_once_and_not_before_a_recall(memory, embedder):
    memory.add("one thing")
    assert embedder.seen == []
    memory.recall("first")
    memory.add("another thing")
    LongTerm("shop", embedder=embedder).recall("second")
    assert embedder.seen == ["first", "one thing", "second", "another thing"]


def test_a_forgotten_entry_is_gone_from_recall_and_from_the_disk(memory):
    entry = memory.add("the launch code is swordfish")
    memory.add("the launch is on monday")
    assert len(memory.recall("the launch")) == 2
    assert memory.forget(entry.id) == 1
    assert texts(memory.recall("the launch")) == ["the launch is on monday"]
    assert not any(b"swordfish" in file.read_bytes() for file in memory.folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("damaged", ["*.lance", "*.manifest"])
def test_a_damaged_index_is_built_again(memory, damaged):
    memory.add("use tabs")
    memory.recall("tabs")
    files = [file for file in memory.folder.rglob(damaged) if file.is_file()]
    for file in files:
        file.write_bytes(b"junk")
    assert files and texts(memory.recall("tabs")) == ["use tabs"]


def test_parallel_writers_and_readers_lose_nothing(embedder):
    def work(word):
        memory = LongTerm("shop", embedder=embedder)
        memory.add(word)
        return texts(memory.recall(word))

    words = ["alpha", "beta", "gamma", "delta"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, words)) == [[word] for word in words]


def test_a_newer_format_and_a_damaged_file_are_refused_and_left_alone(memory):
    memory.add("use tabs")
    file = memory.folder / "entries.sqlite"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(CrewError, match="memory format 3, newer"):
        memory.add("use spaces")
    file.write_bytes(b"junk" * 100)
    with pytest.raises(CrewError, match="cannot use the memory"):
        memory.entries()
    assert file.read_bytes() == b"junk" * 100


@pytest.mark.parametrize("text", [" \n", "x" * 2001], ids=["empty", "long"])
def test_an_empty_or_overlong_text_is_refused(memory, text):
    with pytest.raises(UsageError):
        memory.add(text)


def test_an_empty_recall_and_an_addition_import_nothing_heavy():
    script = """
import sys
from crewboard.memory import LongTerm
memory = LongTerm("shop")
assert memory.recall("anything") == [] and not memory.folder.exists()
memory.add("use tabs")
print(sorted({"lancedb", "numpy", "onnxruntime", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.model
def test_the_real_model_recalls_by_meaning():
    memory = LongTerm("shop")
    wanted = memory.add("Lock an account after five failed logins")
    memory.add("Invoices are issued in euros")
    assert texts(memory.recall("block users who keep entering wrong passwords")) == [wanted.text]
    assert memory.recall("sort a list of bird names") == []


def test_a_store_of_format_1_opens_whole_and_then_takes_entries_that_expire(memory):
    memory.folder.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/memory/0.1.0/entries.sqlite", memory.folder)
    memory.add("The office is closed", seconds=3600)
    assert [(each.text, each.kind, each.source, each.expires is None) for each in memory.entries()] == [
        ("Hash a password with argon2", "note", "user", True),
        ("Invoices are in euros", "ruling", "run-1", True),
        ("The office is closed", "note", "user", False),
    ]


def test_an_entry_that_has_expired_is_erased_unless_it_was_added_again_for_good(memory):
    for text in ("a passing secret", "a lasting fact"):
        memory.add(text, seconds=0.3)
    memory.add("A lasting fact.")
    time.sleep(0.35)
    assert [entry.text for entry in memory.entries()] == ["a lasting fact"]
    assert b"passing secret" not in (memory.folder / "entries.sqlite").read_bytes()
