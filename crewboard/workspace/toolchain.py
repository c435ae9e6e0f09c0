"""What crewboard knows of each language. It is all data: see languages/ and docs/toolchains.md."""

import re
import shlex
import shutil
import tomllib
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from ..errors import UsageError
from ..folders import config_folder
from .command_rules import CommandRules, Regex, Sign

LANGUAGES = Path(__file__).parent / "languages"
# ast-grep has no list of these, and it answers an unknown one with a panic and a backtrace.
GRAMMARS = (
    *("bash", "c", "cpp", "csharp", "css", "elixir", "go", "haskell", "html", "java", "javascript", "json", "kotlin"),
    *("lua", "nix", "php", "python", "ruby", "rust", "scala", "solidity", "swift", "tsx", "typescript", "yaml"),
)
_GRAMMAR_ALIASES = ("c++", "cs", "ex", "golang", "hs", "js", "jsx", "kt", "py", "rb", "rs", "ts", "yml")

_WRAPPERS = re.compile(
    r"(\w+=\S* |env |cross-env |exec |time |timeout \S+ |npx (--\S+ )*|(pnpm|yarn) exec |c8 |nyc "
    r"|(uv|poetry|pipenv|pdm|hatch) run |(python\S* -m )?coverage run (--\S+ )*(-m )?)*"
)
_ANY_LANGUAGE = r"make (\S+ )*(tests?|check)"
_NO_PROGRAM = (
    r"(?:sh|: \d+|: line \d+): (?:exec: )?(?P<name>[^\s:]+): (?:command )?not found$",
    r"zsh:(?:\d+:)? command not found: (?P<name>\S+)$",
    r"\bg?make(?:\[\d+\])?: (?P<name>[^\s:]+): (?:No such file or directory|Command not found)$",
    r"\benv: ['‘]?(?P<name>[^\s:'’]+)['’]?: No such file or directory$",
    r'exec: "(?P<name>[^"]+)": executable file not found',
    r"\blinker `(?P<name>[^`]+)` not found",
    r"\bspawn(?:Sync)? (?P<name>\S+) ENOENT",
)


class NewProject(BaseModel):
    """What a new project in a language is given."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    advice: str = ""
    """What product is told about choosing the language."""
    files: dict[str, str] = {}
    """The text of each file. `{name}` is the project's name, and `{sources}` the folder of its code."""
    ignore: tuple[str, ...] = ()
    """The lines of its .gitignore, if they are not `generated`."""
    packages: tuple[str, ...] = ()
    runners: dict[str, str] = {}
    """The packages that are test runners, each with its command."""
    runner: str = ""
    """The key in `runners` to use if the spec names none."""
    test: str = ""
    """The test command as a README gives it."""
    lint: str = ""


