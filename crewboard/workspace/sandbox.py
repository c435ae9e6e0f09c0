"""Running a command in a checkout of some files, with no network, no keys and nothing else of the user's."""

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..plugin import Ran
from .effects import Effects
from .environment import Environment
from .extras import Extras
from .pool import CheckoutPool, remove_in_background
from .process import EXPORTS, Quota, watch
from .scratch import Scratch
from .services import after_services, startup_seconds, with_services
from .tiers import FILTER, Tier
from .tree import Tree
from .workers import on_worker

ROOT = "\0"
"""In a variable's value, this stands for the folder that holds `workspace`, `tmp`, `report` and `cache`."""

_WHOLE_OUTPUT = 2_000_000
_INVALID_COMMAND = Ran(126, "The command is empty, too long, or has a null character.")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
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
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CEILING_DIRECTORIES": ROOT,
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class Sandbox:
    """Runs commands confined, for any number of tasks and event loops. `choose_sandbox` makes one."""

    tier: Tier
    environment: Environment
    quota: Quota = field(default_factory=Quota)
    extras: Extras = field(default_factory=Extras, repr=False)
    """What each checkout holds besides its tree."""
    pool: CheckoutPool | None = None
    """The checkouts to reuse. Without a pool, each is written anew and removed after its use."""
    warm: str | None = None
    """Names the build cache to use. A command finds in `cache` only what commands with the same name left there."""
    verified: bool = False
    """Use no earlier `cache`, and check a reused checkout by content. Where a daemon could be left, reuse none."""

    @property
    def name(self) -> str:
        return self.tier.name

    @property
    def description(self) -> str:
        return self.tier.description

    def using(self, environment: Environment) -> "Sandbox":
        """Return the same sandbox, with a project's or some packages' environment laid over its own."""
        return replace(self, environment=environment.over(self.environment))

    async def run(
        self, command: str | Sequence[str], tree: Tree, *, timeout: float = 60, whole_output: bool = False
    ) -> Ran:
        """Run a command, or with a string `sh -c`. Its changes are thrown away. Cancelling kills all that it began."""
        sandbox = replace(self, quota=replace(self.quota, kept_output=_WHOLE_OUTPUT)) if whole_output else self
        if not (words := _words(command)):
            return _INVALID_COMMAND

        def work(cancelled: threading.Event) -> Ran:
            scratch = self.check_out(tree)
            try:
                return replace(sandbox.execute(scratch, words, timeout, cancelled), reports=scratch.reports())
            finally:
                if not self.give_back(scratch):
                    scratch.remove()

        return await on_worker(work)

    def open_checkout(self) -> "Checkout":
        """Open a checkout for several commands. Nothing is written until the first one."""
        return Checkout(self)

    def check_out(self, tree: Tree) -> Scratch:
        """Return a checkout of the tree that holds nothing of an earlier user's. This blocks."""
        warm = None if self.verified else self.warm
        used = self.pool.take(warm) if self.pool and self._reuses else None
        scratch = used or Scratch()
        try:
            scratch.reset(tree, self.extras, self.environment.links, warm, verify=self.verified)
            built = (each for each in self.environment.prebuilt if each.folder.is_dir())
            scratch.seed_cache([each.folder for each in built if each.serves(tree)])
        except BaseException as error:
            scratch.remove()
            if used and isinstance(error, OSError | RecursionError):  # A command has left it beyond repair.
                return self.check_out(tree)
            raise
        return scratch

    def give_back(self, scratch: Scratch) -> bool:
        """Return a checkout to the pool. If that does not take it, the caller removes it."""
        return self.pool is not None and self._reuses and self.pool.keep(scratch)

    @property
    def _reuses(self) -> bool:
        return self.tier.kills_daemons or not self.verified

    def execute(self, scratch: Scratch, words: list[str], timeout: float, cancelled: threading.Event) -> Ran:
        """Run a command in a checkout that is ready. This blocks, and belongs on a worker."""
        if services := self.environment.services:
            words = with_services(words, services, self.tier)
        words = [*self.tier.wrap(scratch.path, self.environment), *self.quota.prelude(), *words]
        root = self.tier.mount or str(scratch.path)
        with ExitStack() as stack:
            stdin = subprocess.PIPE
            if self.tier.mount:
                (scratch.path / FILTER).touch()
                stdin = stack.enter_context((scratch.path / FILTER).open("rb")).fileno()
            folder, variables = scratch.path / "workspace", self._variables(root)
            ran = watch(words, folder, variables, stdin, self.quota, timeout, cancelled, startup_seconds(services))
        ran = replace(ran, output=stable_output(ran.output.replace(root, "")))
        return after_services(ran) if services and not cancelled.is_set() else ran

    def _variables(self, root: str) -> dict[str, str]:
        environment = self.environment
        outer = {**_FIXED, "PATH": environment.search_path}
        if "LD_LIBRARY_PATH" in os.environ:  # Some builds of Python cannot find their own library without it.
            outer["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        inner = dict(environment.variables)
        if environment.python_path:
            entries = (str(Path(ROOT, "workspace", entry)) for entry in environment.python_path)
            inner["PYTHONPATH"] = os.pathsep.join(entries)
        if not environment.plugins:
            inner.setdefault("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        # They are set only inside: LD_PRELOAD, for one, would load a checkout's file into the sandbox's own program.
        named = (f"{name}={value.replace(ROOT, root)}" for name, value in inner.items() if _NAME.fullmatch(name))
        exports = "".join(f"export {shlex.quote(each)}\n" for each in named)
        return {name: value.replace(ROOT, root) for name, value in outer.items()} | {EXPORTS: exports}


class Checkout:
    """One checkout that lasts for an agent's turn. Its commands run one at a time."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._scratch: Scratch | None = None
        self._running: threading.Event | None = None
        self._closed = False
        self._state, self._turn = threading.Lock(), threading.Lock()

    async def run(self, command: str | Sequence[str], tree: Tree, *, timeout: float = 60) -> tuple[Ran, Effects]:
        """Run a command on `tree`, with the ignored files, `.git` and `tmp` as the last one left them."""
        if not (words := _words(command)):
            return _INVALID_COMMAND, Effects()
        return await on_worker(lambda cancelled: self._run(words, tree, timeout, cancelled))

    def _run(self, words: list[str], tree: Tree, timeout: float, cancelled: threading.Event) -> tuple[Ran, Effects]:
        with self._turn:
            with self._state:
                if self._closed:
                    raise ValueError("the checkout is closed")
                self._running = cancelled
            try:
                scratch = self._ready(tree)
                ran = self._sandbox.execute(scratch, words, timeout, cancelled)
                return ran, Effects() if cancelled.is_set() else scratch.effects(tree, self._sandbox.extras)
            finally:
                with self._state:
                    self._running = None
                    if self._closed:
                        self._release()

    def _ready(self, tree: Tree) -> Scratch:
        if scratch := self._scratch:
            self._scratch = None  # One whose update fails half-way must not reach the pool.
            try:
                scratch.update(tree, self._sandbox.extras, verify=self._sandbox.verified)
                self._scratch = scratch
            except (OSError, RecursionError):
                scratch.remove()
        self._scratch = self._scratch or self._sandbox.check_out(tree)
        return self._scratch

    def close(self) -> None:
        """Give the checkout up, and stop a command that still runs in it. Any thread may call this; it never waits."""
        with self._state:
            self._closed = True
            if self._running:
                self._running.set()
            else:
                self._release()

    def _release(self) -> None:
        scratch, self._scratch = self._scratch, None
        if scratch and not self._sandbox.give_back(scratch):
            remove_in_background(scratch)


def _words(command: str | Sequence[str]) -> list[str]:
    """Return a command's words, or none if it cannot be run."""
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
    return [] if any("\0" in word or len(word) > 30_000 for word in words) else words


def stable_output(output: str) -> str:
    """Strip output of what differs from one run to the next, because it goes into prompts that are replayed."""
    return _ADDRESS.sub("0x...", re.sub(r"(?<![\w./-])(file://)?/workspace/", "", output))
