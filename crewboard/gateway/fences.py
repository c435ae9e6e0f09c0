"""Files and edits in a reply's fenced blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .filenames import SESSION_LANGUAGES, bare_name, fits, name_in_comment, name_in_info, name_in_prose, suffix

_FENCE = re.compile(r"([ \t]*)(`{3,}(?=[^`]*$)|~{3,})[ \t]*(.*)")
_SEARCH = re.compile(r"\s*<{5,9} ?SEARCH\s*")
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{5,9} ?REPLACE\s*")
# How many fences ahead to look when one is ambiguous. It keeps the work linear.
_LOOKAHEAD = 40


@dataclass
class Files:
    named: dict[str, str] = field(default_factory=dict)
    """Path, exactly as the model spelled it, to content. Whether it may be written is the workspace's to say."""
    unnamed: list[str] = field(default_factory=list)
    edits: list[tuple[str | None, str, str]] = field(default_factory=list)
    """Path, old text and new text of each SEARCH/REPLACE block."""
    unclosed: bool = False
    """A block never ended, and was left out."""


@dataclass(frozen=True)
class _Fence:
    line: int
    indent: int
    marks: str
    info: str

    @property
    def language(self) -> str:
        return re.split(r"[\s:{,]", self.info.lower(), maxsplit=1)[0]


def parse_files(text: str, default: str | None = None) -> Files:
    """The files in a reply. A lone unnamed block takes the name `default`, if its language fits."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    files = Files()
    loose: list[tuple[str, str]] = []
    for caption, fence, body in _blocks(lines, files):
        name = name_in_info(fence.info) or bare_name(caption, fence.language)
        if any(_SEARCH.fullmatch(line) for line in [line for line in body if line.strip()][:2]):
            _read_edits(body, name or name_in_prose(caption, fence.language), files)
            continue
        commented = name_in_comment(body[0], fence.language) if body else None
        if commented and (not name or suffix(name) == "json"):
            name, body = name or commented, body[2:] if body[1:2] == [""] else body[1:]
        content = "".join(f"{line}\n" for line in body)
        if not name and (mentioned := name_in_prose(caption, fence.language)) not in files.named:
            name = mentioned
        if name:
            files.named[name] = content
        elif content.strip():
            loose.append((fence.language, content))

    # Beside real files, a shell session only shows how to run them.
    code = [block for block in loose if block[0] not in SESSION_LANGUAGES or (default and fits(default, block[0]))]
    if code or files.named or files.edits:
        loose = code
    if default and not files.edits and not files.unclosed and suffix(default) not in map(suffix, files.named):
        fitting = [block for block in loose if fits(default, block[0])]
        if len(fitting) == 1:
            files.named[default] = fitting[0][1]
            loose.remove(fitting[0])
    files.unnamed = [content for _, content in loose]
    return files


def _blocks(lines: list[str], files: Files) -> Iterator[tuple[str, _Fence, list[str]]]:
    """Each closed block with the line before it. Edits that stand between blocks go straight into `files`."""
    fences = [
        _Fence(number, len(match[1]), match[2], match[3].strip())
        for number, line in enumerate(lines)
        if (match := _FENCE.fullmatch(line))
    ]
    places = {fence.line: place for place, fence in enumerate(fences)}
    number, caption, edited = 0, "", None
    while number < len(lines):
        line = lines[number]
        if _SEARCH.fullmatch(line):
            end = next((n for n in range(number, len(lines)) if _REPLACE.fullmatch(lines[n])), len(lines))
            edited = bare_name(caption) or name_in_prose(caption) or edited
            _read_edits(lines[number : end + 1], edited, files)
            number, caption = end, ""
        elif number in places:
            opening = fences[places[number]]
            closing = _closing(lines, fences, places[number], caption)
            if closing is None:
                files.unclosed = True
                return
            yield caption, opening, [_dedent(line, opening.indent) for line in lines[number + 1 : closing.line]]
            number, caption = closing.line, ""
        elif line.strip(" \t-=*_"):
            caption = line
        number += 1


def _dedent(line: str, indent: int) -> str:
    return line[min(indent, len(line) - len(line.lstrip(" \t"))) :]


def _closing(lines: list[str], fences: list[_Fence], place: int, caption: str) -> _Fence | None:
    """The fence that ends a block. Models nest fences of one length, which Markdown itself cannot."""
    opening = fences[place]
    name = name_in_info(opening.info) or bare_name(caption) or ""
    markdown = opening.language in ("md", "markdown") or suffix(name) == "md"
    python = opening.language in ("py", "python") or suffix(name) == "py"

    def rivals(after: int, stop: int) -> Iterator[int]:
        for index in range(after + 1, min(stop, len(fences))):
            if fences[index].marks.startswith(opening.marks) and fences[index].indent < opening.indent + 4:
                yield index

    def in_string(fence: _Fence) -> bool:
        return sum(line.count('"""') for line in lines[opening.line : fence.line]) % 2 == 1

    depth = 0
    for index in rivals(place, len(fences)):
        fence = fences[index]
        if fence.info:
            depth += 1
        elif depth:
            depth -= 1
        else:
            ahead = [fences[later] for later in rivals(index, index + _LOOKAHEAD)]
            if markdown and _opens_example(lines, fence, ahead):
                depth += 1
            elif not (python and index < place + _LOOKAHEAD and in_string(fence) and not all(map(in_string, ahead))):
                return fence
    return None


def _opens_example(lines: list[str], fence: _Fence, ahead: list[_Fence]) -> bool:
    """In a Markdown file, a bare fence opens an example if it hugs the text up to another, and a third follows."""
    if len(ahead) < 2 or ahead[0].info or ahead[0].line == fence.line + 1:
        return False
    first, last = lines[fence.line + 1].strip(), lines[ahead[0].line - 1].strip()
    introduced = lines[fence.line - 1].rstrip().endswith(":") or not lines[fence.line - 1].strip()
    return bool(first and last) and not last.endswith(":") and (introduced or not bare_name(last))


def _read_edits(lines: list[str], path: str | None, files: Files) -> None:
    sides: list[list[str]] = []
    for line in lines:
        if not sides:
            if _SEARCH.fullmatch(line):
                sides = [[]]
            else:
                path = bare_name(line) or name_in_comment(line) or path
        elif len(sides) == 1 and _DIVIDER.fullmatch(line):
            sides.append([])
        elif len(sides) == 2 and _REPLACE.fullmatch(line):
            files.edits.append((path, "".join(sides[0]), "".join(sides[1])))
            sides = []
        else:
            sides[-1].append(f"{line}\n")
    files.unclosed |= bool(sides)
