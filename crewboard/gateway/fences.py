"""Files, edits and data in a reply's fenced blocks."""

import json
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

from ..errors import Mistake
from .block_ends import FENCE, BlockEnds, Fence
from .edit_blocks import edit_end, split_edit, starts_edit
from .filenames import SESSION_LANGUAGES, Names, fits, is_prose, suffix


@dataclass
class Files:
    named: dict[str, str] = field(default_factory=dict)
    """This maps each path, as the model spelled it, to its content. The workspace decides if it may be written."""
    unnamed: list[str] = field(default_factory=list)
    edits: list[tuple[str | None, str, str]] = field(default_factory=list)
    """These are the path, the old text and the new text of each SEARCH/REPLACE block."""
    data: dict[str, Any] | None = None
    """This is the object in the one unnamed JSON block that stands beside files or edits."""
    unclosed: bool = False
    """A block has no clear end, so it and the rest of the reply were left out."""
    faults: list[str] = field(default_factory=list)
    """These tell the model about each block that was left out."""


def parse_files(
    text: str, default: str | None = None, paths: Container[str] = (), read: Callable[[str], str] = lambda _: ""
) -> Files:
    """Return the files in a reply. A lone unnamed block takes the name `default`, if its language fits.

    The `paths` that exist, and their text from `read`, settle what the reply alone leaves open.
    """
    return _Reader(text, default, paths, read).files()


def json_object(text: str) -> dict[str, Any] | None:
    """Return the object that a text consists of, if it is strict JSON."""
    try:
        value = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class _Reader:
    def __init__(self, text: str, default: str | None, paths: Container[str], read: Callable[[str], str]) -> None:
        self._lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
        self._default, self._paths, self._read = default, paths, read
        self._names = Names(paths)
        self._ends = BlockEnds(self._lines, self._fences())
        self._files = Files()
        self._loose: list[tuple[str, str]] = []
        self._path: str | None = None  # Of the block or the edit that is being read.

    def files(self) -> Files:
        files = self._files
        try:
            self._read_all()
        except Mistake as mistake:
            files.unclosed = True
            block = f"the block for {self._path}" if self._path else "one block"
            files.faults.append(f"Nothing was written from {block} on. {mistake}")
        self._place_loose_blocks()
        return files

    def _fences(self) -> list[Fence]:
        fences, offset, caption = [], 0, ""
        for number, line in enumerate(self._lines):
            if match := FENCE.fullmatch(line):
                info = match[3].strip()
                named = bool(self._names.in_info(info) or self._names.alone(caption))
                fences.append(Fence(number, offset, len(match[1]), match[2], info, named))
                caption = ""
            elif _says_something(line):
                caption = line
            offset += len(line) + 1
        return fences

    def _read_all(self) -> None:
        lines, names = self._lines, self._names
        number, caption, edited = 0, "", None
        while number < len(lines):
            if starts_edit(lines[number]):
                edited = self._path = names.alone(caption) or names.in_prose(caption) or edited
                number, caption = self._read_edit(number, indent=0), ""
            elif opening := self._ends.at(number):
                number, caption = self._read_block(opening, caption), ""
            elif _says_something(lines[number]):
                caption = lines[number]
            number += 1

    def _read_block(self, opening: Fence, caption: str) -> int:
        """Read one fenced block, and return the number of its last line."""
        lines, names, language = self._lines, self._names, opening.language
        start = opening.line + 1
        filled = (number for number in range(start, len(lines)) if lines[number].strip())
        head = [number for number in (next(filled, None), next(filled, None)) if number is not None]
        if not head:
            return len(lines)  # A stray fence ends the reply.
        name = names.in_header(opening.info, caption, language)
        if not self._ends.at(head[0]) and any(starts_edit(lines[number]) for number in head):
            self._path = name or names.in_prose(caption, language)
            return self._read_fenced_edits(opening)
        commented = names.in_comment(lines[start], language)
        self._path = name or commented or names.in_prose(caption, language)
        likely = self._path or (self._default if self._default and fits(self._default, language) else "")
        closing = self._ends.closing(opening, prose=is_prose(likely, language))
        if closing is None:
            raise Mistake(f"It has no closing fence. If the file holds fences, put {opening.marks[0] * 5} around it.")
        body = [_dedent(line, opening.indent) for line in lines[start : closing.line]]
        if commented and (not name or suffix(name) == "json"):
            name, body = name or commented, body[2:] if body[1:2] == [""] else body[1:]
        self._keep(name, caption, language, "".join(f"{line}\n" for line in body))
        return closing.line

    def _keep(self, name: str | None, caption: str, language: str, content: str) -> None:
        named = self._files.named
        if language in ("", "json") and json_object(content):
            # Data about a file may repeat that file's name, and must not replace it.
            name = None if name and name in named and not fits(name, "json") else name
            language = "json"
        if not name and (mentioned := self._names.in_prose(caption, language)) not in named:
            name = mentioned
        if name:
            named[name] = content
        elif content.strip():
            self._loose.append((language, content))

    def _read_fenced_edits(self, opening: Fence) -> int:
        """Read edits up to the first fence that is in none of them, and return the number of its line."""
        number = opening.line + 1
        while number < len(self._lines) and not self._ends.at(number):
            line = self._lines[number]
            if starts_edit(line):
                number = self._read_edit(number, opening.indent)
            else:
                self._path = self._names.alone(line) or self._names.in_comment(line) or self._path
            number += 1
        return number

    def _read_edit(self, start: int, indent: int) -> int:
        """Read one edit, and return the number of its last line."""
        end = edit_end(self._lines, start)
        try:
            old, new = split_edit([_dedent(line, indent) for line in self._lines[start : end + 1]], self._edited_text)
        except Mistake as mistake:
            self._files.faults.append(f"An edit of {self._path or self._default or 'a file'} was not made. {mistake}")
        else:
            self._files.edits.append((self._path, old, new))
        return end

    def _edited_text(self) -> str:
        """Return the text of the file that is being edited, as the reply has left it so far."""
        path = self._path or self._default or ""
        text = self._files.named.get(path, self._read(path) if path in self._paths else "")
        for edited, old, new in self._files.edits:
            text = text.replace(old, new, 1) if (edited or self._default) == path else text
        return text

    def _place_loose_blocks(self) -> None:
        files, default, loose = self._files, self._default, self._loose
        # Beside real files, a shell session only shows how to run them.
        code = [block for block in loose if block[0] not in SESSION_LANGUAGES or (default and fits(default, block[0]))]
        if code or files.named or files.edits:
            loose = code
        if default and not files.edits and not files.faults and suffix(default) not in map(suffix, files.named):
            fitting = [block for block in loose if fits(default, block[0])]
            if len(fitting) == 1:
                files.named[default] = fitting[0][1]
                loose.remove(fitting[0])
        objects = [block for block in loose if block[0] == "json" and json_object(block[1]) is not None]
        if len(objects) == 1 and (files.named or files.edits or len(loose) > 1):
            files.data = json_object(objects[0][1])
            loose.remove(objects[0])
        files.unnamed = [content for _, content in loose]


def _says_something(line: str) -> bool:
    return bool(line.strip(" \t-=*_"))


def _dedent(line: str, indent: int) -> str:
    return line[min(indent, len(line) - len(line.lstrip(" \t"))) :]
