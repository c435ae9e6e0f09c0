"""This module reads YAML and JSONC into values that know their lines.

It works on the parser's events, so that a file over the limits is refused before it is expanded.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from .decoding import read_text, without_comments
from .diagnostics import Diagnostics, quoted
from .values import Place, Table, Text

MAX_DEPTH = 40
MAX_VALUES = 10_000
MAX_CHARACTERS = 4_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map", "merge")}


def read_table(path: Path, diagnostics: Diagnostics) -> Table:
    """Read a file's one mapping. A duplicate key is reported; anything that leaves the rest unreadable raises."""
    text = read_text(path, diagnostics)
    if path.suffix.lower() in (".json", ".jsonc"):
        text = without_comments(text)
    found = _Reader(path, text, diagnostics).documents()
    if not found:
        diagnostics.stop(Place(path, 1), "the file is empty")
    if len(found) > 1:
        diagnostics.stop(found[1][0], "a second document begins here; a file holds only one, so remove the `---`")
    place, value = found[0]
    if not isinstance(value, Table):
        diagnostics.stop(
            place, f"expected `key: value` lines, not {'a list' if isinstance(value, list) else 'plain text'}"
        )
    return value


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


class _Reader:
    def __init__(self, path: Path, text: str, diagnostics: Diagnostics) -> None:
        self.path, self.diagnostics = path, diagnostics
        # A tab at the end of a line is invisible and means nothing, but the parser refuses it.
        self.text = "\n".join(line.rstrip(" \t") if "\t" in line else line for line in text.split("\n"))
        self.events: Iterator[Any] = YAML(typ="base", pure=True).parse(self.text)
        self.anchors: dict[str, _Anchored] = {}
        self.values = self.characters = self.deepest = self.anchors_seen = 0

    def documents(self) -> list[tuple[Place, Any]]:
        found = []
        try:
            for event in self.events:
                if isinstance(event, events.NodeEvent) and (value := self.node(event, 1)) is not None:
                    found.append((self.place(event), value))
        except MarkedYAMLError as error:
            self.refuse(error)
        except ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            self.diagnostics.stop(
                Place(self.path, line), f"the control character U+{error.character:04X} is not allowed"
            )
        except (YAMLError, AssertionError, ValueError, OverflowError) as error:
            self.diagnostics.stop(Place(self.path), f"is not valid YAML: {error}")
        return found

    def place(self, event: Any) -> Place:
        return Place(self.path, event.start_mark.line + 1)

    def count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.diagnostics.stop(self.place(event), f"nested too deeply: the limit is {MAX_DEPTH} levels")
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters"
            self.diagnostics.stop(self.place(event), f"too large: the limit, with aliases written out, is {limit}")

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            return self.alias(event, depth)
        if event.tag not in (None, "!") and event.tag not in _TAGS:
            self.diagnostics.mistake(
                self.place(event), f"the tag {quoted(event.tag)} is not supported; if text, quote it"
            )
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, 0
        self.count(event, 1, len(getattr(event, "value", "")), depth)
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = self.scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.node(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(event, depth)
        if event.anchor:
            self.anchors_seen += 1
            self.anchors[event.anchor] = _Anchored(
                value, self.values - values, self.characters - characters, self.deepest - depth
            )
        self.deepest = max(self.deepest, deepest)
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def alias(self, event: Any, depth: int) -> Any:
        if (anchored := self.anchors.get(event.anchor)) is None:
            cause = f"`*{event.anchor}` is an alias, and no anchor of that name is complete before it"
            self.diagnostics.mistake(self.place(event), f'{cause}; if it is a pattern, quote it: "*{event.anchor}"')
            return Text(f"*{event.anchor}", self.place(event))
        self.count(event, anchored.values, anchored.characters, depth + anchored.height)
        return anchored.value

    def scalar(self, event: Any) -> Text | None:
        bare = event.style is None and not str(event.tag).endswith(":str")
        if bare and event.value in _NULLS:
            return None
        text = event.value
        if event.style == '"':
            # JSON writes a character beyond the first plane as two escapes.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            if control := re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", text):
                cause = f"an escape makes the control character U+{ord(control[0]):04X}"
                self.diagnostics.mistake(
                    self.place(event), f"{cause}; for a backslash, write `\\\\` or use single quotes"
                )
                text = "".join(letter for letter in text if letter.isprintable())
        return Text(text, self.place(event), bare)

    def mapping(self, start: Any, depth: int) -> Table | Text:
        table, merged = Table(self.place(start)), list[Any]()
        last: str | None = None
        for event in self.children():
            key = self.node(event, depth + 1)
            anchors, value_event = self.anchors_seen, next(self.events)
            value = self.node(value_event, depth + 1)
            if key is None and isinstance(event, events.ScalarEvent):
                key = Text(event.value, self.place(event), True)
            if not isinstance(key, Text):
                self.diagnostics.mistake(
                    self.place(event), "a key must be a name; quote text that begins with `{` or `[`"
                )
                continue
            lone = start.flow_style and value is None and key.bare and not self.colon_after(event)
            if lone and not table and re.match(r"\{[\w.-]+\}", self.text[start.start_mark.index :][:200]):
                next(self.events)
                return Text(f"{{{key}}}", table.place)  # `description: {request}` is a placeholder, not a mapping.
            if lone and last is not None and isinstance(before := table[last], Text) and before.bare:
                # In `{goal: Write small, correct code}`, YAML sees a second key where people see one sentence.
                comma = "," if self.text[event.start_mark.index - 1] == "," else ", "
                table[last] = Text(f"{before}{comma}{key}", before.place, True)
            elif key == "<<" and key.bare:
                merged += value if isinstance(value, list) else [value]
            elif key in table:
                first = table.key(key).place.line
                self.diagnostics.mistake(key.place, f"duplicate key {quoted(key)}; it is already on line {first}")
            else:
                key.holds_anchor = self.anchors_seen > anchors
                table[key], last = value, key
        for source in merged:
            if isinstance(source, Table):
                table.update({key: value for key, value in source.items() if key not in table})
            else:
                self.diagnostics.mistake(table.place, "`<<` merges a mapping, or a list of mappings")
        return table

    def colon_after(self, event: Any) -> bool:
        return self.text[event.end_mark.index :][:200].lstrip().startswith(":")

    def refuse(self, error: MarkedYAMLError) -> NoReturn:
        lines = self.text.split("\n")
        unclosed = error.context_mark and re.search(r"quoted scalar|simple key", error.context or "")
        mark = (error.context_mark if unclosed else error.problem_mark) or error.context_mark
        number = min(mark.line, len(lines) - 1)
        line, problem = lines[number][:500], str(error.problem)
        tabbed = [index for index, text in enumerate(lines) if re.match(r" *\t", text)]
        if number in tabbed:
            more = f" (as are {len(tabbed) - 1} more)" if len(tabbed) > 1 else ""
            cause = f"this line is indented with a tab{more}; YAML takes only spaces"
        elif "'\\t'" in problem:
            cause = "there is a tab in this line; YAML takes only spaces"
        elif wide := [at for at in (number, number - 1) if at >= 0 and re.match(r" *[\w-]+：", lines[at])]:
            number, cause = wide[0], "this key ends in a full-width colon; write `: `"
        elif "escape" in problem:
            cause = f"{problem}; between double quotes write `\\\\` for a backslash, or use single quotes"
        elif "quoted scalar" in (error.context or ""):
            cause = "the quote that opens here is never closed"
        elif "simple key" in (error.context or ""):
            cause = "expected `key: value`; is a colon missing, or the space after it, or the indentation?"
        elif "mapping values are not allowed" in problem:
            cause = "a `: ` cannot stand here; quote text that contains one, and check this line and the one above"
        elif "alias" in (error.context or "") or re.search(r"(:|-|\[|,) +[{*@`%][^:]*$|\w \{\w+\}.*\}", line):
            cause = f"{problem}; quote text that begins with one of {{ * @ ` %, or has braces inside braces"
        elif "flow" in (error.context or ""):
            cause = f"{problem}; check the commas and the bracket that opens on line {error.context_mark.line + 1}"
        else:
            cause = f"{problem}; check the indentation and the quotes"
        self.diagnostics.stop(Place(self.path, number + 1), cause)
