"""Calling git on a user's repository, with commands that change nothing in it."""

import os
import shutil
import subprocess
from pathlib import Path

SUBMODULE, LINK = b"160000", b"120000"
"""The modes by which git tells these from files."""

# A repository's settings can name a program as its file monitor. None of the commands used here runs any other.
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "safe.directory=*")
_VARIABLES = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}


class GitError(Exception):
    """Git is missing or has failed, and the text says why."""


def git(folder: Path, *arguments: str, feed: bytes = b"") -> bytes:
    if not (program := shutil.which("git")):
        raise GitError("git is not on the PATH")
    variables = _VARIABLES | {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    done = subprocess.run(
        [program, *_OPTIONS, *arguments], cwd=folder, env=variables, input=feed, capture_output=True, check=False
    )
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return done.stdout
