"""Runs posted by hand, one message at a time, with a clock that the story sets."""

import json
from pathlib import Path

from crewboard.board import Board, SqliteJournal
from crewboard.board import messages as m
from crewboard.report import write_report

CREW = {
    "name": "software",
    "authority": "spec",
    "agents": {name: {} for name in ("product", "dev", "test", "review")},
    "tasks": {
        "spec": {"agent": "product"},
        "code": {"agent": "dev"},
        "tests": {"agent": "test", "checks": [{"name": "mutants", "advisory": True}]},
        "review": {"agent": "review"},
    },
}
LOGIN = '''"""Register users, and check their passwords."""

import hashlib
import hmac
import os

MAX_FAILURES = 3


class Accounts:
    def __init__(self) -> None:
        self._users: dict[str, tuple[bytes, bytes]] = {}
        self._failures: dict[str, int] = {}

    def register(self, name: str, password: str) -> None:
        if name in self._users:
            raise ValueError(f"{name} is taken")
        salt = os.urandom(16)
        self._users[name] = salt, hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 600_000)

    def login(self, name: str, password: str) -> bool:
        if name not in self._users or self._failures.get(name, 0) >= MAX_FAILURES:
            return False
        salt, expected = self._users[name]
        given = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 600_000)
        matches = hmac.compare_digest(given, expected)
        self._failures[name] = 0 if matches else self._failures.get(name, 0) + 1
        return matches
'''
FIRST_LOGIN = LOGIN.replace("hmac.compare_digest(given, expected)", "given == expected").replace("import hmac\n", "")
TESTS = "from login import Accounts\n\n\ndef test_third_failure_locks():\n    assert failures_before_lock() == 3\n"
CRITERIA = [
    {"id": "C1", "text": "A registered user logs in with the right password, and with no other."},
    {"id": "C2", "text": "Three wrong passwords in a row lock the account."},
    {"id": "C3", "text": "A password is never stored as it was given."},
]
LOCKOUT = "tests/test_login.py::test_third_failure_locks"


class Stage:
    def __init__(self, out, run="20260102-093000-build-login-module-3fa2", request="build login module", **started):
        self.folder = Path(out) / run
        self.folder.mkdir(parents=True)
        self.journal = SqliteJournal(self.folder / "journal.sqlite", create=True)
        self.board = Board(self.journal)
        self.clock = 1735810200.0
        started["base"] = self.store(started.get("base", {}))
        self.post(m.Started(run=run, version="0.1.0", request=request, **{"crew": CREW} | started))
        self.open()

    def post(self, *messages, after=0.1):
        """Straight into the journal, as a board would stamp each message with the real time."""
        entries = []
        first = len(self.board.messages) + 1
        for number, message in enumerate(messages, first):
            self.clock += after
            entries.append(json.dumps(message.model_dump() | {"id": number, "time": self.clock}))
        self.journal.append(first, entries)
        return self.board.refresh()[-1]

    def open(self):
        limits = {"calls": 60, "tokens": 400_000, "cost": 2.0, "time": 900}
        self.post(m.Opened(version="0.1.0", settings={"model": "scripted"}, limits=limits, sandbox="bubblewrap"))

    def store(self, files):
        encoded = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        return {path: None if content is None else self.journal.put([content])[0] for path, content in encoded.items()}

    def call(self, agent, task, prompt="Do the task.", reply="Done.", *, seconds=4.0, cost=0.002, after=None):
        usage = m.Usage(calls=1, prompt_tokens=1200, completion_tokens=int(seconds * 50), cost=cost)
        said = ({"role": "system", "content": f"You are {agent}."}, {"role": "user", "content": prompt})
        call = m.ModelCall(
            author=agent, task=task, key=task, digest="d", model="scripted", prompt=said,
            reply={"role": "assistant", "content": reply}, usage=usage, seconds=seconds,
        )  # fmt: skip
        return self.post(call, after=seconds if after is None else after)

    def submit(self, agent, task, files=None, **fields):
        return self.post(m.Submission(author=agent, task=task, files=self.store(files or {}), **fields))

    def check(self, outcomes, basis, **fields):
        covers = {"test_right_password": ("C1",), "test_wrong_password": ("C1",), "test_third_failure_locks": ("C2",)}
        cases = tuple(
            m.TestCase(
                id=f"tests/test_login.py::{name}", outcome=outcome, covers=covers.get(name, ()), seconds=0.25,
                message="assert 3 == 4\n +  where 3 = failures_before_lock()" if outcome == "failed" else "",
            )
            for name, outcome in outcomes.items()
        )  # fmt: skip
        failed = sum(case.outcome == "failed" for case in cases)
        result = m.CheckResult(
            task="tests", to="code", check="test-suite", passed=not failed, tests=cases, seconds=1.5,
            summary=f"{len(cases) - failed} of {len(cases)} tests pass",
            basis={output.task: output.id for output in basis}, **fields,
        )  # fmt: skip
        return self.post(result, after=1.5)

    def end(self, status, reason, files=None, **fields):
        hashes = self.store(files or {})
        self.post(m.Ended(status=status, reason=reason, files=hashes, **fields))
        for path, content in hashes.items():
            file = self.folder / ("artifacts" if status == "accepted" else "draft") / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.journal.get(content))
        self.record = write_report(self.board, self.folder)
        return self


