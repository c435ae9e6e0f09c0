"""Reading a batch's file: plain lines, JSON Lines, a JSON array or a table."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..errors import UsageError

MISTAKES_SHOWN = 10
FORMS = (
    'the file has a request on each line, or JSON such as {"request": "...", "inputs": {"topic": "..."}}, '
    "or is a table whose first row names its columns, such as request,topic"
)
_COMMENT = re.compile(r"#+(\s|$)|##")
_OPENS_AN_ARRAY = re.compile(r'\[\s*(["{\]]|$)')
_OPENS_AN_OBJECT = re.compile(r'\{\s*(["}]|$)')
_SEPARATORS = ",;\t"


@dataclass(frozen=True)
class BatchLine:
    """One line of a batch. Its inputs and seed are laid over the batch's."""

    request: str = ""
    inputs: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    line: int = 0


Rows = Iterator[tuple[int, Callable[[], BatchLine]]]
"""Each line's number, with a function that reads it or raises `ValueError`."""


def read_batch(text: str, name: str = "") -> list[BatchLine]:
    """Parse a batch file, whose format is told by its `name` or its first line.

    by its `name` or its first line. Raises `UsageError` with every line that cannot be read.
    """
    # Not splitlines, which also breaks at characters that a JSON string may hold.
    lines = re.split(r"\r\n?|\n", text)
    start = next((number for number, line in enumerate(lines) if _has_content(line)), 0)
    first, ending = lines[start].strip(), name.lower().rpartition(".")[2] if "." in name else ""
    body, is_json_lines = "\n" * start + "\n".join(lines[start:]), ending in ("jsonl", "ndjson")
    separator = "\t" if ending == "tsv" else max(_SEPARATORS, key=first.count)
    cells = [cell.strip(' "') for cell in first.split(separator)]
    if _OPENS_AN_ARRAY.match(first):
        rows = _array_rows(body)
    elif not is_json_lines and (
        ending in ("csv", "tsv") or ("request" in map(str.lower, cells) and all(map(_is_a_name, cells)))
    ):
        rows = _table_rows(body, separator)
    else:
        numbered = ((number, line.strip()) for number, line in enumerate(lines, 1) if _has_content(line))
        rows = ((number, partial(_from_line, line, number, is_json_lines)) for number, line in numbered)
    batch_lines, mistakes = [], []
    for number, read in rows:
        try:
            batch_lines.append(read())
        except json.JSONDecodeError as error:
            mistakes.append(f"line {number}: not JSON: {error.msg} (column {error.colno})")
        except (ValueError, RecursionError) as error:
            mistakes.append(f"line {number}: {error}")
    refuse(mistakes, FORMS)
    return batch_lines


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not _COMMENT.match(line.strip())


def _is_a_name(cell: str) -> bool:
    return bool(re.fullmatch(r"[\w-]*", cell))


def _from_line(line: str, number: int, is_json: bool) -> BatchLine:
    if re.match(r"#\D", line):
        raise ValueError('is this a comment? If so, put a space after the #; if not, write it as {"request": "..."}')
    return (
        _from_json(json.loads(line), number)
        if is_json or _OPENS_AN_OBJECT.match(line)
        else BatchLine(line, line=number)
    )


def _array_rows(text: str) -> Rows:
    try:
        items = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        where = f"line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else "it is too deep"
        raise UsageError(f"the file opens a JSON array, but is none: {where}", FORMS) from None
    decoder, between = json.JSONDecoder(), re.compile(r"[\s,]*")
    place, counted, number = text.index("[") + 1, 0, 1
    for item in items:
        start = found.end() if (found := between.match(text, place)) else place
        number, counted = number + text.count("\n", counted, start), start
        place = decoder.raw_decode(text, start)[1]
        yield number, partial(_from_json, item, number)


def _table_rows(text: str, separator: str) -> Rows:
    reader, rows, ended = csv.reader(io.StringIO(text), delimiter=separator, strict=True), [], 0
    try:
        for row in reader:
            if any(map(str.strip, row)) and _has_content(row[0] or "-"):
                rows.append((ended + 1, [cell.strip() for cell in row]))
            ended = reader.line_num
    except csv.Error as error:
        raise UsageError(f"line {ended + 1}: not a row of a table: {error}", FORMS) from None
    if not rows:
        return
    number, header = rows[0]
    named = [name.lower() if name.lower() in ("request", "seed") else name for name in header]
    if len(header) == 1 and not _is_a_name(header[0]):
        named = ["request"]  # One column of sentences needs no header.
    elif not ("request" in named or all(map(_is_a_name, named))) or len(set(filter(None, named))) < sum(
        map(bool, named)
    ):
        raise UsageError(f"line {number}: the first row of a table must name each column once", FORMS)
    else:
        del rows[0]
    yield from ((number, partial(_from_row, named, row, number)) for number, row in rows)


def _from_row(names: list[str], row: list[str], line: int) -> BatchLine:
    if any(cell for place, cell in enumerate(row) if place >= len(names) or not names[place]):
        raise ValueError("it has a cell under no column's name; put a cell that holds the separator in double quotes")
    values: dict[str, Any] = {name: cell for name, cell in zip(names, row, strict=False) if cell}
    if re.fullmatch(r"-?\d{1,18}", values.get("seed", "")):
        values["seed"] = int(values["seed"])
    return _from_json(values, line)


def _from_json(value: Any, line: int) -> BatchLine:
    if isinstance(value, str):
        return BatchLine(value, line=line)
    if not isinstance(value, dict):
        raise ValueError("it should be an object")
    request, inputs, seed = value.pop("request", ""), value.pop("inputs", {}), value.pop("seed", None)
    if not isinstance(request, str):
        raise ValueError("`request` should be text")
    if not isinstance(inputs, dict):
        raise ValueError("`inputs` should be an object")
    if seed is not None and type(seed) is not int:
        raise ValueError("`seed` should be a whole number")
    for name, each in value.items():
        if isinstance(each, dict):
            raise ValueError(f"`{name}` is an object, which only `inputs` may be or hold")
    values = {
        name: each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
        for name, each in (value | inputs).items()
        if each is not None
    }
    return BatchLine(request, values, seed, line)


def refuse(mistakes: list[str], hint: str) -> None:
    if mistakes:
        hidden = len(mistakes) - MISTAKES_SHOWN
        raise UsageError("\n".join(mistakes[:MISTAKES_SHOWN] + [f"and {hidden} more"] * (hidden > 0)), hint)
