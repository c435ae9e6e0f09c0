import asyncio
import json

import pytest

from crewboard.workspace import find_commands, missing_packages, missing_programs

PROJECT = '[project]\nname = "a"\n'
DISCOVER = "python -m unittest discover"
PYTHON = {"a.py": "", "tests/test_a.py": ""}


def package(**keys):
    return {"package.json": json.dumps(keys), "a.js": ""}


@pytest.mark.parametrize(
    ("files", "toolchain", "command"),
    [
        (PYTHON, "python", "python -m pytest -q"),
        (PYTHON | {"Makefile": "test: install\n"}, "python", "python -m pytest -q"),
        (PYTHON | {"tox.ini": "commands = {envpython} -m unittest -v {posargs}"}, "python", "python -m unittest"),
        (PYTHON | {"Makefile": "t:\n\tpython3 -m unittest discover tests"}, "python", f"{DISCOVER} -s tests"),
        (PYTHON | {"Makefile": "t:\n\tpython -m unittest", "tox.ini": "deps=pytest"}, "python", "python -m pytest -q"),
        ({"manage.py": "", "shop/tests.py": ""}, "python", "python manage.py test"),
        ({"manage.py": "", "pytest.ini": ""}, "python", "python -m pytest -q"),
        (package(scripts={"test": "jest"}), "javascript", "npm test"),
        (package(scripts={"test": "echo no test specified"}), "javascript", "node --test"),
        (package(devDependencies={"vitest": "4"}) | {"a.test.ts": ""}, "typescript", "npx vitest run"),
        ({"Cargo.toml": "", "src/lib.rs": ""}, "rust", "cargo test"),
        ({"Cargo.toml": '[workspace]\nmembers = ["a"]', "a/src/lib.rs": ""}, "rust", "cargo test --workspace"),
        ({"my api/go.mod": "", "my api/a.go": "", "README.md": ""}, "go", "cd 'my api' && go test ./..."),
        ({"a.c": "", "Makefile": "check: all\n"}, "python", "make check"),
        ({"README.md": ""}, "python", None),
    ],
)
def test_the_files_give_the_test_command(tree, files, toolchain, command):
    found = find_commands(tree(files), None)
    assert (found.toolchain.name, found.test) == (toolchain, command)


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        (PYTHON | {"requirements.txt": "a", "requirements-dev.txt": "b"}, "txt && pip install -r requirements-dev.txt"),
        (PYTHON | {"pyproject.toml": PROJECT + 'optional-dependencies.tests = ["b"]'}, "pip install -e '.[tests]'"),
        (PYTHON | {"pyproject.toml": PROJECT + '[dependency-groups]\ntest = ["b"]'}, "pip install --group test"),
        ({"manage.py": "", "a/settings.py": "X = 'ManifestStaticFilesStorage'"}, "collectstatic --noinput"),
        (package(dependencies={"a": "1"}), "npm install"),
        (package(dependencies={"a": "1"}) | {"package-lock.json": ""}, "npm ci"),
        (package(packageManager="pnpm@10.1.0"), '--prefix "$CREW_ENV" pnpm@10.1.0 && pnpm install'),
        (package() | {"yarn.lock": ""}, '--prefix "$CREW_ENV" yarn@1 && yarn install --frozen-lockfile'),
    ],
)
def test_the_manifests_give_the_set_up(tree, files, ending):
    assert find_commands(tree(files), None).setup.endswith(ending)


@pytest.mark.parametrize("files", [PYTHON, package(), {"package.json": "{", "a.js": ""}, {"pyproject.toml": "["}])
def test_a_project_that_declares_nothing_readable_needs_no_set_up(tree, files):
    found = find_commands(tree(files), None)
    assert (found.setup, found.needs_packages) == (None, False)


def test_the_other_commands_are_found_where_the_test_command_runs(tree):
    files = {f"web/{path}": text for path, text in package(scripts={"start": "a"}, dependencies={"a": "1"}).items()}
    found = find_commands(tree(PYTHON | files), "cd web && make test")
    assert (found.folder, found.toolchain.name, found.needs_packages) == ("web", "javascript", True)
    assert (found.setup, found.test, found.start) == (
        "cd web && npm install",
        "cd web && make test",
        "cd web && npm start",
    )


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (package(scripts={"lint": "eslint . && prettier -c .", "lint:fix": "eslint --fix"}), "npm run --silent lint"),
        (package(scripts={"lint": "eslint --fix ."}), None),
        (package(scripts={"lint": "npm run tidy", "tidy": "prettier -w ."}), None),
        (PYTHON | {"Makefile": "lint:\n\tblack --check .\n"}, "make lint"),
        (PYTHON | {"Makefile": "lint: tidy\n\tflake8\ntidy:\n\t@black .\n"}, None),
    ],
)
def test_a_lint_command_that_rewrites_files_is_not_taken(tree, files, command):
    assert find_commands(tree(files), None).lint == command


def test_ruff_lints_a_project_that_has_not_installed_it(tree, sandbox):
    files = tree({"ruff.toml": "fix = true", "a.py": "import os\n"})
    ran = asyncio.run(sandbox.run(find_commands(files, None).lint, files))
    assert (ran.exit_code, ran.output.partition(" [")[0]) == (1, "a.py:1:8: F401")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("ModuleNotFoundError: No module named 'freezegun'", ["freezegun"]),
        ("ModuleNotFoundError: No module named 'shop._version'", ["shop._version"]),
        ("/usr/bin/python: No module named pytest", ["pytest"]),
        ("Cannot find module '@scope/a/deep'\nCannot find package 'b' imported", ["@scope/a", "b"]),
        ("Cannot find module './calc'", []),
        ("error: no matching package named `serde` found", ["serde"]),
        ("a.go:3:8: no required module provides package example.test/a; to add it:", ["example.test/a"]),
    ],
)
def test_an_error_names_the_packages_that_are_missing(text, names):
    assert missing_packages(text) == names


def test_a_shell_names_the_programs_that_are_missing(tree, sandbox):
    ran = asyncio.run(sandbox.run("no-such-runner; env no-such-linter", tree()))
    assert missing_programs(ran.output) == ["no-such-runner", "no-such-linter"]
