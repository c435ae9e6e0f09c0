"""Every way that a run can end prints a next command, which is run here as pasted, by a shell in another folder."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from repo_script import CART, CART_TEST, LEAN, MEAN, MEAN_TEST, SHOP, adds_mean, make_repo

from crewboard.testing import Completion, Fault, ScriptedEndpoint, tool_call

from ..fixtures.launcher import Command, crew, only_run
from ..fixtures.replies import APPROVE, CHAIN, CONTEST, FILES, OBJECT, ONE, REVIEWED, always, file, ruling

pytestmark = pytest.mark.long


def start(endpoint, text, *flags, launch=crew):
    Path("crew.yaml").write_text(text)
    return launch(
        "kickoff", "a greeting", "--crew", "crew.yaml", "--base-url", endpoint.url, "--model", "scripted", *flags
    )


def start_software(endpoint, *words):
    Path("crew.yaml").write_text(LEAN)
    return crew("kickoff", *words, "--crew", "crew.yaml", "--base-url", endpoint.url, "--model", "m")


def next_commands(output):
    rows = output.partition("\n  Next ")[2]
    return [line.strip() for line in rows.splitlines()]


@pytest.fixture
def paste(tmp_path_factory):
    """Run a line in a folder of its own, with a PATH that has no `crew`. Returns the exit code and the output."""

    def run(line):
        variables = os.environ | {"PATH": os.defpath}
        done = subprocess.run(
            line,
            shell=True,
            cwd=tmp_path_factory.mktemp("elsewhere"),
            env=variables,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture(autouse=True)
def started_by_its_path(monkeypatch, tmp_path):
    folders = [each for each in os.get_exec_path() if not Path(each, "crew").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    (tmp_path / "my folder's").mkdir()
    monkeypatch.chdir(tmp_path / "my folder's")


def follow(paste, ended, code=0):
    """Paste the first of the next commands, and return what it printed."""
    exited, output = paste(next_commands(ended.out)[0])
    assert exited == code, output
    return output


def test_a_new_project_is_copied_to_a_new_folder_and_so_is_its_revision(paste):
    with ScriptedEndpoint({"code": [file("a.py", "A = 1"), file("a.py", "A = 2")]}) as endpoint:
        ended = start(endpoint, FILES)
        applied = follow(paste, ended)
        assert Path("a-greeting/a.py").read_text() == "A = 1\n"
        code, revised = paste(next_commands(ended.out)[1])
    assert code == 0, revised
    assert paste(next_commands(revised)[0])[0] == 0
    assert Path("a-greeting/a.py").read_text() == "A = 2\n"
    assert "changed since they were applied" in paste(applied.rpartition("back with: ")[2])[1]


def test_a_change_to_a_repository_is_read_and_applied(paste):
    repo = make_repo(Path("shop"), {"a.py": "A = 0\n"})
    with ScriptedEndpoint({"code": [file("a.py", "A = 1")]}) as endpoint:
        ended = start(endpoint, FILES, "--repo", repo, "--out", "runs")
    assert "+A = 1" in follow(paste, ended)
    assert paste(next_commands(ended.out)[1])[0] == 0
    assert (repo / "a.py").read_text() == "A = 1\n"


def test_the_launcher_of_a_checkout_prints_commands_that_need_no_path(paste):
    launcher = Path(__file__).parents[2] / "crew"
    if Path(sys.prefix) != launcher.with_name(".venv"):
        pytest.skip("these tests do not run in the launcher's environment")
    with ScriptedEndpoint({"*": always("Hi")}) as endpoint:
        Path("crew.yaml").write_text(CHAIN)
        words = ["kickoff", "hi", "--crew", "crew.yaml", "--base-url", endpoint.url, "--model", "m", "--max-calls", "1"]
        paused = subprocess.run([os.path.relpath(launcher), *words], capture_output=True, text=True)
        assert paste(next_commands(paused.stdout)[0])[0] == 0


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (CHAIN, ["--max-calls", 1]),
        (CHAIN, ["--max-tokens", 1500]),
        (CHAIN + "prices: {scripted: {input: 10, output: 10}}\n", ["--max-cost", 0.012]),
        (CHAIN, ["--max-time", "0.001s"]),
        (CHAIN, ["--max-calls", 1, "--max-tokens", 2600]),
        (CHAIN.replace("Writer}", "Writer, limits: {calls: 1}}"), []),
    ],
    ids=["calls", "tokens", "cost", "time", "two limits", "an agent's calls"],
)
def test_a_pause_at_a_limit_goes_on_with_room_to_finish(paste, text, flags):
    with ScriptedEndpoint({"*": always(Completion("Hi", usage=(1000, 100)))}) as endpoint:
        ended = start(endpoint, text, *flags)
        assert ended.code == 4 and "Hint" not in ended.out
        assert "Accepted" in follow(paste, ended)


@pytest.mark.parametrize("fault", [Fault(503), Fault(402, "insufficient credit")], ids=["down", "credit"])
def test_a_pause_for_the_provider_goes_on_with_the_key_of_the_starting_folder(paste, fault):
    Path(".env").write_text("CREW_API_KEY=key-of-this-folder\n")
    replies = [fault]
    with ScriptedEndpoint({"say": lambda _: replies[-1]}) as endpoint:
        ended = start(endpoint, ONE)
        replies.append("Hi")
        assert ended.code == 4 and ended.out.count("crew resume") == 1
        follow(paste, ended)
    assert endpoint.requests[-1].headers["authorization"] == "Bearer key-of-this-folder"


def test_a_run_that_was_interrupted_or_killed_goes_on(paste):
    for number in (signal.SIGINT, signal.SIGKILL):
        asked = threading.Event()
        with ScriptedEndpoint(
            {"say": [lambda _, asked=asked: asked.set() or Completion("", delay=60), "Hi"]}
        ) as endpoint:
            command = start(endpoint, ONE, launch=Command)
            assert asked.wait(60)
            os.kill(command.pid, number)
            ended = command.wait()
            follow(paste, ended if number == signal.SIGINT else crew("show"))


@pytest.mark.parametrize(("choice", "replies"), [(0, ["Hi"]), (1, ["Hi", "Hello"])], ids=["yes", "no"])
def test_an_approval_is_given_or_refused(paste, choice, replies):
    with ScriptedEndpoint({"say": replies}) as endpoint:
        ended = start(endpoint, ONE.replace('{request}"', '{request}", approval: true'))
        assert paste(next_commands(ended.out)[choice])[0] == (4 if choice else 0)


def test_a_question_is_answered(paste):
    with ScriptedEndpoint({"say": [tool_call("ask_user", question="To whom?"), "Hi"]}) as endpoint:
        follow(paste, start(endpoint, ONE.replace("Writer}", "Writer, tools: [ask_user]}")))


def test_a_dispute_is_ruled_on(paste):
    with ScriptedEndpoint({"draft": ["Hi", CONTEST], "review": [OBJECT]}) as endpoint:
        ended = start(endpoint, REVIEWED, "--arbiter", "human")
        assert paste(next(each for each in next_commands(ended.out) if each.endswith(" objection")))[0] == 0


def test_a_ruling_on_the_environment_goes_on_once_that_is_mended(paste):
    script = {"draft": ["Hi", CONTEST], "review": [OBJECT], "arbiter": [ruling("environment"), ruling("objection")]}
    with ScriptedEndpoint(script) as endpoint:
        ended = start(endpoint, REVIEWED)
        assert ended.code == 4
        follow(paste, ended)


def test_a_project_that_cannot_be_judged_goes_on_once_the_hint_is_followed(paste):
    repo = make_repo(Path("shop"), SHOP | {"tests/conftest.py": "import os\nos.environ['DB_URL']\n"})
    with ScriptedEndpoint(adds_mean()) as endpoint:
        ended = start_software(endpoint, "add mean", "--repo", repo)
        assert ended.code == 4 and "variables in crewboard.toml" in ended.out
        (repo / "crewboard.toml").write_text('[project]\nvariables = {DB_URL = "none"}\n')
        follow(paste, ended)


def test_a_pause_for_a_full_disk_goes_on_once_it_has_room(paste):
    with ScriptedEndpoint({"*": always("word " * 20_000)}) as endpoint:
        ended = start(endpoint, CHAIN, launch=lambda *words: crew(*words, largest_file=150_000))
        assert ended.code == 4 and "is full" in ended.out
        follow(paste, ended)


def test_an_error_goes_on_once_its_cause_is_gone(paste):
    def blocks_the_delivery(request):
        (only_run() / "artifacts").write_text("a file where the folder belongs")
        return file("a.py", "A = 1")

    with ScriptedEndpoint({"code": blocks_the_delivery}) as endpoint:
        ended = start(endpoint, FILES)
        assert ended.code == 1 and "artifacts" in ended.out
        (only_run() / "artifacts").unlink()
        follow(paste, ended)
    assert (only_run() / "artifacts/a.py").read_text() == "A = 1\n" and len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("text", "flags"),
    [(REVIEWED, ["--max-rounds", 0]), (REVIEWED.replace("Writer}", "Writer, limits: {rounds: 0}}"), [])],
    ids=["the run's", "an agent's"],
)
def test_a_run_that_is_out_of_rounds_tries_again(paste, text, flags):
    with ScriptedEndpoint({"draft": ["Hi", "Good morning"], "review": [OBJECT, APPROVE]}) as endpoint:
        ended = start(endpoint, text, *flags)
        assert ended.code == 3
        assert "objects" in paste(next_commands(ended.out)[1])[1]
        follow(paste, ended)


@pytest.mark.parametrize("writes_first", [False, True], ids=["with nothing", "with work that fails"])
def test_an_agents_own_step_limit_is_named_and_raised(paste, writes_first):
    def needs_four_steps(request):
        step = sum(message["role"] == "assistant" for message in request.body["messages"])
        if step == 0 and writes_first:
            return tool_call("write_file", path="b.py", content=f"B = {len(request.text)}\n")
        return (
            file("a.py", "A = 1")
            if step > 3
            else tool_call("read_file", path=f"{step}.py")
            if step < 3 or not writes_first
            else [tool_call("write_file", path="a.py", content="A = 1\n"), tool_call("submit")]
        )

    text = FILES.replace("Developer}", "Developer, limits: {steps: 2}}").replace(
        '["**"]', '["**"], checks: [{run: test -f a.py}]'
    )
    with ScriptedEndpoint({"code": needs_four_steps}) as endpoint:
        ended = start(endpoint, text)
        assert ended.code == 3 and re.search(r"Rejected.*limit of 2 steps", ended.out)
        follow(paste, ended)


def test_an_unusable_spec_is_named_and_asked_for_again(paste):
    repo, specs = make_repo(Path("shop"), SHOP), ["No idea"]
    with ScriptedEndpoint(adds_mean(spec=lambda _: specs[-1])) as endpoint:
        ended = start_software(endpoint, "add mean", "--repo", repo)
        assert ended.code == 3 and "spec gave nothing usable" in ended.out and "more capable --model" in ended.out
        assert "--max-rounds" not in ended.out and "revise" not in ended.out
        specs.append(json.dumps(adds_mean()["spec"][0]))
        follow(paste, ended)


def test_a_dispute_that_nobody_could_rule_on_is_heard_again(paste):
    rulings = ["Hard to say"]
    with ScriptedEndpoint({"draft": ["Hi", CONTEST], "review": [OBJECT], "arbiter": lambda _: rulings[-1]}) as endpoint:
        ended = start(endpoint, REVIEWED)
        assert ended.code == 3
        rulings.append(ruling("objection"))
        follow(paste, ended)


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"cart.py": CART + MEAN, "tests/test_mean.py": MEAN_TEST}, 0),
        ({"tests/test_cart.py": CART_TEST.replace("== 3", "== 4")}, 3),
        ({"cart.py": CART + MEAN}, 5),
    ],
    ids=["accepted", "rejected", "unproven"],
)
def test_each_verdict_on_a_given_change_leads_to_what_was_tried(paste, files, code):
    repo = make_repo(Path("shop"), SHOP)
    for path, text in files.items():
        (repo / path).write_text(text)
    ended = crew("verify", "--no-model", "--repo", repo)
    assert ended.code == code
    assert "suite-passes" in follow(paste, ended)


def test_a_message_to_a_paused_run_tells_how_it_goes_on(paste):
    with ScriptedEndpoint({"*": always("Hi")}) as endpoint:
        start(endpoint, CHAIN, "--max-calls", 1)
        assert paste(crew("say", "Be formal").out.splitlines()[-1])[0] == 0
        assert "Be formal" in endpoint.requests[-1].text
        assert paste(crew("say", "Be brief").err.rpartition("builds on it: ")[2])[0] == 0


def test_a_prompt_that_was_too_long_goes_on_with_the_larger_model_that_the_hint_asks_for(paste):
    replies = [Fault(400, {"error": {"message": "The prompt is too long", "code": "context_length_exceeded"}})]
    with ScriptedEndpoint({"say": lambda _: replies[-1]}) as endpoint:
        ended = start(endpoint, ONE)
        assert ended.code == 4 and "--model with a larger window" in ended.out
        replies.append("Hi")
        assert paste(f"{next_commands(ended.out)[0]} --model larger")[0] == 0


def test_a_run_goes_on_once_its_mcp_server_starts(paste, tmp_path):
    server, ready = Path(__file__).parents[1] / "turn/mcp_server.py", tmp_path / "ready"
    mine = {"command": "sh", "args": ["-c", f"test -f {ready} && exec {sys.executable} {server}"]}
    text = ONE.replace("Writer}", "Writer, tools: [mine]}") + f"mcpServers: {json.dumps({'mine': mine})}\n"
    with ScriptedEndpoint({"say": ["Hi"]}) as endpoint:
        ended = start(endpoint, text, "--trust")
        assert ended.code == 4 and "MCP server mine" in ended.out
        ready.touch()
        follow(paste, ended)


def test_a_run_goes_on_once_a_service_no_longer_stops_it(paste):
    repo = make_repo(
        Path("shop"), SHOP | {"crewboard.toml": '[project.services.db]\nstart = "false"\nready = "false"\n'}
    )
    with ScriptedEndpoint(adds_mean()) as endpoint:
        ended = start_software(endpoint, "add mean", "--repo", repo)
        assert ended.code == 4 and "service" in ended.out
        (repo / "crewboard.toml").write_text("")
        follow(paste, ended)


def test_an_agent_that_is_blocked_is_answered(paste):
    script = adds_mean()
    script["code"].insert(0, tool_call("blocked", reason="The schema is missing"))
    with ScriptedEndpoint(script) as endpoint:
        follow(paste, start_software(endpoint, "add mean", "--repo", make_repo(Path("shop"), SHOP)))


def test_a_run_goes_on_once_the_package_index_answers(paste, monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "dummy-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dummy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dummy\nVersion: 1.0\n")
        wheel.writestr("dummy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("dummy-1.0.dist-info/RECORD", "")
    for name in [each for each in os.environ if re.match(r"(?i)pip_|uv_|.*_proxy$", each)]:
        monkeypatch.delenv(name)
    text = FILES.replace('["**"]', '["**"], checks: [{run: "true"}]').replace("tasks:", "packages: [dummy]\ntasks:")
    text = text.replace(
        "tasks:", "authority: plan\ntasks:\n  plan: {agent: a, description: Plan, schema: {type: object}}"
    )
    script = {"plan": [{"packages": ["dummy"]}], "code": [file("a.py", "A = 1")]}
    with socket.socket() as refusing, ScriptedEndpoint(script) as endpoint:
        refusing.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        variables = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": index,
            "PIP_RETRIES": "1",
            "CREW_CACHE": str(tmp_path / "cache"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        ended = start(endpoint, text)
        assert ended.code == 4 and "package index" in ended.out, ended.out
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
        follow(paste, ended)


@pytest.mark.parametrize(("typed", "told"), [("In German", "In German"), ("", "leaves it to you")])
def test_on_a_terminal_a_question_is_answered_there_and_needs_no_command(typed, told):
    keyboard, terminal = pty.openpty()
    Path("crew.yaml").write_text(ONE.replace('{request}"', '{request}", may_ask_user: true'))
    with ScriptedEndpoint({"say": [tool_call("ask_user", question="Which tongue?"), "Hi"]}) as endpoint:
        words = ["kickoff", "hi", "--crew", "crew.yaml", "--base-url", endpoint.url, "--model", "m"]
        with subprocess.Popen(
            [sys.executable, "-m", "crewboard", *words], stdin=terminal, stdout=terminal, stderr=terminal
        ) as run:
            os.close(terminal)
            screen = b""
            while b"Enter, to leave it" not in screen:
                screen += os.read(keyboard, 4096)
            os.write(keyboard, f"{typed}\n".encode())
            with suppress(OSError):
                while os.read(keyboard, 4096):
                    pass
    os.close(keyboard)
    assert (run.returncode, told in endpoint.requests[-1].text) == (0, True)
