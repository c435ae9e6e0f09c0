"""Files by content hash, who may write them, and the sandbox that they run in."""

from .changed_files import ChangedFiles
from .changed_lines import changed_lines
from .choosing import choose_sandbox
from .commands import Commands, find_commands
from .edits import apply_edit
from .effects import Effects
from .environment import Environment
from .overview import repo_map
from .packages import clean_requirement, package_environment
from .paths import clean_path
from .project import ProjectSandbox
from .project_settings import ProjectSettings, read_project_settings
from .repetition import Repetition
from .runner import run_tests
from .sandbox import Checkout, Sandbox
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
    "ChangedFiles",
    "Checkout",
    "Commands",
    "Effects",
    "Environment",
    "ProjectSandbox",
    "ProjectSettings",
    "Repetition",
    "Sandbox",
    "Scopes",
    "Toolchain",
    "Tree",
    "apply_edit",
    "changed_lines",
    "choose_sandbox",
    "clean_path",
    "clean_requirement",
    "find_commands",
    "find_toolchain",
    "missing_packages",
    "missing_programs",
    "package_environment",
    "read_project_settings",
    "repo_map",
    "run_tests",
    "runs_tests",
    "snapshot",
    "toolchain_for",
    "toolchains",
]
