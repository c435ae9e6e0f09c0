"""Tidying repairs what is sloppy, and leaves alone what is sound."""

import pytest

from crewboard.library.tasks.tidy import tidy_code, tidy_tests

PATH = "tests/test_core.py"
SKELETONS = {
    "pkg/core.py": "LIMIT = 3\ndef mean(xs): ...\ndef main(): ...\nclass Bag(Model): ...\n",
    "pkg/cli.py": "def main(): ...\n",
    "pkg/__init__.py": "from .core import LIMIT, mean\n",
}
SOUND = "\n\ndef test_c1():\n    assert mean([1])\n"
MEAN = "def mean(xs):\n    return sum(xs) / len(xs)\n"


def tidied(bench, tidy, path, text):
    context = bench({path: text}, skeletons=SKELETONS)
    tidy(context)
    return context.files[path]


@pytest.mark.parametrize(
    "more",
    [
        "from pkg import LIMIT as MOST\n",
        "from pkg.core import main\n",
        "from statistics import mean as yardstick\n",
        "import pytest\n@pytest.fixture\ndef test_data():\n    return [1]\n",
        "def test_c2_forgot_an_import():\n    assert mean([timedelta(1)])\n",
        "from pkg.core import Bag\ndef test_c2():\n    bag = Bag()\n    assert bag.model_dump()\n",
        "import pytest\nXS = [[1]]\nassert XS\n@pytest.mark.parametrize('xs', XS)\ndef test_c2(xs):\n    assert xs\n",
    ],
)
def test_sound_tests_are_neither_rewired_nor_thinned_out(bench, more):
    text = "from pkg import mean\n" + more + SOUND
    assert tidied(bench, tidy_tests, PATH, text) == text


def test_an_import_from_the_wrong_place_is_mended_with_its_constants(bench):
    text = tidied(bench, tidy_tests, PATH, "from solution import LIMIT, mean\n" + SOUND.replace("1]", "LIMIT]"))
    assert text.startswith("from pkg.core import LIMIT, mean\n")


def test_bare_assertions_that_differ_only_in_case_punctuation_or_script_all_become_tests(bench):
    inputs = ["a b", "A, B!", "你好", "世界", "世界"]
    text = tidied(bench, tidy_tests, PATH, "".join(f"assert mean({each!r})\n" for each in inputs))
    assert len({line for line in text.split("\n") if line.startswith("def test_")}) == 4


@pytest.mark.parametrize(
    "tail", ["TABLE = {1: mean}\nassert len(TABLE) == 1\n", "SINKS = {'out': print}\n", "__all__ = ['mean']\n"]
)
def test_the_end_of_a_module_stays_unless_it_is_a_demonstration(bench, tail):
    assert tidied(bench, tidy_code, "pkg/core.py", MEAN + tail) == MEAN + tail


def test_a_demonstration_goes_without_the_string_above_it_and_an_import_comes_below_the_shebang(bench):
    code = 'def mean(xs):\n    return math.fsum(xs), """\n# """\n'
    text = tidied(bench, tidy_code, "pkg/core.py", f"#!/usr/bin/env python\n{code}print(mean([1]))\n")
    assert text == f"#!/usr/bin/env python\nimport math\n\n\n{code}"
