import asyncio

import pytest

from crewboard import Mistake, Project, TestRun
from crewboard.board import SqliteJournal
from crewboard.board.messages import CheckResult, Dispute, Objection, Ruling, Started, Submission
from crewboard.workspace import Tree, choose_sandbox, run_tests, toolchains


class Bench:
    """A context by hand: one task's files, over those of another and those from before the run."""

    task, against, item, small = "tests", "code", None, True
    effort, given = "medium", None

    def __init__(self, files=(), *, skeletons=None, code=None, base=None, request="", criteria=(), **spec):
        self.files, self.code, self.base = dict(files), code or {}, base or {}
        self.request, self.toolchains, self.notes, self.messages, self.current = request, toolchains(), [], [], None
        self.project = Project(self.toolchains["python"])
        self.post(Started(run="run", version="1", request=request, crew={}, base=self.base))
        spec["modules"] = [{"path": path, "skeleton": text} for path, text in (skeletons or {}).items()]
        spec["criteria"] = [{"id": each, "text": "It holds"} for each in criteria]
        self.authority = self.post(Submission(task="spec", data=spec))

    def post(self, message):
        self.messages.append(message.model_copy(update={"id": len(self.messages) + 1}))
        return self.messages[-1]

    def submit(self):
        self.current = self.post(Submission(task=self.task, files=self.files, basis={"spec": self.authority.id}))

    def count(self, cases=({"id": "any", "outcome": "passed"},)):
        """Submit the files, and record that they were run against the code."""
        self.submit()
        basis = {self.task: self.current.id}
        self.post(CheckResult(task=self.task, to="code", check="test-suite", passed=True, tests=cases, basis=basis))

    def rule(self, subject, at_fault="objection", key=None):
        raised = {"claim": "It fails", "key": key or f"{subject} {self.current.id}", "subject": subject}
        objection = self.post(Objection(task=self.task, to="code", submission=1, source="check", **raised))
        dispute = self.post(Dispute(reply_to=objection.id, cause="contested"))
        self.post(Ruling(reply_to=dispute.id, arbiter="judge", at_fault=at_fault, reason="So it is"))

    def board(self):
        return self.messages

    def output(self, task=None):
        return Submission(task=task, files=self.code) if task == "code" else self.current

    def baseline(self):
        return self._run_tests(self.base, ()) if self.base else TestRun((), cause="no tests")

    def paths(self, task=None):
        files = {None: self.base | self.code | self.files, self.task: self.files, "code": self.code, "spec": {}}[task]
        return sorted(path for path, text in files.items() if text is not None)

    def read(self, path, *, original=False, version=None):
        files = self.base | (version.files if version else {} if original else self.code | self.files)
        if files.get(path) is None:
            raise Mistake(f"There is no file {path}.")
        return files[path]

    def write(self, path, content):
        self.files[path] = content

    def note(self, text):
        self.notes.append(text)

    def test(self, targets=(), changes=None, *, without=(), timeout=60, **repetition):
        own = {} if self.task in without else self.files
        return self._run_tests(self.base | self.code | own | dict(changes or {}), targets)

    def _run_tests(self, texts, targets):
        tree = Tree(SqliteJournal(":memory:", create=True), {})
        tree = tree.overlay({path: tree.store(path, text) for path, text in texts.items() if text is not None})

        async def run():
            return await run_tests(await choose_sandbox(), tree, targets=targets, timeout=60)

        return asyncio.run(run())

    def complaints(self, check):
        return [finding.message for finding in check(self).findings]


@pytest.fixture
def bench():
    return Bench
