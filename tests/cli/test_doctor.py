import json
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from crewboard.cli import build
from crewboard.testing import ScriptedEndpoint


@pytest.fixture
def doctor():
    Path("crew.yaml").write_text("agents: {a: {role: R, goal: G}}\ntasks: {t: {agent: a, description: D}}\n")
    return lambda *arguments: CliRunner().invoke(build(), ["doctor", "--crew", "crew.yaml", *arguments])


def test_it_probes_the_model_and_says_where_each_setting_came_from(doctor):
    Path(".env").write_text("OPENAI_API_KEY=sk-very-secret\nCREW_API_KEY=sk-very-secret-too\nCREW_RETRIES=2\n")
    with ScriptedEndpoint({}) as endpoint:
        result = doctor("--model", endpoint.model, "--base-url", endpoint.url)
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert rows[0] == f"ok model model scripted, at {endpoint.url} (as asked)"
    assert {"retries 2 CREW_RETRIES in .env", "OPENAI_API_KEY set .env", "dialect auto default"} <= set(rows)
    assert "very-secret" not in result.output


def test_it_reports_every_fault_with_its_fix_and_fails(doctor, monkeypatch):
    monkeypatch.setenv("CREW_OUT", "crew.yaml/runs")
    monkeypatch.setenv("CREW_SANDBOX", "cardboard")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        result = doctor("--json", "--model", "m", "--base-url", f"http://127.0.0.1:{dead.getsockname()[1]}/v1")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"]) == (1, False)
    assert [check["name"] for check in report["checks"] if check["hint"]] == ["model", "sandbox", "output"]


def test_without_a_key_it_names_the_embedded_model_and_downloads_nothing(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("CREW_CACHE", str(tmp_path))
    monkeypatch.setenv("CREW_SANDBOX", "none")
    model = json.loads(doctor("--json").stdout)["checks"][0]
    assert model["ok"] and "embedded (no key or model was given)" in model["details"][0]
    assert not (tmp_path / "models").exists()
