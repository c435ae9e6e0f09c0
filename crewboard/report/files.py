"""The files of a run as the page shows them: each with its change, its revisions, and what caused those."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from markupsafe import Markup, escape

from ..board import Board, Masks, digest
from ..board.messages import RUNNER, Message, Submission
from .diffs import Change, changes
from .highlight import highlighted
from .lineage import Lineage
from .words import plain

# These sizes, in bytes, keep the page quick to write and to open, whatever a crew produced.
LARGEST_WHOLE = 300_000
LARGEST_DIFF = 2_000_000
ALL_SHOWN = 5_000_000
ALL_HIGHLIGHTED = 300_000
# A diff that exceeds those sizes is cut to this many characters.
LEAST_SHOWN = 4_000


@dataclass(frozen=True)
class Diff:
    lines: list[str]
    added: int
    removed: int
    binary: bool
    is_cut: bool
    """The diff was too large, so `lines` holds only its beginning."""


@dataclass(frozen=True)
class Revision:
    output: Submission
    causes: list[Message]
    diff: Diff


@dataclass(frozen=True)
class File:
    path: str
    state: str
    """This is `added`, `changed` or `deleted` by `crew apply`, `unchanged`, or `dropped` before the run ended."""
    author: str
    size: int
    lines: int
    html: Markup | None
    """This is the whole file as HTML, or None if it is gone, binary or too large."""
    text: str
    """This is the whole file as plain text, or empty where `html` is None."""
    diff: Diff | None
    """This is the change that `crew apply` makes to the file."""
    revisions: list[Revision]
    superseded: bool
    """A later revision was made, and this one was kept as the better."""

    @property
    def anchor(self) -> str:
        return f"file-{digest(self.path)[:8]}"


class _SizeBudget:
    def __init__(self, size: int, largest: int) -> None:
        self._left, self._largest = size, largest

    def covers(self, size: int) -> bool:
        if size > min(self._left, self._largest):
            return False
        self._left -= size
        return True


class _Differ:
    """Makes changes fit to show: masked, and together no larger than `ALL_SHOWN`."""

    def __init__(self, masks: Masks) -> None:
        self._masks, self._room = masks, _SizeBudget(ALL_SHOWN, LARGEST_DIFF)

    def __call__(self, change: Change) -> Diff:
        before, after = (content and self._masked(content) for content in (change.before, change.after))
        is_same = change.binary or (before, after) == (change.before, change.after)
        lines = change.lines if is_same else replace(change, before=before, after=after).lines
        if before and after and (b"\r\n" in before) != (b"\r\n" in after):
            lines = [line.replace("\r\n", "\\r\n") for line in lines]  # Otherwise both sides would look alike.
        size = sum(map(len, lines))
        if is_cut := size > LEAST_SHOWN and not self._room.covers(size):
            lines = [f"{line}\n" for line in "".join(lines)[:LEAST_SHOWN].removesuffix("\n").split("\n")]
        return Diff(lines, change.added, change.removed, change.binary, is_cut)

    def _masked(self, content: bytes) -> bytes:
        return self._masks.hide(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def files(work: Lineage) -> list[File]:
    board, changed = work.boards[0], {change.path: change for change in changes(work)}
    history = _history(board)
    paths = sorted({*changed, *filter(work.after.get, work.after), *history}, key=_reading_order)
    masks = _masks_for(work, paths)
    # The revisions on the way have an allowance of their own, so that they crowd out no part of the result.
    result, revision_differ = _Differ(masks), _Differ(masks)
    whole, coloured = _SizeBudget(ALL_SHOWN, LARGEST_WHOLE), _SizeBudget(ALL_HIGHLIGHTED, LARGEST_WHOLE)
    listed = []
    for path in paths:
        kept, versions, change = work.after.get(path), history.get(path, []), changed.get(path)
        content, text, html = work.content(kept) if kept else b"", "", None
        if kept and b"\0" not in content and whole.covers(len(content)):
            text = plain(masks.hide(content.decode("utf-8-sig", errors="replace"))).removesuffix("\n")
            html = highlighted(path, text) if coloured.covers(len(content)) else escape(text)
        diff = None
        if change:
            diff = _counts(change) if change.kind == "added" and html is not None else result(change)
        revisions = [
            Revision(
                output,
                [board[cause] for cause in output.answers],
                revision_differ(Change.between(work.content, path, *pair)),
            )
            for number, (output, *pair) in enumerate(versions)
            if number or output.round
        ]
        listed.append(
            File(
                path=path,
                state=change.kind if change else "unchanged" if kept else "dropped",
                author=versions[-1][0].author if versions else "",
                size=len(content),
                lines=content.count(b"\n") + (not content.endswith(b"\n") and bool(content)),
                html=html,
                text=text,
                diff=diff,
                revisions=revisions,
                superseded=bool(kept and versions and versions[-1][2] != kept),
            )
        )
    return sorted(listed, key=lambda file: (file.state in ("unchanged", "dropped"), file.author == RUNNER))


def changes_by_revision(board: Board, listed: list[File]) -> dict[int, list[tuple[str, Diff]]]:
    """Map each revision's id to what it changed: files or, for work such as a spec, its text."""
    found = defaultdict(list)
    for file in listed:
        for revision in file.revisions:
            found[revision.output.id].append((file.path, revision.diff))
    differ, texts = _Differ(board.masks), dict[str, bytes]()
    for output in (each for each in board.all(Submission) if not each.files):
        earlier, texts[output.task] = texts.get(output.task), f"{output.text.rstrip()}\n".encode()
        if output.answers and earlier not in (None, texts[output.task]):
            found[output.id].append((output.task, differ(Change(output.task, earlier, texts[output.task]))))
    return dict(found)


def _counts(change: Change) -> Diff:
    """Return a diff with counts and no lines, which is enough for a new file that is shown whole."""
    return Diff([], change.added, change.removed, binary=False, is_cut=False)


def _masks_for(work: Lineage, paths: list[str]) -> Masks:
    """Return the runs' masks, and more for the tokens in any version of these files.

    They are a copy, because what a report finds must not change the prompts of a run that goes on.
    """
    masks, board = Masks(), work.boards[0]
    for each in work.boards:
        masks.include(each.masks)
    trees: list[Mapping[str, str | None]] = [work.before, work.after, board.started.base]
    trees += [output.files for output in board.all(Submission)]
    for path, hashed in {(path, tree.get(path)) for tree in trees for path in paths}:
        if hashed and b"\0" not in (content := work.content(hashed)):
            masks.learn(content.decode(errors="replace"), path=path)
    return masks


def _history(board: Board) -> dict[str, list[tuple[Submission, str | None, str | None]]]:
    """Map each path to the submissions that changed it, with its hash before and after."""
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


def _reading_order(path: str) -> tuple[bool, bool, str]:
    """Return a sort key that puts code first, then tests, then prose."""
    return path.endswith((".md", ".txt", ".rst")), path.startswith("test") or "/test" in path, path
