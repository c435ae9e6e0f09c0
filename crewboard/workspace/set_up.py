"""Running a project's set-up command once, with the network, and keeping what it made in the cache."""

import asyncio
import json
import shlex
import shutil
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace

import filelock

from ..errors import Pause
from ..plugin import Ran
from .environment import Environment, cache_place, real_python
from .nofollow import remove_folder
from .package_sources import package_sources, without_passwords
from .packages import UNREACHABLE
from .sandbox import ROOT, Sandbox
from .toolchain import patterns, simple_commands, toolchains
from .tree import Tree
from .workers import on_worker

SET_UP_SECONDS = 1800

_DEPENDENCY_FILES = (
    *("*.lock", "*.lockb", "*-lock.*", "npm-shrinkwrap.json", "pnpm-workspace.yaml", "*.patch", "go.sum", "go.work"),
    *("*requirements*.txt", "*constraints*.txt", "**/requirements/*", "Pipfile", "Gemfile", "*.gemspec", "pom.xml"),
    *("*.gradle*", "composer.json", "mix.exs", "Makefile", "GNUmakefile", "tox.ini"),
)
# What these tools install by default goes into the home folder, which does not outlast a command.
_HOMES = {
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go",
    "GOBIN": "bin",
    "COREPACK_HOME": "corepack",
    "UV_PYTHON_INSTALL_DIR": "pythons",
}
_DOWNLOADS = {name: f"{ROOT}/tmp/{name}" for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache")}
_LEAST_MEMORY = 4 * 1024**3
_LINES_SHOWN = 20


class SetUpFailed(Pause):
    is_the_networks = False
    """Whether the cause is that the package index could not be reached."""


@dataclass(frozen=True)
class SetUpResult:
    """What a set-up did to its checkout."""

    origin: str
    """Where the command saw the checkout."""
    new: list[str]
    """The top-most entries that it made."""
    changed: list[str]
    """The project's own files that it changed. Those changes are not kept."""


class SetUp:
    """One set-up command for one state of a project's dependency files, and its place in the cache."""

    def __init__(self, sandbox: Sandbox, tree: Tree, project: str, command: str, *, with_python: bool) -> None:
        self._sandbox, self._tree, self._command, self._with_python = sandbox, tree, command, with_python
        interpreter = [str(real_python()), sys.version] if with_python else []
        recipe = [command, project, sandbox.tier.mount, interpreter, _dependency_files(tree, command)]
        self._place = cache_place("set-up", json.dumps([*recipe, dict(sandbox.environment.variables)], sort_keys=True))
        self.prefix = self._place / "env"
        """The folder that the command installs into, which it knows as `$CREW_ENV`."""
        self.files = self._place / "files"
        """The folder that keeps the entries which the command made in its checkout."""
        self._record = self._place / "made.json"

    @property
    def is_done(self) -> bool:
        return self._record.is_file()

    def environment(self) -> Environment:
        """Return the environment of the set-up command and of every command after it."""
        variables = {"CREW_ENV": str(self.prefix)} | {name: str(self.prefix / part) for name, part in _HOMES.items()}
        return Environment(readable=(self.prefix,), path=(self.prefix / "bin",), variables=variables)

    async def ensure(self) -> SetUpResult:
        """Run the command, unless this or another process has done so. Raises `Pause` if it fails."""
        if not self.is_done:
            # An environment cannot be moved, so it is built in its final place, by one process at a time.
            lock = filelock.FileLock(self._place.with_suffix(".lock"), thread_local=False)
            while not _acquired(lock):
                await asyncio.sleep(0.2)
            try:
                await on_worker(self._build)
            finally:
                lock.release()
        return SetUpResult(**json.loads(self._record.read_bytes()))

    def _build(self, cancelled: threading.Event) -> None:
        if self.is_done:
            return
        remove_folder(self._place)
        try:
            (self.prefix / "bin").mkdir(parents=True)
            self.files.mkdir()
            staged = self._record.with_suffix(".new")
            staged.write_text(json.dumps(vars(self._run(cancelled))), "utf-8")
            staged.replace(self._record)
        except BaseException:
            remove_folder(self._place)
            raise

    def _run(self, cancelled: threading.Event) -> SetUpResult:
        sandbox, tree = self._online(), self._tree
        venv = shlex.join([str(real_python()), "-m", "venv", str(self.prefix)])
        script = f"{venv} || exit\n{self._command}" if self._with_python else self._command
        scratch = sandbox.check_out(tree)
        try:
            ran = sandbox.execute(scratch, ["/bin/sh", "-c", script], SET_UP_SECONDS, cancelled)
            if ran.exit_code:
                raise _failure(self._command, ran)
            touched = [path for path in scratch.changed_entries() if path.split("/")[0] != ".git"]
            new = sorted(set(touched) - {*tree, *tree.links, *sandbox.extras.entries})
            for path in new:
                (self.files / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(scratch.path / "workspace" / path, self.files / path)
            changed = [path for path in scratch.effects(tree, sandbox.extras).files if path in tree]
            return SetUpResult(f"{sandbox.tier.mount or scratch.path}/workspace", new, sorted(changed))
        finally:
            scratch.remove()

    def _online(self) -> Sandbox:
        prefix, quota = str(self.prefix), self._sandbox.quota
        variables = {"CI": "1", "npm_config_store_dir": f"{ROOT}/tmp/pnpm", **_DOWNLOADS}
        if self._with_python:
            variables |= {"VIRTUAL_ENV": prefix, "UV_PROJECT_ENVIRONMENT": prefix}
        writing = Environment(variables=variables, writable=(self.prefix,))
        sandbox = self._sandbox.using(self.environment()).using(package_sources()).using(writing)
        roomy = replace(quota, memory=max(quota.memory, _LEAST_MEMORY), processes=1024, file_size=_LEAST_MEMORY)
        return replace(sandbox, quota=roomy, pool=None)


def _dependency_files(tree: Tree, command: str) -> Mapping[str, str]:
    """Return the hash of each manifest and lock file, and of each file that the command names."""
    markers = (marker for toolchain in toolchains().values() for marker in toolchain.markers)
    manifests = patterns((*_DEPENDENCY_FILES, *markers))
    named = {word.rpartition("/")[2] for words in simple_commands(command) for word in words}
    return {
        path: hashed
        for path, hashed in tree.hashes.items()
        if path.rpartition("/")[2] in named or manifests.match_file(path)
    }


def _acquired(lock: filelock.BaseFileLock) -> bool:
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        return False
    return True


def _failure(command: str, ran: Ran) -> SetUpFailed:
    ending = "\n".join(ran.output.strip().splitlines()[-_LINES_SHOWN:])[-2000:]
    failure = SetUpFailed(
        without_passwords(f"the set-up `{command}` failed with exit code {ran.exit_code}:\n{ending}".rstrip(":\n")),
        "mend the cause and resume, or start again with another --setup-command",
    )
    failure.is_the_networks = bool(UNREACHABLE.search(ran.output))
    return failure
