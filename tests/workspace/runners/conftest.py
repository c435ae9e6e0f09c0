import asyncio
import subprocess
import sys

import pytest

from crewboard.workspace import Environment, package_environment, run_tests


@pytest.fixture
def tested_with(sandbox, tree):
    """Makes a function that runs the tests in some files, with these packages installed."""

    def using(packages, toolchain="python"):
        environment = asyncio.run(package_environment(packages, toolchain))
        if modules := environment.links.get("node_modules"):
            environment = Environment(environment.readable, links={"workspace/node_modules": modules})
        return lambda files, **options: asyncio.run(run_tests(sandbox.using(environment), tree(files), **options))

    return using


@pytest.fixture
def tested_with_tox(sandbox, tree, tmp_path):
    """Runs the tests in some files, in a virtual environment that has tox and pytest."""
    home = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run([home / "bin/pip", "install", "--quiet", "tox", "pytest"], check=True)
    equipped = sandbox.using(Environment(readable=(home,), path=(home / "bin",)))
    return lambda files, **options: asyncio.run(run_tests(equipped, tree(files), timeout=120, **options))


@pytest.fixture
def outcomes():
    return lambda run: {case.id: case.outcome for case in run.cases}


@pytest.fixture
def message():
    return lambda run, name: next(case.message for case in run.cases if case.id == name)
