"""crew diff, apply and undo."""

import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from crewboard.report.diffs import LONGEST_COMPARED

from ..report import stage
from ..report.commands import crew

OUT = Path("crew-output")
BEFORE = {"app.py": "old\n", "gone.py": "unused\n", "other.py": "untouched\n"}
AFTER = {"app.py": "new\n", "gone.py": None, "pkg/deep/new.py": "added\n"}


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def contents(folder):
    """Every file with its bytes and mode, and every folder."""
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mode) if path.is_file() else None
        for path in folder.rglob("*")
    }


def texts(folder):
    return {path: file[0].decode(errors="replace") for path, file in contents(folder).items() if file}


def test_apply_changes_adds_and_deletes_and_undo_takes_it_all_back(repo):
    stage.changed_repo(OUT, repo, BEFORE, AFTER)
    (repo / "app.py").chmod(0o755)
    (repo / "gone.py").chmod(0o600)
    (repo / "other.py").write_text("edited meanwhile\n")
    original = contents(repo)
    assert crew("apply", "--json").lines[0]["files"] == {
        "app.py": "changed",
        "gone.py": "deleted",
        "pkg/deep/new.py": "added",
    }
    assert texts(repo) == {"app.py": "new\n", "other.py": "edited meanwhile\n", "pkg/deep/new.py": "added\n"}
    assert (repo / "app.py").stat().st_mode & 0o777 == 0o755
    assert "Nothing to do" in crew("apply").out
    assert "Took back the changes to 3 files" in crew("undo").out
    assert contents(repo) == original
    assert "nothing to undo" in crew("undo").err


@pytest.mark.parametrize(
    ("path", "now"), [("app.py", "mine"), ("app.py", None), ("gone.py", "mine"), ("pkg/deep/new.py", "mine")]
)
def test_apply_refuses_if_one_of_its_files_changed_since_even_with_force(repo, path, now):
    stage.changed_repo(OUT, repo, BEFORE, AFTER)
    (repo / path).parent.mkdir(parents=True, exist_ok=True)
    (repo / path).write_text(now) if now else (repo / path).unlink()
    original = contents(repo)
    refused = crew("apply", "--force")
    assert (refused.code, f"changed since the run began: {path}" in refused.err) == (1, True)
    assert contents(repo) == original


def test_a_failure_half_way_leaves_everything_as_it_was(repo):
    run = stage.changed_repo(OUT, repo, BEFORE, AFTER | {"zz/last.py": "added\n"})
    (repo / "zz").write_text("a file where a folder is needed")
    original = contents(repo)
    assert "nothing was applied" in crew("apply").err
    assert contents(repo) == original
    assert not (run.folder / "applied.json").exists()


def test_an_apply_that_was_cut_short_can_be_undone(repo):
    stage.changed_repo(OUT, repo, BEFORE, AFTER)
    crew("apply")
    (repo / "app.py").write_text(BEFORE["app.py"])
    assert crew("undo").code == 0
    assert texts(repo) == BEFORE


def test_undo_never_loses_a_later_edit(repo):
    stage.changed_repo(OUT, repo, BEFORE, AFTER)
    crew("apply")
    (repo / "pkg/deep/new.py").write_text("mine")
    applied = contents(repo)
    assert "changed since they were applied: pkg/deep/new.py" in crew("undo").err
    assert contents(repo) == applied


def test_a_file_may_become_a_folder_and_a_folder_a_file(repo):
    stage.changed_repo(OUT, repo, {"a": "1", "b/c/d": "2"}, {"a": None, "a/x": "3", "b/c/d": None, "b": "4"})
    original = contents(repo)
    crew("apply")
    assert texts(repo) == {"a/x": "3", "b": "4"}
    crew("undo")
    assert contents(repo) == original


@pytest.mark.parametrize("status", ["rejected", "paused", "error"])
def test_a_draft_needs_force(repo, status):
    stage.changed_repo(OUT, repo, BEFORE, AFTER, status=status)
    assert "--force" in crew("apply").err
    assert texts(repo) == BEFORE
    assert crew("apply", "--force").code == 0
    assert texts(repo)["app.py"] == "new\n"


def test_a_run_at_work_is_not_applied(repo):
    with FileLock(stage.disputed(OUT).folder / ".lock"):
        assert "still at work" in crew("apply", "--force", "--to", repo).err
    assert not repo.exists()


def test_work_without_a_repository_goes_to_a_named_folder_as_it_was_accepted(repo):
    run = stage.accepted(OUT)
    assert (crew("apply").code, "--to DIR" in crew("apply").err) == (2, True)
    (run.folder / "artifacts/login.py").write_text("edited")
    assert "has been edited" in crew("apply", "--to", repo / "new").err
    assert texts(repo / "new") == {"login.py": stage.LOGIN, "tests/test_login.py": stage.TESTS}
    crew("undo")
    assert not repo.exists()


