"""A checkout that lasts for a turn, and what each command did in it."""

import asyncio
from contextlib import closing

import pytest

from crewboard.workspace import MAX_FILE_BYTES

FILES = {"a.py": "A = 1\n", "docs/b.md": "b\n", "logo.png": b"\0\1", ".gitignore": "build/\n*.log\n"}


class Turn:
    """Runs commands as a turn does, each on the files that the last one left."""

    def __init__(self, project):
        self.checkout, self.tree = project.sandbox.open_checkout(), project.tree

    def run(self, command, timeout=60):
        self.ran, effects = asyncio.run(self.checkout.run(command, self.tree, timeout=timeout))
        self.tree = self.tree.overlay(effects.files)
        return effects


@pytest.fixture
def project(folder, opened):
    root = folder(FILES)
    (root / "guide").symlink_to("docs")
    return opened(root)


@pytest.fixture
def turn(project):
    turn = Turn(project)
    with closing(turn.checkout):
        yield turn


def test_the_effects_are_what_was_written_moved_and_removed(turn):
    effects = turn.run("echo 'A = 2' > a.py; mkdir img; mv logo.png 'img/a [1].png'; rm guide/b.md; touch .gitignore")
    assert (set(effects.files), effects.refused) == ({"a.py", "logo.png", "img/a [1].png", "docs/b.md"}, {})
    assert dict(turn.tree) == {"a.py": b"A = 2\n", "img/a [1].png": b"\0\1", ".gitignore": b"build/\n*.log\n"}
    assert turn.run("cat a.py").files == {}
    assert turn.ran.output == "A = 2\n"


def test_ignored_files_are_no_effect_and_last_for_the_turn_alone(turn, project):
    assert turn.run("mkdir build __pycache__; echo kept | tee build/x a.log __pycache__/a.pyc $HOME/note").files == {}
    turn.run("cat build/x a.log $HOME/note")
    assert turn.ran.output == "kept\n" * 3
    turn.checkout.close()
    assert project.output("ls -A . $HOME | grep -c -e build -e a.log -e note || true") == "0\n"


def test_an_edit_between_commands_is_seen_and_a_change_that_was_not_taken_is_undone(turn, project):
    turn.run("echo 'B = 1' > b.py")
    turn.tree = project.edited("a.py", "A = 3\n")
    assert turn.run("cat *.py").files == {}
    assert turn.ran.output == "A = 3\n"


@pytest.mark.parametrize(
    ("command", "path", "reason"),
    [
        (f"head -c {MAX_FILE_BYTES + 1} /dev/zero > big", "big", "the limit is"),
        ("ln -s a.py alias.py", "alias.py", "symbolic link"),
        ("rm guide", "guide", "symbolic link"),
        ("rm a.py; ln -s logo.png a.py", "a.py", "symbolic link"),
        ("echo dummy > .env", ".env", "secrets"),
        ("mkfifo pipe", "pipe", "regular files"),
        ("touch 'what?'", "what?", "has the character"),
        ("touch A.py", "A.py", "only in case"),
        ("chmod +x a.py", "a.py", "mode"),
        ("mkdir many; cd many; seq 2001 | xargs touch", "many", "more than 2,000 files"),
    ],
)
def test_what_cannot_be_taken_is_refused_with_its_reason_and_undone(turn, command, path, reason):
    listing = "find . ! -type d -printf '%p %y %m\\n' | sort"
    turn.run(listing)
    before, effects = turn.ran.output, turn.run(command)
    assert (effects.files, list(effects.refused)) == ({}, [path])
    assert reason in effects.refused[path]
    turn.run(listing)
    assert turn.ran.output == before


def test_a_command_that_times_out_keeps_what_it_wrote(turn):
    assert list(turn.run("echo half > part; sleep 30", timeout=0.5).files) == ["part"]
    assert turn.ran.timed_out


def test_a_closed_checkout_runs_nothing(turn):
    turn.checkout.close()
    with pytest.raises(ValueError, match="closed"):
        turn.run("true")


def test_output_is_cut_unless_the_whole_is_asked_for(sandbox, tree):
    cut, whole = (asyncio.run(sandbox.run("seq 20000", tree(), whole_output=each)).output for each in (False, True))
    assert "output cut" in cut
    assert whole.split() == [str(number) for number in range(1, 20001)]
