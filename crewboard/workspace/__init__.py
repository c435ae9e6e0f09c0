"""Files by content hash, who may write them, and the sandbox that they run in."""

from .edits import apply_edit
from .environment import Environment
from .paths import clean_path
from .runner import run_tests
from .sandbox import Sandbox, choose_sandbox
from .scopes import Scopes
from .toolchain import Toolchain, find_toolchain, runs_tests, toolchain_for, toolchains
from .tree import MAX_FILE_BYTES, Tree

__all__ = [
    "MAX_FILE_BYTES",
    "Environment",
    "Sandbox",
    "Scopes",
    "Toolchain",
    "Tree",
    "apply_edit",
    "choose_sandbox",
    "clean_path",
    "find_toolchain",
    "run_tests",
    "runs_tests",
    "toolchain_for",
    "toolchains",
]
