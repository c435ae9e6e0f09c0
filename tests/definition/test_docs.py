"""Runs the pages about crews: a titled block is a file, and a `$` line is a command with part of its output."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from crewboard import cli, kickoff, load_crew
from crewboard.cli.reading import read_inputs
from crewboard.definition import forms
from crewboard.testing import ScriptedEndpoint, tool_call

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)

APPROVAL = [{"objections": []}]
SLUG_TEST = "from slug import slugify\n\ndef test_spaces():\n    assert slugify('A b') == 'a-b'\n"
PAGES = {
    "tutorial.md": (
        {
            "explain": ["It is a row of buckets."],
            "edit": APPROVAL,
            "code": ["slug.py\n```python\ndef slugify(text):\n    return '-'.join(text.lower().split())\n```"],
            "tests": [f"test_slug.py\n```python\n{SLUG_TEST}```"],
            "outline": [{"chapters": [{"name": "starter", "aim": "Feed it"}, {"name": "oven", "aim": "Bake"}]}],
            "chapter": ["A chapter."] * 2,
            "questions": ["Why?"],
            "reply": ["We have three."],
        },
        {"EXPLANATION.md", "slug.py", "test_slug.py", "starter.md", "oven.md", "QUIZ.md", "RESULT.md"},
    ),
    "crew-files.md": ({"draft": ["It starts faster."], "review": APPROVAL}, {"NOTES.md"}),
    "crewai.md": (
        {
            "research_task": ["- sodium"],
            "report_task": ["# Sodium"],
            "plan": [tool_call("look_up_fare", city="Porto"), "It costs 50 euros."],
        },
        {"report.md", "RESULT.md"},
    ),
}


def run(command, monkeypatch):
    program, *arguments = shlex.split(command)
    if program == "pytest":
        return pytest.main([*arguments, "-p", "no:cacheprovider", "--capture=sys"])
    if arguments[0] == "kickoff":
        # The command ends its process, and a new one for each would import crewAI each time.
        given = get_command(cli.build()).commands["kickoff"].make_context("kickoff", arguments[1:]).params
        options = {"crew": given["crew"], "trust": given["trust"], "limits": {"calls": given["max_calls"]}}
        return kickoff(given["request"] or "", inputs=read_inputs(given["inputs"]), **options).exit_code
    monkeypatch.setattr(sys, "argv", [program, *arguments])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    return ended.value.code


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.long
def test_the_examples_do_what_the_page_says(page, write, monkeypatch, capsys):
    script, delivered = PAGES[page]
    blocks = BLOCK.findall((DOCS / page).read_text(encoding="utf-8"))
    assert all(title or language == "console" for language, title, _ in blocks)
    with ScriptedEndpoint(script) as endpoint:
        monkeypatch.setenv("CREW_BASE_URL", endpoint.url)
        monkeypatch.setenv("CREW_MODEL", endpoint.model)
        for _, title, body in blocks:
            if title:
                write(title, body)
                continue
            for command, *shown in (each.splitlines() for each in re.split(r"(?m)^\$ ", body)[1:]):
                code = run(command, monkeypatch)
                printed = "".join(capsys.readouterr())
                assert code == (2 if shown and shown[0].startswith("error:") else 0), printed
                assert [line for line in shown if line not in printed] == [], printed
    assert {path.name for path in Path().glob("crew-output/*/artifacts/*")} == delivered
    assert all(load_crew(path).tasks for path in Path().glob("*.yaml") if path.name != "wrong.yaml")


def test_the_reference_names_every_key():
    page = (DOCS / "crew-files.md").read_text(encoding="utf-8")
    every = (forms.CrewForm, forms.AgentForm, forms.TaskForm, forms.CheckForm, forms.LimitsForm, forms.PriceForm)
    assert [key for form in every for key in forms.keys(form) if f"`{key}`" not in page] == []
