import shlex
import shutil
from pathlib import Path

import pytest
from repo_script import make_repo

from crewboard import UsageError
from crewboard.evals.regressions import add_case
from crewboard.evals.suite import load_suite
from crewboard.testing import ScriptedEndpoint

from ..fixtures.launcher import crew

CREW = """
agents: {dev: {role: Developer}}
tasks:
  code: {description: "{request} for {who}", writes: [double.py], checks: [{run: python double.py}]}
limits: {rounds: 0}
"""
BROKEN, WRONG, RIGHT = (
    f"double.py\n```python\ndef double(n): return {body}\n```"
    for body in ("(", "n + 2", "FACTOR * n\nfrom base import FACTOR")
)
REQUEST = "Write double:\n  - it doubles: {n}, # always\n"


def evaluate(command, reply):
    with ScriptedEndpoint({"code": [reply]}) as endpoint:
        words = shlex.split(command)
        words = words[words.index("eval") :]
        done = crew(*words, "--model", endpoint.model, "--base-url", endpoint.url, "--out", str(len(reply)), "--json")
    assert done.code == 0, done.err
    return next(iter(done.last["crews"].values()))


@pytest.mark.long
def test_a_rejected_run_becomes_a_case_that_fails_until_the_crew_gets_it_accepted(play):
    run = play({"code": [BROKEN]}, CREW, REQUEST, inputs={"who": "Ada"})
    added = crew("eval", "--add", run.folder, "--json").last
    [task] = load_suite("regressions.yaml").tasks
    assert (task.request, task.inputs, added["graded_by"]) == (REQUEST.strip(), {"who": "Ada"}, "verdict")
    for reply, share in ((BROKEN, 0), (WRONG, 1)):
        figures = evaluate(added["next"], reply)["figures"]
        assert (figures["now_accepted"]["value"], figures["solved"]["of"], figures["accepted_but_wrong"]["of"]) == (
            share,
            0,
            0,
        )


@pytest.mark.long
def test_a_wrongly_accepted_change_keeps_its_project_and_is_graded_by_the_users_test(play, tmp_path):
    files = {
        "base.py": "FACTOR = 2\n",
        "pytest.ini": "[pytest]\npythonpath = .\n",
        "tests/test_base.py": "def test_it(): pass\n",
    }
    repo = make_repo(tmp_path / "repo", files)
    run = play({"code": [WRONG]}, CREW, REQUEST, inputs={"who": "Ada"}, repo=repo)
    assert "--test FILE" in crew("eval", "--add", run.folder).err
    (repo / "tests/test_double.py").write_text("from double import double\ndef test_it(): assert double(5) == 10\n")
    added = crew("eval", "cases/all.yaml", "--add", run.folder, "--test", repo / "tests/test_double.py", "--json").last
    shutil.rmtree(repo)
    assert [evaluate(added["next"], reply)["scores"][0]["solved"] for reply in (WRONG, RIGHT)] == [False, True]


def test_a_suite_keeps_its_comments_and_takes_a_run_only_once(play):
    run, suite = play({"code": [BROKEN]}, CREW, REQUEST, inputs={"who": "Ada"}), Path("mine.yaml")
    before = "# Our cases\ntasks:\n  old: {request: 'x', rubric: [y]}  # keep\n"
    suite.write_text(before)
    add_case(run.folder, suite, rubric=["It doubles"])
    assert suite.read_text().startswith(before) and load_suite("mine.yaml").tasks[1].rubric == ("It doubles",)
    for target, cause in ((suite, "has that run already"), (Path("basics"), "only be added to a YAML file")):
        with pytest.raises(UsageError, match=cause):
            add_case(run.folder, target)
