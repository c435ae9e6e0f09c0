"""Third-party packages, installed outside the sandbox without running any of their code."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..errors import Mistake, Pause, UsageError
from .environment import Environment, cached, real_python
from .package_sources import without_passwords
from .toolchain import Toolchain, find_toolchain

INSTALL_SECONDS = 600

_VERSION = r"(==|>=|<=|~=|!=|<|>)\d[\w.*+!]*"
# A name and a version, never an option, a path, a URL or an archive: any of those could bring code that runs at once.
_REQUIREMENT = {
    "pip": re.compile(rf"(?P<name>[a-z0-9]([\w.-]*[a-z0-9])?)(\[\w[\w,.-]*\])?({_VERSION}(,{_VERSION})*)?", re.ASCII),
    "npm": re.compile(r"(?P<name>(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(@([\^~]|[<>]=?)?[a-z0-9][\w.+-]*)?", re.ASCII),
}
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma|egg)($|\[)")
UNREACHABLE = re.compile(r"Retrying|Connection|ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|Failed to fetch|timed out")
_FAULT = re.compile(r"^(?:ERROR:|error:|npm error|npm ERR!) *(?!A complete log)(.+)", re.MULTILINE)


def clean_requirement(raw: str, toolchain: Toolchain | str = "python") -> tuple[str, str]:
    """Return a package's normalised name and the requirement to install. Raises `Mistake` if it is no plain name."""
    toolchain = find_toolchain(toolchain) if isinstance(toolchain, str) else toolchain
    if toolchain.installer is None:
        raise Mistake(f"Packages cannot be installed for {toolchain.title}. Use its standard library.")
    requirement = re.sub(r" *([=<>~!,]+) *", r"\1", raw.strip().lower())
    match = _REQUIREMENT[toolchain.installer].fullmatch(requirement)
    if not match or len(requirement) > 200 or _ARCHIVE.search(requirement):
        raise Mistake(f"{raw[:80]!r} is not a package's name. Give the name alone, or with a version.")
    name = re.sub(r"[-_.]+", "-", match["name"]) if toolchain.installer == "pip" else match["name"]
    if toolchain.installer == "pip" and name in sys.stdlib_module_names:
        raise Mistake(f"{name} is part of the standard library. Do not list it as a package.")
    return name, name + requirement[match.end("name") :]


async def package_environment(names: Iterable[str], toolchain: Toolchain | str = "python") -> Environment:
    """Install packages from the user's configured index, or find them in the cache. The caller asks for approval.

    Raises `Mistake` for a package that cannot be had, and `Pause` if the index cannot be reached.
    """
    toolchain = find_toolchain(toolchain) if isinstance(toolchain, str) else toolchain
    requirements = sorted({clean_requirement(name, toolchain)[1] for name in names})
    if not requirements:
        return Environment()
    installer, cancelled = toolchain.installer, threading.Event()
    command = _pip if installer == "pip" else _npm
    sources = [
        f"{name}={value}" for name, value in os.environ.items() if re.search("(?i)^(pip|uv|npm)_.*(ind|reg)", name)
    ]
    recipe = "\n".join(
        [str(installer), "with programs", str(real_python()), sys.version, *requirements, *sorted(sources)]
    )

    def build(folder: Path) -> None:
        _install([*command(folder), *requirements], folder, ", ".join(requirements), cancelled)
        # pip's scripts name crewboard's own interpreter, which the sandbox does not have.
        for script in folder.glob("bin/*"):
            script.write_bytes(re.sub(rb"\A#!.*python.*", b"#!/usr/bin/env python", script.read_bytes()))

    try:
        folder = await asyncio.to_thread(cached, "packages", recipe, build)
    finally:
        cancelled.set()
    if installer == "pip":
        return Environment((folder,), path=(folder / "bin",), python_path=(folder,), plugins=_has_pytest_plugin(folder))
    # Above the workspace, where Node.js looks after the project's own node_modules.
    return Environment(readable=(folder,), links={"node_modules": folder / "node_modules"})


def _has_pytest_plugin(folder: Path) -> bool:
    return any(b"[pytest11]" in file.read_bytes() for file in folder.glob("*.dist-info/entry_points.txt"))


def _pip(folder: Path) -> list[str]:
    wheels_only = ["install", "--only-binary", ":all:", "--target", str(folder)]
    if find_spec("pip"):
        return [sys.executable, "-P", "-m", "pip", *wheels_only, "--no-input", "--no-user", "--retries", "2"]
    # An environment made by uv has no pip.
    if uv := shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"):
        return [uv, "pip", *wheels_only, "--python", sys.executable, "--compile-bytecode"]
    raise UsageError("packages need pip or uv, and neither is installed", f"run {sys.executable} -m ensurepip")


def _npm(folder: Path) -> list[str]:
    if not (npm := shutil.which("npm")):
        raise UsageError("packages for JavaScript need npm, which is not on the PATH", "install npm")
    # A dependency on a git repository would have its scripts run to be packed, so git is put out of reach.
    no_code = ["--ignore-scripts", "--git", "false"]
    return [npm, "install", *no_code, "--no-audit", "--no-fund", "--no-update-notifier", "--prefix", str(folder)]


def _install(command: list[str], folder: Path, what: str, cancelled: threading.Event) -> None:
    variables = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    deadline, output = time.monotonic() + INSTALL_SECONDS, None
    with subprocess.Popen(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        while output is None:
            if cancelled.is_set() or time.monotonic() > deadline:
                process.kill()
                raise Pause(f"installing {what} did not finish", "check the network, then resume")
            with suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=0.2)[0].decode(errors="replace")
    if process.returncode:
        output = without_passwords(output)
        cause = "; ".join(_FAULT.findall(output)[-3:] or output.strip().splitlines()[-1:])[:400]
        if UNREACHABLE.search(output):
            raise Pause(f"cannot reach the package index for {what}: {cause}", "check the network, then resume")
        raise Mistake(f"{what} cannot be installed without running its code, or does not exist: {cause}")
