"""Skills in the SKILL.md format: name and description in the prompt, the rest on demand."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import Mistake, UsageError
from ..memory.documents import read_text
from ..plugin import tool
from .signature import wire_name

LARGEST_FILE = 1_000_000
LONGEST_DESCRIPTION = 1024
MOST_LISTED = 50
_INTERPRETERS = {".py": "python", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path


class Skills:
    """This class holds an agent's skills. Raises `UsageError` for a SKILL.md that cannot be read."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._skills = {skill.name: skill for folder in folders for skill in [_read_skill(Path(folder))]}

    def listing(self) -> str:
        lines = "".join(f"\n- {skill.name}: {skill.description}" for skill in self._skills.values())
        return f"Your skills. When one fits the task, read it with load_skill first:{lines}" if lines else ""

    @property
    def have_scripts(self) -> bool:
        return any(_scripts(skill.folder) for skill in self._skills.values())

    def script(self, name: str, file: str) -> tuple[list[str], dict[str, str]]:
        """Return the command that runs a skill's script, and the skill's text files by their paths in a checkout."""
        skill, wanted = self._named(name), Path(file).as_posix()
        if wanted not in (scripts := _scripts(skill.folder)):
            raise Mistake(f"the skill {name} has no script {file!r}. Its scripts: {', '.join(scripts) or 'none'}.")
        home, texts = f".agents/skills/{wire_name(name)}", {}
        for path in _files(skill.folder):
            with suppress(OSError, ValueError):
                texts[f"{home}/{path}"] = _text(skill.folder / path)
        return [*scripts[wanted], f"{home}/{wanted}"], texts

    def _named(self, name: str) -> Skill:
        if name not in self._skills:
            raise Mistake(f"there is no skill {name!r}. Your skills: {', '.join(self._skills)}.")
        return self._skills[name]

    @tool(group="reference")
    def load_skill(self, name: str, file: str = "") -> str:
        """Read the instructions of one of your skills or, with `file`, a file that they mention. Only if it fits."""
        skill = self._named(name)
        files = _files(skill.folder)
        listed = ", ".join(files[:MOST_LISTED])
        wanted = Path(file).as_posix()
        if wanted in (".", "SKILL.md"):
            return skill.body + (f"\n\nIts files, for load_skill with `file`: {listed}" if files else "")
        if wanted not in files:
            raise Mistake(f"the skill {name} has no file {file!r}. Its files: {listed or 'none'}.")
        try:
            return _text(skill.folder / wanted)
        except ValueError as error:
            raise Mistake(f"cannot show {file}: {error}.") from error


def _files(folder: Path) -> list[str]:
    root = folder.resolve()
    inside = [file for file in root.rglob("*") if file.is_file() and file.resolve().is_relative_to(root)]
    names = [file.relative_to(root).as_posix() for file in inside]
    return sorted(name for name in names if name != "SKILL.md" and "/." not in f"/{name}")


def _scripts(folder: Path) -> dict[str, list[str]]:
    """Return the program that runs each script: by the script's ending, or else by its first line."""
    programs = {}
    for name in _files(folder):
        if program := _INTERPRETERS.get(Path(name).suffix):
            programs[name] = [program]
        elif name.startswith("scripts/"):
            with (folder / name).open(errors="replace") as file:
                if (first := file.readline(200)).startswith("#!"):
                    programs[name] = first[2:].split()
    return programs


def _text(file: Path) -> str:
    if file.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is over {LARGEST_FILE} bytes")
    return read_text(file)


def _read_skill(folder: Path) -> Skill:
    file = folder / "SKILL.md"
    try:
        parts = _FRONT_MATTER.match(_text(file))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the skill {file}: {error}") from error
    fields = _fields(parts[1]) if parts else {}
    if not parts or not fields.get("description"):
        raise UsageError(
            f"{file} has no description", "begin it with `name:` and `description:` between two lines of ---"
        )
    return Skill(
        fields.get("name") or folder.name, fields["description"][:LONGEST_DESCRIPTION], parts[2].strip(), folder
    )


def _fields(front_matter: str) -> dict[str, str]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        fields = YAML(typ="base").load(front_matter)
    except (YAMLError, RecursionError):
        # "description: Use when: ..." is no YAML, but it is common, and other clients take it.
        fields = dict(re.findall(r"^(\w+):[ \t]*(.+)$", front_matter, re.MULTILINE))
    if not isinstance(fields, dict):
        return {}
    return {key: " ".join(value.split()) for key, value in fields.items() if isinstance(value, str)}
