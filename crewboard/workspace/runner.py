"""Running tests in the sandbox, with a probe in the runner that reports on each."""

import json
import re
import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..plugin import TestRun
from .environment import INSIDE, Environment
from .results import JUNIT, emptiness, read_results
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
    # Only pytest takes ids. Other runners get whole files, and the other tests in them are dropped afterwards.
    by_file = toolchain.report != "pytest"
    if targets or not command:
        arguments = dict.fromkeys(target.partition("::")[0] if by_file else target for target in targets)
        command = " ".join([toolchain.test_command, *map(shlex.quote, arguments)])
    key = secrets.token_hex(16)
    probing = sandbox.using(_probes(tree, command, key, timeout / 4))
    # A command that sets the import path would lose the probe, and the run's packages with it.
    line = re.sub(r"\bPYTHONPATH=", 'PYTHONPATH="$PYTHONPATH":', command)
    ran, reports = await probing.run_reporting(line, tree, timeout=timeout)
    junit = toolchain.report == "junit" and toolchain.is_run_by(command)
    if not reports and "No module named 'crew_probe'" in ran.output:
        # A script or Makefile has done so. pytest's own report still names each test.
        plain = sandbox.using(Environment(variables={"PYTEST_ADDOPTS": f"--junitxml='{ROOT}/report/{JUNIT}'"}))
        (ran, reports), junit = await plain.run_reporting(command, tree, timeout=timeout), True
    probed = junit or any(_PYTEST.match(" ".join(words)) for words in simple_commands(command))
    run = read_results(command, ran, reports, key, probed=probed, junit=junit)
    return _only(run, targets) if toolchain.report == "node" and targets else run


def _toolchain(tree: Tree, command: str | None, targets: Sequence[str]) -> Toolchain:
    if files := [file for target in targets if (file := target.partition("::")[0]) in tree]:
        return toolchain_for(files)
    named = (each for each in toolchains().values() if command and each.is_run_by(command))
    return next(named, None) or toolchain_for(tree)


def _only(run: TestRun, targets: Sequence[str]) -> TestRun:
    def wanted(name: str) -> bool:
        return any(
            "::" not in target or f"{name}::".startswith(f"{target}::") or target.startswith(f"{name}::")
            for target in targets
        )

    cases = tuple(case for case in run.cases if wanted(case.id))
    return TestRun(cases, run.problem or emptiness(cases), run.output)


def _probes(tree: Tree, command: str, key: str, patience: float) -> Environment:
    """Every probe is offered, as `make test` may call any runner."""
    orders = {"key": key, "root": "ROOT/workspace", "report": "ROOT/report", "patience": patience}
    variables = {
        "CREW_PROBE": json.dumps(orders).replace("ROOT", ROOT),
        "CREW_JUNIT": f"{ROOT}/report/{JUNIT}",
        "PYTEST_PLUGINS": "crew_probe",
    }
    # Node refuses a second reporter that has no destination, so a project that names its own keeps it.
    scripts = b"".join([command.encode(), *(tree.get(name, b"") for name in ("package.json", "Makefile"))])
    if b"--test-reporter" not in scripts:
        probe = json.dumps(str(_PROBES / "crew_probe.cjs"), ensure_ascii=False)
        variables["NODE_OPTIONS"] = f"--require={probe} --test-reporter={probe}"
    src_layout = "src/__init__.py" not in tree and any(path.startswith("src/") for path in tree)
    return Environment(readable=(_PROBES,), python_path=(_PROBES, *[Path("src")] * src_layout), variables=variables)
