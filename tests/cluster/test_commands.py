"""The commands, against one database and one worker."""

import json
import shlex
import signal
import subprocess
import threading
from types import SimpleNamespace

import httpx
import pytest

from crewboard.testing import ScriptedEndpoint, tool_call

from .. import repo_script, software_script
from .conftest import CREW, crew, lines, until
from .postgres import PASSWORD

pytestmark = pytest.mark.database

WRITER = "agents: {writer: {role: Writer, goal: Write%s}}\ntasks:\n"
ONE_STEP = WRITER % "" + "  say: {agent: writer, description: 'Say {request}'}\n"
TWO_STEPS = ONE_STEP + "  again: {agent: writer, description: Say it again}\n"
WITH_TOOL = WRITER % ", tools: [stamp]" + "  use: {agent: writer, description: Use the tool}\n"
STAMP = '''
from pathlib import Path

from crewboard import tool

Path(__file__).parent.with_name("imported").touch()


@tool
def stamp() -> str:
    """Stamp it."""
    return "stamped"
'''


def crew_with_tool(folder):
    (folder / "tools").mkdir()
    (folder / "tools" / "stamp.py").write_text(STAMP)
    (folder / "crew.yaml").write_text(WITH_TOOL)
    return folder / "crew.yaml"


@pytest.fixture(scope="module")
def cluster(postgres, workers, tmp_path_factory):
    url, go_on = postgres.new_database(), threading.Event()

    def say(request):
        if "slowly" in request.text:
            go_on.wait(120)
        return "said"

    script = software_script.script() | {"*": say, "use": [tool_call("stamp"), "used"], "edit": say}
    talk = []
    script["talk"] = lambda request: talk[-1](request)
    trusted = crew_with_tool(tmp_path_factory.mktemp("trusted"))
    with ScriptedEndpoint(script, strict=False) as endpoint:
        flags = ("--model", endpoint.model, "--base-url", endpoint.url, "--trust-crew", trusted, "--lease", "5s")
        worker = workers(url, *flags).ready()
        yield SimpleNamespace(
            db=("--db", url), endpoint=endpoint, worker=worker, trusted=trusted, go_on=go_on, talk=talk
        )
        go_on.set()
        worker.end()


def test_the_main_job_runs_on_a_worker_and_is_reviewed_from_anywhere(cluster, tmp_path):
    *messages, record = lines(crew("kickoff", "build login module", *cluster.db, "--json", "--out", tmp_path / "here"))
    run = record["id"]
    assert (record["status"], record["tests"]["failed"]) == ("accepted", 0)
    assert [message["id"] for message in messages] == list(range(1, record["messages"] + 1))
    assert all(map(cluster.worker.sent, cluster.endpoint.requests))

    assert record in lines(crew("runs", *cluster.db, "--json"))
    shown = crew("show", "login", *cluster.db).stdout
    assert "Accepted" in shown
    assert PASSWORD not in shown
    assert shlex.split(shown.splitlines()[-1])[2:4] == ["fetch", "--db"]
    assert lines(crew("log", run, *cluster.db, "--json", "--follow")) == messages
    with subprocess.Popen([*CREW, "view", run, *cluster.db, "--json"], stdout=subprocess.PIPE) as viewer:
        try:
            page = httpx.get(json.loads(viewer.stdout.readline())["url"], trust_env=False, timeout=60).text
        finally:
            viewer.kill()
    assert "login.py" in page

    crew("fetch", run, *cluster.db, "--out", tmp_path / "there")
    for folder in (tmp_path / "here" / run, tmp_path / "there" / run):
        assert json.loads((folder / "run.json").read_text()) == record
        assert "class Accounts" in (folder / "artifacts" / "login.py").read_text()
        assert "model call" in (folder / "run.log").read_text()
    crew("apply", run, "--out", tmp_path / "there", "--to", tmp_path / "project")
    assert (tmp_path / "project" / "login.py").is_file()


