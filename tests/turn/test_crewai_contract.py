"""What the turn relies on in crewAI, so that an upgrade says what broke."""

import json
import os
import subprocess
import sys

import pytest

from crewboard.definition.crew import Agent
from crewboard.turn import Halt
from crewboard.turn.runtime import run_agent

from ..fixtures.replies import FILES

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


class Actor:
    def __init__(self, steps, fails_in=None, error=None):
        self.steps, self.fails_in, self.error = steps, fails_in, error
        self.done, self.persona = [], ""

    def think(self, persona):
        self.persona = persona
        self._do("think")
        return self.done.count("think") <= self.steps

    def act(self):
        self._do("act")

    def _do(self, step):
        self.done.append(step)
        if step == self.fails_in:
            raise self.error


AGENT = Agent(name="a", role="Keeper of {tools}", goal="Mind {role} and {input}", backstory="Born in {goal}")


def test_thinking_and_acting_alternate_past_its_default_of_25_steps_with_no_extra_call():
    run_agent(AGENT, actor := Actor(27))
    assert actor.done == ["think", "act"] * 27 + ["think"]


def test_the_persona_arrives_as_written_and_is_the_same_each_time():
    first, second = Actor(0), Actor(1)
    run_agent(AGENT, first)
    run_agent(AGENT, second)
    assert all(text in first.persona for text in (AGENT.role, AGENT.goal, AGENT.backstory))
    assert first.persona == second.persona


@pytest.mark.parametrize("step", ["think", "act"])
@pytest.mark.parametrize("error", [ValueError("too many tokens: context length exceeded"), Halt()], ids=repr)
def test_an_exception_ends_the_turn_at_once_whatever_it_says(step, error):
    actor = Actor(5, step, error)
    with pytest.raises(type(error)):
        run_agent(AGENT, actor)
    assert (actor.done[-1], actor.done.count(step)) == (step, 1)


def test_a_halted_turn_leaves_no_event_scope_behind():
    with pytest.raises(Halt):
        run_agent(AGENT, Actor(1, "act", Halt()))
    from crewai.events.event_context import get_current_parent_id

    assert get_current_parent_id() is None
