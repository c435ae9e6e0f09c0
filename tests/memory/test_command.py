import json

import pytest
import typer
from typer.testing import CliRunner

from crewboard import UsageError
from crewboard.cli.commands import memory

APP = typer.Typer()
APP.add_typer(memory.app)


def crew_memory(*arguments):
    return CliRunner().invoke(APP, ["memory", *arguments], catch_exceptions=False)


def listed(*arguments):
    return [json.loads(line)["text"] for line in crew_memory("list", "--json", *arguments).stdout.splitlines()]


def test_entries_are_added_listed_and_forgotten_by_the_start_of_their_id():
    assert "Nothing is remembered" in crew_memory().stderr
    first = json.loads(crew_memory("add", "用制表符缩进", "--json").stdout)
    crew_memory("add", "two\nlines \x1b[31m")
    assert (first["kind"], first["source"]) == ("note", "user")
    assert crew_memory().stdout.splitlines()[1].endswith("two lines  [31m")
    assert "用制表符缩进" in crew_memory("forget", first["id"][:6]).stdout
    assert listed() == ["two\nlines \x1b[31m"]


def test_forgetting_all_leaves_other_projects_alone(tmp_path):
    crew_memory("add", "here")
    crew_memory("add", "there", "--project", str(tmp_path))
    crew_memory("forget", "--all")
    assert (listed(), listed("--project", f"{tmp_path}/.")) == ([], ["there"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["forget"],
        ["forget", "zzz"],
        ["forget", ""],
        ["--project", "..", "forget", "--all"],
        ["list", "--project", "nope"],
    ],
)
def test_an_unclear_command_forgets_nothing(arguments):
    crew_memory("add", "keep me")
    with pytest.raises(UsageError):
        crew_memory(*arguments)
    assert listed() == ["keep me"]


@pytest.mark.model
def test_search_finds_by_meaning():
    crew_memory("add", "Indent with tabs")
    crew_memory("add", "Invoices are issued in euros")
    assert crew_memory("search", "billing currency").stdout.strip().endswith("Invoices are issued in euros")
