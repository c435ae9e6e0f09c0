"""run.log: loguru JSON Lines, one file for each run however many share the process."""

import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from loguru import logger

from ..board import Board
from ..board.messages import Message, ModelCall

if TYPE_CHECKING:
    from loguru import Message as Line

_SHOWN = (
    "check",
    "passed",
    "seconds",
    "tool",
    "ok",
    "status",
    "reason",
    "at_fault",
    "stance",
    "round",
    "topic",
    "doing",
)
# Below DEBUG, so that a host program's default handler prints none of it.
LEVEL = "TRACE"

_lock = threading.Lock()
_open: dict[str, tuple[TextIO, Board]] = {}
_handler: int | None = None


@contextmanager
def logging_to(path: Path, board: Board, run: str) -> Iterator[None]:
    global _handler
    with path.open("a", encoding="utf-8", errors="replace", buffering=1) as file, logger.contextualize(run=run):
        with _lock:
            _open[run] = file, board
            if _handler is None:
                _handler = logger.add(_write, level=LEVEL, filter="crewboard", format="{message}", serialize=True)
        try:
            yield
        finally:
            with _lock:
                _open.pop(run, None)
                if not _open and _handler is not None:
                    with suppress(ValueError):  # The host program may have removed every handler.
                        logger.remove(_handler)
                    _handler = None
            with suppress(OSError):
                file.close()


def log_message(run: str, message: Message) -> None:
    fields: dict[str, Any] = {name: getattr(message, name) for name in _SHOWN if hasattr(message, name)}
    if isinstance(message, ModelCall):
        fields |= {"model": message.model, **message.usage.model_dump(exclude={"calls"})}
    step = getattr(message, "key", None)
    logger.bind(run=run, task=message.task, step=step, id=message.id, author=message.author, **fields).trace(
        message.kind
    )


def log_fault(error: BaseException) -> None:
    logger.bind(traceback="".join(traceback.format_exception(error))).trace("internal fault")


def _write(line: "Line") -> None:
    record = line.record
    if target := _open.get(record["extra"].get("run", "")):
        file, board = target
        # A log that cannot be written is no reason to stop a run.
        with suppress(OSError, ValueError):
            file.write(board.redact(line))
