"""Making the programs that a project's commands name usable in the sandbox, wherever the user has installed them."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from .environment import Environment
from .toolchain import simple_commands
from .virtual_environments import INSTALLED_PARTS, files_of, first_usable

_SYSTEM = (Path("/"), Path("/usr"), Path("/usr/local"))


def named_programs(command_lines: Iterable[str], known: Environment, project: Path | None) -> Environment:
    """Return an environment with the programs that these commands call, and that `known` lacks."""
    readable: list[Path] = []
    folders: list[Path] = []
    for name in dict.fromkeys(_program(words) for line in command_lines for words in simple_commands(line)):
        is_absolute = name.startswith("/")
        if not name or ("/" in name and not is_absolute) or not (found := shutil.which(name)):
            continue
        program = Path(found).absolute()
        # A version manager's shim cannot run without all that it manages, and crewboard's packages stay hidden.
        unfit = program.parent.name == "shims" or program.parent.parent in (Path(sys.prefix), Path(sys.base_prefix))
        if unfit or (project and program.is_relative_to(project)):
            continue
        if is_absolute and first_usable([program.parent.parent]):
            readable += files_of(program.parent.parent)
        elif (present := shutil.which(name, path=known.search_path)) in (None, found):
            readable += [program, *_installation(program.resolve(), project)]
            folders += [] if present else [program.parent]
    return Environment(readable=tuple(readable), path=tuple(folders))


def _program(words: list[str]) -> str:
    return next((word for word in words if "=" not in word and word not in ("env", "exec", "time")), "")


def _installation(program: Path, project: Path | None) -> tuple[Path, ...]:
    """List the folders that were installed with a program, unless its prefix also holds the user's own files."""
    prefix = program.parent.parent
    private = [Path.home().resolve() / ".local", *([project] if project else [])]
    if program.parent.name != "bin" or prefix in _SYSTEM or any(each.is_relative_to(prefix) for each in private):
        return ()
    if project and prefix.is_relative_to(project):
        return ()  # The checkout has the project's files, without its secrets.
    return files_of(prefix) if first_usable([prefix]) else tuple(prefix / part for part in INSTALLED_PARTS)
