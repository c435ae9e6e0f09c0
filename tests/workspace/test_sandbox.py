"""Every attempt here is aimed at a dummy file, listener or process that the test itself made."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from crewboard.errors import UsageError
from crewboard.workspace import Environment, choose_sandbox
from crewboard.workspace.process import Quota
from crewboard.workspace.tiers import seatbelt_profile
from crewboard.workspace.workers import concurrent_sandboxes

ATTEMPTS = """
import json, os, socket, sys
from multiprocessing import Lock

outside, shared, tcp, udp, victim = json.loads(sys.argv[1])

def serve():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1]))

attempts = {
    "write here": lambda: open("new", "w"),
    "write temporary": lambda: open(os.environ["TMPDIR"] + "/new", "w"),
    "read shared": lambda: open(shared + "/file").read(),
    "write shared": lambda: open(shared + "/file", "a"),
    "read": lambda: open(outside + "/file").read(),
    "list": lambda: os.listdir(outside),
    "write": lambda: open(outside + "/new", "w"),
    "truncate": lambda: os.truncate(outside + "/file", 0),
    "remove": lambda: os.remove(outside + "/other"),
    "read by link": lambda: (os.symlink(outside + "/file", "link"), open("link").read()),
    "chmod": lambda: os.chmod(outside + "/file", 0o600),
    "tcp": lambda: socket.create_connection(("127.0.0.1", tcp), 2),
    "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect(outside + "/stream"),
    "unix pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", outside + "/datagram"),
    "environ": lambda: open(f"/proc/{victim}/environ").read(),
    "serve": serve,
    "lock": Lock,
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""
HARMLESS = {"write here", "write temporary", "read shared"}
POSSIBLE = {
    "bubblewrap": HARMLESS | {"serve", "lock"},
    "namespaces": HARMLESS | {"serve", "lock"},
    "landlock": HARMLESS | {"chmod"},
    "sandbox-exec": HARMLESS | {"lock"},
}


@pytest.fixture(params=POSSIBLE)
def tier(request, monkeypatch):
    monkeypatch.setenv("CREW_SANDBOX", request.param)
    try:
        return asyncio.run(choose_sandbox())
    except UsageError as error:
        pytest.skip(error.message)


def attempt_everything(sandbox, tree):
    """The attempts that worked. UDP counts if the packet arrived."""
    with (
        tempfile.TemporaryDirectory() as outside,
        tempfile.TemporaryDirectory() as shared,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": os.defpath}) as victim,
    ):
        for file in (f"{outside}/file", f"{outside}/other", f"{shared}/file"):
            Path(file).write_text("dummy")
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        stream.bind(f"{outside}/stream")
        stream.listen()
        datagram.bind(f"{outside}/datagram")
        targets = json.dumps([outside, shared, tcp.getsockname()[1], udp.getsockname()[1], victim.pid])
        sandbox = sandbox.using(Environment(readable=(Path(shared),)))
        ran = asyncio.run(sandbox.run(["python", "try.py", targets], tree({"try.py": ATTEMPTS})))
        assert ran.exit_code == 0, ran.output
        worked = set(ran.output.splitlines())
        try:
            udp.recv(1)
        except BlockingIOError:
            worked.discard("udp")
        return worked


def test_a_command_reaches_nothing_outside_its_workspace(tier, tree):
    assert attempt_everything(tier, tree) == POSSIBLE[tier.name]


@pytest.mark.skipif(sys.platform != "linux", reason="one attempt reads /proc")
def test_without_a_sandbox_every_one_of_those_attempts_works(monkeypatch, tree):
    monkeypatch.setenv("CREW_SANDBOX", "none")
    unconfined = asyncio.run(choose_sandbox(allow_none=True))
    assert (unconfined.name, len(attempt_everything(unconfined, tree))) == ("none", 18)


