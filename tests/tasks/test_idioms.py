"""A whole run on what a capable model writes: a src layout, an enum, a table of cases."""

import pytest
from software_script import APPROVE, block

SKELETON = """from enum import Enum

class Sign(Enum):
    PLUS = 1
    MINUS = -1

def sign(n: int) -> Sign: ...
"""
CODE = SKELETON.replace("Sign: ...", "Sign:\n    return Sign.PLUS if n >= 0 else Sign.MINUS")
TESTS = """import pytest

from signs import Sign, sign

CASES = [(5, Sign.PLUS), (-5, Sign.PLUS)]


@pytest.mark.parametrize("n, expected", CASES)
def test_c1_sign(n, expected):
    assert sign(n) is expected


def test_c2_values():
    assert [each.value for each in Sign] == [1, -1]
"""
CREW = """
use: software
arbiter: judge
tasks:
  code: {candidates: 0}
  tests:
    checks: [tests-mean-something, covers-criteria, fails-on-skeleton, {use: test-suite, against: code}]
"""


@pytest.mark.long
def test_src_with_an_enum_is_accepted_once_the_wrong_row_of_a_table_is_mended(play):
    example = {"call": "sign(5)", "returns": "Sign.PLUS"}
    spec = {
        "goal": "The sign of a number",
        "language": "Python 3.11",
        "modules": [
            {"path": "src/signs/core.py", "skeleton": SKELETON},
            {"path": "src/signs/__init__.py", "skeleton": "from .core import Sign, sign"},
        ],
        "criteria": [{"text": "It tells the sign", "examples": [example]}, {"text": "1 and -1", "examples": []}],
    }
    mended = TESTS.replace("-5, Sign.PLUS", "-5, Sign.MINUS")
    package = block("src/signs/core.py", CODE) + "\n" + block("src/signs/__init__.py", "from .core import Sign, sign\n")
    replies = {
        "spec": [spec],
        "code": [package, {"stance": "contest", "reason": "-5 is negative"}],
        "tests": [block("tests/test_core.py", text) for text in (TESTS, mended)],
        "arbiter": lambda _: {"at_fault": "objection", "reason": "-5 is negative"},
        "review": [APPROVE],
    }
    run = play(replies, CREW, "a sign function")
    assert run.status == "accepted", run.result.reason
    assert run.file("tests/test_core.py") == mended
