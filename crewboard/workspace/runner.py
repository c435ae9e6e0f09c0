"""Running tests in the sandbox, with a probe in the runner that reports on each."""

import json
import re
import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..plugin import TestRun
from .environment import INSIDE, Environment
from .results import JUNIT, read_results
from .sandbox import ROOT, Sandbox
from .toolchain import Toolchain, simple_commands, toolchain_for, toolchains
from .tree import Tree

_PROBES = INSIDE / "probes"
_PYTEST = re.compile(r"(\S*/)?(py\.?test|python[\d.]* -m pytest)( |$)")


async def run_tests(
    sandbox: Sandbox, tree: Tree, *, command: str | None = None, targets: Sequence[str] = (), timeout: float = 60
) -> TestRun:
    """Run all tests, or the files and test ids in `targets`. One test may take a quarter of `timeout`.

    Without `command`, the files decide the toolchain. A command that no probe can see into counts as one test.
    Targets always go to the toolchain's own runner, as a command such as `make test` could not take them.
    """
    if flags := [target for target in targets if target.startswith(("-", "@"))]:
        return TestRun((), f"{flags[0]} is not a test file or a test's id")
    toolchain = _toolchain(tree, command, targets)
    if targets or not command:
        command = " ".join([toolchain.test_command, *map(shlex.quote, _arguments(toolchain, targets))])
    key = secrets.token_hex(16)
    probing = sandbox.using(_probes(tree, command, key, timeout / 4))
    ran, reports = await probing.run_reporting(command, tree, timeout=timeout)
    junit = toolchain.report == "junit" and toolchain.is_run_by(command)
    probed = junit or any(_PYTEST.match(" ".join(words)) for words in simple_commands(command))
    return read_results(command, ran, reports, key, probed=probed, junit=junit)


def _toolchain(tree: Tree, command: str | None, targets: Sequence[str]) -> Toolchain:
    if files := [file for target in targets if (file := target.partition("::")[0]) in tree]:
        return toolchain_for(files)
    named = (each for each in toolchains().values() if command and each.is_run_by(command))
    return next(named, None) or toolchain_for(tree)


def _arguments(toolchain: Toolchain, targets: Sequence[str]) -> list[str]:
    if toolchain.report == "pytest":
        return list(targets)
    files = list(dict.fromkeys(target.partition("::")[0] for target in targets))
    if toolchain.report == "node" and all("::" in target for target in targets):
        names = [re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", target.rpartition("::")[2]) for target in targets]
        return [*(f"--test-name-pattern=^{name}$" for name in names), *files]
    return files


def _probes(tree: Tree, command: str, key: str, patience: float) -> Environment:
    """Every probe is offered, as `make test` may call any runner."""
    orders = {"key": key, "root": "ROOT/workspace", "report": "ROOT/report", "patience": patience}
    variables = {
        "CREW_PROBE": json.dumps(orders).replace("ROOT", ROOT),
        "CREW_JUNIT": f"{ROOT}/report/{JUNIT}",
        "PYTEST_PLUGINS": "crew_probe",
    }
    return Environment(readable=(_PROBES,), python_path=(Path(_PROBES),), variables=variables)
