"""What the turn relies on in crewAI, so that an upgrade says what broke."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import crewboard
from crewboard import Context, tool
from crewboard.board.messages import ToolCall
from crewboard.definition.crew import Agent
from crewboard.plugin import ToolTraits
from crewboard.testing import ScriptedEndpoint, tool_call
from crewboard.turn import Halt, load_crewai
from crewboard.turn.signature import Tool

from ..fixtures.replies import FILES
from .scripted_steps import play
from .test_toolbox import Turn, add, counting

# A host program. The audit hook ends any contact with another machine before it is made.
HOST = """
import json, logging, os, signal, sys

contacts, opened = [], []
def audit(event, arguments):
    if event == "open":
        opened.append(str(arguments[0]))
    elif event in ("socket.connect", "socket.getaddrinfo"):
        where = arguments[1] if event == "socket.connect" else arguments
        if not isinstance(where, str) and where[0] not in ("127.0.0.1", b"127.0.0.1"):
            contacts.append(str(where))
            raise OSError("only loopback")
sys.addaudithook(audit)

def handlers():
    return [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]

before, environment = handlers(), set(os.environ)
import crewboard
from crewboard.testing import ScriptedEndpoint, tool_call
from crewboard.turn import load_crewai

load_crewai()  # On the main thread, where it could install handlers.
steps = [tool_call("read_file", path="no"), tool_call("write_file", path="a", content="b"), "Done"]
with ScriptedEndpoint({"code": steps}) as endpoint:
    result = crewboard.kickoff("a file", crew="crew.yaml", model=endpoint.model, base_url=endpoint.url)
