"""The small built-in crews and the scaffold, from request to artifacts."""

import re
from pathlib import Path

import pytest

from crewboard import kickoff
from crewboard.definition.scaffold import scaffold
from crewboard.testing import ScriptedEndpoint, tool_call

APPROVAL = {"objections": []}
CONTEST = {"stance": "contest", "reason": "The notes say so."}


def accepted(request, crew, script, **options):
    """The delivered files, and each task's prompts."""
    with ScriptedEndpoint(script) as endpoint:
        result = kickoff(request, crew=crew, model=endpoint.model, base_url=endpoint.url, memory=False, **options)
    assert result.status == "accepted", result.reason
    artifacts = result.folder / "artifacts"
    files = {str(path.relative_to(artifacts)): path.read_text() for path in artifacts.rglob("*") if path.is_file()}
    return files, {task: [each.text for each in endpoint.requests if each.task == task] for task in script}


@pytest.mark.long
def test_solo_is_sent_back_until_its_own_tests_pass():
    code = "double.py\n```python\ndef double(n):\n    return n {} 2\n```\n"
    test = "tests/test_double.py\n```python\nfrom double import double\n\n"
    test += "def test_three():\n    assert double(3) == 6\n```"
    files, prompts = accepted("double(n)", "solo", {"code": [code.format("+") + test, code.format("*")]})
    assert sorted(files) == ["double.py", "pytest.ini", "tests/test_double.py"]
    assert "n * 2" in files["double.py"]
    assert "test_three" in prompts["code"][1]


def test_code_review_drops_a_refuted_finding_and_changes_nothing_in_the_repository(write):
    write("repo/mean.py", "def mean(numbers):\n    return sum(numbers) / len(numbers)\n")
    real = "mean.py:2 divides by zero on []."
    script = {
        "findings": [tool_call("read_file", path="mean.py"), f"{real} It also leaks memory.", real],
        "verify": [{"objections": [{"claim": "Nothing leaks.", "cites": "mean.py:2"}]}, APPROVAL],
    }
    files, prompts = accepted("review mean.py", "code-review", script, repo=Path("repo"))
    assert files == {"RESULT.md": f"{real}\n"}
    assert "sum(numbers)" in prompts["findings"][1]
    assert "Nothing leaks." in prompts["findings"][2]


def test_research_takes_a_contested_fact_to_the_arbiter():
    script = {
        "notes": ["1. A worker bee lives six weeks in summer (from memory, unverified)."],
        "report": ["Bees live six years.", CONTEST, "Workers live about six weeks."],
        "fact-check": [{"objections": [{"claim": "The notes say weeks."}]}, APPROVAL],
        "arbiter": [{"at_fault": "work", "reason": "The notes say six weeks."}],
    }
    files, prompts = accepted("How long do bees live?", "research", script)
    assert files == {"REPORT.md": "Workers live about six weeks.\n"}
    assert "six weeks in summer" in prompts["arbiter"][0]


def test_the_assistant_answers_with_what_its_tool_worked_out():
    script = {"answer": [tool_call("calculator", expression="1234 * 5678"), lambda request: request.text[-40:]]}
    files, _ = accepted("What is 1234 times 5678?", "assistant", script)
    assert str(1234 * 5678) in files["RESULT.md"]


def test_the_scaffolds_python_works_once_its_lines_are_switched_on():
    crew = scaffold(Path("mine"))[0]
    text = re.sub(r"# (tools:|checks:|  - use:|    with:|arbiter:)", r"\1", crew.read_text())
    crew.write_text(text.replace("arbiter: judge\n", ""))
    script = {
        "explain": [tool_call("count_words", text="a b c"), "word " * 301, "Buckets.", CONTEST, "A row of buckets."],
        "edit": [{"objections": [{"claim": "Too terse."}]}, APPROVAL],
    }
    files, prompts = accepted("hash tables", crew, script, trust=True)
    assert files == {"EXPLANATION.md": "A row of buckets.\n"}
    assert prompts["explain"][1].rstrip().endswith("3")
    assert "It has 301 words" in prompts["explain"][2]
    assert "the editor has the last word" in prompts["explain"][4]
