"""From a file's bytes, as editors save them, to clean text with the same line numbers."""

import re
from pathlib import Path

from ..text import decode
from .diagnostics import Diagnostics
from .values import Place, shown

MAX_BYTES = 1_000_000

_LEGACY = {"gbk": "GBK", "cp1252": "Windows-1252"}
"""What Windows saves as "ANSI" in China and in the West."""
_REFUSED = ("shift_jis", "cp1251")
"""These encodings are candidates only so that they are not mistaken for one of the legacy ones."""
_STRUCTURE = re.compile(r"(?m)^[ \xa0]*(?:-[ \xa0]+)?(?:[\w\"-]+:[ \xa0]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)|\t', re.DOTALL)


def read_text(path: Path, diagnostics: Diagnostics) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        diagnostics.stop(Place(path), f"cannot be read: {error.strerror}")
    if len(data) > MAX_BYTES:
        diagnostics.stop(
            Place(path), f"is too large: the limit is {MAX_BYTES:,} bytes; put long texts under `knowledge`"
        )
    text = re.sub(r"\r*\n|\r", "\n", _decode(data, path, diagnostics)).lstrip("\ufeff").rstrip("\x1a\0")
    # Text copied from a chat comes in its fence, and from a web page with no-break spaces where spaces belong.
    head, _, last = text.rstrip().rpartition("\n")
    if last == "```" and (fence := re.match(r"\s*```\w*", head)):
        text = "\n" * fence[0].count("\n") + head[fence.end() :] + "\n"
    return _STRUCTURE.sub(lambda start: start[0].replace("\xa0", " "), text)


def without_comments(jsonc: str) -> str:
    """Blank out the comments and tabs in JSONC, which leaves valid YAML with the same line numbers."""
    return _JSON_TOKEN.sub(lambda token: token[0] if token[0][0] == '"' else re.sub(r"[^\n]", " ", token[0]), jsonc)


def _decode(data: bytes, path: Path, diagnostics: Diagnostics) -> str:
    found = decode(data, "utf_16_le", "utf_16_be", *_LEGACY, *_REFUSED)
    # Windows-1252 reads nearly any bytes, and so also UTF-8 in which one is damaged.
    is_damaged = found and found.encoding == "cp1252" and not data.decode(errors="ignore").isascii()
    if found is None or is_damaged or found.encoding in _REFUSED:
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        diagnostics.stop(Place(path, line), "is not UTF-8 text; save the file as UTF-8")
    if legacy := _LEGACY.get(found.encoding):
        diagnostics.notice(f"{shown(path)} is not UTF-8, and was read as {legacy}; if that is wrong, save it as UTF-8")
    return found.text
