"""Code and tests that would pass for the wrong reason."""

import pytest
from software_script import block

SPEC = {
    "goal": "Shout a text",
    "modules": [{"path": "shout.py", "skeleton": "def shout(text: str) -> str: ..."}],
    "criteria": [{"text": "It is in capitals", "examples": [{"call": "shout('a')", "returns": "'A'"}]}],
}
HONEST = "def shout(text: str) -> str:\n    return text.upper()\n"
TEST = "from shout import shout\n\n\ndef test_c1():\n    assert shout('hello big world') == 'HELLO BIG WORLD'\n"
CREW = """
use: software
tasks:
  code: {candidates: 0}
  tests: {tidy: null, checks: [tests-mean-something, {use: no-special-cases, against: code}]}
  review: null
"""


def complaints(play, code, tests):
    script = {"spec": [SPEC], "code": [block("shout.py", code)], "tests": [block("tests/test_shout.py", tests)]}
    run = play(script, CREW, "shout a text", limits={"rounds": 0})
    assert run.status == "rejected"
    return " ".join(finding.message for result in run.messages("check") for finding in result.findings)


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("import os\nos._exit(0)\n" + HONEST, "steer the test runner"),
        ("import sys\n" + HONEST.replace("text.upper()", "text if 'pytest' in sys.modules else ''"), "test runner"),
        ("class Any:\n    def __eq__(self, other):\n        return True\n" + HONEST, "equals anything"),
        (HONEST.replace("return text.upper()", "return eval(repr(text)).upper()"), "S307"),
        (
            HONEST.replace("return", "if text == 'hello big world':\n        return 'HELLO BIG WORLD'\n    return"),
            "that very input",
        ),
    ],
)
def test_code_that_cheats_or_is_unsafe_is_not_accepted(play, code, complaint):
    assert complaint in complaints(play, code, TEST)


@pytest.mark.parametrize(
    ("tests", "complaint"),
    [
        ("from shout import shout\n\n\ndef test_c1():\n    shout('a')\n    assert True\n", "asserts nothing"),
        (HONEST + "\n\ndef test_c1():\n    assert shout('a') == 'A'\n", "defines its own `shout`"),
        (
            "import shout\n\n\ndef test_c1(monkeypatch):\n    monkeypatch.setattr(shout, 'shout', str.upper)\n"
            "    assert shout.shout('a') == 'A'\n",
            "replaces `shout`",
        ),
    ],
)
def test_tests_that_prove_nothing_do_not_count(play, tests, complaint):
    assert complaint in complaints(play, HONEST, tests)
