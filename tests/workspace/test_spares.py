"""A large tree's folders serve one command after another, and each still sees exactly its own tree."""

import asyncio
import subprocess
import sys

import pytest

from crewboard.workspace.spares import FEWEST_FILES

FILES = {f"lib/part{n % 4}/file{n}.txt": f"text {n}" for n in range(FEWEST_FILES)} | {"docs/a.md": "a", "top": "t"}
LISTING = """
import os
for folder, folders, files in os.walk("."):
    folders.sort()
    print(folder, os.lstat(folder).st_mode)
    for path in sorted(f"{folder}/{name}" for name in files):
        print(path, os.lstat(path).st_mode, os.lstat(path).st_nlink, open(path).read())
"""
FILE = "lib/part0/file0.txt"


def output(sandbox, command, tree):
    ran = asyncio.run(sandbox.run(command, tree))
    assert ran.exit_code == 0, ran.output
    return ran.output


def assert_sees_exactly(sandbox, tree, tmp_path):
    tree.write(tmp_path / "fresh")
    fresh = subprocess.run([sys.executable, "-c", LISTING], cwd=tmp_path / "fresh", capture_output=True, text=True)
    assert output(sandbox, ["python", "-c", LISTING], tree) == fresh.stdout


def test_untouched_files_are_not_written_again(sandbox, tree):
    if sandbox.name != "bubblewrap":
        pytest.skip("only bubblewrap ends every process of a command for certain")
    assert len({output(sandbox, f"stat -c '%i %z' {FILE}", tree(FILES)) for _ in range(2)}) == 1


@pytest.mark.parametrize(
    "command",
    [
        f"cp -p {FILE} then; printf 'TEXT 0' > {FILE}; touch -r then {FILE}; true",
        f"python -c \"import mmap; f = open('{FILE}', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = m[1]\"",
        "touch lib/part1/conftest.py new; mkdir lib/empty",
        f"rm {FILE} top; mv docs lib/part2",
        "mv lib moved; ln -s moved lib",
        f"chmod 700 {FILE} lib/part3 2>/dev/null; true",
        f"ln {FILE} linked 2>/dev/null; true",
    ],
)
def test_nothing_that_a_command_changes_reaches_the_next(sandbox, tree, tmp_path, command):
    output(sandbox, command, tree(FILES))
    assert_sees_exactly(sandbox, tree(FILES), tmp_path)


def test_the_next_tree_may_differ_in_any_way(sandbox, tree, tmp_path):
    output(sandbox, "true", tree(FILES | {"lib/gone/deep/x": "x", "lib/name": "a file"}))
    others = {path: text for path, text in FILES.items() if path != "docs/a.md"}
    others |= {FILE: "changed", "docs": "now a file", "lib/name/inside": "now a folder"}
    assert_sees_exactly(sandbox, tree(others, {"lib/part1/file1.txt": 0o755}), tmp_path)