def test_a_named_folder_keeps_a_file_of_its_own(repo):
    stage.accepted(OUT)
    repo.mkdir()
    (repo / "login.py").write_text("mine")
    assert "has its own login.py" in crew("apply", "--to", repo).err
    assert texts(repo) == {"login.py": "mine"}


def test_undo_takes_back_the_latest_apply_and_not_the_latest_run(repo):
    older, newer = stage.accepted(OUT), stage.rejected(OUT)
    crew("apply", newer.folder.name, "--force", "--to", repo / "first")
    crew("apply", older.folder.name, "--to", repo / "second")
    assert [crew("undo", "--json").lines[0]["id"] for _ in range(2)] == [older.folder.name, newer.folder.name]


def test_nothing_is_written_through_a_link(repo, tmp_path):
    stage.changed_repo(OUT, repo, BEFORE, AFTER)
    (tmp_path / "outside").mkdir()
    (repo / "pkg").symlink_to(tmp_path / "outside")
    assert "symbolic link" in crew("apply").err
    assert (contents(tmp_path / "outside"), (repo / "app.py").read_text()) == ({}, "old\n")


@pytest.mark.parametrize("path", ["../outside.py", ".git/config"])
def test_a_path_that_leaves_the_work_is_refused(repo, path):
    stage.changed_repo(OUT, repo, BEFORE, {path: "text"})
    assert "may not be written" in crew("apply").err
    assert not (repo / path).exists()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_makes_of_the_diff_exactly_what_apply_does(repo, tmp_path):
    lines = [f"line {number}\n" for number in range(LONGEST_COMPARED + 1)]
    versions = {
        "crlf.txt": ("a\r\nb\r\n", "a\r\nc\r\n"),
        "no end.txt": ("a\nb", "a\nb\nc"),
        "latin.txt": (b"caf\xe9\n", b"th\xe9\n"),
        "feed.txt": ("a\x0cb\n\u2028\n", "a\x0cb\n\x1b\n"),
        'odd"名.txt': ("-- a\n", "++ b\n"),
        "emptied.txt": ("a\n", ""),
        "long.txt": ("".join(lines), "".join([*lines[:50], "new\n", *lines[52:]])),
        "longer.txt": ("".join(lines), "".join([*lines, "end"])),
    }
    before = BEFORE | {path: pair[0] for path, pair in versions.items()}
    stage.changed_repo(OUT, repo, before, AFTER | {"empty.py": ""} | {path: pair[1] for path, pair in versions.items()})
    patched = shutil.copytree(repo, tmp_path / "patched")
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=crew("diff").raw, cwd=patched, check=True)
    assert crew("apply").code == 0
    assert contents(patched) == contents(repo)


def test_diff_is_against_the_repository_as_it_was(repo):
    stage.changed_repo(OUT, repo, BEFORE | {"logo.png": b"\0a"}, AFTER | {"logo.png": b"\0b"})
    shutil.rmtree(repo)
    files = {line["path"]: line for line in crew("diff", "--json").lines}
    assert [(file["change"], file["added"], file["removed"]) for file in files.values()] == [
        ("changed", 1, 1),
        ("deleted", 0, 1),
        ("changed", 0, 0),
        ("added", 1, 0),
    ]
    assert files["app.py"]["diff"].endswith("--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-old\n+new\n")
    assert "Binary files" in files["logo.png"]["diff"]


def revision_of(parent):
    inherited = {path: text for path, text in (BEFORE | AFTER).items() if text}
    run = stage.Stage(
        OUT, "20260103-000000-later", base=inherited, repo=parent.board.started.repo, parent=parent.folder.name
    )
    return run.end("accepted", "done", {"app.py": "newer\n"})


@pytest.mark.parametrize("parent_applied", [False, True])
def test_a_revision_brings_the_changes_of_the_run_before_it(repo, parent_applied):
    parent = stage.changed_repo(OUT, repo, BEFORE, AFTER)
    if parent_applied:
        crew("apply")
    original = contents(repo)
    revision_of(parent)
    assert [line["path"] for line in crew("diff", "--json").lines] == list(AFTER)
    assert "-old\n+newer\n" in crew("diff").out
    crew("apply")
    assert texts(repo) == {"app.py": "newer\n", "other.py": "untouched\n", "pkg/deep/new.py": "added\n"}
    crew("undo")
    assert contents(repo) == original


def test_a_revision_is_not_applied_in_part_when_the_run_before_it_is_gone(repo):
    parent = stage.changed_repo(OUT, repo, BEFORE, AFTER)
    revision_of(parent)
    shutil.rmtree(parent.folder)
    assert f"builds on the changes of {parent.folder.name}" in crew("apply").err
    assert texts(repo) == BEFORE
