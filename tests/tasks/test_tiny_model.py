"""The software crew's way with a model that can do little."""

import pytest
from software_script import APPROVE

import crewboard
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint

SKETCH = '''def double(n: int) -> int:
    """Twice a number.

    >>> double(2)
    4
    >>> double(3)
    7
    """
    return n + n

def double_v2(n):
    return 2 * n

print(double(5))
'''
CODE = "def double(n: int) -> int:\n    return math.prod([n, 2])\n\nprint(double(1))\n"
ASSERTS = "(2) == 4\nassert double(-1) == -2\nassert double(3) == 7\n"


def run(request, script, tmp_path, **options):
    with ScriptedEndpoint(script, model="tiny-1b", tools=False) as endpoint:
        result = crewboard.kickoff(request, model=endpoint.model, base_url=endpoint.url, out=tmp_path, **options)
    return result, endpoint


def test_a_sketch_becomes_the_spec_and_a_wrong_test_is_dropped_by_ruling_without_bending_the_code(tmp_path):
    bodies = iter([CODE, *(f"def double(n: int) -> int:\n    return n * {2 * k} // {k}\n" for k in range(1, 9))])
    script = {"spec": [SKETCH], "code": lambda _: next(bodies), "tests": [ASSERTS], "review": [APPROVE]}
    result, endpoint = run("double a number", script, tmp_path)
    assert result.status == "accepted", result.reason

    spec = (result.folder / "SPEC.md").read_text()
    assert "double(2)" in spec
    assert not any(left_out in spec for left_out in ("double(3)", "double_v2", "n + n"))
    assert (result.folder / "artifacts/double.py").read_text().startswith("import math\n")
    assert "print" not in (result.folder / "artifacts/double.py").read_text()
    tests = (result.folder / "artifacts/tests/test_double.py").read_text()
    assert "double(-1) == -2" in tests
    assert "== 7" not in tests
    assert not any("== 7" in request.text for request in endpoint.requests if request.task == "code")
    assert [each.at_fault for each in open_board(result.folder).messages if each.kind == "ruling"] == ["objection"]


def test_a_stub_in_the_request_is_the_spec_and_costs_no_call(tmp_path):
    request = "Write twice.py:\n```python\ndef double(n: int) -> int:\n"
    request += '    """Twice n.\n    >>> double(4)\n    8\n    """\n```'
    result, _ = run(request, {"code": [CODE], "tests": ["(2) == 4\n"], "review": [APPROVE]}, tmp_path)
    assert result.status == "accepted", result.reason
    assert {"twice.py", "tests/test_request_examples.py"} <= set(result.files)


@pytest.mark.parametrize("sketch", ["def tic_tac_toe():\n    return 3\n\nprint(tic_tac_toe())\n", "def double(:\n"])
def test_a_sketch_of_something_else_or_one_that_does_not_parse_is_no_spec(tmp_path, sketch):
    result, _ = run("double a number", {"spec": lambda _: sketch}, tmp_path)
    assert (result.status, result.files) == ("rejected", {})
