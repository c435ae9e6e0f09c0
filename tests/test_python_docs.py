import re
from pathlib import Path

import pytest

from crewboard.testing import ScriptedEndpoint

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/python.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", [each for each in EXAMPLES if "kickoff" in each], ids=["kickoff", "testing"])
def test_the_example_runs(example):
    with ScriptedEndpoint({"*": lambda _: "Red, then green."}) as endpoint:
        exec(example, names := {"MODEL": endpoint.model, "URL": endpoint.url})
    assert names["result"].status == "accepted"


def test_the_example_check_sends_a_long_file_back(play, tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/size.py").write_text(next(each for each in EXAMPLES if "short_enough" in each))
    check = "{use: short-enough, with: {lines: 1}}"
    crew = f"tasks:\n  code: {{agent: dev, description: Write, writes: [a.py], checks: [{check}]}}\n"
    run = play({"code": ["```\nA = 1\nB = 2\n```", "```\nA = 1\n```"]}, crew, trust=True)
    assert run.status == "accepted"
    assert "a.py is too long" in run.prompts("code")[1]
