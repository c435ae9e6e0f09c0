"""Runs of the software crew that an earlier version stored."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from repo_script import CART, MEAN, SHOP, make_repo
from software_script import APPROVE, CODE, block

import crewboard
from crewboard.api import replaying
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint

from ..fixtures.make_software import RUNS, replies
from ..fixtures.replies import resume

stored = pytest.mark.parametrize("kept", sorted(RUNS.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
DELIVERED = {"new": ("login.py", CODE), "repo": ("cart.py", CART + MEAN)}


def restore(kept, tmp_path, last=sys.maxsize):
    """Copy the run as it was after the entry `last`, and give it a repository here in place of the one that it had."""
    folder = shutil.copytree(kept, tmp_path / "run")
    project = make_repo(tmp_path / "project", SHOP)
    repo = open_board(folder).started.repo
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM entries WHERE id > ?", (last,))
        if repo:
            journal.execute("UPDATE entries SET body = replace(body, ?, ?)", (repo.path, str(project)))
    return folder, project


@stored
def test_a_finished_run_opens_replays_and_applies(kept, tmp_path):
    folder, project = restore(kept, tmp_path)
    result, _ = resume(folder, {})
    assert (result.status, result.summary["tests"]["failed"]) == ("accepted", 0)
    assert asyncio.run(replaying.replay(folder, {}))[1] == []
    subprocess.run([sys.executable, "-m", "crewboard", "apply", folder, "--to", project], check=True)
    path, text = DELIVERED[kept.name]
    assert (project / path).read_text() == text


@stored
@pytest.mark.parametrize("after", ["spec", "tests"])
@pytest.mark.long
def test_a_run_that_was_stopped_half_way_resumes_and_pays_for_no_finished_task_again(kept, after, tmp_path):
    copy = shutil.copytree(kept, tmp_path / "whole")
    last = next(each.id for each in open_board(copy).messages if (each.kind, each.task) == ("submission", after))
    folder, _ = restore(kept, tmp_path, last)
    result, endpoint = resume(folder, replies(kept.name))
    path, text = DELIVERED[kept.name]
    assert (result.status, (folder / "artifacts" / path).read_text()) == ("accepted", text), result.reason
    assert not {"spec", after} & {request.task for request in endpoint.requests}


@pytest.mark.long
@pytest.mark.parametrize("kept", sorted(RUNS.glob("*/new")), ids=lambda path: path.parent.name)
def test_a_new_project_can_be_revised_and_keeps_its_files_and_tests(kept, tmp_path):
    folder, _ = restore(kept, tmp_path)
    earlier, _ = resume(folder, {})
    module = {"path": "wave_at.py", "skeleton": "def wave() -> str: ..."}
    script = {
        "spec": [{"goal": "Wave", "modules": [module], "criteria": ["It waves"]}],
        "code": [block("wave_at.py", "def wave() -> str:\n    return 'o/'\n")],
        "tests": [block("tests/test_wave.py", "from wave_at import wave\ndef test_c1():\n    assert wave() == 'o/'\n")],
        "review": [APPROVE],
    }
    with ScriptedEndpoint(script) as endpoint:
        result = crewboard.kickoff("wave too", revises=folder, model=endpoint.model, base_url=endpoint.url)
    assert result.status == "accepted", result.reason
    assert result.summary["tests"]["passed"] == earlier.summary["tests"]["passed"] + 1
    assert all((result.folder / "artifacts" / path).is_file() for path in earlier.files)
