"""Agents see text with plain line ends; a file keeps the encoding, byte-order mark and line ends that it had."""

import codecs
import difflib
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_DECLARED = re.compile(rb"\A(?:.*\n)?.*?coding[:=][ \t]*[\"']?([-\w.]+)")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def decode(content: bytes) -> str | None:
    """The text of a file, or None if it is binary."""
    found = _read(content)
    return None if found is None else found[2].replace("\r\n", "\n")


def encode(text: str, like: bytes | None) -> bytes:
    """`text` in the manner of the file `like`. Raises `UnicodeEncodeError` if that cannot hold it."""
    found = _read(like) if like else None
    if found is None:
        return text.encode()
    mark, encoding, old = found
    if text == old.replace("\r\n", "\n") and like:
        return like
    if mark:
        text = text.removeprefix("\ufeff")
    return mark + _with_line_ends(text, old).encode(encoding)


def _read(content: bytes) -> tuple[bytes, str, str] | None:
    """Byte-order mark, encoding and raw text."""
    candidates = [(mark, encoding) for mark, encoding in _MARKS if content.startswith(mark)]
    if b"\0" not in content:
        if declared := _DECLARED.match(content[:300]):
            candidates.append((b"", declared[1].decode()))
        # Latin-1 reads any bytes and writes them back unchanged, so a wrong guess harms no untouched line.
        candidates += [(b"", "utf-8"), (b"", "latin-1")]
    for mark, encoding in candidates:
        try:
            text = content[len(mark) :].decode(encoding)
            if mark + text.encode(encoding) == content:
                return mark, encoding, text
        except (UnicodeError, LookupError):
            continue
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
