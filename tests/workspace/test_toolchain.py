import os
from pathlib import Path

import pytest

from crewboard.errors import UsageError
from crewboard.workspace import Scopes, find_toolchain, runs_tests, toolchain_for, toolchains

SHELL = """
title = "Shell"
extensions = [".sh"]
programs = ["sh"]
test_command = "sh check.sh"
test_files = ["check.sh"]
report = "junit"
"""


def describe(name, text):
    file = Path(os.environ["CREW_HOME"], "toolchains", f"{name}.toml")
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        *("pytest", "python -m pytest -q", "python3 -B -m unittest discover", "cd a && A=1 .venv/bin/pytest|tail"),
        *("uv run pytest", "make -s test", "node --test tests/", "npm test", "npm run test:unit", "npx jest"),
        *("sh -c 'true; pytest'", "true\npytest", "coverage run -m pytest"),
    ],
)
def test_a_test_runner_is_recognised(command):
    assert runs_tests(command)


@pytest.mark.parametrize(
    "command",
    ["", "python -c 'import pytest'", "grep pytest a.txt", "test -f a", "pytest --version", "echo 'a; pytest'", "'"],
)
def test_a_command_that_only_mentions_one_is_not(command):
    assert not runs_tests(command)


@pytest.mark.parametrize(
    ("paths", "name"),
    [([], "python"), (["a.js"], "javascript"), (["a.js", "b.js", "package.json", "test_a.py"], "python")],
)
def test_the_files_decide_the_toolchain(paths, name):
    assert toolchain_for(paths).name == name


def test_a_language_without_a_toolchain_or_its_program_is_refused():
    assert find_toolchain(" PY ").name == "python"
    with pytest.raises(UsageError, match="no toolchain for COBOL, only for Python, JavaScript"):
        find_toolchain("COBOL")
    describe("shell", SHELL.replace('["sh"]', '["no-such-shell"]'))
    with pytest.raises(UsageError, match="needs `no-such-shell`"):
        find_toolchain("shell")


def test_a_user_adds_a_toolchain_with_one_file(tested, tree):
    describe("shell", SHELL)
    report = '<testsuite><testcase name="a"/><testcase name="b"><failure message="1 != 2"/></testcase></testsuite>'
    run = tested({"check.sh": f"echo '{report}' > \"$CREW_JUNIT\"; exit 1"})
    assert [(case.id, case.outcome, case.message) for case in run.cases] == [
        ("a", "passed", ""),
        ("b", "failed", "1 != 2"),
    ]
    assert "reported nothing" in tested({"check.sh": "exit 0"}).problem
    assert runs_tests("sh check.sh")
    assert Scopes({"code": ["**"]}, {"code": "tests"}, tree()).owner("check.sh") is None


@pytest.mark.parametrize(
    ("text", "told"),
    [("title = ", "Invalid value"), (SHELL + "colour = 1", "colour"), (SHELL + "runners = ['(']", "runners")],
)
def test_a_mistake_in_a_toolchain_names_the_file_and_the_key(text, told):
    describe("shell", text)
    with pytest.raises(UsageError, match=f"shell.toml: .*{told}"):
        toolchains()
