"""The commands that drive a run, as processes: exit codes, output, the run's folder, and signals."""

import json
import os
import signal
import socket
import threading
from pathlib import Path

import pytest

from crewboard.testing import Completion, Fault, ScriptedEndpoint

from ..fixtures.launcher import Command, crew, only_run
from ..fixtures.replies import (
    APPROVE,
    CHAIN,
    CONTEST,
    OBJECT,
    ONE,
    REVIEWED,
    always,
    contents,
    resume,
)

RECORDS = {"SPEC.md", "junit.xml", "DECISIONS.md", "report.html", "journal.sqlite", "run.log", "run.json"}


def kickoff(url, text=ONE):
    Path("crew.yaml").write_text(text)
    return ["kickoff", "--crew", "crew.yaml", "--base-url", url, "--model", "scripted"]


def visible(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


def assert_one_clear_line(done, code, words):
    assert done.code == code, done.err
    assert words in done.err
    assert "internal fault" not in done.err


@pytest.mark.parametrize(
    ("review", "flags", "code", "status", "files"),
    [
        (APPROVE, [], 0, "accepted", "artifacts"),
        (OBJECT, ["--max-rounds", 0], 3, "rejected", "draft"),
        (APPROVE, ["--max-calls", 1], 4, "paused", "draft"),
        (Fault(503), [], 4, "paused", "draft"),
    ],
    ids=["accepted", "rejected", "limit", "provider"],
)
def test_the_exit_code_the_last_line_and_the_folder_tell_the_outcome(review, flags, code, status, files):
    with ScriptedEndpoint({"draft": ["你好"], "review": always(review)}) as endpoint:
        done = crew(*kickoff(endpoint.url, REVIEWED), "a greeting", "--json", *flags)
    folder = only_run()
    assert (done.code, done.last["status"], done.last["id"]) == (code, status, folder.name)
    assert done.last == json.loads((folder / "run.json").read_text())
    assert done.last.keys() >= {"format", "reason", "request", "files", "usage", "disputes"}
    assert done.last["usage"]["cost"] is None
    assert visible(folder) == RECORDS | {files}
    assert contents(folder / files) == {"RESULT.md": "你好\n".encode()}


@pytest.mark.parametrize(
    ("argument", "given"),
    [("-", "登录 {x}\r\nmodule\n".encode()), ("@request.txt", "登录 {x}\nmodule".encode("utf-16"))],
    ids=["stdin", "file"],
)
def test_a_request_comes_from_stdin_or_a_file_and_the_result_is_printed(argument, given):
    Path("request.txt").write_bytes(given)
    with ScriptedEndpoint({"say": ["The result"]}) as endpoint:
        done = crew(*kickoff(endpoint.url), argument, stdin=given)
    assert "Answer 登录 {x}\nmodule" in endpoint.requests[0].text
    assert (done.code, "The result" in done.out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" \n"], "request"),
        (["-"], "request"),
        (["@missing.txt"], "missing.txt"),
        (["hi", "--out", "crew.yaml/runs"], "cannot write"),
        (["hi", "--input", "topic"], "KEY=VALUE"),
        (["hi", "--max-calls", "9" * 400], "calls"),
        (["hi", "--max-time", "soon"], "time"),
        (["hi", "--max-cost", "1"], "price"),
        (["hi", "--arbiter", "juge"], "judge"),
        (["hi", "--repo", "missing"], "not a folder"),
        (["hi", "--setup-command", "npm ci"], "--setup-command is for a run on existing code"),
    ],
    ids=lambda value: " ".join(value)[:24] if isinstance(value, list) else "",
)
def test_bad_usage_exits_with_2_calls_no_model_and_leaves_no_run(arguments, words):
    with ScriptedEndpoint({}) as endpoint:
        done = crew(*kickoff(endpoint.url), *arguments, "--json")
    assert_one_clear_line(done, 2, words)
    assert done.last["status"] == "error"
    assert not list(Path().glob("crew-output/*"))


