import re

import pytest
from filelock import FileLock
from starlette.testclient import TestClient

from crewboard.board import messages as m
from crewboard.cli.user_input import speaker_for
from crewboard.report import FolderRuns
from crewboard.report.server import application

from . import stage

TOKEN = "the-right-token"


@pytest.fixture
def client(tmp_path):
    runs = FolderRuns(tmp_path / "out")
    with TestClient(application(runs, speaker_for(runs), TOKEN), base_url="http://127.0.0.1") as client:
        yield client


def get(client, path, **query):
    return client.get(path, params={"token": TOKEN, **query})


@pytest.mark.parametrize("token", [None, "", "wrong", "令牌"])
def test_nothing_is_served_without_the_token(client, tmp_path, token):
    run = stage.Stage(tmp_path / "out").folder.name
    for path in ("/", "/changes", f"/runs/{run}", f"/runs/{run}/changes"):
        refused = client.get(path, params={} if token is None else {"token": token})
        assert (refused.status_code, "login" in refused.text) == (403, False)
        assert "login" in get(client, path).text


def test_another_host_name_is_refused_even_with_the_token(client):
    statuses = [
        client.get(f"/?token={TOKEN}", headers={"Host": host}).status_code for host in ("other.test", "localhost:80")
    ]
    assert statuses == [400, 200]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_the_pages_take_nothing(client, method):
    assert client.request(method, f"/?token={TOKEN}").status_code == 405


def test_only_runs_in_the_folder_are_served(client, tmp_path):
    stage.Stage(tmp_path, run="beside")
    assert {get(client, f"/runs/{name}").status_code for name in ("nothing", "%2e%2e", "..%2fbeside")} == {404}


def test_the_token_is_not_cached_or_passed_on(client):
    headers = get(client, "/").headers
    assert (headers["cache-control"], headers["referrer-policy"], headers.get("set-cookie")) == (
        "no-store",
        "no-referrer",
        None,
    )


def test_changes_bring_only_what_is_new_and_notice_a_killed_run(client, tmp_path):
    run = stage.disputed(tmp_path / "out")
    path, seen = f"/runs/{run.folder.name}/changes", len(run.board.messages)
    with FileLock(run.folder / ".lock"):
        assert get(client, path, after=seen, status="running").status_code == 204
        run.post(m.Notice(topic="t", text="something new"))
        entries = get(client, path, after=seen, status="running").json()["timeline"]["entries"]
        assert [entry["text"] for entry in entries] == ["something new"]
    assert "its process was stopped" in get(client, path, after=seen + 1, status="running").json()["sections"]
    assert get(client, path, after="many").status_code == 400


@pytest.mark.parametrize(
    ("choices", "command"),
    [
        ((), "crew answer --run {} &#39;your answer&#39;"),
        (("yes", "no"), "crew approve {}"),
        (("work", "both"), "crew answer --run {} both"),
    ],
)
def test_a_waiting_question_shows_the_command_that_answers_it(client, tmp_path, choices, command):
    run = stage.paused(tmp_path / "out", choices=choices).folder
    assert command.format(run) in re.sub("</?span>", "", get(client, f"/runs/{run.name}").text)
    assert "Waiting for you" in get(client, "/").text


def test_a_damaged_run_hides_no_other(client, tmp_path):
    stage.Stage(tmp_path / "out")
    (tmp_path / "out/broken").mkdir()
    (tmp_path / "out/broken/journal.sqlite").write_text("not a database")
    assert all(words in get(client, "/").text for words in ("unreadable", "build login module"))
    assert get(client, "/runs/broken").status_code == 503


OWN = {"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}


def speak(client, run, headers=OWN, token=TOKEN, **said):
    return client.post(f"/runs/{run.folder.name}/say", params={"token": token}, headers=headers, json=said)


def test_the_box_posts_a_message_to_a_run_that_has_not_finished(client, tmp_path):
    run, done = stage.disputed(tmp_path / "out"), stage.rejected(tmp_path / "out")
    assert speak(client, run, text="Lock for an hour", to="dev").status_code == 204
    assert [(each.kind, each.to, each.text) for each in run.board.refresh()] == [("say", "dev", "Lock for an hour")]
    refusals = [speak(client, run, text=" "), speak(client, run, text="a", to="nobody"), speak(client, done, text="a")]
    assert [each.status_code for each in refusals] == [409] * 3
    assert "crew revise" in refusals[-1].text
    assert speak(client, run, to="dev").status_code == 400


@pytest.mark.parametrize(
    "request_",
    [
        {"token": "wrong"},
        {"headers": {}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Origin": "http://127.0.0.1:8000"}},
        {"headers": OWN | {"Sec-Fetch-Site": "same-site"}},
        {"headers": OWN | {"Content-Type": "text/plain"}},
        {"headers": {"Origin": "http://other.test", "Host": "other.test"}},
    ],
)
@pytest.mark.parametrize("said", [{"text": "Do otherwise"}, {"text": "yes", "question": 21}])
def test_only_its_own_page_may_speak_or_approve(client, tmp_path, request_, said):
    run = stage.paused(tmp_path / "out", choices=("yes", "no"))
    assert speak(client, run, **request_, **said).status_code in (400, 403)
    assert run.board.refresh() == []


def test_a_page_that_is_out_of_date_approves_no_other_question(client, tmp_path):
    run = stage.paused(tmp_path / "out", choices=("yes", "no"))
    refused = speak(client, run, text="yes", question=run.record["questions"][0]["id"] - 1)
    assert (refused.status_code, run.board.refresh()) == (409, [])
