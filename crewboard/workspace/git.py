"""Calling git, by default without the user's settings and so without any program that those name."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

SUBMODULE, LINK = b"160000", b"120000"
"""The modes by which git tells these from files."""

# A repository's settings can name a program as its file monitor. The commands that only read run no other.
_OPTIONS = ("-c", "core.fsmonitor=false")
_ANY_OWNER = ("-c", "safe.directory=*")
_VARIABLES = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}


class GitError(Exception):
    """Git is missing or has failed, and the text says why."""


def git(
    folder: Path, *arguments: str, feed: bytes = b"", fails_with: int = 1, variables: Mapping[str, str] | None = None
) -> bytes:
    """Return the output. An exit code under `fails_with` is no error.

    With `variables` as its environment, git is as the user has set it up, and refuses a repository of another owner.
    """
    if not (program := shutil.which("git")):
        raise GitError("git is not on the PATH")
    bare = _VARIABLES | {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    done = subprocess.run(
        [program, *_OPTIONS, *(() if variables else _ANY_OWNER), *arguments],
        cwd=folder,
        env=variables or bare,
        input=feed,
        capture_output=True,
        check=False,
    )
    if not 0 <= done.returncode < fails_with:
        raise GitError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return done.stdout
