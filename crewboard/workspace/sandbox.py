"""Running a command on a scratch copy of some files, with no network, no keys and nothing else of the user's."""

import asyncio
import os
import re
import stat
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from ..board import SqliteJournal
from ..errors import UsageError
from ..plugin import Ran
from .environment import Environment, default_environment
from .process import Quota, watch
from .spares import laid_out
from .tiers import FILTER, FOLDERS, TIERS, UNCONFINED, Tier
from .tree import Tree

T = TypeVar("T")

ROOT = "\0"
"""In a variable's value, stands for the folder that holds `workspace`, `tmp` and `report`."""

_MAX_REPORT_BYTES = 64 * 1024**2
_PROJECT_FILES = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py", "package.json")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,16}\b")
_FIXED = {
    "HOME": f"{ROOT}/tmp",
    "TMPDIR": f"{ROOT}/tmp",
    "USER": "crew",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "COLUMNS": "120",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class Sandbox:
    """Get one from `choose_sandbox`. It holds no state, and serves any number of tasks and event loops."""

    tier: Tier
    environment: Environment
    quota: Quota = field(default_factory=Quota)

    @property
    def name(self) -> str:
        return self.tier.name

    @property
    def description(self) -> str:
        return self.tier.description

    def using(self, environment: Environment) -> "Sandbox":
        """The same sandbox, with a project's or some packages' environment laid over its own."""
        return replace(self, environment=environment.over(self.environment))

    async def run(self, command: str | Sequence[str], tree: Tree, *, timeout: float = 60) -> Ran:
        """Run a command, or with a string `sh -c`. Its changes are thrown away. Cancelling kills all that it began."""
        return (await self.run_reporting(command, tree, timeout=timeout))[0]

    async def run_reporting(
        self, command: str | Sequence[str], tree: Tree, *, timeout: float = 60
    ) -> tuple[Ran, dict[str, bytes]]:
        """Like `run`, and also returns the files that the command left in `report`, beside the workspace."""
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        if not words or any("\0" in word or len(word) > 30_000 for word in words):
            return Ran(126, "The command is empty, too long, or has a null character."), {}
        return await _in_turn(lambda cancelled: self._execute(words, tree, timeout, cancelled))

    def _execute(
        self, words: list[str], tree: Tree, timeout: float, cancelled: threading.Event
    ) -> tuple[Ran, dict[str, bytes]]:
        with ExitStack() as stack:
            made = tempfile.TemporaryDirectory(prefix="crew-", dir=_neutral_ground(), ignore_cleanup_errors=True)
            scratch = Path(stack.enter_context(made)).resolve()
            for name in FOLDERS:
                (scratch / name).mkdir()
            workspace = scratch / "workspace"
            # Only with processes of its own is it certain that nothing outlives a command, to change files later.
            stack.enter_context(laid_out(tree, workspace, reuse=self.tier.name == "bubblewrap"))
            for name, target in self.environment.links.items():
                with suppress(OSError):  # The tree's own file or folder of that name stays.
                    (scratch / name).symlink_to(target)
            words = [*self.tier.wrap(scratch, self.environment), *self.quota.prelude(), *words]
            stdin = subprocess.PIPE
            if self.tier.mount:
                (scratch / FILTER).touch()
                stdin = stack.enter_context((scratch / FILTER).open("rb")).fileno()
            root = self.tier.mount or str(scratch)
            ran = watch(words, workspace, self._variables(root), stdin, self.quota, timeout, cancelled)
            output = steady(ran.output.replace(root, ""))
            return replace(ran, output=output), _reports(scratch / "report")

    def _variables(self, root: str) -> dict[str, str]:
        environment = self.environment
        folders = [*map(str, environment.path), "/usr/local/bin", "/usr/bin", "/bin"]
        variables = {**_FIXED, "PATH": os.pathsep.join(dict.fromkeys(folders)), **environment.variables}
        if environment.python_path:
            entries = (str(Path(ROOT, "workspace", entry)) for entry in environment.python_path)
            variables["PYTHONPATH"] = os.pathsep.join(entries)
        if not environment.plugins:
            variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        if "LD_LIBRARY_PATH" in os.environ:  # Some builds of Python cannot find their own library without it.
            variables["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        return {name: value.replace(ROOT, root) for name, value in variables.items()}


def _neutral_ground() -> Path:
    """A temporary folder outside any project, as test runners look for their settings in the folders above."""
    candidates = [Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for folder in candidates:
        stray = (above / name for above in (folder, *folder.parents) for name in _PROJECT_FILES)
        if os.access(folder, os.W_OK) and not any(os.access(file, os.F_OK) for file in stray):
            return folder
    return candidates[0]


def steady(output: str) -> str:
    """Output without what differs from one run to the next, as it goes into prompts that are replayed."""
    return _ADDRESS.sub("0x...", re.sub(r"(?<![\w./-])(file://)?/workspace/", "", output))


def _reports(folder: Path) -> dict[str, bytes]:
    """The command made these, so one may be a link to a file that it could not read, or a pipe that never ends."""
    found = {}
    with suppress(OSError):
        for file in [] if folder.is_symlink() else sorted(folder.iterdir())[:64]:
            if stat.S_ISREG((status := file.lstat()).st_mode) and status.st_size <= _MAX_REPORT_BYTES:
                found[file.name] = file.read_bytes()
    return found


def concurrent_sandboxes() -> int:
    """How many commands run at once in this process; the rest wait, and their time-outs with them."""
    return max(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@cache
def _workers(_pid: int) -> ThreadPoolExecutor:
    # Threads belong to no event loop. They also live as long as the process, which bubblewrap needs of its parent.
    return ThreadPoolExecutor(concurrent_sandboxes(), thread_name_prefix="sandbox")


_pool_lock = threading.Lock()


async def _in_turn(work: Callable[[threading.Event], T]) -> T:
    cancelled = threading.Event()
    with _pool_lock:
        job = _workers(os.getpid()).submit(work, cancelled)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        cancelled.set()
        if not job.cancel():
            with suppress(Exception):
                await asyncio.wrap_future(job)
        raise


_faults: dict[str, str] = {}


async def choose_sandbox(allow_none: bool = False) -> Sandbox:
    """The strongest sandbox that works here, or the one that CREW_SANDBOX names.

    If there is none: `UsageError`, or with `allow_none` one called `none` that confines nothing.
    """
    tiers: Mapping[str, Tier] = {tier.name: tier for tier in (*TIERS, UNCONFINED)}
    forced = os.environ.get("CREW_SANDBOX", "")
    if forced and forced not in tiers:
        raise UsageError(f"CREW_SANDBOX names no sandbox: {forced}", f"use one of {', '.join(tiers)}")
    if os.name != "posix":
        raise UsageError("there is no sandbox for this system", "on Windows, run crewboard in WSL 2")
    environment = await asyncio.to_thread(default_environment)
    wanted = [tier for tier in TIERS if tier.name == forced or (not forced and tier.offered())]
    for tier in wanted:
        if tier.name not in _faults:
            _faults[tier.name] = await _probe(Sandbox(tier, environment))
        if not _faults[tier.name]:
            return Sandbox(tier, environment)
    if allow_none:
        return Sandbox(UNCONFINED, environment)
    causes = "; ".join(f"{tier.name}: {_faults[tier.name]}" for tier in wanted)
    remedy = "unset CREW_SANDBOX" if forced else "install bubblewrap"
    raise UsageError(
        "there is no sandbox to run model-written code in" + (f" ({causes})" if causes else ""),
        f"{remedy}, or pass --no-sandbox to run that code with your own rights",
    )


async def _probe(sandbox: Sandbox) -> str:
    """Why this sandbox is of no use, if it is not: Python must run in it, and a file outside be out of its reach."""
    if not sandbox.tier.offered():
        return "not available on this machine"
    script = "python -S -c \"open('made', 'w')\" && ! cat \"$0\" 2>/dev/null && echo confined"
    journal = SqliteJournal(":memory:", create=True)
    try:
        with tempfile.NamedTemporaryFile(prefix="crew-probe-") as outside:
            ran = await sandbox.run(["/bin/sh", "-c", script, outside.name], Tree(journal, {}), timeout=30)
    except OSError as error:
        return str(error)
    finally:
        journal.close()
    if ran.exit_code == 0 and ran.output.endswith("confined\n"):
        return ""
    return ran.output.strip().rpartition("\n")[2] or "it did not confine the probe"
