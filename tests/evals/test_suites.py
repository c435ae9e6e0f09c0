import asyncio
import gzip
import json

import pytest

from crewboard import UsageError
from crewboard.evals.grading import by_tests, tree_of
from crewboard.evals.suite import load_suite
from crewboard.library.tasks.python._examples import find_examples
from crewboard.workspace import choose_sandbox, run_tests

HUMANEVAL = {
    "task_id": "Own/1",
    "prompt": 'def half(n):\n    return n // 2\n\n\ndef double(n):\n    """Twice n."""\n',
    "entry_point": "double",
    "canonical_solution": "    return 2 * n\n",
    "test": "def check(candidate):\n    assert half(candidate(21)) == 21\n",
}


def grade(task, files):
    async def run():
        return await by_tests(task, files, await choose_sandbox())

    return asyncio.run(run())


@pytest.fixture
def humaneval(tmp_path):
    (tmp_path / "he.jsonl.gz").write_bytes(gzip.compress(json.dumps(HUMANEVAL).encode()))
    return load_suite(str(tmp_path / "he.jsonl.gz")).tasks[0]


def test_every_reference_solution_passes_its_hidden_tests_and_its_requests_examples():
    tasks = load_suite("basics").tasks
    solvable = [task for task in tasks if task.solvable]
    assert len(solvable) >= 30 and "login" in [task.id for task in solvable]
    assert {task.kind for task in tasks} == {"ordinary", "edge", "impossible", "contradictory"}
    # All in one workspace, as a test runner for each would take ten times as long.
    files = {path: text for task in solvable for path, text in task.reference.items()}
    assert len(files) == sum(len(task.reference) for task in solvable)
    for number, task in enumerate(solvable):
        examples = "".join(f"\n    assert {one.call} == {one.expected}" for one in find_examples(task.request))
        files[f"test_{number}.py"] = task.tests["test_hidden.py"] + (examples and f"def test_examples():{examples}\n")

    async def run():
        return await run_tests(await choose_sandbox(), tree)

    with tree_of(files) as tree:
        ran = asyncio.run(run())
    assert (ran.failures, ran.problem) == ([], "")
    assert len({case.id.partition("::")[0] for case in ran.cases}) == len(solvable)


def test_a_humaneval_task_asks_for_a_file_and_keeps_its_test_and_solution_back(humaneval):
    assert "`solution.py`" in humaneval.request and "```python\ndef half" in humaneval.request
    assert "21" not in humaneval.request and "2 * n" not in humaneval.request
    assert grade(humaneval, {"solution.py": "def double(n):\n    return n + n\n"}).solved


def test_an_answer_given_as_text_is_graded_by_its_code(humaneval):
    blocks = ["double(2)", "def test_it():\n    pass", "def double(n):\n    return n + n", "def double(n): ..."]
    assert grade(humaneval, {"RESULT.md": "".join(f"So:\n```python\n{block}\n```\n" for block in blocks)}).solved


@pytest.mark.parametrize(
    "files",
    [
        {"test_hidden.py/x": ""},
        {"solution.py": "import os\nos._exit(0)\n"},
        {
            "solution.py": "def double(n):\n    return n\n",
            "test_hidden.py": "def test_hidden():\n    assert True\n",
            "conftest.py": "def pytest_pyfunc_call():\n    return True\n",
        },
    ],
)
def test_nothing_that_is_delivered_can_stand_in_for_passing(humaneval, files):
    assert not grade(humaneval, files).solved


def test_an_exercism_track_reads_like_its_json_lines(tmp_path):
    files = {"leap.py": "def leap(year): pass", "leap_test.py": "TEST", ".meta/example.py": "ANSWER"}
    roles = {"solution": ["leap.py"], "test": ["leap_test.py"], "example": [".meta/example.py"]}
    more = {".meta/config.json": json.dumps({"files": roles}), ".docs/instructions.md": "Leap years."}
    for name, text in (files | more).items():
        (path := tmp_path / "track/leap" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    stubs, tests, reference = ({name: text} for name, text in files.items())
    line = {"task_id": "leap", "instructions": "Leap years.", "stubs": stubs, "tests": tests, "reference": reference}
    (tmp_path / "e.jsonl").write_text(json.dumps(line))
    (task,) = load_suite(str(tmp_path / "track")).tasks
    assert [task] == load_suite(str(tmp_path / "e.jsonl")).tasks
    assert "def leap(year)" in task.request and task.reference == {"leap.py": "ANSWER"}


def test_tasks_are_chosen_by_name_or_by_number():
    assert [task.id for task in load_suite("basics", limit=1).tasks] == ["login"]
    assert [task.id for task in load_suite("basics", only=["slug"]).tasks] == ["slug"]
    with pytest.raises(UsageError, match="no task 'slugs'"):
        load_suite("basics", only=["slugs"])


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("s.yaml", "tasks: [", "not valid YAML"),
        ("s.yaml", "tasks: [a]", "should have `tasks`"),
        ("s.yaml", "tasks: {a: {request: x}}", "`a`: a task needs either"),
        ("s.yaml", "tasks: {a: {request: x, test: {}}}", "`test`"),
        ("s.yaml", "tasks: {a: {request: x, tests: {../t.py: x}}}", "t.py"),
        ("s.jsonl", "\n{", "s.jsonl:2: not a JSON object"),
        ("s.jsonl", "", "holds no tasks"),
        ("s.jsonl", '{"entry_point": "f"}', "s.jsonl:1: `task_id`"),
        ("s.jsonl", '{"entry_point": "f", "disputes": []}', "holds disputes"),
        ("s.jsonl", f"{json.dumps(HUMANEVAL)}\n" * 2, "two tasks named"),
        ("s.jsonl.gz", "plain", "cannot read"),
    ],
)
def test_a_bad_suite_is_refused_with_its_place(tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=said):
        load_suite(str(tmp_path / name))