def test_a_change_is_verified_on_a_worker(cluster, tmp_path):
    shop = repo_script.make_repo(tmp_path / "shop", repo_script.SHOP)
    (shop / "cart.py").write_text(repo_script.CART + repo_script.MEAN)
    words = ("verify", "--no-model", "--repo", shop, *cluster.db, "--json", "--out", tmp_path / "out")
    assert lines(crew(*words, code=5))[-1]["status"] == "unproven"
    (shop / "tests/test_mean.py").write_text(repo_script.MEAN_TEST)
    record = lines(crew(*words))[-1]
    assert (record["status"], record["change"]) == ("accepted", ["cart.py", "tests/test_mean.py"])
    assert "proven by test_mean" in (tmp_path / "out" / record["id"] / "SUMMARY.md").read_text()


def test_a_run_at_its_limit_resumes_with_a_higher_one(cluster, crew_file):
    before = len(cluster.endpoint.requests)
    paused = crew("kickoff", "twice", "--crew", crew_file(TWO_STEPS), "--max-calls", 1, *cluster.db, code=4)
    assert "crew resume --db " in paused.stdout
    assert PASSWORD not in paused.stdout + paused.stderr
    crew("resume", *cluster.db, code=4)
    assert lines(crew("resume", "--max-calls", 2, *cluster.db, "--json"))[-1]["status"] == "accepted"
    assert [request.task for request in cluster.endpoint.requests[before:]] == ["say", "again"]


def test_a_message_reaches_a_run_on_a_worker_and_one_that_is_paused(cluster, crew_file):
    def tell_it(request):
        if "in verse" not in request.text:
            crew("say", "in verse", *cluster.db)
        return "said"

    cluster.talk.append(tell_it)
    crew(
        "kickoff",
        "listen",
        "--crew",
        crew_file(TWO_STEPS.replace("  say:", "  talk:")),
        "--max-calls",
        2,
        *cluster.db,
        code=4,
    )
    assert "crew resume --db " in crew("say", "and briefly", "--to", "writer", *cluster.db).stdout
    record = lines(crew("resume", "--max-calls", 9, *cluster.db, "--json"))[-1]
    assert record["status"] == "accepted"
    assert all(words in cluster.endpoint.requests[-1].text for words in ("in verse", "and briefly"))
    assert "crew revise" in crew("say", "too late", *cluster.db, code=2).stderr


def test_a_run_waits_for_approval_without_a_worker(cluster, crew_file, monkeypatch):
    monkeypatch.setenv("CREW_DB", cluster.db[1])
    file = crew_file(WRITER % "" + "  say: {agent: writer, description: 'Say {request}', approval: true}\n")
    assert lines(crew("kickoff", "please", "--crew", file, "--json", code=4))[-1]["questions"]
    assert "not one of the choices" in crew("answer", "perhaps", code=2).stderr
    assert lines(crew("approve", "--json"))[-1]["status"] == "accepted"
    assert "waits for no approval" in crew("approve", code=2).stderr


