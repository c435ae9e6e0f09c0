"""The work that is measured: replies to "build login module" of the size that a capable model gives.

They are fixed, so the figures show what crewboard adds to a model's work, and nothing of any model's skill.
"""

from typing import Any

from crewboard.testing import Request, tool_call

from .endpoint import step_of

REQUEST = "build login module"

SKELETON = '''class LockedOut(Exception):
    """The account has had too many failed logins."""


class Accounts:
    """Accounts held in memory."""

    def __init__(self, max_failures: int = 5) -> None: ...

    def register(self, name: str, password: str) -> None:
        """Raises ValueError for a blank or taken name, or a password under 8 characters."""
        ...

    def login(self, name: str, password: str) -> str | None:
        """A new session token, or None for a wrong name or password. Raises LockedOut."""
        ...

    def user_of(self, token: str) -> str | None:
        """The name that this session belongs to, or None."""
        ...

    def logout(self, token: str) -> None:
        """End the session. An unknown token is ignored."""
        ...
'''

_ANN = "a = Accounts(); a.register('ann', 'correct horse')"
_CRITERIA = [
    ("The right password opens a session of that user", _ANN, "a.user_of(a.login('ann', 'correct horse'))", "'ann'"),
    ("A wrong password or an unknown name gives None", _ANN, "a.login('ann', 'wrong')", "None"),
    (
        "A blank or taken name, or a password under 8 characters, is refused",
        "",
        "Accounts().register('bob', 'short')",
        "raises ValueError",
    ),
    (
        "max_failures wrong passwords in a row lock the account; a login resets the count",
        "a = Accounts(1); a.register('ann', 'correct horse'); a.login('ann', 'wrong')",
        "a.login('ann', 'correct horse')",
        "raises LockedOut",
    ),
    (
        "Logging out ends that session alone",
        f"{_ANN}; t = a.login('ann', 'correct horse'); a.logout(t)",
        "a.user_of(t)",
        "None",
    ),
]
_GOAL = "A login module with registration, sessions and lockout"
_ASSUMPTIONS = [
    "Accounts and sessions are kept in memory",
    "Names are case-sensitive",
    "Passwords are stored only as salted scrypt hashes, and compared in constant time",
    "A lockout does not expire",
]
SPEC = {
    "goal": _GOAL,
    "assumptions": _ASSUMPTIONS,
    "modules": [{"path": "login.py", "skeleton": SKELETON}],
    "criteria": [
        {"text": text, "examples": [{"given": given, "call": call, "returns": returns}]}
        for text, given, call, returns in _CRITERIA
    ],
}

CODE = '''"""Registration, login and sessions."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass

MIN_PASSWORD_LENGTH = 8


class LockedOut(Exception):
    """The account has had too many failed logins."""


@dataclass
class _Account:
    salt: bytes
    key: bytes
    failures: int = 0


def _derive(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=1024, r=8, p=1)


class Accounts:
    """Accounts held in memory."""

    def __init__(self, max_failures: int = 5) -> None:
        self._max_failures = max_failures
        self._accounts: dict[str, _Account] = {}
        self._sessions: dict[str, str] = {}

    def register(self, name: str, password: str) -> None:
        """Raises ValueError for a blank or taken name, or a password under 8 characters."""
        if not name.strip() or name in self._accounts:
            raise ValueError("the name is blank or taken")
        if len(password) < MIN_PASSWORD_LENGTH:
            raise ValueError("the password is too short")
        salt = secrets.token_bytes(16)
        self._accounts[name] = _Account(salt, _derive(password, salt))

    def login(self, name: str, password: str) -> str | None:
        """A new session token, or None for a wrong name or password. Raises LockedOut."""
        account = self._accounts.get(name)
        if account is None:
            return None
        if account.failures >= self._max_failures:
            raise LockedOut(name)
        if not hmac.compare_digest(account.key, _derive(password, account.salt)):
            account.failures += 1
            return None
        account.failures = 0
        token = secrets.token_urlsafe(32)
        self._sessions[token] = name
        return token

    def user_of(self, token: str) -> str | None:
        """The name that this session belongs to, or None."""
        return self._sessions.get(token)

    def logout(self, token: str) -> None:
        """End the session. An unknown token is ignored."""
        self._sessions.pop(token, None)
'''

TESTS = """import pytest

from login import Accounts, LockedOut

PASSWORD = "correct horse"


@pytest.fixture
def accounts():
    accounts = Accounts(max_failures=2)
    accounts.register("ann", PASSWORD)
    return accounts


def test_c1_the_right_password_opens_a_session(accounts):
    assert accounts.user_of(accounts.login("ann", PASSWORD)) == "ann"


def test_c1_each_login_has_its_own_token(accounts):
    assert accounts.login("ann", PASSWORD) != accounts.login("ann", PASSWORD)


def test_c2_a_wrong_password_gives_none(accounts):
    assert accounts.login("ann", "wrong") is None


def test_c2_an_unknown_name_gives_none(accounts):
    assert accounts.login("bob", PASSWORD) is None


@pytest.mark.parametrize(("name", "password"), [(" ", PASSWORD), ("ann", PASSWORD), ("bob", "1234567")])
def test_c3_a_bad_registration_is_refused(accounts, name, password):
    with pytest.raises(ValueError):
        accounts.register(name, password)


def test_c4_failures_lock_the_account(accounts):
    accounts.login("ann", "wrong")
    accounts.login("ann", "wrong")
    with pytest.raises(LockedOut):
        accounts.login("ann", PASSWORD)


def test_c4_a_login_resets_the_count(accounts):
    for _ in range(2):
        accounts.login("ann", "wrong")
        assert accounts.login("ann", PASSWORD)


def test_c5_logout_ends_only_that_session(accounts):
    first, second = accounts.login("ann", PASSWORD), accounts.login("ann", PASSWORD)
    accounts.logout(first)
    assert accounts.user_of(first) is None
    assert accounts.user_of(second) == "ann"
"""

_FILES = {"code": ("login.py", CODE), "tests": ("tests/test_login.py", TESTS)}


def software(request: Request) -> Any:
    """The software crew's replies, each right the first time, in the dialect that the request asks for."""
    native = bool(request.body.get("tools"))
    if request.task in _FILES:
        path, content = _FILES[request.task]
        if native:
            return [tool_call("write_file", path=path, content=content), tool_call("submit")]
        return f"{path}\n```python\n{content}```"
    answer: dict[str, Any] = SPEC if request.task == "spec" else {"objections": []}
    return tool_call("submit", **answer) if native else answer


def exploring(request: Request) -> Any:
    """The same work on a repository, where each role first searches and then reads a file."""
    looks = [tool_call("search_files", text="def login"), tool_call("read_file", path="app/part0/unit0.py")]
    return looks[step] if (step := step_of(request)) < len(looks) else software(request)


def prose(request: Request) -> str:
    """The same content for four roles that only pass text along. The reviewer returns the final code."""
    criteria = [f"{n}. {text}: `{given}; {call}` {to}" for n, (text, given, call, to) in enumerate(_CRITERIA, 1)]
    spec = "\n".join([_GOAL, *(f"- {each}" for each in _ASSUMPTIONS), *criteria, f"```python\n{SKELETON}```"])
    replies = {"Product manager": spec, "Developer": CODE, "Tester": TESTS, "Reviewer": CODE}
    reply = next(reply for role, reply in replies.items() if f"You are {role}" in request.text)
    return reply if reply is spec else f"```python\n{reply}```"
