"""crew runs, show, log and view."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from filelock import FileLock

from crewboard.board import messages as m

from ..report import stage
from ..report.commands import crew, crew_process

OUT = Path("crew-output")


def test_runs_lists_each_run_and_survives_a_damaged_one():
    done, draft = stage.accepted(OUT), stage.rejected(OUT)
    (OUT / "20260103-broken").mkdir()
    (OUT / "20260103-broken/journal.sqlite").write_text("not a database")
    rows = [line.split()[:3] for line in crew("runs").out.splitlines()[1:]]
    assert rows == [
        [done.folder.name, "accepted", "3/3"],
        [draft.folder.name, "rejected", "2/3"],
        ["20260103-broken", "unreadable", "-"],
    ]
    assert crew("runs", "--json").lines[:2] == [done.record, draft.record]
    assert [line["status"] for line in crew("runs", "--json", "-n", 2).lines] == ["rejected", "error"]


def test_with_no_runs_the_list_is_empty_and_show_says_what_to_do():
    assert (crew("runs").code, crew("runs", "--json").out) == (0, "")
    refused = crew("show")
    assert (refused.code, "hint: start one with: crew kickoff" in refused.err) == (2, True)


@pytest.mark.parametrize("source", ["environment", ".env", "crewboard.toml", "settings.toml"])
def test_the_out_setting_is_honoured(monkeypatch, source):
    run = stage.Stage("elsewhere")
    if source == "environment":
        monkeypatch.setenv("CREW_OUT", "elsewhere")
    else:
        Path(source).write_text("CREW_OUT=elsewhere" if source == ".env" else 'out = "elsewhere"')
    assert run.folder.name in crew("runs").out


def test_listing_and_showing_finished_runs_imports_nothing_heavy():
    stage.accepted(OUT)
    script = (
        "import sys; from crewboard.cli import build\n"
        "for command in ('runs', 'show'): build()([command], standalone_mode=False)\n"
        "print({'crewboard.board', 'crewboard.settings', 'jinja2', 'starlette', 'openai', 'crewai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "set()"


def test_show_gives_verdict_tests_files_disputes_cost_folder_and_next_command():
    run = stage.accepted("my runs")
    shown = crew("show", "--out", "my runs").out
    for words in ("Accepted", "3 passed", "login.py", "overruled", "$0.025", f"{run.folder}/artifacts"):
        assert words in shown
    assert f"crew apply '{run.folder.absolute()}' --to {Path.cwd() / 'build-login-module'}" in shown
    assert re.search(r"Assumed +Accounts are kept in memory.\n +A locked account stays locked.", shown)


def test_show_notices_artifacts_that_are_not_as_delivered():
    artifacts = stage.accepted(OUT).folder / "artifacts"
    (artifacts / "__pycache__").mkdir()
    (artifacts / "__pycache__/login.pyc").touch()
    assert crew("show", "--json").lines[0]["altered"] == {}
    (artifacts / "login.py").write_text("edited")
    (artifacts / "tests/test_login.py").rename(artifacts / "extra.py")
    altered = {"login.py": "changed", "tests/test_login.py": "missing", "extra.py": "added"}
    assert crew("show", "--json").lines[0]["altered"] == altered
    assert re.search(r"no longer what was accepted.*\n +changed login.py", crew("show").out)


def test_a_choice_cannot_change_the_command_that_gives_it():
    run = stage.paused(OUT, choices=("a; echo $HOME", "--help")).folder.absolute().as_posix()
    commands = [shlex.split(line[line.index("crew answer") :]) for line in crew("show").out.splitlines()[-2:]]
    assert commands == [
        ["crew", "answer", "--run", run, "a; echo $HOME"],
        ["crew", "answer", "--run", run, "--", "--help"],
    ]


@pytest.mark.parametrize(
    "command", ["runs", "show", "log", "log --full", "diff --stat", "show --json", "log --full --json"]
)
def test_what_a_model_wrote_stays_text(command):
    stage.hostile(OUT, "[red]:smile:[/nothing]\x1b[2J\x9b\x7f\r\u202e")
    printed = crew(*command.split())
    assert (printed.code, "[red]" in printed.out) == (0, True)
    assert not re.search("[\x1b\x9b\x7f\r\u202e😄]", printed.out + printed.err)


def test_log_filters_by_agent_task_kind_and_group():
    run = stage.accepted(OUT)

    def kinds(*options):
        return [line["kind"] for line in crew("log", "--json", *options).lines]

    assert len(kinds()) == len(run.board.messages) == len(crew("log").out.splitlines())
    assert kinds("--agent", "arbiter") == ["call", "evidence", "ruling"]
    assert kinds("--kind", "disputes", "--agent", "dev") == ["response", "response"]
    assert kinds("--kind", "ruling", "--kind", "ended") == ["ruling", "ended"]
    assert kinds("--task", "spec") == ["working", "call", "submission"]


@pytest.mark.parametrize(("option", "given", "meant"), [("--kind", "rulng", "ruling"), ("--agent", "reveiw", "review")])
def test_log_corrects_a_mistyped_name(option, given, meant):
    stage.Stage(OUT)
    refused = crew("log", option, given)
    assert (refused.code, refused.err.splitlines()[-1]) == (2, f"hint: did you mean {meant}?")


def test_only_the_full_log_has_prompts_replies_and_tool_arguments():
    stage.disputed(OUT)
    for options in ([], ["--json"]):
        assert "salted hashes" not in crew("log", *options).out
        assert "salted hashes" in crew("log", "--full", *options).out
    assert all("MAX_FAILURES = 3" in crew("log", "--full", "--kind", kind).out for kind in ("call", "tool"))


def test_log_follows_a_run_until_it_stops():
    run = stage.Stage(OUT)
    with FileLock(run.folder / ".lock") as lock, crew_process("log", "--follow", "--json") as follower:
        assert json.loads(follower.stdout.readline())["kind"] == "started"
        run.post(m.Notice(topic="t", text="later"), m.Ended(status="accepted", reason="done"))
        lock.release()
        assert [json.loads(line)["kind"] for line in follower.stdout] == ["opened", "notice", "ended"]
        assert follower.wait() == 0


def test_view_prints_an_address_on_loopback_and_stops_quietly():
    run = stage.Stage(OUT)
    with crew_process("view", "3fa2") as server:
        address = server.stdout.readline().strip()
        assert re.fullmatch(rf"http://127\.0\.0\.1:\d+/runs/{run.folder.name}\?token=[\w-]{{32}}", address)
        assert "build login module" in httpx.get(address, trust_env=False, timeout=60).text
        server.send_signal(signal.SIGINT)
        assert (server.wait(), "Traceback" in server.stderr.read()) == (0, False)


def test_view_says_when_its_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = crew("view", "--port", taken.getsockname()[1])
    assert (refused.code, "hint: leave out --port" in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("crew und", "undo"),
        ("crew show 2026", "20260102-093000-build-login-module-3fa2"),
        ("crew log --out other 2026", "2026-other"),
        ("crew log --kind rul", "ruling"),
    ],
)
def test_the_shell_completes_commands_runs_and_kinds(typed, offered):
    stage.Stage(OUT), stage.Stage("other", run="2026-other")
    asked = {"_CREW_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert subprocess.check_output([sys.executable, "-m", "crewboard"], env=os.environ | asked, text=True).split() == [
        offered
    ]


def test_stats_are_of_the_finished_runs_and_an_unreadable_one_hides_none():
    for story in (stage.accepted, stage.rejected, stage.paused):
        story(OUT)
    clumsy = stage.Stage(OUT, run="20260103-000000-clumsy")
    clumsy.call("dev", "code", cost=None)
    clumsy.post(*(m.ToolCall(key="k", digest="d", tool="shell", result=result, ok=False) for result in (None, "no")))
    (OUT / "20260104-000000-broken").mkdir()
    (OUT / "20260104-000000-broken/journal.sqlite").write_bytes(b"damaged" * 999)
    (figures,) = crew("runs", "--stats", "--json").lines
    assert figures["statuses"] == {"paused": 2, "accepted": 1, "rejected": 1, "unreadable": 1}
    assert (figures["success_rate"], figures["steps"]) == (0.5, {"mean": 6.5, "median": 5, "p95": 8})
    assert (figures["total_cost"], figures["unpriced_runs"], figures["call_seconds"]["p95"]) == (0.061, 1, 17)
    assert figures["tools"] == {"shell": {"calls": 1, "errors": 1}, "write_file": {"calls": 3, "errors": 0}}
    assert "Tool errors  1 in 4 calls: shell 1 of 1" in crew("runs", "--stats").out
