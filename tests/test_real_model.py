"""The embedded model through a short crew. What it writes is luck; what the run makes of that is not."""

import hashlib
import json
import subprocess
import sys

import psutil
import pytest

from crewboard.report import open_board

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
def test_the_rules_hold_on_the_embedded_model(crew_file, tmp_path):
    model = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
    flags = ["--crew", crew_file(CREW), "--model", model, "--out", tmp_path / "out", "--json"]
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