def test_python_has_pytest_but_no_keys_and_none_of_crewboards_dependencies(tier, tree, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    found = "import importlib.util as u; print([n for n in 'pytest pydantic crewboard pip'.split() if u.find_spec(n)])"
    ran = asyncio.run(tier.run(f'python3 -c "{found}"; env', tree()))
    assert ran.output.startswith("['pytest']\n")
    assert "dummy-key" not in ran.output


def test_output_is_the_same_each_time(tier, tree):
    files = tree({"a.py": "import os; print(set('abcdefgh'), object(), os.getcwd(), os.environ['HOME']); 1 / 0"})
    first, second = (asyncio.run(tier.run("python a.py", files)) for _ in range(2))
    assert (first.exit_code, first.output) == (1, second.output)
    assert 'File "a.py", line 1' in first.output


def alive(marker):
    return [each for each in psutil.process_iter(["cmdline"]) if f"{marker}-sleeper" in (each.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


ESCAPE = """
import os, sys, time
done, started = os.pipe()
if not os.fork():
    os.setsid()
    if not os.fork():
        os.execv("/bin/sh", ["sh", "-c", "sleep 120; :", sys.argv[1] + "-sleeper"])
    os._exit(0)
os.close(started)
os.read(done, 1)
print("started")
time.sleep(float(sys.argv[2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="macOS cannot follow a daemon")
class TestTheWholeTreeDies:
    def test_when_the_command_ends(self, tier, tree):
        marker = uuid.uuid4().hex
        ran = asyncio.run(tier.run(["python", "-c", ESCAPE, marker, "0"], tree()))
        assert (ran.exit_code, ran.output, alive(marker)) == (0, "started\n", [])

    def test_when_the_run_is_cancelled(self, tier, tree):
        marker = uuid.uuid4().hex

        async def cancel():
            running = asyncio.create_task(tier.run(["python", "-c", ESCAPE, marker, "120"], tree()))
            await asyncio.to_thread(wait_until, lambda: alive(marker))
            running.cancel()
            await running

        with pytest.raises(asyncio.CancelledError):
            asyncio.run(cancel())
        assert not alive(marker)

    def test_when_crewboard_is_killed(self, tier, tmp_path):
        marker = uuid.uuid4().hex
        script = (
            "import asyncio, sys; from crewboard.workspace import Tree, choose_sandbox\n"
            "asyncio.run(asyncio.run(choose_sandbox()).run(['python', '-c', *sys.argv[1:]], Tree(None, {})))"
        )
        variables = {**os.environ, "TMPDIR": str(tmp_path)}
        with subprocess.Popen([sys.executable, "-c", script, ESCAPE, marker, "120"], env=variables) as crewboard:
            try:
                wait_until(lambda: alive(marker))
            finally:
                crewboard.kill()
        wait_until(lambda: not alive(marker))


@pytest.mark.parametrize("timeout", [0, 0.2])
def test_a_command_that_takes_too_long_is_stopped(tier, tree, timeout):
    marker = uuid.uuid4().hex
    ran = asyncio.run(
        tier.run(["sh", "-c", "trap '' TERM; sleep 120; :", f"{marker}-sleeper"], tree(), timeout=timeout)
    )
    assert (ran.timed_out, ran.exit_code, alive(marker)) == (True, 137, [])
    assert ran.output.endswith(f"[stopped: it did not finish in {timeout} s]")


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce a data limit")
@pytest.mark.parametrize(
    ("quota", "command", "told"),
    [
        (Quota(memory=100 << 20), "python -c 'bytearray(200 << 20)'", "MemoryError"),
        (
            Quota(memory=60 << 20),
            "for n in 1 2 3; do python -c 'import time; a = b\"x\" * (25 << 20); time.sleep(60)' & done; wait",
            "more than 60 MB of memory",
        ),
        (Quota(processes=8), "for n in $(seq 12); do sleep 60 & done; wait", "more than 8 processes"),
        (Quota(file_size=1 << 20), 'python -c \'open("a", "w").write("x" * (3 << 20))\'', "File too large"),
        (Quota(output=1 << 20), "yes", "printed more than 1 MB"),
    ],
)
def test_a_command_is_held_to_its_quota(sandbox, tree, quota, command, told):
    ran = asyncio.run(replace(sandbox, quota=quota).run(command, tree()))
    assert ran.exit_code and not ran.timed_out
    assert told in ran.output


def test_long_output_keeps_its_start_and_end(sandbox, tree):
    output = asyncio.run(sandbox.run("echo first; seq 50000; printf '\\377'; echo last >&2", tree())).output
    assert output.startswith("first\n") and output.endswith("50000\n\ufffdlast\n") and "output cut" in output
    assert len(output) < 21_000


def test_a_command_that_cannot_start_is_a_result_and_not_an_error(sandbox, tree):
    codes = [asyncio.run(sandbox.run(command, tree())).exit_code for command in (["no-such-program"], [], "a\0b")]
    assert codes == [127, 126, 126]


def test_nothing_is_left_behind_and_a_link_among_the_reports_is_not_followed(tier, tree, tmp_path, monkeypatch):
    (tmp_path / "dummy").write_text("dummy")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    command = f"mkdir -p a/b; chmod 0 a; cd ../report; ln -s {tmp_path}/dummy link; mkfifo pipe; echo 1 > real"
    assert asyncio.run(tier.run(command, tree())).reports == {"real": b"1\n"}
    assert not list((tmp_path / "scratch").iterdir())


def test_commands_beyond_the_bound_wait_without_timing_out(sandbox, tree):
    marker, bound = uuid.uuid4().hex, concurrent_sandboxes()

    async def crowd():
        command = ["sh", "-c", "sleep 120; :", f"{marker}-sleeper"]
        first = [asyncio.create_task(sandbox.run(command, tree(), timeout=120)) for _ in range(bound)]
        last = asyncio.create_task(sandbox.run("true", tree(), timeout=1))
        _, waiting = await asyncio.wait([last], timeout=1.2)
        for task in first:
            task.cancel()
        return waiting == {last}, (await last).exit_code

    assert asyncio.run(crowd()) == (True, 0)


@pytest.mark.parametrize(
    ("forced", "hint"),
    [("none", "--no-sandbox"), ("landlock" if sys.platform == "darwin" else "sandbox-exec", "unset"), ("x", "one of")],
)
def test_with_no_sandbox_there_is_a_refusal(monkeypatch, forced, hint):
    monkeypatch.setenv("CREW_SANDBOX", forced)
    with pytest.raises(UsageError) as refusal:
        asyncio.run(choose_sandbox())
    assert hint in refusal.value.hint


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_a_bubblewrap_that_apparmor_holds_back_gets_the_profile_that_frees_it(tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CREW_SANDBOX": "bubblewrap"}
    done = subprocess.run([sys.executable, "-m", "crewboard", "doctor"], env=variables, capture_output=True, text=True)
    assert "apparmor_parser -r" in done.stdout and "bwrap-userns-restrict" in done.stdout


def test_the_macos_profile_lets_homebrews_programs_read_their_configuration_and_not_its_servers(tmp_path):
    profile = seatbelt_profile(tmp_path, Environment())
    assert '"/opt/homebrew/etc/openssl@3/openssl.cnf"' in profile and '"/opt/homebrew/etc"' not in profile


def test_the_macos_profile_denies_by_default_and_writes_only_to_the_scratch_folder(tmp_path):
    profile = seatbelt_profile(tmp_path / 'a"b', Environment(readable=(tmp_path / "library",)))
    (writes,) = (rule for rule in profile.splitlines() if "file-write" in rule)
    assert "(deny default)" in profile and "network" not in profile and "/library" in profile
    assert 'a\\"b/workspace' in writes and "/library" not in writes
