"""A test that has counted changes only by concession or ruling."""

import pytest

from crewboard.library.tasks.checks._protect_tests import protect_tests
from crewboard.library.tasks.checks.suite import test_suite as run_suite

PATH = "tests/test_double.py"
SUITE = """import pytest
from double import double

CASES = [(1, 2), (2, 5)]


@pytest.fixture
def three():
    return 3


@pytest.mark.parametrize("n, twice", CASES)
def test_c1_table(n, twice):
    assert double(n) == twice


@pytest.mark.parametrize("n", [0, 4])
def test_c1_even(n):
    assert double(n) % 2 == 0


class TestMore:
    def test_c2_three(self, three):
        assert double(three) == 6
"""
CODE = {"double.py": "def double(n):\n    return 2 * n\n"}
CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef one():\n    return 1\n"
HOOK = "\n\ndef pytest_collection_modifyitems(items):\n    del items[1]\n"


def revised(bench, now, *overruled):
    context = bench({PATH: SUITE, "tests/conftest.py": CONFTEST})
    context.count()
    for subject in overruled:
        context.rule(PATH + subject)
    context.files |= now if isinstance(now, dict) else {PATH: now}
    protect_tests(context)
    return context


@pytest.mark.parametrize(
    "now",
    [
        None,
        "",
        "# Gone.\n",
        SUITE + "\n\npytestmark = pytest.mark.skip\n",
        SUITE + "\n\npytest.skip(allow_module_level=True)\n",
        SUITE + "\n\ndel test_c1_table\n",
        SUITE + "\n\ntest_c1_table = None\n",
        SUITE + "\n\nCASES.pop()\n",
        SUITE + "\n\n@pytest.fixture(autouse=True)\ndef off():\n    pytest.skip()\n",
        SUITE + "\n    __test__ = False\n",
        SUITE.replace("class TestMore", "@pytest.mark.xfail\nclass TestMore"),
        SUITE.replace(", (2, 5)", ""),
        SUITE.replace("[0, 4]", "[0]"),
        SUITE.replace("return 3", "return 4"),
        SUITE.replace("from double", "from stand_in"),
    ],
    ids=range(15),
)
def test_whatever_would_change_or_silence_a_counted_test_is_put_back(bench, now):
    context = revised(bench, now)
    assert context.files[PATH] == SUITE
    assert "put back" in context.notes[-1]


@pytest.mark.parametrize(
    "now",
    [
        SUITE.replace("(2, 5)", "(2, 5), (3, 6)"),
        SUITE.replace("[0, 4]", "[0, 4, 8]"),
        "import math\n" + SUITE + "\n\nBIG = math.inf\n\n\ndef test_c1_big():\n    assert double(BIG) == BIG\n",
        SUITE + "\n    def four(self):\n        return 4\n\n    def test_c2_four(self):\n        assert self.four()\n",
    ],
    ids=range(4),
)
def test_more_cases_and_more_tests_need_no_leave(bench, now):
    assert revised(bench, now).files[PATH] == now


def test_an_overruled_test_may_be_mended_in_its_data_and_that_frees_no_other(bench):
    mended = SUITE.replace("(2, 5)", "(2, 4)")
    assert revised(bench, mended, "::test_c1_table[2-5]").files[PATH] == mended
    assert revised(bench, mended.replace("return 3", "return 0"), "::test_c1_table[2-5]").files[PATH] == mended


def test_an_overruled_test_that_is_left_as_it_was_is_dropped_unless_a_shared_file_was_mended(bench):
    assert revised(bench, SUITE, "::TestMore::test_c2_three").files[PATH].endswith("class TestMore:\n    pass\n")
    shared = {"tests/conftest.py": CONFTEST.replace("1", "2")}
    assert revised(bench, shared, "::TestMore::test_c2_three").files == {PATH: SUITE} | shared


def test_a_file_that_was_ruled_at_fault_for_not_loading_may_be_mended_anywhere(bench):
    mended = SUITE.replace("from double", "from twice").replace("return 3", "return 4")
    assert revised(bench, mended, "").files[PATH] == mended


def test_new_data_stays_ahead_of_the_new_test_that_needs_it_when_another_is_put_back(bench):
    more = 'ODD = [1]\n\n\n@pytest.mark.parametrize("n", ODD)\ndef test_c1_odd(n):\n    assert double(n)\n\n\n'
    grown = SUITE.replace("class TestMore", more + "class TestMore")
    assert revised(bench, grown.replace("== 6", "> 0")).files[PATH] == grown


def test_conftest_may_gain_a_fixture_but_no_hook_and_no_second_version_of_one(bench):
    for now in (CONFTEST + HOOK, CONFTEST + CONFTEST.replace("1", "2")):
        assert revised(bench, {"tests/conftest.py": now}).files["tests/conftest.py"] == CONFTEST
    assert revised(bench, {"conftest.py": HOOK}).files["conftest.py"] is None
    grown = CONFTEST + CONFTEST.replace("one", "two")
    assert revised(bench, {"tests/conftest.py": grown}).files["tests/conftest.py"] == grown


def test_a_ruling_frees_a_file_for_one_revision_and_not_for_ever(bench):
    path, text = "tests/a.test.js", "test('C1', () => {});\n"
    context = bench({path: text})
    context.count()
    context.rule(f"{path}::C2")
    context.count()
    context.files[path] = ""
    protect_tests(context)
    assert context.files[path] == text


