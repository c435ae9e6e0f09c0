"""Tools, approvals, MCP and memory in whole runs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import crewboard
from crewboard.board.messages import Notice, ToolCall
from crewboard.gateway import count_tokens
from crewboard.memory import LongTerm, project_of
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint, tool_call

SERVER = str(Path(__file__).with_name("mcp_server.py"))
TOOLS = '''
from pathlib import Path

from crewboard import tool


@tool
def chapter(number: int, *, lines: int = 1) -> str:
    """Read a chapter."""
    return f"Chapter {number} tells of many things, at some length.\\n" * lines


@tool(risk="medium")
def send(to: str) -> str:
    """Send the letter."""
    with Path("sent.txt").open("a") as file:
        print(to, file=file)
    return "sent"
'''
CREWAI_TOOLS = """
from crewai.tools import BaseTool, tool


class Shout(BaseTool):
    name: str = "Shout it"
    description: str = "Say it loudly."
    ending: str = "."

    def _run(self, text: str) -> str:
        return text.upper() + self.ending


@tool("Reverse")
def reverse(text: str) -> str:
    "Say it backwards."
    return text[::-1]
"""


def write_crew(agent, tools=TOOLS, task=(), **more):
    Path("tools").mkdir(exist_ok=True)
    Path("tools/mine.py").write_text(tools)
    tasks = {"work": {"agent": "clerk", "description": "Do this: {request}", **dict(task)}}
    crew = {"name": "office", "agents": {"clerk": {"role": "Clerk", "goal": "Help", **agent}}, "tasks": tasks}
    Path("crew.yaml").write_text(json.dumps(crew | more))


def kickoff(endpoint, request="the paperwork", **more):
    return crewboard.kickoff(request, crew="crew.yaml", model=endpoint.model, base_url=endpoint.url, trust=True, **more)


def results(request):
    return [message["content"] for message in request.body["messages"] if message["role"] == "tool"]


def offered(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}


def test_a_users_tool_and_built_in_ones_answer_the_model():
    write_crew(
        {"tools": [{"use": "chapter", "with": {"lines": 2}}, "calculator", "shell", "python"]}, task={"writes": "*.py"}
    )
    calls = [
        tool_call("write_file", path="answer.py", content="VALUE = 42\n"),
        tool_call("chapter", number=7),
        tool_call("calculator", expression="6 * 7"),
        tool_call("python", code="import answer; print(answer.VALUE)"),
        tool_call("shell", command="cat answer.py; exit 3"),
        tool_call("send", to="everyone"),
    ]
    with ScriptedEndpoint({"work": [calls, "Done."]}) as endpoint:
        result = kickoff(endpoint)
    assert result.status == "accepted" and list(result.files) == ["answer.py"]
    assert "send" not in offered(endpoint.requests[0])
    _, chapter, *rest, refusal = results(endpoint.requests[1])
    assert chapter.count("Chapter 7") == 2 and rest == ["42", "exit code 0\n42", "exit code 3\nVALUE = 42"]
    assert refusal.startswith("Error from send: you have no such tool") and not Path("sent.txt").exists()


def test_crewai_tools_work_as_classes_and_as_instances():
    write_crew({"tools": [{"use": "Shout", "with": {"ending": "!"}}, "reverse"]}, CREWAI_TOOLS)
    calls = [tool_call("shout_it", text="hi"), tool_call("reverse", text="abc"), tool_call("reverse")]
    with ScriptedEndpoint({"work": [calls, "Done."]}) as endpoint:
        assert kickoff(endpoint).status == "accepted"
    assert offered(endpoint.requests[0])["shout_it"]["description"] == "Say it loudly."
    assert results(endpoint.requests[1]) == [
        "HI!",
        "cba",
        "Error from reverse: bad arguments: text: Field required. It takes: text.",
    ]


def test_the_usage_limit_of_an_installed_crewai_tool_is_counted_for_each_turn(monkeypatch, tmp_path):
    (tmp_path / "limited_tools.py").write_text(CREWAI_TOOLS.replace('"Reverse"', '"Reverse", max_usage_count=1'))
    monkeypatch.syspath_prepend(tmp_path)
    write_crew({"tools": ["limited_tools:reverse"]})
    calls = [tool_call("reverse", text="abc"), tool_call("reverse", text="xyz")]
    for _ in range(2):
        with ScriptedEndpoint({"work": [*calls, "Done."]}) as endpoint:
            assert kickoff(endpoint).status == "accepted"
        allowed, refused = results(endpoint.requests[2])
        assert allowed == "cba" and "only 1 time(s)" in refused


def test_mcp_tools_over_stdio_and_http_are_approved_journaled_and_redacted(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "token-0123456789")
    asked = []
    calls = [tool_call("add", a=1, b=2), tool_call("remote_header", name="authorization")]
    with subprocess.Popen([sys.executable, SERVER, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
            servers = {
                "local": {"command": sys.executable, "args": [SERVER]},
                "remote": {"url": url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}, "risk": "low"},
            }
            write_crew({"tools": ["local", "remote"]}, mcpServers=servers)
            with ScriptedEndpoint({"work": [tool_call("open_tools", group="local"), calls, "Done."]}) as endpoint:
                result = kickoff(endpoint, ask=lambda question: asked.append(question.text) or "yes")
        finally:
            process.kill()
    assert ["add" in offered(request) for request in endpoint.requests] == [False, True, True]
    assert results(endpoint.requests[2])[1:] == ["3", "Bearer [redacted]"]
    assert len(asked) == 1 and 'add with {"a": 1, "b": 2}' in asked[0]
    assert not any(b"token-0123" in file.read_bytes() for file in result.folder.rglob("*") if file.is_file())


def test_a_risky_call_pauses_the_run_and_a_resume_runs_it_once_or_reports_the_refusal():
    write_crew({"tools": ["send"]})
    with ScriptedEndpoint({"work": [tool_call("send", to="Ann"), tool_call("send", to="Bob"), "Done."]}) as endpoint:
        paused = kickoff(endpoint)
        assert (paused.status, paused.exit_code) == ("paused", 4) and not Path("sent.txt").exists()
        answers = iter(["yes", "no he has moved"])
        assert crewboard.resume(ask=lambda _: next(answers)).status == "accepted"
    assert Path("sent.txt").read_text() == "Ann\n"
    assert "the user refused this call: he has moved" in results(endpoint.requests[-1])[1]


def test_sixty_steps_in_a_small_window_end_with_the_spec_and_the_slots_intact():
    write_crew({"tools": [{"use": "chapter", "with": {"lines": 40}}, "slots"]}, limits={"steps": 70, "calls": 90})
    spec = " ".join(f"Rule {number}: keep clause {number * 7}." for number in range(60))
    reads = [tool_call("chapter", number=number) for number in range(58)]
    steps = [tool_call("slots", name="password", value="swordfish"), *reads, "Done."]

    def model(request):
        return steps.pop(0) if len(request.body["messages"]) > 1 else "In summary, I read some chapters."

    with ScriptedEndpoint({"work": model}) as endpoint:
        small = {"settings": {"context_window": 8192}}
        assert kickoff(endpoint, spec, limits={"calls": 40}, **small).status == "paused"
        result = crewboard.resume(limits={"calls": 90, "tokens": 1_000_000})
    assert result.status == "accepted" and steps == []
    last, board = endpoint.requests[-1], open_board(result.folder)
    assert spec in last.text and "- password: swordfish" in last.text and "steps were shortened" in last.text
    assert results(last)[-1].count("Chapter 57") == 40
    assert max(count_tokens(json.dumps(request.body)) for request in endpoint.requests) < 8192
    assert len(board.all(ToolCall)) == 59 and any(notice.topic == "compaction" for notice in board.all(Notice))


@pytest.mark.parametrize("memory", [True, False])
def test_what_the_user_asks_to_keep_is_kept_unless_memory_is_off(memory):
    write_crew({"tools": ["remember"], "memory": True})
    with ScriptedEndpoint({"work": [tool_call("remember", text="Invoices are in euros"), "Done."]}) as endpoint:
        kickoff(endpoint, memory=memory)
    assert [entry.text for entry in LongTerm(project_of(".")).entries()] == ["Invoices are in euros"] * memory


@pytest.mark.model
def test_a_later_run_recalls_what_bears_on_its_request():
    write_crew({"memory": True})
    for text in ("Invoices are issued in euros", "The office cat is called Tom"):
        LongTerm(project_of(".")).add(text)
    with ScriptedEndpoint({"work": ["Done."]}) as endpoint:
        kickoff(endpoint, "draft an invoice for the customer")
    assert "issued in euros" in endpoint.requests[0].text and "Tom" not in endpoint.requests[0].text
