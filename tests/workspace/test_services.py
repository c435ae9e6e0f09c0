"""A project's services run beside each command."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest

from crewboard.errors import Pause

POSTGRES = """
[project]
variables = {PGHOST = "127.0.0.1", PGUSER = "postgres"}

[project.services.postgres]
start = 'initdb -N -U postgres "$CREW_SERVICE" && postgres -F -D "$CREW_SERVICE" -k "" -h 127.0.0.1'
ready = "pg_isready"
"""


@pytest.fixture
def serving(folder, opened):
    def open_project(settings):
        project = opened(folder({"crewboard.toml": settings}))
        if not project.sandbox.tier.has_sockets or project.sandbox.name == "none":
            pytest.skip("needs a sandbox with a network of its own")
        return project

    return open_project


def service(start, ready, timeout=30):
    return f"[project.services.web]\nstart = '{start}'\nready = '{ready}'\ntimeout = {timeout}"


def test_a_command_waits_for_its_services_and_that_is_not_its_time(serving):
    project = serving(service("echo noise; sleep 1.2; touch $HOME/up; sleep 60", "test -e $HOME/up"))
    ran = asyncio.run(project.sandbox.run("ls $HOME/up >/dev/null && echo served; exit 3", project.tree, timeout=1))
    assert (ran.exit_code, ran.output) == (3, "served\n")


@pytest.mark.parametrize(
    ("start", "timeout", "cause"),
    [
        ("echo no such port; exit 7", 30, "web exited with code 7: no such port"),
        ("sleep 60", 0.2, "not ready in 0.2 s"),
    ],
)
def test_a_service_that_does_not_come_up_pauses_the_run_with_the_cause(serving, start, timeout, cause):
    with pytest.raises(Pause, match=cause):
        serving(service(start, "false", timeout)).run("true")


def test_a_sandbox_without_sockets_says_that_it_cannot_have_services(folder, opened, monkeypatch):
    monkeypatch.setenv("CREW_SANDBOX", "landlock")
    project = opened(folder({"crewboard.toml": service("true", "true")}))
    if project.sandbox.name != "landlock":
        pytest.skip("needs Landlock")
    with pytest.raises(Pause, match="allows no sockets"):
        project.run("true")


@pytest.mark.database
@pytest.mark.parametrize("tier", ["bubblewrap", "namespaces"])
def test_each_command_gets_a_new_postgresql(serving, monkeypatch, tier):
    debian = [str(folder) for folder in Path("/usr/lib/postgresql").glob("*/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([*debian, os.environ["PATH"]]))
    monkeypatch.setenv("CREW_SANDBOX", tier)
    if not shutil.which("initdb"):
        pytest.skip("PostgreSQL is not installed")
    project = serving(POSTGRES)
    query = "psql -qAt -c 'create table t as select 6 * 7 as n' -c 'select n from t'"
    assert [project.output(query) for _ in range(2)] == ["42\n", "42\n"]
