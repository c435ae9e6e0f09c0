"""run.log: loguru JSON Lines, one file for each run however many share the process."""

import json
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from loguru import logger

from ..board import Board
from ..board.messages import CheckResult, Ended, Failure, Message, ModelCall, Notice, Read, ToolCall, Working
from ..logs import REAL_LEVEL, Level, log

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
                _handler = logger.add(_write, level="TRACE", filter="crewboard", format="{message}", serialize=True)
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
    where = {"run": run, "task": message.task, "step": step, "id": message.id, "author": message.author}
    log(_level_of(message), message.kind, **where, **fields)


def log_fault(error: BaseException) -> None:
    log("ERROR", "internal fault", traceback="".join(traceback.format_exception(error)))


def _level_of(message: Message) -> Level:
    match message:
        case Ended(status="error"):
            return "ERROR"
        case Ended(status="accepted"):
            return "SUCCESS"
        case Ended() | Failure() | Notice(warning=True) | CheckResult(passed=False) | ToolCall(ok=False):
            return "WARNING"
        case ModelCall() | ToolCall() | Working() | Read():
            return "DEBUG"
    return "INFO"


def _write(line: "Line") -> None:
    if not (target := _open.get(line.record["extra"].get("run", ""))):
        return
    file, board = target
    entry = json.loads(line)
    level = logger.level(entry["record"]["extra"].pop(REAL_LEVEL, "TRACE"))
    entry["record"]["level"] = {"icon": level.icon, "name": level.name, "no": level.no}
    # A log that cannot be written is no reason to stop a run.
    with suppress(OSError, ValueError):
        file.write(board.redact(json.dumps(entry, ensure_ascii=False)) + "\n")
