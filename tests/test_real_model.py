"""The embedded model through a short crew. What it writes is luck; what the run makes of that is not."""

import hashlib
import json
import subprocess
import sys

import psutil
import pytest

import crewboard
from crewboard.board.messages import Notice, Opened
from crewboard.report import open_board

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
CREW = """
agents: {coder: {role: a Python developer, temperature: 0}}
tasks:
  code:
    agent: coder
    description: "Write add.py, with only this: {request}"
    writes: [add.py]
    checks: [parses, no-stubs, {run: 'python -c "from add import add; assert add(2, 3) == 5"'}]
limits: {calls: 5, rounds: 1}
"""


@pytest.mark.model
@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_the_software_crew_pauses_resumes_and_replays_on_llama_cpp_in_each_protocol(protocol):
    request, settings = "a function is_even(n) that returns True if the integer n is even", {"protocol": protocol}
    assert crewboard.kickoff(request, model=MODEL, settings=settings, limits={"calls": 2}).status == "paused"
    result = crewboard.resume(limits={"calls": 60, "rounds": 1})
    board = open_board(result.folder)
    assert result.status in ("accepted", "rejected") and not result.usage["estimated"]
    assert board.all(Opened)[-1].settings["protocol"] == protocol
    assert not [notice.text for notice in board.all(Notice) if notice.topic in ("attempt", "learned")]
    assert subprocess.run([sys.executable, "-m", "crewboard", "replay"]).returncode == 0


@pytest.mark.model
def test_the_rules_hold_on_the_embedded_model(crew_file, tmp_path):
    flags = ["--crew", crew_file(CREW), "--model", MODEL, "--out", tmp_path / "out", "--json"]
    command = [sys.executable, "-m", "crewboard", "kickoff", "a function add(a, b) that returns their sum", *flags]
    with psutil.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, text=True) as process:
        children = set()
        for line in process.stdout:
            children.update(process.children())
            last = line
    record = json.loads(last)
    folder = tmp_path / "out" / record["id"]

    assert process.returncode == {"accepted": 0, "rejected": 3, "paused": 4}[record["status"]]
    assert 1 <= record["usage"]["calls"] <= 5
    assert children
    assert not psutil.wait_procs(children, timeout=10)[1]
    checks = [message for message in open_board(folder).messages if message.kind == "check"]
    assert all(check.author == "runner" for check in checks)
    accepted = record["status"] == "accepted"
    assert (folder / "artifacts").exists() == accepted
    assert (sum(check.final and check.passed for check in checks) == 3) == accepted
    assert set(record["files"]) <= {"add.py"}
    for path, digest in record["files"].items():
        assert (
            hashlib.sha256((folder / ("artifacts" if accepted else "draft") / path).read_bytes()).hexdigest() == digest
        )
