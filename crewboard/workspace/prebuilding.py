"""Compiling a toolchain's standard library once, so that no checkout begins with an empty cache."""

import asyncio
import os
import shutil
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .environment import Prebuilt, cached, default_environment
from .sandbox import Sandbox
from .tree import Tree
from .workers import on_worker

_SECONDS = 600
# A compiler drops what has not been used for days, and it cannot note a use in a file that is read-only.
_YEAR_2100 = 4_102_444_800


async def prebuild(sandbox: Sandbox, tree: Tree, lines: Sequence[str]) -> None:
    """Build the caches that are not there yet, for the toolchains whose tests these command lines run."""
    for prebuilt in sandbox.environment.prebuilt:
        if not prebuilt.folder.is_dir() and any(map(prebuilt.toolchain.is_run_by, lines)):
            # Nothing of the project, not even its variables, may shape what other projects will be built from.
            bare = Sandbox(sandbox.tier, await asyncio.to_thread(default_environment))
            await on_worker(partial(_build, bare, Tree(tree.journal, {}), prebuilt))


def _build(sandbox: Sandbox, empty: Tree, prebuilt: Prebuilt, cancelled: threading.Event) -> None:
    def fill(folder: Path) -> None:
        scratch = sandbox.check_out(empty)
        try:
            # What a command that fails has compiled is still of use.
            sandbox.execute(scratch, ["/bin/sh", "-c", prebuilt.toolchain.prebuild], _SECONDS, cancelled)
            if cancelled.is_set():
                raise InterruptedError
            shutil.copytree(scratch.path / "cache", folder, dirs_exist_ok=True)
        finally:
            scratch.remove()
        for file in folder.rglob("*"):
            os.utime(file, (_YEAR_2100, _YEAR_2100))

    cached("prebuilt", prebuilt.recipe, fill)
