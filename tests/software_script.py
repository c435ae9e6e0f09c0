"""What a capable model might answer to "build login module", for each task of the software crew."""

SKELETON = '''class Accounts:
    def register(self, name: str, password: str) -> None:
        """Raises ValueError if the name is taken."""
        ...

    def login(self, name: str, password: str) -> bool: ...
'''

SPEC = {
    "goal": "A login module that keeps accounts in memory",
    "assumptions": ["Names are case-sensitive"],
    "modules": [{"path": "login.py", "skeleton": SKELETON}],
    "criteria": [
        {
            "text": "Only the registered password logs a user in",
            "examples": [
                {"given": "a = Accounts(); a.register('ann', 'pw')", "call": "a.login('ann', 'pw')", "returns": "True"}
            ],
        },
        {
            "text": "A name can be registered once",
            "examples": [
                {
                    "given": "a = Accounts(); a.register('ann', 'pw')",
                    "call": "a.register('ann', 'x')",
                    "returns": "raises ValueError",
                }
            ],
        },
    ],
}

CODE = '''import hashlib
import hmac
import os


class Accounts:
    def __init__(self) -> None:
        self._users: dict[str, tuple[bytes, bytes]] = {}

    def register(self, name: str, password: str) -> None:
        """Raises ValueError if the name is taken."""
        if name in self._users:
            raise ValueError("the name is taken")
        salt = os.urandom(16)
        self._users[name] = salt, hashlib.scrypt(password.encode(), salt=salt, n=1024, r=8, p=1)

    def login(self, name: str, password: str) -> bool:
        salt, key = self._users.get(name, (b"", b""))
        return hmac.compare_digest(key, hashlib.scrypt(password.encode(), salt=salt, n=1024, r=8, p=1))
'''

TESTS = """import pytest

from login import Accounts


def test_c1_only_the_right_password_logs_in():
    accounts = Accounts()
    accounts.register("ann", "pw")
    assert accounts.login("ann", "pw")
    assert not accounts.login("ann", "other")


def test_c2_a_name_is_taken_once():
    accounts = Accounts()
    accounts.register("ann", "pw")
    with pytest.raises(ValueError):
        accounts.register("ann", "other")
"""

APPROVE = {"objections": []}


def block(path, text):
    return f"{path}\n```\n{text}```"


def code(text=CODE):
    return block("login.py", text)


def suite(text=TESTS):
    return block("tests/test_login.py", text)


def script(**changes):
    """For `ScriptedEndpoint`: a run that is accepted in one pass."""
    return {"spec": [SPEC], "code": [code()], "tests": [suite()], "review": [APPROVE]} | changes