def test_a_dead_endpoint_is_named_before_any_agent_starts_and_the_run_resumes():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = crew(*kickoff(f"http://{address}/v1"), "hi", "--json")
    assert (done.code, done.last["status"]) in [(1, "error"), (4, "paused")]
    assert address in done.last["reason"]
    assert resume(only_run(), {"say": ["Hello"]})[0].status == "accepted"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_leaves_a_run_that_resumes_without_flags_or_the_crew_file(number):
    reached = threading.Event()

    def hang(_):
        reached.set()
        return Completion("Never heard", delay=600)

    with ScriptedEndpoint({"first": ["One"], "second": [hang, "Two"], "third": ["Three"]}) as endpoint:
        command = Command(*kickoff(endpoint.url, CHAIN), "a count", "--json")
        reached.wait(60)
        os.kill(command.pid, number)
        stopped = command.wait()
        if number != signal.SIGKILL:
            assert (stopped.code, stopped.last["status"]) == (130, "paused")
            assert contents(only_run() / "draft") == {"first.md": b"One\n"}
        Path("crew.yaml").unlink()
        done = crew("resume", "--json")
    assert (done.code, len(done.last["files"]), done.last["request"]) == (0, 3, "a count")
    assert visible(only_run()) == RECORDS | {"artifacts"}


def test_with_no_room_even_for_the_first_message_there_is_one_clear_error_and_no_run():
    with ScriptedEndpoint({}) as endpoint:
        full = crew(*kickoff(endpoint.url, CHAIN), "a count", largest_file=8000)
    assert (full.code, "internal fault" in full.err + full.out) == (1, False), full.err
    assert not list(Path().glob("crew-output/*"))


@pytest.mark.parametrize(("room", "paid"), [(300_000, 0), (1_300_000, 1)])
def test_a_full_disk_pauses_before_a_call_is_paid_for(room, paid):
    with ScriptedEndpoint({"*": lambda request: "word " * 30_000}) as endpoint:
        full = crew(*kickoff(endpoint.url, CHAIN), "a count", largest_file=room)
        assert (full.code, "is full" in full.err + full.out, len(endpoint.requests)) == (4, True, paid), full.err
        done = crew("resume", "--json")
    assert (done.code, len(done.last["files"]), done.last["usage"]["calls"]) == (0, 3, len(endpoint.requests))
    assert not list(only_run().glob(".reserve"))


def test_approval_pauses_until_crew_approve_and_a_refusal_goes_back_with_its_reason():
    with ScriptedEndpoint({"say": ["Yo", "Good day"]}) as endpoint:
        paused = crew(*kickoff(endpoint.url, ONE.replace("agent: a,", "agent: a, approval: true,")), "hi", "--json")
        assert (paused.code, "Yo" in paused.last["questions"][0]["text"]) == (4, True)
        assert crew("approve", "--no", "--reason", "Be formal").code == 4
        done = crew("approve", "--json")
    assert "Be formal" in endpoint.requests[1].text
    assert (done.code, done.last["result"]) == (0, "Good day")
    assert_one_clear_line(crew("approve"), 2, "waits for no approval")


@pytest.mark.long
def test_the_user_rules_on_a_dispute_with_crew_answer_and_the_run_replays():
    with ScriptedEndpoint({"draft": ["No", CONTEST], "review": [OBJECT]}) as endpoint:
        assert crew(*kickoff(endpoint.url, REVIEWED), "hi", "--arbiter", "human").code == 4
        assert_one_clear_line(crew("answer", "perhaps"), 2, "choices")
        done = crew("answer", "objection: short is fine", "--json")
    (dispute,) = done.last["disputes"]
    assert (done.code, dispute["at_fault"], dispute["reason"]) == (0, "objection", "short is fine")
    replayed = crew("replay", "--json")
    assert (replayed.code, replayed.last["same"]) == (0, True)


def test_crew_revise_starts_a_run_that_knows_the_earlier_one():
    with ScriptedEndpoint({"say": ["Roses are red", "Roses are blue"]}) as endpoint:
        first = crew(*kickoff(endpoint.url), "a poem", "--json")
        second = crew("revise", "make them blue", "--json")
    assert all(text in endpoint.requests[1].text for text in ("a poem", "Roses are red", "make them blue"))
    assert (second.code, second.last["parent"], second.last["result"]) == (0, first.last["id"], "Roses are blue")
