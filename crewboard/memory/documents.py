"""The user's documents, read and cut into passages that can be cited."""

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..board.masks import encodable
from ..errors import CrewError
from ..text import decode

LARGEST_FILE = 20_000_000
PASSAGE = 900
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "crew-output")
_SECRET_FILES = ("*.pem", "*.key", "*.env", "id_rsa*", "id_ed25519*", "id_ecdsa*", "credentials*.json", "secrets.*")
_pdfium = threading.Lock()  # The library is not thread-safe.


@dataclass(frozen=True)
class Passage:
    source: str
    """This cites the passage, as in `docs/auth.md:12-30` or `docs/manual.pdf, page 4`."""
    text: str
    heading: str = ""


def read_passages(paths: Sequence[Path]) -> tuple[list[Passage], list[str]]:
    """Return the passages of these files and folders, and the names of the files that could not be read as text."""
    passages: list[Passage] = []
    skipped = []
    for root in paths:
        if not root.exists():
            raise CrewError(f"the knowledge {root} does not exist", "restore it, or take it out of `knowledge:`")
        for file in _files(root):
            name = encodable(file.relative_to(root.parent).as_posix())
            try:
                passages += _read(file, name)
            except (OSError, ValueError, RuntimeError):
                skipped.append(name)
    return list(dict.fromkeys(passages)), skipped


def read_text(file: Path) -> str:
    """Return a file's text, with plain line ends. Raises `ValueError` for a binary file."""
    found = decode(file.read_bytes(), "latin_1")
    if found is None or "\0" in found.text:
        raise ValueError("it is not text")
    return found.text.replace("\r\n", "\n")


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        for file in sorted(Path(folder, name) for name in names if not name.startswith(".")):
            inside = file.is_file() and file.resolve().is_relative_to(root.resolve())
            if inside and not any(map(file.match, _SECRET_FILES)):
                yield file


def _read(file: Path, name: str) -> list[Passage]:
    if file.stat().st_size > LARGEST_FILE:
        raise ValueError("too large")
    if file.suffix.lower() == ".pdf":
        pages = enumerate(_pdf_pages(file), 1)
        return [Passage(f"{name}, page {number}", text) for number, page in pages for _, _, text, _ in _cut(page)]
    return passages_in(read_text(file), name)


def passages_in(text: str, name: str) -> list[Passage]:
    return [Passage(f"{name}:{first}-{last}", part, heading) for first, last, part, heading in _cut(text)]


def _pdf_pages(file: Path) -> list[str]:
    import pypdfium2

    with _pdfium, pypdfium2.PdfDocument(file) as document:
        return [page.get_textpage().get_text_bounded() for page in document]


def _cut(text: str) -> Iterator[tuple[int, int, str, str]]:
    """Yield the first line number, last line number, text and heading of each passage.

    A passage ends at a heading and, if it can, at the end of a paragraph.
    """
    held: list[tuple[int, str]] = []
    heading, size, fenced = "", 0, False

    def passage() -> Iterator[tuple[int, int, str, str]]:
        if numbers := [number for number, piece in held if piece.strip()]:
            yield numbers[0], numbers[-1], "".join(piece for _, piece in held).strip(), heading

    for number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        fenced ^= line.startswith("```")
        titled = not fenced and line.startswith("#") and line.lstrip("#").startswith(" ")
        for start in range(0, len(line) + 1, PASSAGE):
            piece = f"{line}\n"[start : start + PASSAGE]
            if titled or size + len(piece) > PASSAGE or (size > PASSAGE // 2 and not line.strip()):
                yield from passage()
                held, size = [], 0
            held.append((number, piece))
            size += len(piece)
        heading = line.lstrip("# ")[:200] if titled else heading
    yield from passage()
