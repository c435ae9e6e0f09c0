"""Arbiters are tried through the public protocol, with real tests run in the sandbox."""

import asyncio
from functools import cache

import pytest

from crewboard import Case, Mistake, Project
from crewboard.board.messages import Answer, Objection, Submission
from crewboard.evals.grading import tree_of
from crewboard.workspace import choose_sandbox, run_tests, toolchains


@cache
def run_once(files, targets):
    async def run():
        return await run_tests(await choose_sandbox(), tree, targets=targets)

    with tree_of(dict(files)) as tree:
        return asyncio.run(run())


class Stage:
    """A context whose model replies, witnesses and user's answers are given in advance."""

    task = "code"
    small = False
    given = None
    project = Project(toolchains()["python"])
    request = "Write double(n) in double.py."

    def __init__(self, files=None, *, witnesses=(), replies=(), answers=(), history=()):
        self.files = files or {"double.py": "def double(n):\n    return n + 2\n"}
        self.witnesses, self.replies, self.answers = list(witnesses), list(replies), list(answers)
        self.history = list(history)
        self.prompts, self.models, self.notes, self.attempts, self.questions = [], [], [], [], []

    def board(self):
        return self.history

    def paths(self, task=None):
        return [path for path in self.files if task is None or (task == "tests") == path.startswith("tests/")]

    def read(self, path, *, original=False):
        if original or path not in self.files:
            raise Mistake(f"There is no file {path}.")
        return self.files[path]

    def test(self, targets=(), changes=None, *, timeout=60):
        files = {path: text for path, text in {**self.files, **(changes or {})}.items() if text is not None}
        return run_once(frozenset(files.items()), tuple(targets))

    def ask(self, prompt, answer, *, model=None, temperature=None, shell=False):
        self.prompts.append(prompt)
        self.models.append(model)
        try:
            return answer.model_validate(self.replies.pop(0))
        except ValueError as error:
            raise Mistake(str(error)) from error

    def attempt(self, task, number):
        self.attempts.append(number)
        return self.witnesses[number - 1] if number <= len(self.witnesses) else None

    def question(self, text, *, to="user", choices=()):
        self.questions.append((text, list(choices)))
        said = self.answers.pop(0)
        return Answer(id=50, text=said, choice=said if said in choices else None)

    def note(self, text, **data):
        self.notes.append(text)
        return 100 + len(self.notes)


@pytest.fixture
def stage():
    return Stage


@pytest.fixture
def case():
    def make(*, spec=None, ranks=None, **fields):
        given = {"claim": "double(3) is 5", "key": "k", "source": "review"} | fields
        objection = Objection(id=7, author="critic-carol", task="tests", to="code", submission=3, **given)
        authority = None if spec is None else Submission(id=1, task="spec", text="It doubles n.", data=spec)
        work = Submission(id=3, author="coder-dave", task="code")
        return Case(objection, "It is what was asked.", work, authority, ranks or {})

    return make
