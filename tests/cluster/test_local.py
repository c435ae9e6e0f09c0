"""What holds without a database."""

import subprocess
import sys

import pytest

from crewboard.errors import UsageError
from crewboard.testing import ScriptedEndpoint

from ..report.commands import crew

LOCAL_RUN = """
import sys
import crewboard, crewboard.api.batch, crewboard.cli
crewboard.cli.build()
result = crewboard.kickoff("x", crew=sys.argv[1], model="scripted", base_url=sys.argv[2])
print(result.status, *(name for name in sys.modules if name.startswith(("dbos", "psycopg", "crewboard.cluster"))))
"""


@pytest.fixture
def address():
    return pytest.importorskip("crewboard.cluster.database", exc_type=ImportError).Address


@pytest.mark.long
def test_a_local_run_imports_nothing_of_the_cluster(crew_file):
    file = crew_file("agents: {a: {role: Writer, goal: Write}}\ntasks: {say: {agent: a, description: '{request}'}}")
    with ScriptedEndpoint({"say": ["hello"]}) as endpoint:
        ran = subprocess.run([sys.executable, "-c", LOCAL_RUN, file, endpoint.url], capture_output=True, text=True)
    assert ran.stdout.split() == ["accepted"], ran.stderr


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:s3cret@db.example:6432/crew", "postgresql://ann@db.example:6432/crew"),
        ("postgres://db.example/crew?password=s3cret&sslmode=require", "postgresql://db.example/crew?sslmode=require"),
        ("postgresql://ann:s3cret@/crew?host=/run/pg", "postgresql://ann@/crew?host=/run/pg"),
    ],
)
def test_an_address_is_shown_without_its_password(address, url, shown):
    assert str(address(url)) == shown == str(address(shown))
    assert address(url).describe(ValueError("s3cret was refused\nand more")) == "[redacted] was refused"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3@cret@db.example/crew",
        "postgresql://ann:s3/cret@db.example/crew",
        "postgresql://ann:12/cret@db.example/crew",
        "postgresql://ann:s3%cret@db.example/crew",
        "postgresql://ann:s3cret@db.example",
        "mysql://ann:s3cret@db.example/crew",
        "dbname=crew password=s3cret",
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(address, url):
    with pytest.raises(UsageError) as refusal:
        address(url)
    assert "cret" not in refusal.value.message + refusal.value.hint
    assert refusal.value.__context__ is None


def test_a_database_out_of_reach_is_one_line_without_the_password(address, tmp_path):
    told = crew("runs", "--db", f"postgresql://ann:s3cret@/crew?host={tmp_path}")
    assert told.code == 1
    assert told.err.startswith("error: cannot connect to postgresql://ann@/crew")
    assert "s3cret" not in told.err


@pytest.mark.parametrize("command", [["worker"], ["fetch"], ["resume", "--detach"], ["batch", "-", "--detach"]])
def test_what_needs_a_database_says_so(command):
    told = crew(*command)
    assert told.code == 2
    assert "--db" in told.err