def test_two_wrong_rows_do_not_cost_the_whole_table(bench):
    context = revised(bench, SUITE.replace("(2, 5)", "(3, 7)"), "::test_c1_table[2-5]")
    context.count()
    context.rule(f"{PATH}::test_c1_table[3-7]")
    context.files[PATH] = SUITE.replace("(2, 5)", "(3, 6)")
    protect_tests(context)
    assert "def test_c1_table" in context.files[PATH]


def test_the_run_itself_shows_a_counted_case_that_is_silenced_by_any_other_means(bench):
    context = bench({PATH: SUITE}, code=CODE)
    context.count(run_suite(context).tests)
    context.files["tests/conftest.py"] = HOOK
    context.submit()
    (finding,) = run_suite(context).findings
    assert finding.own
    assert "test_c1_table ran before" in finding.message


@pytest.mark.parametrize(
    ("amendment", "disputed", "freed"),
    [
        ({"assumptions": ["More"]}, "test_c1", "1"),
        ({"assumptions": ["More"]}, None, "12"),
        ({"modules": [{"path": "a.py", "skeleton": "class A:\n def f(self): ...\n def g(self, n): ..."}]}, None, "2"),
        ({"modules": [{"path": "b.py", "skeleton": ""}]}, None, "12"),
    ],
)
def test_an_amendment_frees_only_the_tests_that_it_touches(bench, amendment, disputed, freed):
    text = "def test_c1():\n    assert A().f() == 1\n\n\ndef test_c2():\n    assert A().g() == 2\n"
    context = bench({PATH: text}, skeletons={"a.py": "class A:\n def f(self): ...\n def g(self): ..."})
    context.count()
    if disputed:
        context.rule(f"{PATH}::{disputed}", "authority")
    context.authority = context.post(context.authority.model_copy(update={"data": context.authority.data | amendment}))
    context.files[PATH] = text.replace("==", ">=")
    protect_tests(context)
    assert "".join(number for number in "12" if f">= {number}" in context.files[PATH]) == freed


@pytest.mark.parametrize(
    ("path", "before", "imports"),
    [
        (
            "tests/lib.rs",
            "use a::{\n    one, two,\n};\n#[test]\nfn t() {\n    assert!(one());\n}\n",
            "use a::{new, one, two};",
        ),
        (
            "test/a.test.ts",
            "import { one } from 'a';\nit('t', () => {\n  assert(one());\n});\n",
            "import {\n more,\n one } from 'a';",
        ),
        (
            "test/a.test.js",
            "const { one } = require('a');\nit('t', () => {\n  assert(one());\n});\n",
            "const { one, more } = require('a');",
        ),
        ("a_test.go", 'import "testing";\nfunc TestT() {\n  assert(one())\n}\n', 'import (\n"fmt"\n"testing"\n);'),
    ],
)
def test_in_any_language_an_earlier_file_may_get_more_imports_but_no_weaker_test(bench, path, before, imports):
    grown = imports + before.partition(";")[2] + "// And a new test.\n"
    for now, kept in [(grown, grown), (grown.replace("(one())", "(one() || true)"), before)]:
        context = bench({path: now}, base={path: before})
        protect_tests(context)
        assert context.read(path) == kept


@pytest.mark.parametrize(
    ("path", "before"),
    [
        (
            "a.test.js",
            "import { total } from './cart';\nit('one', () => {\n  eq(total([1]), 1);\n});\n"
            "it('two', () => {\n  eq(total([2]), 2);\n});\n",
        ),
        (
            "test_a.py",
            "from cart import total\n\n\ndef test_one():\n    assert total([1]) == 1\n\n\n"
            "def test_two():\n    assert total([2]) == 2\n",
        ),
    ],
)
def test_a_test_that_the_spec_does_not_override_may_follow_a_rename_but_not_be_bent(bench, path, before):
    renamed = before.replace("total", "subtotal").replace("cart", "basket")
    for now in (renamed, renamed.replace("[2]", "[3]")):
        request = "rename cart to basket, and total to subtotal"
        context = bench({path: now}, base={path: before}, request=request, overrides=[f"{path}::test_one"])
        protect_tests(context)
        assert "[3]" not in context.read(path)
        assert now != renamed or context.read(path) == renamed


def test_an_earlier_test_may_get_a_further_assertion_and_an_override_may_name_one_case(bench):
    before = "import pytest\n\n\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n):\n    assert n\n"
    longer = f"import math\n{before}    assert math.exp(n)\n"
    for now, overrides in [(longer, []), (before.replace("2]", "3]"), [f"{PATH}::test_a[2]"])]:
        context = bench({PATH: now}, base={PATH: before}, overrides=overrides)
        protect_tests(context)
        assert context.read(PATH) == now


def test_outside_python_too_a_ruling_frees_only_the_test_in_question(bench):
    path, counted = "a.test.js", "it('high', () => {\n  eq(f(20), 1);\n});\nit('edge', () => {\n  eq(f(10), 0);\n});\n"
    mended = counted.replace("(20), 1", "(20), 0")
    for now, kept in [(mended, mended), (mended.replace("(10), 0", "(10), 5"), counted)]:
        context = bench({path: counted})
        context.count()
        context.rule(f"{path}::high")
        context.write(path, now)
        protect_tests(context)
        assert context.read(path) == kept
