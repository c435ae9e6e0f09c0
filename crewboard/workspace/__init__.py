"""Files by content hash, who may write them, and the sandbox that they run in."""

from .commands import Commands, find_commands
from .edits import apply_edit
from .environment import Environment
from .overview import repo_map
from .packages import clean_requirement, package_environment
from .paths import clean_path
from .project import find_test_command, project_environment
from .runner import run_tests
from .sandbox import Sandbox, choose_sandbox
from .scopes import Scopes
from .snapshots import snapshot
from .toolchain import (
    Toolchain,
    find_toolchain,
    missing_packages,
    missing_programs,
    runs_tests,
    toolchain_for,
    toolchains,
)
from .tree import MAX_FILE_BYTES, Tree

__all__ = [
    "MAX_FILE_BYTES",
    "Commands",
    "Environment",
    "Sandbox",
    "Scopes",
    "Toolchain",
    "Tree",
    "apply_edit",
    "choose_sandbox",
    "clean_path",
    "clean_requirement",
    "find_commands",
    "find_test_command",
    "find_toolchain",
    "missing_packages",
    "missing_programs",
    "package_environment",
    "project_environment",
    "repo_map",
    "run_tests",
    "runs_tests",
    "snapshot",
    "toolchain_for",
    "toolchains",
]