def outcomes(lockout):
    return {"test_right_password": "passed", "test_wrong_password": "passed", "test_third_failure_locks": lockout}


def disputed(out, **options):
    """Up to a contested failing test."""
    stage = Stage(out, **options)
    stage.post(m.Working(author="product", task="spec", doing="writing the spec"))
    stage.call("product", "spec", seconds=9)
    spec = {
        "goal": "A module that registers users and logs them in.",
        "assumptions": ["Accounts are kept in memory.", "A locked account stays locked."],
        "criteria": CRITERIA,
    }
    stage.submit(
        "product", "spec", text="# Login\n\n- C1: `login(name) -> bool` is true for the right password", data=spec
    )
    stage.post(m.Working(author="dev", task="code", doing="writing the code"))
    stage.post(m.Working(author="test", task="tests", doing="writing the tests"))
    stage.call("dev", "code", "Implement the spec, with salted hashes.", FIRST_LOGIN, seconds=14, cost=0.006)
    writing = {"path": "login.py", "content": FIRST_LOGIN}
    stage.post(
        m.ToolCall(author="dev", task="code", key="k", digest="d", tool="write_file", arguments=writing, result="ok")
    )
    stage.code = stage.submit("dev", "code", {"login.py": FIRST_LOGIN})
    stage.call("test", "tests", seconds=17, after=3, cost=0.007)
    stage.tests = stage.submit("test", "tests", {"tests/test_login.py": TESTS.replace("== 3", "== 4")})
    failed = stage.check(outcomes("failed"), [stage.code, stage.tests])
    stage.objection = stage.post(
        m.Objection(
            author="test", task="tests", to="code", reply_to=failed.id, key=LOCKOUT, subject=LOCKOUT, source="check",
            claim="The account locks after three failures, and the test expects four.", submission=stage.code.id,
        )
    )  # fmt: skip
    stage.call("dev", "code")
    reason = "C2 says that three wrong passwords lock the account."
    stage.post(m.Response(author="dev", task="code", reply_to=stage.objection.id, stance="contest", reason=reason))
    stage.dispute = stage.post(m.Dispute(task="code", reply_to=stage.objection.id, cause="contested"))
    return stage


def rule(stage, at_fault, reason, **fields):
    text = "4 of 4 fresh implementations, written from the spec alone, fail this test too."
    stage.call("arbiter", "code", seconds=6)
    fact = stage.post(m.Evidence(author="arbiter", task="code", reply_to=stage.dispute.id, text=text))
    ruling = m.Ruling(
        author="arbiter", task="code", reply_to=stage.dispute.id, arbiter="evidence", at_fault=at_fault, reason=reason,
        cites=(fact.id,), **{"confidence": 0.94} | fields,
    )  # fmt: skip
    return stage.post(ruling)


def accepted(out, **options):
    """The test is overruled and mended; a review's objection is conceded."""
    stage = disputed(out, **options)
    ruling = rule(stage, "objection", "The spec says three failures, and the test counts four.")
    stage.call("test", "tests")
    note = "changed test test_third_failure_locks, as ruled"
    tests = stage.submit("test", "tests", {"tests/test_login.py": TESTS}, round=1, answers=(ruling.id,), notes=(note,))
    stage.check(outcomes("passed"), [stage.code, tests])
    stage.call("review", "review", seconds=7)
    raised = {"author": "review", "task": "review", "to": "code", "source": "review", "submission": stage.code.id}
    timing = stage.post(
        m.Objection(claim="Comparing hashes with == leaks timing.", key="t", subject="login.py:25", **raised)
    )
    stage.post(m.Objection(claim="A way to unlock an account would be useful.", key="u", blocking=False, **raised))
    stage.call("dev", "code", seconds=8)
    stage.post(
        m.Response(author="dev", task="code", reply_to=timing.id, stance="concede", reason="Using compare_digest.")
    )
    code = stage.submit("dev", "code", {"login.py": LOGIN}, round=1, answers=(timing.id,))
    stage.post(m.CheckResult(task="tests", check="mutants", passed=True, summary="the tests caught 7 of 8 mutants"))
    stage.check(outcomes("passed"), [code, tests], final=True)
    return stage.end(
        "accepted", "all checks pass on the delivered files", {"login.py": LOGIN, "tests/test_login.py": TESTS}
    )


