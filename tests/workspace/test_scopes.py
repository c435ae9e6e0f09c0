import pytest

from crewboard.errors import Mistake, Trespass
from crewboard.workspace import Scopes

PYPROJECT = '[project]\nname = "a"\n[tool.pytest.ini_options]\npython_files = "check_*.py"\n'


@pytest.fixture
def scopes(tree):
    base = tree({"pyproject.toml": PYPROJECT, "pkg/test_old.py": "", "pkg/a.py": ""})
    return Scopes({"code": ["**"], "tests": ["tests/**"], "review": []}, {"code": "tests"}, base, "make test")


@pytest.mark.parametrize(
    ("wider", "narrower", "path"),
    [
        ("*.py", "test_*.py", "test_x.py"),
        ("**", "*.py", "x.py"),
        ("**", "tests/**", "tests/x.py"),
        ("*.py", "tests/**", "tests/test_x.py"),
        ("*.py", "tests/", "tests/test_x.py"),
        ("a_long_name.py", "tests/**", "tests/a_long_name.py"),
        ("tests/**", "tests/*.py", "tests/x.py"),
        ("source/**", "**/t/**", "source/t/x.py"),
        ("docs/*a.md", "docs/a.md", "docs/a.md"),
        ("*.md", "./a.md", "a.md"),
    ],
)
def test_the_most_specific_pattern_owns_a_path_whatever_the_order(tree, wider, narrower, path):
    assert Scopes({"wide": [wider]}, {}, tree()).owner(path) == "wide"
    assert Scopes({"wide": [wider], "narrow": [narrower]}, {}, tree()).owner(path) == "narrow"
    assert Scopes({"narrow": [narrower], "wide": [wider]}, {}, tree()).owner(path) == "narrow"


def test_a_tie_goes_to_an_examiner_and_then_to_the_earlier_task(tree):
    writes = {"a": ["*.py"], "b": ["*.py"]}
    assert Scopes(writes, {}, tree()).owner("x.py") == "a"
    assert Scopes(writes, {"a": "b"}, tree()).owner("x.py") == "b"


def test_a_negated_or_unmatched_path_has_no_owner(tree):
    scopes = Scopes({"a": ["*.py", "!setup.py"]}, {}, tree())
    assert [scopes.owner(path) for path in ("x.py", "setup.py", "x.md")] == ["a", None, None]


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "a/b/conftest.py", "Conftest.py", "pytest.ini", "a/.pytest.ini", "pytest.toml", "x.pth"),
        *("sitecustomize.py", "src/usercustomize/__init__.py", "pytest.py", "a/pytest/__init__.py", "_pytest/main.py"),
        *("pluggy.py", "py.py", "unittest.py", "a.dist-info/entry_points.txt", "__pycache__/a.cpython-311.pyc"),
        *("test_mine.py", "pkg/a_test.py", "pkg/test_old.py", "check_a.py", "a.test.js", "test/a.mjs", "test-a.js"),
        *("node_modules/a/index.js", ".npmrc", "Makefile", "tests/data.json", "./tests/../conftest.py"),
    ],
)
@pytest.mark.parametrize("content", ["", None])
def test_examined_work_cannot_touch_tests_or_their_runner(scopes, path, content):
    with pytest.raises(Trespass):
        scopes.permit("code", path, content)


@pytest.mark.parametrize("path", ["contest.py", "latest.py", "testing.py", "pkg/py.py", "README.md", "pytest_aid.py"])
def test_examined_work_may_write_what_only_looks_alike(scopes, path):
    scopes.permit("code", path, "")
    assert scopes.owner(path) == "code"


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("pyproject.toml", PYPROJECT + 'addopts = "-k nothing"'),
        ("pyproject.toml", '[project]\nname = "a"'),
        ("pyproject.toml", None),
        ("pyproject.toml", "[tool"),
        ("a/pyproject.toml", 'tool = {"pytest" = {addopts = ["--co"]}}'),
        ("setup.cfg", "[tool:pytest]\naddopts = --co"),
        ("setup.cfg", "[a]\nb = c\x0c[tool:pytest]\naddopts = --co"),
        ("tox.ini", "[pytest]"),
        ("package.json", '{"scripts": {"test": "true"}}'),
        ("package.json", '{"scripts": {"pretest": "rm -r tests"}}'),
    ],
)
def test_the_runners_part_of_a_shared_file_cannot_change(scopes, path, content):
    with pytest.raises(Mistake, match="test runner"):
        scopes.permit("code", path, content)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("pyproject.toml", PYPROJECT.replace('"a"', '"b"')),
        ("setup.cfg", "[metadata]\nname = a"),
        ("package.json", '{"type": "module", "scripts": {"start": "node ."}}'),
    ],
)
def test_the_rest_of_a_shared_file_can(scopes, path, content):
    scopes.permit("code", path, content)
    assert scopes.owner(path) == "code"


def test_tests_are_the_examiners_even_inside_the_other_tasks_folder(tree):
    scopes = Scopes({"code": ["src/**"], "tests": ["*.py"]}, {"code": "tests"}, tree())
    assert [scopes.owner(f"src/{name}.py") for name in ("a", "test_a", "conftest")] == ["code", "tests", "tests"]


def test_work_that_nobody_examines_may_write_its_own_tests(tree):
    assert Scopes({"code": ["**"]}, {}, tree()).owner("conftest.py") == "code"


@pytest.mark.parametrize("examiner", ["audit", "code"])
def test_a_tester_that_is_examined_too_still_writes_the_tests(tree, examiner):
    scopes = Scopes({"code": ["**"], "tests": ["tests/**"]}, {"code": "tests", "tests": examiner}, tree())
    assert [scopes.owner(path) for path in ("tests/test_a.py", "conftest.py")] == ["tests", None]


@pytest.mark.parametrize(
    ("task", "path", "told"),
    [
        ("tests", "a.py", "belongs to the task `code`. Yours match tests/**"),
        ("review", "a.py", "writes no files"),
        ("code", "conftest.py", "up to the task `tests`"),
        ("code", "pkg", "is a folder"),
        ("code", "pkg/A.py", "only in case"),
    ],
)
def test_a_refusal_says_why(scopes, task, path, told):
    with pytest.raises(Mistake) as refusal:
        scopes.permit(task, path, "")
    assert told in str(refusal.value)