facts = {
    "status": result.status,
    "contacts": contacts,
    "pickles": [path for path in opened if path.endswith(".pkl")],
    "same_handlers": handlers() == before,
    "variables": sorted(set(os.environ) - environment),
    "stdin": sys.stdin.read(),
}
with open("facts.json", "w") as file:
    json.dump(facts, file)
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    home, folder, ours = (tmp_path_factory.mktemp(name) for name in ("user", "host", "ours"))
    (folder / "crew.yaml").write_text(FILES)
    (folder / ".env").write_text("PLANTED=1\n")
    (folder / "trained_agents_data.pkl").write_text("not a pickle")
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "CREW_HOME": str(ours), "CREW_CACHE": str(ours)}
    done = subprocess.run(
        [sys.executable, "-c", HOST], cwd=folder, env=environment, input="unread", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    facts = json.loads((folder / "facts.json").read_text())
    assert facts["status"] == "accepted"
    return facts | {"printed": done.stdout + done.stderr, "home": home, "folder": folder}


def test_neither_crewai_nor_loguru_prints_anything(host):
    assert host["printed"] == ""


def test_nothing_is_written_in_the_home_or_the_working_folder(host):
    assert list(host["home"].rglob("*")) == []
    given = {"crew.yaml", ".env", "trained_agents_data.pkl", "facts.json"}
    assert {path.name for path in host["folder"].iterdir()} == given | {"crew-output"}


def test_no_signal_handler_is_installed(host):
    assert host["same_handlers"]


def test_no_other_machine_is_contacted(host):
    assert host["contacts"] == []


def test_no_dotenv_is_loaded_and_the_switches_for_the_import_are_taken_back(host):
    assert not {"PLANTED", "CREWAI_STORAGE_DIR", "PYTHON_DOTENV_DISABLED"} & set(host["variables"])


def test_nothing_is_unpickled_and_nothing_is_asked_on_stdin(host):
    assert (host["pickles"], host["stdin"]) == ([], "unread")


@pytest.fixture
def blocking_writes():
    """Have crewAI itself refuse to dispatch write_file, and list each call that it was about to dispatch."""
    load_crewai()
    from crewai.hooks import register_before_tool_call_hook, unregister_before_tool_call_hook

    seen = []

    def hook(call):
        seen.append((call.tool_name, dict(call.tool_input)))
        return False if call.tool_input.get("path") == "blocked.txt" else None

    register_before_tool_call_hook(hook)
    yield seen
    unregister_before_tool_call_hook(hook)


@pytest.mark.parametrize("dialect", ["native", "text"])
def test_crewai_dispatches_each_tool_call_so_one_that_it_blocks_does_not_run(tmp_path, blocking_writes, dialect):
    (tmp_path / "crew.yaml").write_text(FILES)
    native = [*(tool_call("write_file", path=path, content="b\n") for path in ("blocked.txt", "a.txt")), "Done"]
    text = ["blocked.txt\n```\nb\n```", "a.txt\n```\nb\n```"]
    with ScriptedEndpoint({"code": native if dialect == "native" else text}) as endpoint:
        options = {"model": endpoint.model, "base_url": endpoint.url, "settings": {"dialect": dialect}}
        result = crewboard.kickoff("a file", crew=tmp_path / "crew.yaml", out=tmp_path / "out", **options)
    assert blocking_writes == [("write_file", {"path": path, "content": "b\n"}) for path in ("blocked.txt", "a.txt")]
    assert list(result.files) == ["a.txt"]


def test_a_call_that_crewai_blocks_is_journaled_with_its_reason(blocking_writes):
    def look(path: str):
        return path

    turn = Turn(look)
    assert "blocked by hook" in turn.call("look", path="blocked.txt")
    assert [entry.ok for entry in turn.board.all(ToolCall)] == [False]


def test_no_private_name_of_crewais_is_used():
    """`_run` is the method that its documentation tells every tool to define."""
    private = set()
    for path in Path(crewboard.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        theirs = [text for node in imports if (text := ast.unparse(node)).split()[1].startswith("crewai")]
        if theirs:
            names = [word for text in theirs for word in text.replace(".", " ").split()]
            names += [n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) != "self"]
            given = [each for n in nodes if isinstance(n, ast.Call) for each in n.args]  # As to getattr or patch.
            names += [str(each.value) for each in given if isinstance(each, ast.Constant)]
            private |= {name for name in names if name.startswith("_") and not name.startswith("__")}
    assert private <= {"_", "_run"}


AGENT = Agent(name="a", role="Keeper of {tools}", goal="Mind {role} and {input}", backstory="Born in {goal}")


def test_the_loop_goes_past_its_default_of_25_steps_with_no_extra_call():
    steps = play(Turn(add).box, [[("add", json.dumps({"a": n, "b": 0}))] for n in range(27)])
    assert [step[0].text for step in steps.seen] == [str(n) for n in range(27)] and steps.advances == 28


def test_the_persona_and_the_brief_arrive_as_written():
    brief = "Keep {tools}, {input} and {\ue000}. See http://127.0.0.1:9/sheet.xlsx"
    steps = play(Turn().box, [], agent=AGENT, brief=brief)
    assert steps.persona == f"You are {AGENT.role}. {AGENT.backstory}\nYour personal goal is: {AGENT.goal}"
    assert steps.brief == brief


def test_like_calls_that_each_change_a_file_go_on_past_its_limit_on_repeats():
    @tool(group="files")
    def append(context: Context):
        context.write("log", f"{len(done)}")
        done.append(1)

    done = []
    steps = play(Turn(append).box, [[("append", "{}")]] * 12)
    assert [step[0].text for step in steps.seen] == ["Done."] * 12


def test_names_arguments_and_schemas_that_crewai_would_trip_over_still_reach_the_tool():
    properties = {"self": {"$ref": "#/$defs/missing"}, "anyOf": True, "oneOf": {"type": "string"}, "a-b": {}}
    tools = [
        Tool(name, "", {"properties": properties}, ToolTraits(), lambda given, _, name=name: [name, given], dict)
        for name in ("getWeather", "get-weather", "get_weather", "9")
    ]
    turn = Turn(*tools)
    told = turn.step(*((each.name, {"self": 1, "a-b": 2}) for each in tools))
    assert [json.loads(text) for text in told] == [[each.name, {"self": 1, "a-b": 2}] for each in tools]


@pytest.mark.parametrize("error", [ValueError("too many tokens: context length exceeded"), Halt()], ids=repr)
def test_an_exception_in_the_model_ends_the_turn_at_once_whatever_it_says(error):
    act, calls = counting()
    with pytest.raises(type(error)):
        play(Turn(act).box, [[("act", "{}")], error, [("act", "{}")]])
    assert len(calls) == 1


def test_a_halted_turn_leaves_no_event_scope_behind_and_prints_nothing(capfd):
    with pytest.raises(Halt):
        play(Turn(counting(Halt())[0]).box, [[("act", "{}")]])
    from crewai.events.event_context import get_current_parent_id

    assert get_current_parent_id() is None and capfd.readouterr() == ("", "")
