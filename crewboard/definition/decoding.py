"""From a file's bytes, as editors save them, to clean text with the same line numbers."""

import codecs
import re
from pathlib import Path

from .remarks import Remarks
from .values import Place, shown

MAX_BYTES = 1_000_000

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_STRUCTURE = re.compile(r"(?m)^[ \xa0]*(?:-[ \xa0]+)?(?:[\w\"-]+:[ \xa0]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\Z)|\t', re.DOTALL)


def read_text(path: Path, remarks: Remarks) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        remarks.stop(Place(path), f"cannot be read: {error.strerror}")
    if len(data) > MAX_BYTES:
        remarks.stop(Place(path), f"is too large: the limit is {MAX_BYTES:,} bytes; put long texts under `knowledge`")
    text = re.sub(r"\r*\n|\r", "\n", _decode(data, path, remarks)).lstrip("\ufeff").rstrip("\x1a\0")
    # Text copied from a chat comes in its fence, and from a web page with no-break spaces where spaces belong.
    head, _, last = text.rstrip().rpartition("\n")
    if last == "```" and (fence := re.match(r"\s*```\w*", head)):
        text = "\n" * fence[0].count("\n") + head[fence.end() :] + "\n"
    return _STRUCTURE.sub(lambda start: start[0].replace("\xa0", " "), text)


def without_comments(jsonc: str) -> str:
    """JSON with comments, as the YAML that it is once they and its tabs are blanked out."""
    return _JSON_TOKEN.sub(lambda token: token[0] if token[0][0] == '"' else re.sub(r"[^\n]", " ", token[0]), jsonc)


def _decode(data: bytes, path: Path, remarks: Remarks) -> str:
    declared = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if declared is None and data[:2].count(0) == 1:
        declared = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(declared or "utf-8")
    except UnicodeDecodeError as error:
        if declared is None and (legacy := _legacy_encoding(data)):
            remarks.notice(f"{shown(path)} is not UTF-8, and was read as {legacy}; if that is wrong, save it as UTF-8")
            return data.decode(legacy)
        line = data.count(b"\n", 0, error.start) + 1
        remarks.stop(Place(path, line), f"is not {(declared or 'utf-8').upper()} text; save the file as UTF-8")


def _legacy_encoding(data: bytes) -> str | None:
    """What Windows saves as "ANSI" in China or in the West, where the bytes can hardly be anything else."""
    if b"\0" in data or (re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80", data) and not _decodes(data, "gb2312")):
        return None
    runs = re.findall(rb"[\x80-\xff]+", data)
    longest = max(map(len, runs))
    if longest >= 4 and sum(_decodes(run, "gb2312") for run in runs) >= 0.8 * len(runs) and _decodes(data, "gbk"):
        return "GBK"
    return "Windows-1252" if longest < 4 and _decodes(data, "cp1252") else None


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
