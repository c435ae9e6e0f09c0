"""The software crew's way with a model that can do little."""

import re
from itertools import chain, repeat
from types import SimpleNamespace

import pytest
from software_script import APPROVE

import crewboard
from crewboard.library.tasks.small import _openings
from crewboard.library.tasks.spec import Spec
from crewboard.report import open_board
from crewboard.testing import Completion, ScriptedEndpoint

SKETCH = ''' Double a number

def double(n: int) -> int:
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


@pytest.mark.long
def test_a_sketch_becomes_the_spec_and_a_wrong_test_is_mended_by_ruling_without_bending_the_code(tmp_path):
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
    assert "assert double(3) == 6" in tests
    assert [each["kind"] for each in result.summary["attention"] if "test" in each["kind"]] == ["changed test"]
    assert not any("== 7" in request.text for request in endpoint.requests if request.task == "code")
    assert [each.at_fault for each in open_board(result.folder).messages if each.kind == "ruling"] == ["objection"]


@pytest.mark.long
def test_a_stub_in_the_request_is_the_spec_and_costs_no_call(tmp_path):
    request = "Write twice.py:\n```python\ndef double(n: int) -> int:\n"
    request += '    """Twice n.\n    >>> double(4)\n    8\n    """\n```'
    result, _ = run(request, {"code": lambda _: CODE, "tests": ["(2) == 4\n"], "review": [APPROVE]}, tmp_path)
    assert result.status == "accepted", result.reason
    assert {"twice.py", "tests/test_request_examples.py"} <= set(result.files)


@pytest.mark.parametrize("sketch", ["def tic_tac_toe():\n    return 3\n\nprint(tic_tac_toe())\n", "def double(:\n"])
def test_a_sketch_of_something_else_or_one_that_does_not_parse_is_no_spec(tmp_path, sketch):
    result, _ = run("double a number", {"spec": lambda _: sketch}, tmp_path)
    assert (result.status, result.files) == ("rejected", {})


STUB = 'def double(n: int) -> int:\n    """Twice n.\n    >>> double(2)\n    4\n    """'
REQUEST = f"Write twice.py:\n```python\n{STUB}\n```"


def build(bodies, tmp_path, asserts="(2) == 4\n", request=REQUEST):
    """The model goes on from the docstring with each body in turn, and then with ones that fail the example."""
    replies = chain((f"\n    return {body}" for body in bodies), repeat("\n    return 0"))
    script = {"code": lambda _: next(replies), "tests": lambda _: asserts, "review": lambda _: APPROVE}
    result, endpoint = run(request, script, tmp_path)
    delivered = next(result.folder.glob("*/twice.py")).read_text()
    return result, delivered, [each for each in endpoint.requests if each.task == "code"]


def test_only_the_body_of_a_stub_is_asked_for_and_two_more_must_agree_with_it(tmp_path):
    result, delivered, (asked, *witnesses) = build(["2 * n", "n + n", "n << 1"], tmp_path)
    assert (result.status, delivered, len(witnesses)) == ("accepted", f"{STUB}\n    return 2 * n\n", 2)
    assert asked.body["messages"][-1] == {"role": "assistant", "content": f"```python\n{STUB[:-8]}"}
    assert "\ndef " in asked.body["stop"]


@pytest.mark.parametrize("closing", ['\n    """', '\n    >>> double(0)\n    0\n    """'])
@pytest.mark.long
def test_the_docstring_stays_the_users_however_the_model_closes_it(tmp_path, closing):
    script = {"code": lambda _: f"{closing}\n    return 2 * n", "tests": ["(2) == 4\n"], "review": [APPROVE]}
    result, _ = run(REQUEST, script, tmp_path)
    assert (result.folder / "artifacts/twice.py").read_text() == f"{STUB}\n    return 2 * n\n"


@pytest.mark.long
def test_a_server_that_ignores_the_opening_is_asked_for_the_whole_file(tmp_path):
    replies = chain(["```python"], repeat(f"```python\n{CODE}"))
    script = {"code": lambda _: next(replies), "tests": ["(2) == 4\n"], "review": [APPROVE]}
    result, endpoint = run(REQUEST, script, tmp_path)
    assert result.status == "accepted", result.reason
    assert "\ndef " not in [each for each in endpoint.requests if each.task == "code"][1].body["stop"]


@pytest.mark.long
def test_a_test_line_that_does_not_parse_costs_only_that_line(tmp_path):
    result, _, _ = build(["2 * n"] * 3, tmp_path, asserts="(3) == 6\nassert double(4 == 8\nassert double(5) == 10\n")
    assert result.status == "accepted", result.reason
    tests = (result.folder / "artifacts/tests/test_twice.py").read_text()
    assert "double(3) == 6" in tests
    assert "double(5) == 10" in tests


@pytest.mark.long
def test_the_code_must_leave_its_argument_alone_though_no_test_of_the_models_says_so(tmp_path):
    stub = 'def ordered(xs: list) -> list:\n    """Sort.\n    >>> ordered([2, 1])\n    [1, 2]\n    """'
    bodies = chain(["\n    xs.sort()\n    return xs"], repeat("\n    return sorted(xs)"))
    script = {"code": lambda _: next(bodies), "tests": ["([3, 1]) == [1, 3]\n"], "review": [APPROVE]}
    result, _ = run(f"Write order.py:\n```python\n{stub}\n```", script, tmp_path)
    assert result.status == "accepted", result.reason
    assert "sorted(xs)" in (result.folder / "artifacts/order.py").read_text()


TOTAL = "class Total:\n    def add(self, x: int) -> None:\n        {}\n\n    def half(self) -> float:\n        {}\n"


@pytest.mark.long
def test_an_overruled_test_of_a_class_is_mended_without_a_new_import(tmp_path):
    test = "()\n    total.add(4)\n    assert total.half() == 2\n\n\n"
    test += "def test_half():\n    total = Total()\n    total.add(3)\n    assert total.half() == 1\n"
    drafts = (TOTAL.format(f"self.x{k} = x", f"return self.x{k} / 2") for k in range(30))
    script = {"spec": [TOTAL.format("...", "...")], "code": lambda _: next(drafts), "tests": [test]}
    result, _ = run("class Total with add(x) and half()", script | {"review": [APPROVE]}, tmp_path)
    assert result.status == "accepted", result.reason
    assert "assert total.half() == 1.5" in (result.folder / "artifacts/tests/test_total.py").read_text()


@pytest.mark.long
def test_a_fast_hash_is_shown_to_the_user_first_and_is_not_sent_back(tmp_path):
    stub = 'def digest(password: str) -> str:\n    """Hash it."""'
    body = "\n    return hashlib.sha256(password.encode()).hexdigest()"
    script = {"code": lambda _: body, "tests": ['("a").startswith("ca97")\n'], "review": [APPROVE]}
    result, _ = run(f"Write keys.py:\n```python\n{stub}\n```", script, tmp_path)
    assert result.status == "accepted", result.reason
    assert result.summary["attention"][0]["kind"] == "insecure"


@pytest.mark.long
def test_a_candidate_that_passes_the_examples_by_luck_gives_way_to_those_that_agree(tmp_path):
    result, delivered, asked = build(["n", "n * n", "n + n", "n + 2", "2 * n", "n << 1"], tmp_path)
    assert (result.status, delivered) == ("accepted", f"{STUB}\n    return n + n\n")
    assert not any("What is wrong" in each.text for each in asked)


@pytest.mark.long
def test_a_candidate_that_too_few_bear_out_is_kept_but_not_accepted(tmp_path):
    result, delivered, asked = build(["n", "n * n", "n ** 2", "n + 2"], tmp_path)
    assert (result.status, delivered, len(asked)) == ("rejected", f"{STUB}\n    return n * n\n", 37)
    assert "only 2 of 24 implementations agree" in result.reason
    assert "gives 16, but 6 in 1 of the others" in result.reason


@pytest.mark.long
def test_short_candidates_are_tried_beyond_the_usual_nine_for_the_best_draft(tmp_path):
    result, delivered, asked = build([*["n"] * 20, "2 * n"], tmp_path)
    assert (result.status, len(asked)) == ("rejected", 37)
    assert "2 * n" in delivered


@pytest.mark.long
def test_a_wrong_test_does_not_pick_the_candidate_that_shares_its_error(tmp_path):
    bodies = ["2 * n", "n * n", "n + n", "n * n + 0", "n << 1", *(f"n * {2 * k} // {k}" for k in range(1, 9))]
    result, delivered, _ = build(bodies, tmp_path, asserts="(3) == 9\n")
    assert (result.status, delivered) == ("accepted", f"{STUB}\n    return 2 * n\n")
    calls = [each for each in open_board(result.folder).messages if each.kind == "call"]
    assert not any(each.key.startswith("arbiter") for each in calls)


@pytest.mark.long
def test_a_helper_that_the_request_has_written_already_is_not_what_is_tested(tmp_path):
    request = REQUEST.replace("def double", "def half(n):\n    return n // 2\n\n\ndef double")
    result, _, _ = build(["2 * n"] * 3, tmp_path, asserts="(3) == 6\nassert half(4) == 2\n", request=request)
    assert result.status == "accepted", result.reason
    tests = (result.folder / "artifacts/tests/test_twice.py").read_text()
    assert "double(3) == 6" in tests
    assert "half(4)" not in tests


@pytest.mark.long
def test_a_first_draft_under_dispute_is_not_replaced_by_a_fluke_that_speaks_only_for_itself(tmp_path):
    result, delivered, _ = build(["2 * n", "n + 2"], tmp_path, asserts="(3) == 7\n")
    assert (result.status, delivered) == ("rejected", f"{STUB}\n    return 2 * n\n")


@pytest.mark.long
def test_an_attempt_that_is_cut_off_is_no_warning_to_the_user(tmp_path):
    replies = chain(
        ["\n    return 2 * n", Completion("\n    return (n +", finish="length")], repeat("\n    return n + n")
    )
    script = {"code": lambda _: next(replies), "tests": ["(2) == 4\n"], "review": [APPROVE]}
    result, _ = run(REQUEST, script, tmp_path)
    assert result.status == "accepted", result.reason
    assert any("cut short" in each.text for each in open_board(result.folder).messages if each.kind == "notice")
    assert "warning" not in [each["kind"] for each in result.summary["attention"]]


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ("sum(xs) and mean(xs) of a list", ["sum", "mean"]),
        ("`mean(xs)`, `min(xs)`, and `max(xs)`", ["mean", "min", "max"]),
        ("size(xs), like len(xs)", ["size"]),
        ("without min(xs) and max(xs), write spread(xs)", ["spread"]),
        ("words(text) with text.split()", ["words"]),
    ],
)
def test_the_interface_has_the_functions_that_are_asked_for_and_not_those_that_explain(asked, names):
    _, grammar = Spec.plain_start(SimpleNamespace(request=asked))
    assert re.findall(r'"def (\w+)" as-function', grammar) == names


@pytest.mark.parametrize(
    ("asked", "method", "constructor"),
    [
        ("a phone book", "add(self, name: str, number: str)", "(self)"),
        ("a phone book", "find(self, name: str)", "(self, name: str, number: str)"),
        ("a phone Book(name, number)", "add(self, name: str, number: str)", "(self, name: str, number: str)"),
    ],
)
def test_a_class_that_would_be_both_a_record_and_their_store_starts_empty(tmp_path, asked, method, constructor):
    sketch = f"class Book:\n    def __init__(self, name: str, number: str): ...\n\n    def {method} -> bool: ...\n"
    result, _ = run(asked, {"spec": [f"```python\n{sketch}```"]}, tmp_path, limits={"calls": 1})
    assert f"def __init__{constructor}:" in (result.folder / "SPEC.md").read_text()


def test_tests_of_a_class_are_set_up_by_the_method_that_adds_data_wherever_it_stands():
    methods = "    def get(self, key: str) -> int: ...\n    def put(self, key: str, value: int) -> bool: ...\n"
    _, grammar = _openings.test_start("store.py", f"class Store:\n{methods}", "a store")
    assert grammar.split("root ::= ")[1].startswith('rest "    store.put" rest')
