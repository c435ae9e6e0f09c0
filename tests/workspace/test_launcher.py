"""The ./crew script, with a stand-in for Python that logs each install and makes none."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PYTHON = r"""#!/bin/sh
case "$*" in
    *_base_executable*) echo "$0" ;;
    "-m venv "*)
        mkdir -p "$3/bin"; cp "$0" "$3/bin/python"; echo "#!$3/bin/python" > "$3/bin/pip"; echo venv >> "$LOG" ;;
    "-m pip install "*)
        for last; do :; done
        echo "install $last" | tee -a "$LOG"
        printf '#!/bin/sh\npwd; printf "<%%s>" "$@"; exit 3' > "${0%/*}/crew"; chmod +x "${0%/*}/crew"
        eval "${MISHAP:-}" ;;
    *compileall*) echo "compile${PYTHONDONTWRITEBYTECODE:-}" >> "$LOG" ;;
esac
"""
FULL = ["venv", "install .", "compile"]


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    folder.mkdir()
    shutil.copy(Path(__file__).parents[2] / "crew", folder)
    for name in ("pyproject.toml", "constraints.txt"):
        (folder / name).write_text("first")
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    (tmp_path / "link").symlink_to("a checkout/crew")
    return folder


@pytest.fixture
def crew(checkout, tmp_path):
    """Runs the launcher through a link, from elsewhere. Returns the process, and the steps of set-up that it took."""

    def run(*arguments, **variables):
        log = tmp_path / "log"
        log.write_text("")
        usual = {"CREW_PYTHON": str(tmp_path / "python"), "LOG": str(log), "PYTHONDONTWRITEBYTECODE": "1"}
        variables = {**os.environ, **usual, **variables}
        done = subprocess.run([tmp_path / "link", *arguments], env=variables, capture_output=True, text=True)
        return done, log.read_text().splitlines()

    return run


def test_the_first_use_sets_up_on_stderr_and_the_next_only_runs(crew):
    first, steps = crew("kickoff", "a b")
    assert (first.stdout, first.returncode, steps) == (f"{Path.cwd()}\n<kickoff><a b>", 3, FULL)
    second, steps = crew()
    assert "Setting up" in first.stderr and (second.stderr, steps) == ("", [])


@pytest.mark.parametrize("changed", ["pyproject.toml", "constraints.txt"])
def test_changed_dependencies_are_installed_into_the_same_environment(crew, checkout, changed):
    crew()
    (checkout / changed).write_text("second")
    assert crew()[1] == FULL[1:]


def test_the_development_tools_are_added_once(crew):
    crew()
    assert [crew("--set-up", "dev")[1], crew("--set-up", "dev")[1], crew()[1]] == [
        ["install .[dev]", "compile"],
        [],
        [],
    ]


@pytest.mark.parametrize(("mishap", "steps"), [("kill -9 $PPID", FULL), ("exit 1", FULL[1:])])
def test_a_set_up_that_was_killed_or_failed_is_done_again(crew, mishap, steps):
    broken, _ = crew(MISHAP=mishap)
    assert broken.returncode not in (0, 3) and not broken.stdout
    assert crew()[1] == steps


def test_without_a_suitable_python_there_is_one_error_and_a_hint(crew):
    done, _ = crew(CREW_PYTHON="false")
    assert (done.returncode, [line.split(":")[0] for line in done.stderr.splitlines()]) == (1, ["error", "hint"])
