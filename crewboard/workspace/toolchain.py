"""What crewboard knows of each language. It is all data: see languages/ and docs/toolchains.md."""

import re
import shlex
import shutil
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from ..errors import UsageError
from ..folders import config_folder

_WRAPPERS = re.compile(
    r"(\w+=\S* |env |exec |time |timeout \S+ |npx |(uv|poetry|pipenv|pdm|hatch) run |(python\S* -m )?coverage run -m )*"
)
_ANY_LANGUAGE = r"make (\S+ )*(tests?|check)"


class Toolchain(BaseModel):
    """A language and its test runner."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    title: str
    extensions: tuple[str, ...]
    test_command: str
    """Runs every test; files to run alone are appended."""
    test_files: tuple[str, ...]
    """Patterns of the files that the runner collects."""
    aliases: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    """Files at the root that mark a project in this language."""
    programs: tuple[str, ...] = ()
    """Found on the PATH and made visible in the sandbox. The first is required."""
    reads: tuple[str, ...] = ()
    """Folders that the programs need, absolute or relative to the folder above the first one's."""
    variables: dict[str, str] = {}
    runners: tuple[str, ...] = ()
    """Regular expressions for the start of a command that runs tests."""
    report: Literal["pytest", "node", "junit", "exit-code"] = "exit-code"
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

    @field_validator("runners")
    @classmethod
    def _compile(cls, runners: tuple[str, ...]) -> tuple[str, ...]:
        for runner in runners:
            try:
                re.compile(runner)
            except re.error as error:
                raise ValueError(f"{runner!r} is not a regular expression: {error}") from error
        return runners

    @property
    def installed(self) -> bool:
        return not self.programs or shutil.which(self.programs[0]) is not None

    def is_test(self, path: str) -> bool:
        return patterns(self.test_files).match_file(path)

    def is_run_by(self, command: str) -> bool:
        return _starts_with(command, (*self.runners, re.escape(self.test_command)))


@cache
def patterns(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(lines, backend="simple")


def toolchains() -> dict[str, Toolchain]:
    """The built-in toolchains, Python first, and the user's own, which may replace them."""
    built_in = sorted((Path(__file__).parent / "languages").glob("*.toml"), key=lambda file: file.stem != "python")
    files = [*built_in, *sorted((config_folder() / "toolchains").glob("*.toml"))]
    return {file.stem: _load(file, file.stat().st_mtime_ns) for file in files}


@cache
def _load(file: Path, _changed: int) -> Toolchain:
    hint = "mend or remove it; docs/toolchains.md lists the keys"
    try:
        return Toolchain.model_validate({**tomllib.loads(file.read_text("utf-8")), "name": file.stem})
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise UsageError(f"{file}: {faults}", hint) from error
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}", hint) from error


def find_toolchain(language: str) -> Toolchain:
    """The toolchain with this name or alias. Raises `UsageError` if there is none, or its program is missing."""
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
    """The toolchain that these files are for: by their tests, then their markers, then their sources."""
    files = list(paths)

    def fit(toolchain: Toolchain) -> tuple[int, bool, int]:
        sources = [path for path in files if path.endswith(toolchain.extensions)]
        return sum(map(toolchain.is_test, sources)), any(name in files for name in toolchain.markers), len(sources)

    return max(toolchains().values(), key=fit)


def runs_tests(command: str) -> bool:
    """Whether a shell command calls a test runner."""
    return _starts_with(command, (_ANY_LANGUAGE,)) or any(each.is_run_by(command) for each in toolchains().values())


def _starts_with(command: str, runners: Iterable[str]) -> bool:
    wanted = re.compile(f"({'|'.join(runners)})( |$)")
    for words in simple_commands(command):
        if {"--version", "--help", "--collect-only", "--co"}.isdisjoint(words):
            line = _WRAPPERS.sub("", " ".join(words), count=1)
            if wanted.match(line) or wanted.match(re.sub(r"^\S*/", "", line)):
                return True
    return False


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a shell line."""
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