def test_ctrl_c_pauses_the_run_on_its_worker(cluster, crew_file):
    command = [*CREW, "kickoff", "slowly", "--crew", crew_file(ONE_STEP), *cluster.db, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as submitter:
        until(lambda: any("slowly" in request.text for request in cluster.endpoint.requests))
        assert cluster.worker.events[-1]["run"] in crew("runs", *cluster.db).stdout
        submitter.send_signal(signal.SIGINT)
        record = json.loads(submitter.communicate(timeout=60)[0].splitlines()[-1])
    assert (submitter.returncode, record["status"], record["reason"]) == (130, "paused", "interrupted")
    cluster.go_on.set()
    crew("resume", record["id"], *cluster.db)


def test_only_the_worker_can_trust_a_crew(cluster, tmp_path):
    refused = crew("kickoff", "--crew", crew_with_tool(tmp_path), "--trust", *cluster.db, "--json", code=4)
    assert "does not trust" in lines(refused)[-1]["reason"]
    assert not (tmp_path / "imported").exists()

    crew("kickoff", "--crew", cluster.trusted, *cluster.db)
    assert "stamped" in cluster.endpoint.requests[-1].text
    assert cluster.trusted.with_name("imported").exists()


def test_a_crew_cannot_read_the_workers_documents_untrusted(cluster, crew_file, tmp_path):
    (tmp_path / "notes.md").write_text("private")
    file = crew_file(WRITER % ", knowledge: [notes.md]" + "  say: {agent: writer, description: Say it}\n")
    assert "notes.md" in lines(crew("kickoff", "--crew", file, *cluster.db, "--json", code=4))[-1]["reason"]


def test_an_address_of_the_submitters_choosing_gets_nobodys_key(cluster, crew_file, monkeypatch):
    monkeypatch.setenv("CREW_API_KEY", "the-submitters-key")
    with ScriptedEndpoint({"say": ["said"]}) as other:
        crew("kickoff", "x", "--crew", crew_file(ONE_STEP), "--base-url", other.url, *cluster.db)
    assert "authorization" not in other.requests[0].headers


def test_a_repository_travels_with_its_run(cluster, crew_file, tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo" / "given.txt").write_text("given\n")
    task = "  edit: {agent: writer, description: Edit, output_file: new.txt, checks: [{run: grep given given.txt}]}\n"
    record = lines(
        crew("kickoff", "--crew", crew_file(WRITER % "" + task), "--repo", tmp_path / "repo", *cluster.db, "--json")
    )
    assert (record[-1]["status"], record[-1]["checked"]) == ("accepted", True)
    assert "+said" in crew("diff").stdout


def test_a_folder_that_went_on_locally_is_not_overwritten(cluster, crew_file):
    run = lines(
        crew("kickoff", "fork", "--crew", crew_file(ONE_STEP), "--max-calls", 0, *cluster.db, "--json", code=4)
    )[-1]
    crew("resume", "--max-calls", 1)
    assert "resumed on this machine" in crew("fetch", run["id"], *cluster.db, code=1).stderr


def test_a_batch_goes_on_with_its_paused_runs_so_many_at_a_time(cluster, crew_file, tmp_path):
    (tmp_path / "orders").write_text("first\nsecond\n")
    command = ["batch", tmp_path / "orders", "--crew", crew_file(TWO_STEPS), *cluster.db, "--json"]
    requests, events = len(cluster.endpoint.requests), len(cluster.worker.events)
    *paused, _ = lines(crew(*command, "--max-calls", 1, "--concurrency", 1, code=4))
    assert [event["event"] for event in cluster.worker.events[events:]] == ["took", "paused"] * 2
    *accepted, _ = lines(crew(*command, "--max-calls", 2))
    assert {run["id"] for run in accepted} == {run["id"] for run in paused}
    assert len(cluster.endpoint.requests) == requests + 4


def test_a_detached_run_is_followed_by_its_id(cluster, crew_file):
    run = crew("kickoff", "alone", "--crew", crew_file(ONE_STEP), *cluster.db, "--detach").stdout.strip()
    assert lines(crew("log", run, *cluster.db, "--follow", "--json"))[-1]["status"] == "accepted"


def test_a_batch_refuses_what_workers_cannot_share(cluster, tmp_path):
    (tmp_path / "orders").write_text("one\n")
    assert "no total budget" in crew("batch", tmp_path / "orders", "--total-cost", 1, *cluster.db, code=2).stderr


def test_a_wrong_password_and_an_empty_database_are_told_plainly(postgres):
    url = postgres.new_database()
    assert "there are no runs" in crew("show", "--db", url, code=2).stderr
    told = crew("worker", "--db", url.replace(PASSWORD, "wrong-horse"), code=1).stderr
    assert "authentication failed" in told
    assert "wrong-horse" not in told
