"""A project's tokens in whole runs. Every token here is made up when the tests run."""

import json
import random
import re
import string
import subprocess
import sys

import pytest

from crewboard.api.tokens import learn_tokens
from crewboard.board import Board, SqliteJournal
from crewboard.board.messages import Repository, Started
from crewboard.testing import tool_call

from ..fixtures.replies import resume

TOKEN = "ghp_" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=36))
CREW = """
agents: {a: {role: Developer}}
tasks:
  code:
    agent: a
    description: "Implement {request}"
    writes: ["**"]
    checks: [{run: cat settings.json}]
"""
SETTINGS = json.dumps({"currency": "EUR", "github_token": TOKEN}) + "\n"
SHOWN = (".html", ".json", ".log", ".md", ".xml")
READ = tool_call("read_file", path="settings.json")
CHANGE = [tool_call("edit_file", path="settings.json", old="EUR", new="USD"), tool_call("submit")]


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo/settings.json").write_text(SETTINGS)
    return tmp_path / "repo"


def masks_in(requests):
    return {mask for request in requests for mask in re.findall(r"MASKED_TOKEN_[0-9a-f]{8}", request.text)}


def test_a_tracked_token_is_delivered_but_reaches_no_prompt_log_or_report(play, repo):
    run = play({"code": [READ, *CHANGE]}, CREW, repo=repo)
    log = [sys.executable, "-m", "crewboard", "log", str(run.folder), "--json", "--full"]
    shown = {path.name: path.read_text() for path in run.folder.glob("*.*") if path.suffix in SHOWN}
    shown["crew log"] = subprocess.run(log, capture_output=True, text=True, check=True).stdout
    shown["prompts"] = json.dumps([request.body for request in run.endpoint.requests])
    assert [name for name, text in shown.items() if TOKEN[4:] in text] == []
    (mask,) = masks_in(run.endpoint.requests)
    assert all(mask in shown[name] for name in ("report.html", "crew log"))
    assert run.file("settings.json") == SETTINGS.replace("EUR", "USD")


def test_a_mask_that_is_written_back_becomes_the_token(play, repo):
    def copy(request):
        return [tool_call("write_file", path="copy.txt", content=f"{masks_in([request]).pop()}\n"), tool_call("submit")]

    assert play({"code": [READ, copy]}, CREW, repo=repo).file("copy.txt") == f"{TOKEN}\n"


def test_a_resumed_run_has_the_same_mask(play, repo):
    run = play({"code": [READ, *CHANGE]}, CREW, repo=repo, strict=False, limits={"calls": 2})
    result, endpoint = resume(run.folder, {"code": [READ, *CHANGE]}, strict=False, limits={"calls": 9})
    assert (run.status, result.status) == ("paused", "accepted")
    assert masks_in(endpoint.requests) == masks_in(run.endpoint.requests) != set()


def test_tokens_are_learned_from_files_that_the_journal_does_not_hold(tmp_path):
    files = {".env": "DB_PASSWORD=winter2019", "local/a.txt": TOKEN}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    repo = Repository(path=str(tmp_path), withheld=(".env", "gone.key"), ignored=("local",))
    board = Board(SqliteJournal(":memory:", create=True))
    learn_tokens(board, Started(run="run", version="1", request="Do it", crew={}, repo=repo))
    assert re.fullmatch(r"MASKED_TOKEN_\w{8} MASKED_TOKEN_\w{8}", board.redact(f"winter2019 {TOKEN}"))
