import json
import re
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.providers import Anthropic, DeepSeek, OpenAI, OpenRouter
from crewboard.cli import build
from crewboard.testing import Fault, ScriptedEndpoint, tool_call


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


def examine(doctor, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.name.upper()}_API_KEY", "a-key-for-tests")
    monkeypatch.setenv("CREW_ADDRESSES", json.dumps({provider.name: provider.url}))
    monkeypatch.setenv("CREW_SANDBOX", "none")
    return json.loads(doctor("--json").stdout)["checks"][0]


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, OpenRouter])
def test_one_cheap_call_shows_that_tools_reasoning_and_caching_work(doctor, monkeypatch, kind):
    with kind({"doctor": [tool_call("report", answer=1)]}) as provider:
        tools, reasoning, caching, call = examine(doctor, monkeypatch, provider)["details"][-4:]
    assert (len(provider.bodies), provider.refusals) == (1, [])
    assert (tools, reasoning[:16], caching[:14]) == ("tools: work", "reasoning: works", "caching: works")
    assert float(re.search(r"\$([\d.]+)", call)[1]) < 0.01


def test_a_cache_that_reports_only_reads_shows_on_the_second_go(doctor, monkeypatch):
    with DeepSeek({"doctor": ["It is 1289."] * 2}) as provider:
        first, second = (examine(doctor, monkeypatch, provider)["details"] for _ in range(2))
    assert first[-4].startswith("tools: not seen") and first[-2].startswith("caching: not seen")
    assert second[-2].startswith("caching: works")


def test_a_key_without_credit_fails_although_its_model_is_listed(doctor, monkeypatch):
    with DeepSeek({"doctor": [Fault(402, {"error": {"message": "Insufficient Balance"}})]}) as provider:
        check = examine(doctor, monkeypatch, provider)
    assert not check["ok"] and "no credit" in check["details"][-1]
