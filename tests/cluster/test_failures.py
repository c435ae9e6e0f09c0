import json
import re
import signal
import subprocess
import threading
from collections import Counter

import pytest

from crewboard.board.messages import Ended, ModelCall
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint

from .conftest import CREW, crew, until
from .postgres import PASSWORD

pytestmark = pytest.mark.database

TWO_STEPS = """
name: two-steps
agents:
  writer: {role: Writer, goal: Write}
tasks:
  draft: {agent: writer, description: "Draft {request}", output_file: draft.md}
  final: {agent: writer, description: "Finish {request}", output_file: final.md}
"""


def order(request):
    return re.search(r"order-\d+", request.text)[0]


class Model:
    """Answers a first step at once, and holds each second one until the worker that asked is let through."""

    def __init__(self):
        self.held, self._gates = [], {}

    def gate(self, key):
        return self._gates.setdefault(f"Bearer {key}", threading.Event())

    def __call__(self, request):
        if request.task == "final":
            self.held.append(request)
            self._gates.setdefault(request.headers["authorization"], threading.Event()).wait(180)
        return f"{request.task} of {order(request)} with {request.headers['authorization'][-7:]}"

    def holding(self, worker):
        return {order(request) for request in self.held if worker.sent(request)}


def test_sixty_runs_finish_exactly_once_despite_a_kill_a_freeze_and_a_restart(postgres, workers, crew_file, tmp_path):
    url, model = postgres.new_database(), Model()
    (tmp_path / "orders.txt").write_text("".join(f"order-{number}\n" for number in range(60)))
    with ScriptedEndpoint({"*": model}) as endpoint:
        flags = ("--model", endpoint.model, "--base-url", endpoint.url, "--concurrency", "4", "--lease", "4s")
        killed, frozen, sound = everyone = [workers(url, *flags) for _ in range(3)]
        for worker in everyone:
            worker.ready()
        command = ["batch", tmp_path / "orders.txt", "--crew", crew_file(TWO_STEPS), "--db", url, "--json"]
        with (tmp_path / "told").open("w") as told:
            batch = subprocess.Popen([*CREW, *command, "--out", tmp_path / "out"], stdout=told, stderr=subprocess.PIPE)
        try:
            until(lambda: all(len(model.holding(worker)) == 4 for worker in everyone))
            orphans = model.holding(killed) | model.holding(frozen)
            killed.end()
            frozen.process.send_signal(signal.SIGSTOP)
            model.gate(frozen.key).set()  # It will wake to find its replies waiting.
            until(lambda: len(sound.told("requeued")) == 8)

            # Four replies arrive while there is nowhere to record them.
            postgres.crash()
            model.gate(sound.key).set()
            until(lambda: sound.told("outage"))
            postgres.start()

            until(lambda: orphans <= model.holding(sound))
            frozen.process.send_signal(signal.SIGCONT)
            until(lambda: len(frozen.told("lost")) == 4)
            errors = batch.communicate(timeout=180)[1].decode()
        finally:
            batch.kill()
            model.gate(killed.key).set()

    *runs, total = map(json.loads, (tmp_path / "told").read_text().splitlines())
    assert (batch.returncode, total["accepted"], len(runs)) == (0, 60, 60), errors
    asked = Counter((request.task, order(request)) for request in endpoint.requests)
    assert len(asked) == 120
    assert {call: times for call, times in asked.items() if times > 1} == {("final", each): 2 for each in orphans}
    for run in runs:
        folder = tmp_path / "out" / run["id"]
        board, final = open_board(folder), (folder / "artifacts" / "final.md").read_text()
        assert [ended.status for ended in board.all(Ended)] == ["accepted"]
        assert [call.task for call in board.all(ModelCall)] == ["draft", "final"]
        assert final.startswith(f"final of {run['request']} ")
        assert (folder / "artifacts" / "draft.md").read_text().startswith(f"draft of {run['request']} ")
        assert run["request"] not in orphans or final.strip().endswith(sound.folder.name)
    finished = [event["run"] for worker in everyone for event in worker.told("accepted")]
    assert len(finished) == len(set(finished)) == 60
    assert frozen.told("accepted"), "a worker that wakes should go back to work"
    until(lambda: postgres.query(url, "SELECT DISTINCT status FROM dbos.workflow_status") == [("SUCCESS",)])

    stored = postgres.query(
        url,
        "SELECT e.body, r::text, encode(log, 'escape') FROM crewboard.entries e JOIN crewboard.runs r ON r.id = run",
    )
    said = [errors, *((worker.folder / "stderr").read_text() + str(worker.events) for worker in everyone)]
    for secret in (PASSWORD, "key-of-"):
        assert secret not in str(stored) + str(said)

    again = crew(*command, "--out", tmp_path / "elsewhere")
    assert json.loads(again.stdout.splitlines()[-1])["skipped"] == 60
    assert len(list((tmp_path / "elsewhere").glob("*/artifacts/final.md"))) == 60
    for worker in everyone:
        worker.end()


def test_sigterm_lets_runs_finish_and_a_second_one_hands_them_back(postgres, workers, crew_file, tmp_path):
    url, model = postgres.new_database(), Model()
    (tmp_path / "orders.txt").write_text("order-0\norder-1\norder-2\n")
    command = ["batch", tmp_path / "orders.txt", "--crew", crew_file(TWO_STEPS), "--db", url, "--detach"]
    submitted = crew(*command)
    assert "no worker is up" in submitted.stderr
    with ScriptedEndpoint({"*": model}) as endpoint:
        flags = ("--model", endpoint.model, "--base-url", endpoint.url, "--concurrency", "1")
        patient, hurried = workers(url, *flags), workers(url, *flags)
        until(lambda: model.holding(patient) and model.holding(hurried))
        for worker in (patient, hurried):
            worker.process.terminate()
            until(lambda worker=worker: worker.told("draining"))
        hurried.process.terminate()
        assert hurried.process.wait(60) == 0
        model.gate(patient.key).set()
        assert patient.process.wait(60) == 0
        model.gate(hurried.key).set()

    states = dict(postgres.query(url, "SELECT id, state FROM crewboard.runs"))
    (done,), (back,) = patient.told("accepted"), hurried.told("requeued")
    assert len(patient.told("took")) == 1
    assert states == dict.fromkeys(submitted.stdout.split(), "queued") | {done["run"]: "stopped"}
    kinds = postgres.query(url, f"SELECT body::json->>'kind' FROM crewboard.entries WHERE run = '{back['run']}'")
    assert kinds.count(("call",)) == 1
    assert ("ended",) not in kinds
    assert postgres.query(url, "SELECT id FROM crewboard.workers") == []
