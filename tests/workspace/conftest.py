import asyncio

import pytest

from crewboard.board import SqliteJournal
from crewboard.workspace import Tree, choose_sandbox, run_tests


@pytest.fixture
def journal():
    journal = SqliteJournal(":memory:", create=True)
    yield journal
    journal.close()


@pytest.fixture
def tree(journal):
    """Makes a tree of path → text or bytes."""

    def make(files=(), modes=None):
        contents = {path: body.encode() if isinstance(body, str) else body for path, body in dict(files).items()}
        return Tree(journal, dict(zip(contents, journal.put(contents.values()), strict=True)), modes)

    return make


@pytest.fixture
def folder(tmp_path):
    """Writes path → text or bytes into the test's project folder, and returns that."""

    def make(files):
        for path, body in files.items():
            file = tmp_path / "project" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(body.encode() if isinstance(body, str) else body)
        return tmp_path / "project"

    return make


@pytest.fixture
def sandbox():
    return asyncio.run(choose_sandbox(allow_none=True))


@pytest.fixture
def tested(sandbox, tree):
    """Runs the tests in some files."""
    return lambda files, **options: asyncio.run(run_tests(sandbox, tree(files), **options))