def rejected(out, run="20260102-094500-build-login-module-77c1", **options):
    """A revision makes things worse, so the first version is the draft."""
    stage = disputed(out, run=run, **options)
    ruling = rule(stage, "work", "The request can be read as allowing a fourth try.", confidence=0.52, flagged=True)
    worse = stage.submit("dev", "code", {"login.py": "class Accounts: ...\n"}, round=1, answers=(ruling.id,))
    stage.check(dict.fromkeys(outcomes(""), "failed"), [worse, stage.tests])
    files = {"login.py": FIRST_LOGIN, "tests/test_login.py": TESTS.replace("== 3", "== 4")}
    return stage.end("rejected", "code used up its rounds, and a test still fails", files, open=(stage.objection.id,))


def paused(out, run="20260102-095900-build-login-module-0b9e", choices=("work", "objection"), **options):
    stage = disputed(out, run=run, **options)
    text = "Should the third or the fourth wrong password lock an account?"
    stage.post(m.Question(author="arbiter", task="code", to="user", key="q", text=text, choices=choices))
    return stage.end(
        "paused",
        "a question is waiting for you",
        {"login.py": FIRST_LOGIN, "tests/test_login.py": TESTS.replace("== 3", "== 4")},
    )


def hostile(out, text, run="20260102-100000-hostile-aaaa"):
    """`text` wherever a model or a user can put words."""
    stage = Stage(out, run=run, request=text, inputs={"name": text})
    spec = {"goal": text, "assumptions": [text], "criteria": [{"id": text, "text": text}]}
    stage.submit("product", "spec", text=text, data=spec)
    stage.post(m.Working(author=text, task=text, doing=text), m.Notice(topic=text, text=text, warning=True))
    stage.call(text, "code", text, text)
    stage.post(
        m.ToolCall(author="dev", key="k", digest="d", tool=text, arguments={text: text}, result=text, refused=True)
    )
    code = stage.submit("dev", "code", {"page.html": "old"})
    case = m.TestCase(id=text, outcome="failed", message=text, covers=(text,))
    stage.post(
        m.CheckResult(
            task="code", check=text, passed=False, summary=text, tests=(case,), findings=(m.Finding(message=text),)
        )
    )
    objection = stage.post(
        m.Objection(
            author=text,
            task=text,
            to="code",
            claim=text,
            key="k",
            subject=text,
            test=text,
            source="review",
            submission=code.id,
        )
    )
    stage.post(m.Response(author="dev", reply_to=objection.id, stance="contest", reason=text))
    dispute = stage.post(m.Dispute(reply_to=objection.id, cause="contested"))
    stage.post(m.Evidence(reply_to=dispute.id, text=text, data={text: text}))
    ruling = stage.post(m.Ruling(reply_to=dispute.id, arbiter=text, at_fault="work", reason=text))
    files = {"page.html": text, "<b>[red]\x1b.txt": text}
    stage.submit("dev", "code", files, round=1, answers=(ruling.id,), notes=(f"changed test {text}",))
    stage.post(m.Question(to="user", key="q", text=text, choices=(text,)))
    return stage.end("paused", text, files, hint=text, result=text)


def long(out, messages=5000):
    """Turns of ten calls, in which each prompt repeats the one before it."""
    stage = Stage(out)
    posts, prompt = [], ()
    for number in range(3, messages):
        agent = list(CREW["agents"])[number // 20 % 4]
        if number % 2:
            posts.append(
                m.ToolCall(
                    author=agent,
                    key="k",
                    digest="d",
                    tool="read_file",
                    arguments={"path": f"file{number}.py"},
                    result="text",
                )
            )
            continue
        prompt = (
            *(prompt if number % 20 else ()),
            {"role": "user", "content": f"step-{number}: " + "some words " * 50},
        )
        usage = m.Usage(calls=1, prompt_tokens=100, completion_tokens=10)
        posts.append(
            m.ModelCall(
                author=agent,
                key="k",
                digest="d",
                model="scripted",
                prompt=prompt,
                reply={"content": "ok"},
                usage=usage,
                seconds=0.1,
            )
        )
    stage.post(*posts)
    return stage.end("accepted", "done", checked=False)


def changed_repo(out, repo, before, after, status="accepted", **options):
    """A run on a repository that held `before`. In `after`, None deletes."""
    for path, content in before.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_bytes(content.encode() if isinstance(content, str) else content)
    stage = Stage(out, base=before, repo=m.Repository(path=str(repo)), **options)
    stage.submit("dev", "code", after)
    kept = {path: content for path, content in after.items() if content is not None}
    return stage.end(status, "done", kept, deleted=tuple(set(after) - set(kept)))
