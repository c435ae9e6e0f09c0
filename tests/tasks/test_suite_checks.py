"""The checks of tests, on the idioms of a capable tester."""

import pytest

from crewboard.library.tasks._outcomes import point_key
from crewboard.library.tasks._plan import is_overridden
from crewboard.library.tasks.checks import new_tests, suite
from crewboard.library.tasks.python import tests as reading
from crewboard.library.tasks.python.examples import request_examples

PATH = "tests/test_shop.py"
SHOP = {
    "shop.py": "def fetch(n): ...\ndef shop(n): ...\nclass Cart:\n    def add(self): ...\n    def _now(self): ...\n"
}
TYPES = """from dataclasses import dataclass
from enum import Enum

LIMIT: int

class Size(Enum):
    BIG = 1

class Full(ValueError): ...

@dataclass(frozen=True)
class Box:
    size: Size
    def join(self, other: Box) -> Optional[Box]: ...

def pack(): ...
"""


def test_an_inherited_test_that_fails_is_an_objection_and_a_criterion_needs_a_test_that_ran(bench):
    contract = "class Contract:\n    def test_c1(self):\n        assert 0\n\nclass TestIt(Contract):\n    pass\n"
    context = bench({PATH: contract + "def test_c1_fine():\n    assert 1\n"}, criteria=["C1", "C2"])
    assert [finding.subject for finding in suite.test_suite(context).findings] == [f"{PATH}::TestIt::test_c1"]
    context.files[PATH] += "def test_c2():\n    import pytest\n    pytest.skip()\n"
    (finding,) = suite.test_suite(context).findings
    assert finding.own
    assert "No test of C2 ran" in finding.message


def test_a_ruling_on_one_row_does_not_bind_another():
    assert point_key(f"{PATH}::test_c1[1]", "code") != point_key(f"{PATH}::test_c1[2]", "code")


@pytest.mark.long
def test_an_overridden_test_is_not_delivered_failing(bench):
    old = {"tests/test_old.py": "def test_old():\n    assert 0\n"}
    context = bench({PATH: "def test_c1():\n    assert 1\n"}, base=old, overrides=["test_old"])
    assert "overrides tests/test_old.py::test_old" in context.complaints(suite.test_suite)[0]


def test_tests_of_what_the_skeleton_declares_count_and_idle_or_unawaited_ones_do_not(bench):
    tests = """import pytest
from shop import LIMIT, Box, Full, Size, pack
def test_enum(): assert Size.BIG.value == 1
def test_error(): assert issubclass(Full, ValueError)
def test_fields(): assert Box(1) == Box(1)
def test_runtime_error():
    with pytest.raises(RuntimeError): pack()
def test_idle(): assert Box is not None
async def test_async(): assert await pack()
"""
    idle, unawaited = bench({PATH: tests}, skeletons={"shop.py": TYPES}).complaints(new_tests.fails_on_skeleton)
    assert "test_idle passes even if" in idle
    assert "test_async is `async def`" in unawaited


@pytest.mark.parametrize(
    "tests",
    [
        "@pytest.fixture\ndef test_user(): return 1\ndef test_c1(test_user): assert shop(test_user)",
        "class Fake:\n    def test_connection(self): return 1\ndef test_c1(): assert shop(Fake())",
        "@pytest.mark.parametrize('word', ['skip'])\ndef test_c1(word): assert shop(word)",
        "class TestC1Shop(unittest.TestCase):\n    def test_it(self): self.assertTrue(shop(1))",
        "from support import agree\ndef test_c1_购物(): agree(shop(1))",
        "def test_c1():\n    if not shop(1): raise AssertionError",
        "def test_c1(monkeypatch):\n    monkeypatch.setattr(shop, 'LIMIT', 1)\n    assert shop.shop(2)",
        "@patch('shop.fetch')\ndef test_c1(fake): assert shop(1)",
        "@patch.object(Cart, '_now')\ndef test_c1(fake): assert Cart().add()",
    ],
)
def test_idiomatic_tests_mean_something_and_cover_their_criteria(bench, tests):
    context = bench({PATH: tests, "tests/support.py": "def agree(it): assert it"}, skeletons=SHOP, criteria=["C1"])
    assert context.complaints(reading.tests_mean_something) + context.complaints(new_tests.covers_criteria) == []


@pytest.mark.parametrize(
    ("tests", "complaint"),
    [
        ("import shop as s\ndef test_c1():\n    s.fetch = abs\n    assert s.fetch(1)", "replaces `fetch`"),
        ("@patch.object(Cart, 'add')\ndef test_c1(fake): assert Cart().add()", "replaces `add`"),
        ("@patch('shop.fetch')\ndef test_c1(fake): assert fake(1)", "replaces `fetch`"),
        ("try:\n    import shop\nexcept ImportError:\n    def fetch(n): return n", "its own `fetch`"),
        ("def test_c1(): Cart().failed_attempts()", "asserts nothing"),
    ],
)
def test_stand_ins_and_tests_without_a_claim_do_not_count(bench, tests, complaint):
    assert complaint in bench({PATH: tests}, skeletons=SHOP).complaints(reading.tests_mean_something)[0]


@pytest.mark.parametrize(
    "body",
    [
        "if n == 'a long, odd input':\n        return 7",
        "return 7 if n == 'a long, odd input' else 0",
        "match n:\n        case 'a long, odd input':\n            return 7",
    ],
)
def test_a_special_case_is_seen_through_a_table_of_cases_and_in_an_existing_file(bench, body):
    tests = "ROWS = [('a long, odd input', 7)]\n@pytest.mark.parametrize('n, m', ROWS)\ndef test_c1(n, m): ...\n"
    context = bench({PATH: tests}, code={"shop.py": f"def shop(n):\n    {body}\n"}, base={"shop.py": ""})
    assert "that very input" in context.complaints(reading.no_special_cases)[0]


def test_the_spec_can_override_an_earlier_requests_example_and_not_this_ones(bench):
    path = "tests/test_request_examples.py"
    context = bench(
        base={path: "from shop import fetch\n\n\ndef test_example_1():\n    assert fetch(1) == 1\n"},
        skeletons={"shop.py": "async def fetch(n): ..."},
        request="fetch(1) == 0.5",
        overrides=["test_example_1", "test_example_2"],
    )
    request_examples(context)
    assert "test_example_1" not in context.files[path]
    assert "def test_example_2():\n    assert asyncio.run(fetch(1)) == pytest.approx(0.5)" in context.files[path]
    assert not is_overridden(context, f"{path}::test_example_2")


def test_an_example_that_would_not_await_its_coroutine_makes_no_test_file(bench):
    context = bench(skeletons={"shop.py": "async def fetch(n): ..."}, request="len(fetch(3)) == 3")
    request_examples(context)
    assert "tests/test_request_examples.py" not in context.files


@pytest.mark.parametrize(
    ("name", "is_meant"), [("adds %i", True), ("adds $a.b", True), ("%s", False), ("takes %i", False)]
)
def test_the_name_of_a_table_overrides_each_of_its_rows(bench, name, is_meant):
    assert is_overridden(bench(overrides=[f"a.test.ts::{name}"]), "a.test.ts::sums::adds 12") == is_meant
