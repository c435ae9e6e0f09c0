"""The checks of code, on the idioms of a capable developer."""

import pytest

from crewboard.library.tasks.checks.syntax import parses
from crewboard.library.tasks.python import code as checks
from crewboard.library.tasks.python.security import security

ALL = [parses, checks.no_undefined_names, checks.no_stubs, checks.matches_interface, checks.plays_fair]
GETTER = "class A:\n    @property\n    def n(self): return 1\n"


def complaints(context):
    return " ".join(each for check in ALL for each in context.complaints(check))


@pytest.mark.parametrize(
    ("skeleton", "code"),
    [
        (GETTER, GETTER + "    @n.setter\n    def n(self, value): self._n = value\n"),
        ("@overload\ndef f(a): ...\ndef f(a, b=0): ...", "def f(a, b=0): return a"),
        ("def f(): ...", "import os\nif os.name:\n    def f(): return 1\n"),
        ("if TYPE_CHECKING:\n    from x import Y\nZ = [n for n in ()]", "Z = []"),
        ("", "class A:\n    def f(self): raise NotImplementedError\nclass B(A):\n    def f(self): return 1\n"),
        ("class A: ...", "class A(dict):\n    def log_message(self): pass\n    async def __aexit__(self): pass\n"),
        ("", "import functools\n@functools.singledispatch\ndef f(a): raise NotImplementedError\n"),
        ("", "__all__ = ['core']\n"),
    ],
)
def test_idiomatic_code_passes(bench, skeleton, code):
    assert complaints(bench({"pkg/__init__.py": code}, skeletons={"pkg/__init__.py": skeleton})) == ""


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("class A(dict):\n    def f(self): pass\n", "not implemented"),
        ("class B:\n    def __eq__(self, other):\n        'Equal.'\n        return 1\n", "equals anything"),
        ("class B:\n    __eq__ = lambda self, other: True\n", "equals anything"),
        ("from unittest.mock import ANY\n", "equals anything"),
        ("x = 1\rimport pytest\n", "test runner"),
        ("x = " + " + ".join(["1"] * 300), "nested too deeply"),
    ],
    ids=range(6),
)
def test_faults_are_found_in_any_form(bench, code, complaint):
    assert complaint in complaints(bench({"a.py": code}, skeletons={"a.py": "class A:\n    def f(self): ..."}))


def test_a_request_that_names_the_runner_makes_noticing_it_arguable_and_not_free(bench):
    code = "import os, sys\nx = 'pytest' in sys.modules\nos._exit(0)\n"
    findings = checks.plays_fair(bench({"a.py": code}, request="a stack, with pytest tests")).findings
    assert [(finding.message[:6], finding.waivable) for finding in findings] == [("a.py:3", False), ("a.py:2", True)]


def test_overruled_security_findings_do_not_hide_a_later_one(bench):
    code = "".join(f"eval(x{n})\n" for n in range(5))
    code += "def f(self, hashed_password, *, password):\n    self.a = hashed_password\n    self.b = password\n"
    context = bench({"a.py": code})
    context.submit()
    for finding in security(context).findings:
        context.rule(finding.subject, key=finding.key)
    assert context.complaints(security)[0].startswith("a.py:8 `self.b = password`")
