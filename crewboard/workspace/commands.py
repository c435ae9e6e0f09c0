"""Finding a project's `setup`, `test`, `lint` and `start` commands, by the rules in the toolchain files."""

import posixpath
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from .command_rules import CommandRules, Files, Rule, command_from
from .scripts import rewrites_files, working_folder
from .toolchain import LANGUAGES, Toolchain, toolchain_for, toolchains
from .tree import Tree


@dataclass(frozen=True)
class Commands:
    """A project's commands, each to be run from the checkout's root. One that the project lacks is None."""

    setup: str | None
    test: str | None
    lint: str | None
    start: str | None
    folder: str
    """The folder that the test command runs in, or "" for the root."""
    toolchain: Toolchain
    needs_packages: bool
    """The manifests declare packages that the code needs in order to run."""


def find_commands(tree: Tree, test_command: str | None = None) -> Commands:
    """Derive a project's commands from its files. With `test_command`, look for the others where that one runs."""
    folder = working_folder(test_command) if test_command else _project_folder(tree)
    files = _Subfolder(tree, folder)
    ranked = sorted(toolchains().values(), key=lambda each: each.fit(files), reverse=True)
    if test_command:
        toolchain = next((each for each in ranked if each.is_run_by(test_command)), ranked[0])
    else:
        toolchain = next((each for each in ranked if _is_tested(each, files)), ranked[0])
    own, make = toolchain.commands, _make_rules()
    tests, _, sources = toolchain.fit(files)

    def found(rules: Sequence[Rule], targets: Sequence[Rule] = ()) -> str | None:
        last_resorts = [rule for rule in rules if sources and not rule.when]
        command = command_from([*(rule for rule in rules if rule.when), *targets, *last_resorts], files)
        return f"cd {shlex.quote(folder)} && {command}" if command and folder else command

    def reading_only(rules: Sequence[Rule]) -> list[Rule]:
        return [rule for rule in rules if not rewrites_files(rule.command(files) or "", files)]

    runner = Rule.model_construct(run=toolchain.test_command)
    return Commands(
        setup=found(own.setup),
        # A runner is preferred to `make test`, which often installs things and so needs the network.
        test=test_command or found([*own.test, runner], () if tests else make.test),
        lint=found(reading_only(own.lint), reading_only(make.lint)),
        start=found(own.start),
        folder=folder,
        toolchain=toolchain,
        needs_packages=any(sign.find(files) is not None for sign in toolchain.needs_packages),
    )


def _is_tested(toolchain: Toolchain, files: Files) -> bool:
    return bool(toolchain.fit(files)[0] or command_from((rule for rule in toolchain.commands.test if rule.when), files))


def _project_folder(tree: Tree) -> str:
    """Find the outermost folder that has a marker of the main language and all of its sources, or else the root."""
    toolchain = toolchain_for(tree)
    sources = [path for path in tree if path.endswith(toolchain.extensions)]
    marked = {folder for folder, name in map(posixpath.split, tree) if name in toolchain.markers}
    holders = (folder for folder in marked if not folder or all(path.startswith(f"{folder}/") for path in sources))
    return min(holders, key=len, default="") if sources else ""


@cache
def _make_rules() -> CommandRules:
    return CommandRules.model_validate(tomllib.loads((LANGUAGES / "any/make.toml").read_text("utf-8")))


class _Subfolder(Mapping[str, bytes]):
    """The files in one folder of a tree, by their paths from there."""

    def __init__(self, tree: Tree, folder: str) -> None:
        prefix = f"{folder}/" if folder else ""
        self._tree = tree
        self._paths = {path.removeprefix(prefix): path for path in tree if path.startswith(prefix)}

    def __getitem__(self, path: str) -> bytes:
        return self._tree[self._paths[path]]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
