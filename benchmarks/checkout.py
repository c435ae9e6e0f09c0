"""How soon a large project's checkout is ready for the next turn, beside a plain copy of the project."""

import asyncio
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crewboard.board import SqliteJournal
from crewboard.board.messages import Repository
from crewboard.workspace import ProjectSandbox, ProjectSettings, Sandbox, Tree, choose_sandbox, snapshot

from .figures import Figure, require

SOURCES = 5_000
DEPENDENCIES = 25_000
DEPENDENCY_BYTES = 500_000_000
ROUNDS = 5
_EDITED = "src/part0/unit0.js"
_NOW = "python -S -c 'import time; print(time.time())'"
_LITTER = "echo broken > node_modules/package0/file0.js; rm src/part1/unit50.js; mkdir dist; echo built > dist/main.js"
_IS_CLEAN = "test ! -e dist && test -f src/part1/unit50.js && ! grep -q broken node_modules/package0/file0.js"


def make_project(root: Path) -> None:
    """Write 30,000 files, of which 25,000 are 500 MB of ignored dependencies."""
    (root / "src").mkdir(parents=True)
    (root / ".gitignore").write_text("node_modules/\ndist/\n", "utf-8")
    for number in range(SOURCES):
        _write(root / f"src/part{number // 50}/unit{number}.js", f"export const n = {number};\n".encode() * 80)
    for number in range(DEPENDENCIES):
        _write(
            root / f"node_modules/package{number // 25}/file{number}.js", os.urandom(DEPENDENCY_BYTES // DEPENDENCIES)
        )


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _copy(root: Path) -> float:
    target, began = root.with_name("copy"), time.perf_counter()
    subprocess.run(["cp", "-a", root, target], check=True)
    seconds = time.perf_counter() - began
    shutil.rmtree(target)
    return seconds


def _turn(sandbox: Sandbox, base: Tree, number: int) -> float:
    """Return the seconds until a turn's first command has run. The turn then leaves a mess for the next one."""
    tree = base.overlay({_EDITED: base.store(_EDITED, f"// turn {number}\n")})
    with closing(sandbox.open_checkout()) as checkout:
        began = time.time()
        ran, _ = asyncio.run(checkout.run(f"{_IS_CLEAN} && grep -q 'turn {number}' {_EDITED} && {_NOW}", tree))
        require(ran.exit_code == 0, f"the checkout was not the tree that was asked for: {ran.output}")
        asyncio.run(checkout.run(_LITTER, tree))
    return float(ran.output) - began


def measure(scratch: Path) -> Iterator[Figure]:
    root = scratch / "project"
    make_project(root)
    with closing(SqliteJournal(scratch / "journal", create=True)) as journal:
        base = snapshot(root, journal)
        repo = base.describe(Repository(path=str(root)))
        with closing(ProjectSandbox(asyncio.run(choose_sandbox()), repo, base, ProjectSettings())) as project:
            first = _turn(project.sandbox, base, 0)
            rounds = [(_copy(root), _turn(project.sandbox, base, number)) for number in range(1, ROUNDS + 1)]
            gate = _turn(replace(project.sandbox, verified=True), base, ROUNDS + 1)
    copy, later = map(statistics.median, zip(*rounds, strict=True))
    yield Figure(
        "a later turn's checkout / cp -a", later / copy, target=("<", 0.2), detail=f"{later:.2f} s and {copy:.2f} s"
    )
    yield Figure("the first checkout / cp -a", first / copy, detail=f"{first:.2f} s")
    yield Figure("the gate's checkout / cp -a", gate / copy, detail=f"{gate:.2f} s")
