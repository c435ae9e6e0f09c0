"""Reading a shell command for where it runs, and for what it calls through make, package scripts and shell scripts."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from .runner_settings import settings_in
from .toolchain import simple_commands, starts_with

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_DEEPEST = 4
_REWRITING = (
    r".* (--fix|--fix-only|--write|--apply|--in-place)",
    r"(prettier|gofmt|goimports)( \S+)* -w",
    r"(python[\d.]* -m )?(black|isort|ruff format|cargo fmt|go fmt|dprint fmt)(?!.* (--check\S*|--diff|-c)( |$))",
    r"(pre-commit|prek) run",
)


def working_folder(command: str) -> str:
    """Return the folder that a command changes to before it does anything else, or "" for the root."""
    folder = "."
    for program, *arguments in simple_commands(command):
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[-1])
        elif program not in ("export", "set", "source", "."):
            folder = posixpath.join(folder, _folder_option(program, arguments))
            break
    folder = posixpath.normpath(folder)
    return "" if folder == "." or folder.split("/")[0] in ("", "..") else folder


def called_lines(command: str, files: Mapping[str, bytes], folder: str = "", depth: int = _DEEPEST) -> Iterator[str]:
    """Yield the command, and the recipes and scripts that it names. Nothing is run, so this is only a good guess."""
    yield command
    for program, *arguments in simple_commands(command) if depth else ():
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[-1])
            continue
        place = posixpath.join(folder, _folder_option(program, arguments))
        if program == "make":
            bodies = _recipes("\n".join(_text(files, place, name) for name in _MAKEFILES), arguments)
        elif program in ("npm", "pnpm", "yarn"):
            bodies = _package_scripts(_text(files, place, "package.json"), arguments)
        elif program in ("sh", "bash"):
            bodies = [_text(files, place, name) for name in arguments]
        else:
            bodies = [_text(files, place, program)] if "/" in program else []
        for body in filter(None, bodies):
            yield from called_lines(body, files, place, depth - 1)


def rewrites_files(command: str, files: Mapping[str, bytes]) -> bool:
    """Tell whether a command calls a formatter, or a linter that mends what it finds."""
    return any(starts_with(line, _REWRITING) for line in called_lines(command, files))


def _folder_option(program: str, arguments: list[str]) -> str:
    option = {"make": "-C", "go": "-C", "pnpm": "-C", "npm": "--prefix", "yarn": "--cwd"}.get(program)
    return arguments[arguments.index(option) + 1] if option and option in arguments[:-1] else ""


def _text(files: Mapping[str, bytes], folder: str, name: str) -> str:
    text = files.get(posixpath.normpath(posixpath.join(folder, name)), b"").decode(errors="replace")
    return re.sub(r"(?m)^\s*#.*", "", text)


def _package_scripts(manifest: str, words: list[str]) -> list[str]:
    keys = [f"scripts.{prefix}{'test' if word == 't' else word}" for word in words for prefix in ("pre", "", "post")]
    try:
        return [script for script in settings_in("package.json", manifest, keys).values() if isinstance(script, str)]
    except ValueError:
        return []


def _recipes(makefile: str, targets: list[str]) -> list[str]:
    """Return each target's recipe, after a call of make for its prerequisites."""
    for name, value in re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", makefile):
        makefile = makefile.replace(f"$({name})", value).replace(f"${{{name}}}", value)
    rules = re.findall(r"(?m)^([\w.-]+) *:(?!=)([^#\n]*).*((?:\n\t.*|\n(?=\n))*)", makefile.replace("$(MAKE)", "make"))
    return [
        f"make {prerequisites}" + re.sub(r"\n\t[@+-]*", "\n", recipe)
        for target, prerequisites, recipe in rules
        if target in targets
    ]
