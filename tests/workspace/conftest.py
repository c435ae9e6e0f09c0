import asyncio
import subprocess

import pytest

from crewboard.board import SqliteJournal
from crewboard.board.messages import Repository
from crewboard.workspace import ProjectSandbox, Tree, choose_sandbox, read_project_settings, run_tests, snapshot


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


@pytest.fixture
def git():
    """Runs git in a folder, and returns its output."""

    def run(root, *arguments):
        identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *arguments], cwd=root, check=True, capture_output=True, text=True
        ).stdout

    return run


class OpenedProject(ProjectSandbox):
    """A folder's sandbox, as a run that starts now would get it."""

    def __init__(self, root, journal, command_lines, folder):
        self.tree = snapshot(root, journal)
        self.repo = self.tree.describe(Repository(path=str(root)))
        sandbox, settings = asyncio.run(choose_sandbox(allow_none=True)), read_project_settings(root, self.tree)
        super().__init__(sandbox, self.repo, self.tree, settings, command_lines, folder)

    def run(self, command, tree=None):
        return asyncio.run(self.sandbox.run(command, self.tree if tree is None else tree))

    def output(self, command, tree=None):
        ran = self.run(command, tree)
        assert ran.exit_code == 0, ran.output
        return ran.output

    def edited(self, path, text):
        return self.tree.overlay({path: self.tree.store(path, text)})


@pytest.fixture
def opened(journal):
    """Opens a project's folder, and closes it after the test."""
    projects = []

    def open_project(root, *command_lines, folder=""):
        projects.append(OpenedProject(root, journal, command_lines, folder))
        return projects[-1]

    yield open_project
    for project in projects:
        project.close()
