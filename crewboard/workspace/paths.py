"""Which names a file in the workspace may have."""

import re
import unicodedata

from ..errors import Mistake, Trespass

MAX_NAME_BYTES = 200
MAX_PATH_BYTES = 700

# This matches how NTFS may spell `.git` too. HFS+ also ignores invisible characters, which are refused anyway.
_GIT = re.compile(r"(\.git|git~1)[. ]*", re.IGNORECASE)
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])", re.IGNORECASE)
_OUTSIDE, _IN_GIT = "is outside the workspace", "is inside .git"
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp")


def clean_path(raw: str) -> str:
    """Return the normal form of a relative POSIX path. Raises `Mistake` if it cannot name a file in the workspace."""
    path = raw.strip().replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if fault := _fault(path, parts):
        shown = raw if len(raw) <= 80 else raw[:77] + "..."
        kind = Trespass if fault in (_OUTSIDE, _IN_GIT) else Mistake
        raise kind(f"The path {shown!r} {fault}. Give a file's path relative to the workspace, such as pkg/name.py.")
    return "/".join(parts)


def _fault(path: str, parts: list[str]) -> str:
    if any(unicodedata.category(character) in _INVISIBLE for character in path):
        return "has a control character"
    if path.startswith(("/", "~")) or re.match(r"[A-Za-z]:", path) or ".." in parts:
        return _OUTSIDE
    if not parts:
        return "is empty"
    if path.endswith(("/", "/.")):
        return "names a folder"
    if found := re.search(r'[<>:"|?*`]', path):
        return f"has the character {found[0]}"
    if len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        return "is too long"
    for part in parts:
        if _GIT.fullmatch(part):
            return _IN_GIT
        if _DEVICE.fullmatch(part):
            return "names a device"
        if part != part.strip() or part.endswith("."):
            return "has a name that begins or ends with a space, or ends with a dot"
    if parts[0].startswith("-"):
        return "would be taken for a command's option"
    return ""


def folded(path: str) -> str:
    """Fold a path's case and Unicode form, so that two paths which are one file on macOS compare equal."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path).casefold()
