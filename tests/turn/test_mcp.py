import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from crewboard import Mistake, UsageError
from crewboard.definition.crew import McpServer
from crewboard.errors import Pause
from crewboard.turn import kill_with_parent
from crewboard.turn.mcp import Server, expand

SERVER = str(Path(__file__).with_name("mcp_server.py"))


def caller(server):
    tools = {tool.name: tool for tool in server.tools(server.listing())}
    return lambda tool, **arguments: tools[tool].call(tools[tool].validate(arguments), None)


def ends(pid):
    with suppress(psutil.NoSuchProcess):
        for _ in range(400):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True


def test_a_stdio_server_answers_is_restarted_after_a_crash_and_stops_on_close(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    with closing(Server("shop", McpServer(command=sys.executable, args=(SERVER,), env={"SHOP": "open"}))) as server:
        add = server.tools(server.listing())[0]
        assert (add.description, add.traits.risk, add.traits.group) == ("Add two numbers.", "medium", "shop")
        call = caller(server)
        assert call("add", a=2, b=3) == "5"
        assert (call("env_read", name="SHOP"), call("env_read", name="OPENAI_API_KEY")) == ("open", "unset")
        assert call("picture") == "[image, not shown: image/png]"
        with pytest.raises(Mistake, match="bad arguments: a: 'two' is not of type 'integer'"):
            call("add", a="two", b=3)
        with pytest.raises(Mistake, match="out of stock"):
            call("fail")
        with pytest.raises(ConnectionError, match="went away"):
            call("crash")
        pid = int(call("pid"))
    assert ends(pid) and capfd.readouterr().err == ""
    with pytest.raises(Pause, match="stopped with the run"):
        call("pid")


def test_an_http_server_gets_the_headers_and_its_end_is_a_failed_call():
    with subprocess.Popen([sys.executable, SERVER, "http"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}"
            with pytest.raises(Pause, match="cannot connect to the MCP server lost"):
                Server("lost", McpServer(url=f"{url}/wrong")).listing()
            with closing(Server("shop", McpServer(url=f"{url}/mcp", headers={"X-Team": "blue"}))) as server:
                call = caller(server)
                assert (call("add", a=2, b=3), call("header", name="x-team")) == ("5", "blue")
                process.kill()
                process.wait()
                with pytest.raises(ConnectionError, match="went away"):
                    call("pid")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-server"], "No such file.*no-such-server"),
        ([sys.executable, "-c", "exit('no licence')"], "no licence"),
    ],
)
def test_a_server_that_does_not_start_pauses_the_run_with_its_last_words(command, cause):
    with pytest.raises(Pause, match=f"MCP server shop: .*{cause}"):
        Server("shop", McpServer(command=command[0], args=command[1:])).listing()


def test_a_server_that_ignores_its_input_dies_with_a_parent_that_is_killed():
    stubborn = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    parent = (
        "import os, subprocess, sys;"
        "subprocess.run([sys.executable, '-I', sys.argv[1], str(os.getpid()), *sys.argv[2:]], start_new_session=True)"
    )
    command = [sys.executable, "-c", parent, kill_with_parent.__file__, sys.executable, "-c", stubborn]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.kill()
    assert ends(pid)


def test_variables_are_filled_in_and_only_keys_are_hidden(monkeypatch):
    for name, value in {"SHOP_DIR": "/srv/shop", "SHOP_TOKEN": "t0ken", "SHOP_DB": "db://a:b@c", "PLAIN": "p"}.items():
        monkeypatch.setenv(name, value)
    hidden = []
    args = ("${SHOP_DIR}", "--token=${SHOP_TOKEN}", "${SHOP_DB}", "${SHOP_PORT:-80}", "$SHOP_DIR")
    filled = expand("shop", McpServer(command="x", args=args, headers={"X": "Bearer ${PLAIN}"}), hidden.extend)
    assert filled.args == ("/srv/shop", "--token=t0ken", "db://a:b@c", "80", "$SHOP_DIR")
    assert filled.headers == {"X": "Bearer p"} and hidden == ["t0ken", "db://a:b@c", "p"]
    with pytest.raises(UsageError, match=r"shop needs \$\{SHOP_PORT\}"):
        expand("shop", McpServer(url="${SHOP_PORT}"), hidden.extend)
