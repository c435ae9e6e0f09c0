"""A turn's checkout, and the record of what each tool did to it."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from repo_script import CART, MEAN, MEAN_TEST, SHOP, adds_mean, writes
from software_script import APPROVE

import crewboard
from crewboard.api import replaying, user_input
from crewboard.testing import Fault, ScriptedEndpoint, tool_call

from ..fixtures.replies import contents, resume

EDITOR = """
name: editor
agents: {dev: {role: Developer}}
tasks:
  code: {agent: dev, description: "{request}", writes: ["**"], shell: true}
"""
STEPS = [
    tool_call("edit_file", path="a.py", old="X = 1", new="X = 2"),
    tool_call("write_file", path="b.py", content="Y = 1 + 1\n"),
    tool_call("edit_file", path="b.py", old="1", new="3", replace_all=True),
    tool_call("move_file", path="old.txt", to="new.txt"),
    tool_call("delete_file", path="logo.png"),
    tool_call("shell", command="cat a.py b.py > both.txt && rm gone.txt && echo changed > kept.txt"),
    tool_call("shell", command="git checkout -q kept.txt"),
    tool_call("submit"),
]
BEFORE = {
    "a.py": "X = 1\n",
    "old.txt": "old\n",
    "gone.txt": "gone\n",
    "kept.txt": "kept\n",
    "logo.png": b"\x89PNG\0\xff",
}
AFTER = {"a.py": b"X = 2\n", "b.py": b"Y = 3 + 3\n", "new.txt": b"old\n", "both.txt": b"X = 2\nY = 3 + 3\n"}


def next_step(request):
    return STEPS[sum(message["role"] == "tool" for message in request.body["messages"])]


@pytest.mark.long
def test_a_run_killed_at_any_entry_keeps_the_effect_of_every_tool_that_writes(change, tmp_path):
    whole = change(BEFORE, {"code": next_step}, "set X to 2", EDITOR)
    assert all(call.ok for call in whole.messages("tool"))
    assert asyncio.run(replaying.replay(whole.folder, {}))[1] == []
    with ScriptedEndpoint({"code": next_step}) as endpoint:
        for last in [each.id for each in whole.board.messages if each.kind in ("call", "tool")]:
            killed = tmp_path / f"killed-{last}" / whole.folder.name
            killed.mkdir(parents=True)
            shutil.copy(whole.folder / "journal.sqlite", killed)
            with closing(sqlite3.connect(killed / "journal.sqlite")) as journal, journal:
                journal.execute("DELETE FROM entries WHERE id > ?", (last,))
            result = crewboard.resume(killed, model=endpoint.model, base_url=endpoint.url)
            assert contents(killed / "artifacts") == AFTER, last
            assert result.summary["deleted"] == ["gone.txt", "logo.png", "old.txt"], last


@pytest.mark.long
def test_the_shell_makes_the_submission_and_changes_to_anothers_files_are_undone(change):
    edit = f"printf '%s' '{MEAN}' >> cart.py; echo 'assert 0' >> tests/test_cart.py"
    script = adds_mean(
        code=[
            tool_call("shell", command=edit),
            tool_call("shell", command="git log --format=%s; python -m pytest -q"),
            "Done",
        ],
        tests=[tool_call("shell", command="cat cart.py"), writes({"tests/test_mean.py": MEAN_TEST})],
        review=[tool_call("shell", command="cat cart.py; rm cart.py"), APPROVE],
    )
    run = change(SHOP, script)
    assert run.status == "accepted", run.result.reason
    assert contents(run.folder / "artifacts") == {
        "cart.py": (CART + MEAN).encode(),
        "tests/test_mean.py": MEAN_TEST.encode(),
    }
    assert "Not yours, so undone when your turn ends: tests/test_cart.py" in run.prompts("code")[1]
    assert "First\n" in run.prompts("code")[2]
    assert "def total" in run.prompts("tests")[1]
    assert "sum(xs) / len(xs)" not in run.prompts("tests")[1]


@pytest.mark.long
def test_an_agent_that_is_blocked_pauses_the_run_and_gets_the_users_answer(change):
    script = adds_mean(code=[tool_call("blocked", reason="The schema file is missing")], review=[])
    run = change(SHOP, script, strict=False)
    assert run.status == "paused"
    assert "The schema file is missing" in run.result.reason
    user_input.answer(run.folder, "Do without it")
    with ScriptedEndpoint(adds_mean(spec=[]), strict=False) as endpoint:
        assert crewboard.resume(run.folder, model=endpoint.model, base_url=endpoint.url).status == "accepted"
    assert any("The user says: Do without it" in request.text for request in endpoint.requests)


def test_without_native_tools_a_block_after_a_shell_command_is_a_file(change):
    steps = [{"tool": "shell", "arguments": {"command": "echo 'X = 2' > a.py"}}, "b.py\n```python\nY = 1\n```"]
    run = change({"a.py": "X = 1\n"}, {"code": steps}, "set X and Y", EDITOR, tools=False)
    assert contents(run.folder / "artifacts") == {"a.py": b"X = 2\n", "b.py": b"Y = 1\n"}


def test_a_new_script_is_executable_once_applied_and_in_the_diff(change):
    run = change({"a.py": ""}, {"code": [writes({"go": "#!/bin/sh\n", "b.py": "Y = 1\n"})]}, "add a script", EDITOR)
    crew = [sys.executable, "-m", "crewboard"]
    assert subprocess.check_output([*crew, "diff", run.folder]).count(b"new file mode 100755") == 1
    subprocess.check_output([*crew, "apply", run.folder])
    repo = Path(run.result.summary["repo"])
    assert [os.access(repo / name, os.X_OK) for name in ("go", "b.py")] == [True, False]


def test_an_agent_is_told_that_a_resume_has_lost_its_ignored_files(change):
    run = change({"a.py": ""}, {"code": [tool_call("shell", command="touch ~/n"), Fault(401)]}, "edit a", EDITOR)
    _, endpoint = resume(run.folder, {"code": [tool_call("shell", command="echo 1 > a.py"), "Done"]})
    assert "not ignored files or $HOME" in endpoint.requests[-1].text
