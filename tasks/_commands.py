"""The commands and packages of a new project, put into the form in which the runner can rely on them."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

_INSTALLS = re.compile(r"(python3? -m )?pip3? install\b.*|npm (install|i)\b.*|go mod (download|tidy)|cargo fetch")
_INSTALLS_BY_NAME = re.compile(
    r"(?:(?:python3? -m )?pip3? install|npm (?:install|i))(?: -D| --save-dev)?((?: ['\"]?[@\w]\S*)+)"
)
# The set-up gets a virtual environment of its own.
_MAKES_AN_ENVIRONMENT = re.compile(r"python[\d.]* -m venv \S+|(source|\.) \S*/activate")
_IN_AN_ENVIRONMENT = re.compile(r"(?<!\S)(\./)?\.?v?env/bin/")
_OTHER_INSTALLER = re.compile(r"(uv|poetry|pipenv|pdm|conda|yarn|pnpm|bun) ")


def package_name(requirement: str) -> str:
    return re.split(r"(?<=.)[@=<>~!\[ ]", requirement.strip().lower())[0]


def with_those_installed(packages: Sequence[str], setup: str) -> list[str]:
    """Add the packages that a set-up command installs by name."""
    found = filter(None, map(_INSTALLS_BY_NAME.fullmatch, _steps(setup, ())))
    names = {*map(package_name, packages)}
    return [*packages, *(each for step in found for each in shlex.split(step[1]) if package_name(each) not in names)]


def settle_packages(toolchain: Any, packages: Sequence[str], commands: Mapping[str, str]) -> list[str]:
    """Add what the set-up installs by name, what every project in the language needs, and the test runner."""
    packages = with_those_installed(packages, commands.get("setup", ""))
    names, new = [*map(package_name, packages)], toolchain.new
    called = [name for name in new.runners if re.search(rf"\b{name}\b", commands.get("test", ""))]
    has_a_runner = _own_test(commands.get("test", "")) or any(name in names for name in new.runners)
    needed = [*new.packages, *called, *([] if has_a_runner or not new.runner else [new.runner])]
    return [*packages, *(name for name in needed if name not in names)]


def settle_commands(toolchain: Any, packages: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
    """Rewrite a spec's commands so that they work in the sandbox. Raises `ValueError` for one that could not run.

    Only the set-up has the network, so it keeps the steps that install, and any other goes in front of `start`. It must
    prove the manifest, so it loses those that install packages by name.
    """
    names = [*map(package_name, packages)]
    steps = {name: _steps(line, names if toolchain.installer == "npm" else ()) for name, line in given.items()}
    if found := next(filter(None, (_OTHER_INSTALLER.match(step) for each in steps.values() for step in each)), None):
        raise ValueError(f"the runner has no {found[1]}: write the commands for {toolchain.installer or 'plain use'}")
    setup, start = steps.get("setup", []), steps.get("start", [])
    builds = [step for step in setup if not _INSTALLS.fullmatch(step) and step not in start]
    installs = [step for step in setup if _INSTALLS.fullmatch(step) and not _INSTALLS_BY_NAME.fullmatch(step)]
    steps |= {"setup": installs, "start": builds * bool(start) + start}
    commands = {name: " && ".join(each) for name, each in steps.items()}
    runner = next((line for name, line in toolchain.new.runners.items() if name in names), "")
    commands["test"] = _own_test(commands.get("test", "")) or runner
    commands["lint"] = commands.get("lint") or toolchain.new.lint
    return commands


def _steps(line: str, programs: Sequence[str]) -> list[str]:
    # There is no lock file for `npm ci` to read.
    steps = [_IN_AN_ENVIRONMENT.sub("", step.strip()).replace("npm ci", "npm install") for step in line.split("&&")]
    kept = [step for step in steps if step and not _MAKES_AN_ENVIRONMENT.fullmatch(step)]
    is_installed = {*programs, *["tsc"] * ("typescript" in programs)}
    return [f"npx {step}" if step.split()[0] in is_installed else step for step in kept]


def _own_test(command: str) -> str:
    """Return the test command, or "" for `npm test`, whose script is itself written from this command."""
    return "" if re.search(r"\bnpm (run )?(t|test)\b", command) else command
