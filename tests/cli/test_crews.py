import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML
from typer.testing import CliRunner

from crewboard.cli import build
from crewboard.library import ROOT

CREW = """\
agents: {a: {role: 作者, verbose: true}}
tasks:
  起草: {agent: a, description: "Write on {topic}", when: 'topic != "x"'}
  review: {agent: a, description: Review, reviews: 起草}
"""


def crew(*arguments, **environment):
    command = [sys.executable, "-m", "crewboard", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | environment, check=False)


def test_validate_describes_a_crew_even_in_an_ascii_locale():
    Path("crew.yaml").write_text(CREW, encoding="utf-8")
    done = crew("validate", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert done.returncode == 0
    assert "reviews 起草" in done.stdout
    assert "crew kickoff --crew . --input topic=..." in done.stdout
    assert "`verbose` has no effect" in done.stderr


def test_validate_draws_the_graph():
    Path("c.yaml").write_text(CREW, encoding="utf-8")
    assert crew("validate", "c.yaml", "--mermaid").stdout.splitlines() == [
        "flowchart LR",
        '    t0["起草<br/>a<br/>when topic != #34;x#34;"]',
        '    t1["review<br/>a"]',
        "    t0 --> t1",
        "    t1 -. reviews .-> t0",
    ]


def test_validate_fails_on_a_missing_input_once_any_is_given_and_gives_its_place_as_json():
    Path("c.yaml").write_text(CREW, encoding="utf-8")
    done = crew("validate", "c.yaml", "--input", "other=1", "--json")
    [mistake] = json.loads(done.stdout)["mistakes"]
    assert (done.returncode, Path(mistake["file"]).name, mistake["line"]) == (2, "c.yaml", 3)


def test_a_mistake_exits_with_2_and_no_traceback():
    Path("c.yaml").write_text(CREW.replace("reviews", "reveiws"), encoding="utf-8")
    done = crew("validate", "c.yaml")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(
        "error: c.yaml:4: task `review`: unknown key `reveiws`; did you mean `reviews`?\nhint:"
    )


def test_init_writes_a_valid_crew_in_five_folders_and_overwrites_nothing():
    assert crew("init", "my: team").returncode == 0
    assert sorted(path.name for path in Path("my: team").iterdir()) == ["agents", "arbiters", "crews", "tasks", "tools"]
    found = json.loads(crew("validate", "my: team", "--json").stdout)
    assert (found["name"], found["inputs"], found["needs_trust"]) == ("my: team", ["request"], [])
    edited = Path("my: team/agents/author.yaml")
    edited.write_text("role: Mine")
    assert (crew("init", "my: team").returncode, edited.read_text()) == (2, "role: Mine")


@pytest.mark.parametrize("kind", ["crew", "agent", "task"])
def test_the_schema_fits_the_whole_library_and_refuses_an_unknown_key(kind):
    schema = json.loads(CliRunner().invoke(build(), ["schema", kind]).stdout)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    for path in (ROOT / f"{kind}s").glob("*.yaml"):
        validator.validate(YAML(typ="safe").load(path))
    assert not validator.is_valid({"misspelt": 1})
    if kind == "crew":
        validator.validate(YAML(typ="safe").load(CREW))
        assert not validator.is_valid({"tasks": {"t": {"reveiws": []}}})
