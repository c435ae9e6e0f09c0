"""Agents see text with plain line ends; a file keeps the encoding, byte-order mark and line ends that it had."""

import difflib
import re
from contextlib import suppress

from charset_normalizer.utils import any_specified_encoding

from .. import text as texts

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def decode(content: bytes) -> str | None:
    """Return the text of a file, or None if it is binary."""
    found = _read(content)
    return None if found is None else found.text.replace("\r\n", "\n")


def encode(text: str, like: bytes | None) -> bytes:
    """Encode `text` in the manner of the file `like`. Raises `UnicodeEncodeError` if that cannot hold it."""
    if not like or (found := _read(like)) is None:
        return text.encode()
    if text == found.text.replace("\r\n", "\n"):
        return like
    return _in_the_manner_of(_with_line_ends(text, found.text), found, like)


def _in_the_manner_of(text: str, found: texts.Decoded, like: bytes) -> bytes:
    mark = "\ufeff" if found.has_mark else ""
    # Python would write these two in this machine's byte order, which need not be the file's.
    order = ("_le" if like[0] == 0xFF else "_be") if found.encoding in ("utf_16", "utf_32") else ""
    return (mark + text.removeprefix(mark)).encode(found.encoding + order)


def _read(content: bytes) -> texts.Decoded | None:
    # Latin-1 reads any bytes and writes them back unchanged, so a wrong guess harms no untouched line.
    found = texts.decode(content, "latin_1", declared=_declared_encoding(content))
    return None if found is None or "\0" in found.text else found


def _declared_encoding(content: bytes) -> str | None:
    """Return the encoding that the first two lines name, if it gives back every byte. They may mean something else."""
    head = b"\n".join(content[:300].split(b"\n")[:2])
    declared = any_specified_encoding(head)
    with suppress(LookupError, UnicodeError):
        is_usable = declared and declared != "ascii" and "coding".encode(declared) == b"coding"
        if declared and is_usable and content.decode(declared).encode(declared) == content:
            return declared
    return None


def _with_line_ends(text: str, old: str) -> str:
    if "\n" not in old:
        return text
    text = text.replace("\r\n", "\n")
    windows, total = old.count("\r\n"), old.count("\n")
    usual = "\r\n" if windows * 2 > total else "\n"
    if windows in (0, total):
        return text.replace("\n", usual)
    before, after = _LINE.findall(old), _LINE.findall(text)
    result = [line.replace("\n", usual) for line in after]
    matcher = difflib.SequenceMatcher(None, [line.replace("\r\n", "\n") for line in before], after)
    for source, target, size in matcher.get_matching_blocks():
        result[target : target + size] = before[source : source + size]
    return "".join(result)
