"""The files of a run as the page shows them: each with its revisions, and what caused those."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

from ..board import Board, Masks, digest
from ..board.messages import RUNNER, Message, Submission
from .diffs import Change
from .highlight import highlighted
from .words import plain

# In bytes. They keep the page quick to write and to open, whatever a crew produced.
LARGEST_SHOWN = 300_000
ALL_SHOWN = 5_000_000
ALL_HIGHLIGHTED = 300_000


@dataclass(frozen=True)
class Revision:
    output: Submission
    causes: list[Message]
    change: Change | None
    """None if it is too large to show."""


@dataclass(frozen=True)
class File:
    path: str
    state: str
    """`added`, `changed`, `deleted` or `unchanged` since the run began, or `dropped` before it ended."""
    author: str
    size: int
    lines: int
    html: Markup | None
    """None if it is gone, binary or too large."""
    change: Change | None
    """Against the file that the run began with."""
    revisions: list[Revision]
    superseded: bool
    """A later revision was made, and this one was kept as the better."""

    @property
    def anchor(self) -> str:
        return f"file-{digest(self.path)[:8]}"


class _Allowance:
    def __init__(self, size: int) -> None:
        self._left = size

    def covers(self, *contents: bytes | None) -> bool:
        sizes = [len(content or b"") for content in contents]
        if max(sizes) > LARGEST_SHOWN or sum(sizes) > self._left:
            return False
        self._left -= sum(sizes)
        return True


def files(board: Board, record: Mapping[str, Any]) -> list[File]:
    base, history = board.started.base, _history(board)
    shown, coloured = _Allowance(ALL_SHOWN), _Allowance(ALL_HIGHLIGHTED)
    paths = sorted({*record["files"], *record["deleted"], *history}, key=_reading_order)
    masks = _masks_for(board, paths)

    def masked(hashed: str) -> bytes:
        content = board.journal.get(hashed)
        if len(content) > LARGEST_SHOWN:
            return content  # It was not searched, and masks must not shrink it to a size that is shown.
        return masks.hide(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def compared(path: str, before: str | None, after: str | None) -> Change | None:
        change = Change.between(masked, path, before, after)
        return change if shown.covers(change.before, change.after) and not change.binary else None

    listed = []
    for path in paths:
        kept, versions = record["files"].get(path), history.get(path, [])
        content = board.journal.get(kept) if kept else b""
        html = None
        if kept and b"\0" not in content and shown.covers(content):
            text = plain(masks.hide(content.decode("utf-8-sig", errors="replace"))).removesuffix("\n")
            html = highlighted(path, text) if coloured.covers(content) else escape(text)
        state = _state(base.get(path), kept, path in record["deleted"])
        listed.append(
            File(
                path=path,
                state=state,
                author=versions[-1][0].author if versions else "",
                size=len(content),
                lines=content.count(b"\n") + (not content.endswith(b"\n") and bool(content)),
                html=html,
                change=compared(path, base[path], kept) if path in base and state in ("changed", "deleted") else None,
                revisions=[
                    Revision(output, [board[cause] for cause in output.answers], compared(path, before, after))
                    for number, (output, before, after) in enumerate(versions)
                    if number or output.round
                ],
                superseded=bool(kept and versions and versions[-1][2] != kept),
            )
        )
    return sorted(listed, key=lambda file: (file.state in ("unchanged", "dropped"), file.author == RUNNER))


def _masks_for(board: Board, paths: list[str]) -> Masks:
    """Return the run's masks, and more for the tokens in any version of these files.

    They are a copy, because what a report finds must not change the prompts of a run that goes on.
    """
    masks = Masks()
    masks.include(board.masks)
    trees = [board.started.base, *(output.files for output in board.all(Submission))]
    for path, hashed in {(path, tree.get(path)) for tree in trees for path in paths}:
        if hashed and len(content := board.journal.get(hashed)) <= LARGEST_SHOWN:
            masks.learn(content.decode(errors="replace"), path=path)
    return masks


def _history(board: Board) -> dict[str, list[tuple[Submission, str | None, str | None]]]:
    """For each path, the submissions that changed it, with its hash before and after."""
    base = board.started.base
    history = defaultdict(list)
    current: dict[str, Mapping[str, str | None]] = {}
    for output in board.all(Submission):
        earlier = current.get(output.task, {})
        for path in {*earlier, *output.files}:
            before, after = earlier.get(path, base.get(path)), output.files.get(path, base.get(path))
            if before != after:
                history[path].append((output, before, after))
        current[output.task] = output.files
    return history


def _state(before: str | None, after: str | None, deleted: bool) -> str:
    if not after:
        return "deleted" if deleted else "dropped"
    return "added" if not before else "unchanged" if before == after else "changed"


def _reading_order(path: str) -> tuple[bool, bool, str]:
    """Code, then its tests, then prose."""
    return path.endswith((".md", ".txt", ".rst")), path.startswith("test") or "/test" in path, path