class Toolchain(BaseModel):
    """A language and its test runner."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    title: str
    extensions: tuple[str, ...]
    test_command: str
    """The command that runs every test. To run only some files, their paths are appended."""
    test_files: tuple[str, ...]
    """Patterns of the files that the runner collects."""
    aliases: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    """Files at the root that mark a project in this language."""
    programs: tuple[str, ...] = ()
    """The programs to find on the PATH and make visible in the sandbox. The first is required."""
    reads: tuple[str, ...] = ()
    """Folders that the programs need, absolute or relative to the folder above the first one's."""
    homes: dict[str, str] = {}
    """Variables that name a folder which the programs need, each with the folder to use if the user has not set it."""
    variables: dict[str, str] = {}
    """In a value, `{cache}` is a writable folder that lasts between related runs."""
    runners: tuple[Regex, ...] = ()
    """Regular expressions for the start of a command that runs tests."""
    prebuild: str = ""
    """A command that compiles the standard library into `{cache}`, once for all projects."""
    linters: tuple[str, ...] = ()
    """Programs, each with at most one argument, that a test command may call but that run no tests."""
    report: Literal["pytest", "node", "cargo", "go", "junit", "exit-code"] = "exit-code"
    installer: Literal["pip", "npm"] | None = None
    test_file: str = ""
    """Where a new test file goes, with `{name}`."""
    guidance: str = ""
    """What agents are told about writing code and tests in it."""
    generated: tuple[str, ...] = ()
    """Patterns of what its tools leave behind, which is never part of a submission."""
    runner_files: tuple[str, ...] = ()
    """Patterns of the files that configure or shadow the runner."""
    runner_settings: dict[str, tuple[str, ...]] = {}
    """In files that also serve other ends, the keys or sections that configure the runner."""
    starts_projects: bool = True
    """Whether a new project may be written in this language."""
    new: NewProject = NewProject()
    expected_data: tuple[str, ...] = ()
    """Patterns of golden files, snapshots and fixtures."""
    missing: tuple[Regex, ...] = ()
    """Regular expressions for the error that a package is not installed, with its name in the group `name`."""
    install_command: str = ""
    """What a user runs to install the package `{name}`."""
    grammar: str = ""
    """The language's name in ast-grep."""
    test_attributes: tuple[str, ...] = ()
    """What marks a block as a test, where tests share a file with code."""
    commands: CommandRules = CommandRules()
    needs_packages: tuple[Sign, ...] = ()
    """Any of these shows that a project cannot run until its packages are installed."""

    @field_validator("grammar")
    @classmethod
    def _require_known_grammar(cls, grammar: str) -> str:
        if grammar and grammar.lower() not in (*GRAMMARS, *_GRAMMAR_ALIASES):
            raise ValueError(
                f"ast-grep has no grammar {grammar!r}; leave the key out, or use one of {', '.join(GRAMMARS)}"
            )
        return grammar

    @field_validator("missing")
    @classmethod
    def _require_name(cls, missing: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in missing:
            if "name" not in re.compile(pattern).groupindex:
                raise ValueError(f"{pattern!r} has no group (?P<name>...)")
        return missing

    @property
    def installed(self) -> bool:
        return not self.programs or shutil.which(self.programs[0]) is not None

    def is_test(self, path: str) -> bool:
        return patterns(self.test_files).match_file(path)

    def is_expected_data(self, path: str) -> bool:
        return patterns(self.expected_data).match_file(path)

    def is_run_by(self, command: str) -> bool:
        return starts_with(command, (*self.runners, re.escape(self.test_command)))

    def fit(self, paths: Collection[str]) -> tuple[int, bool, int]:
        """Rank how well these files suit the language: by their tests, then their markers, then their sources."""
        sources = [path for path in paths if path.endswith(self.extensions)]
        return sum(map(self.is_test, sources)), any(name in paths for name in self.markers), len(sources)


@cache
def patterns(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(lines, backend="simple")


def toolchains() -> dict[str, Toolchain]:
    """Return the built-in toolchains, Python first, and the user's own, which may replace them."""
    own = sorted((config_folder() / "toolchains").glob("*.toml"))
    return _built_in() | {file.stem: _load(file, file.stat().st_mtime_ns) for file in own}


@cache
def _built_in() -> dict[str, Toolchain]:
    files = sorted(LANGUAGES.glob("*.toml"), key=lambda file: (file.stem != "python", file.stem != "javascript", file))
    return {file.stem: _load(file, 0) for file in files}


@cache
def _load(file: Path, _changed: int) -> Toolchain:
    hint = "mend or remove it; docs/toolchains.md lists the keys"
    try:
        return Toolchain.model_validate({**_keys(file), "name": file.stem})
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise UsageError(f"{file}: {faults}", hint) from error
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}", hint) from error


def _keys(file: Path) -> dict[str, Any]:
    """Read a toolchain's keys, laid over those of the built-in toolchain that it `extends`."""
    keys = tomllib.loads(file.read_text("utf-8"))
    if (parent := keys.pop("extends", None)) is None:
        return keys
    if not (inherited := LANGUAGES / f"{parent}.toml").is_file():
        raise ValueError(f"extends: there is no built-in toolchain {parent}")
    return {**_keys(inherited), "aliases": (), **keys}


def find_toolchain(language: str) -> Toolchain:
    """Return the toolchain with this name or alias. Raises `UsageError` if there is none, or its program is missing."""
    known = toolchains()
    for toolchain in known.values():
        if language.strip().lower() in map(str.lower, (toolchain.name, toolchain.title, *toolchain.aliases)):
            if not toolchain.installed:
                program = toolchain.programs[0]
                raise UsageError(f"{toolchain.title} needs `{program}`, which is not on the PATH", f"install {program}")
            return toolchain
    raise UsageError(
        f"there is no toolchain for {language}, only for {', '.join(each.title for each in known.values())}",
        f"describe one in {config_folder() / 'toolchains'}; see docs/toolchains.md",
    )


def toolchain_for(paths: Iterable[str]) -> Toolchain:
    """Choose the toolchain that fits these files best: by their tests, then their markers, then their sources."""
    files = set(paths)
    return max(toolchains().values(), key=lambda toolchain: toolchain.fit(files))


def missing_packages(text: str) -> list[str]:
    """List the packages that an error in any language says are not installed. One may be the project's own module."""
    expressions = dict.fromkeys(pattern for toolchain in toolchains().values() for pattern in toolchain.missing)
    return _names(expressions, text)


def missing_programs(text: str) -> list[str]:
    """List the programs that a shell, make, `env` or a build tool says it could not find."""
    return _names(_NO_PROGRAM, text)


def _names(expressions: Iterable[str], text: str) -> list[str]:
    found = [match for pattern in expressions for match in re.finditer(pattern, text, re.MULTILINE)]
    return list(dict.fromkeys(match["name"] for match in sorted(found, key=re.Match.start) if match["name"]))


def runs_tests(command: str) -> bool:
    """Tell whether a shell command calls a test runner."""
    return starts_with(command, (_ANY_LANGUAGE,)) or any(each.is_run_by(command) for each in toolchains().values())


def starts_with(command: str, runners: Iterable[str]) -> bool:
    """Say whether any command in a shell line begins with one of these regular expressions."""
    wanted = re.compile(f"({'|'.join(runners)})( |$)")
    for words in simple_commands(command):
        if {"--version", "--help", "--collect-only", "--co"}.isdisjoint(words):
            line = _WRAPPERS.sub("", " ".join(words), count=1)
            if wanted.match(line) or wanted.match(re.sub(r"^\S*/", "", line)):
                return True
    return False


def simple_commands(command: str) -> list[list[str]]:
    """List the words of each command in a shell line."""
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip("();|&\n"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return [command.split()]  # An open quote: the shell will say so.
    inner = [words[2] for words in commands if len(words) > 2 and words[0] in ("sh", "bash") and words[1] == "-c"]
    return [words for words in commands if words] + [words for line in inner for words in simple_commands(line)]
