"""run.json: the public record of a run."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from ..board import Board
from ..board.messages import CheckResult, Ended, ModelCall, Opened, Submission, UserMessage
from ..board.proof import test_cases
from ..board.views import ending, seconds_driven, total, waiting_questions
from ..version import RUN_FORMAT
from .attention import points
from .hearings import Hearing, hearings
from .results import baseline_cases, count_outcomes, criteria, standing_checks


def summary(board: Board, *, running: bool = False) -> dict[str, Any]:
    """Return run.json's content. A run without an ending counts as paused, unless the caller says it is `running`."""
    started, stopped = board.started, ending(board)
    ended = stopped or _provisional_ending(board)
    working = running and not stopped
    last = next(message for message in reversed(board.messages) if not isinstance(message, UserMessage))
    opened = next(reversed(board.all(Opened)), None)
    is_waiting = bool(opened and opened.interactive and waiting_questions(board))
    since_last = max(0.0, time.time() - last.time) if working and not is_waiting else 0.0
    doing = "it waits for your answer" if is_waiting else "the crew is at work"
    calls = board.all(ModelCall)
    heard, checks = hearings(board), standing_checks(board)
    cases, before = test_cases(checks), baseline_cases(board)
    usage = total(call.usage for call in calls)
    return {
        "format": RUN_FORMAT,
        "id": started.run,
        "status": "running" if working else ended.status,
        "reason": doing if working else ended.reason,
        "hint": "" if working else ended.hint,
        "resume_with": ended.resume_with,
        "request": started.request,
        "crew": started.crew.get("name"),
        "model": (opened and opened.settings.get("model")) or (calls[0].model if calls else None),
        "sandbox": opened.sandbox if opened else None,
        "repo": started.repo.path if started.repo else None,
        "parent": started.parent,
        **({} if started.change is None else {"change": sorted(started.change)}),
        "started": datetime.fromtimestamp(started.time, UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds_driven(board) + since_last, 2),
        "checked": ended.checked,
        "tests": count_outcomes(cases),
        "baseline": None if before is None else count_outcomes(before),
        "criteria": [
            {"id": each.id, "text": each.text, "state": each.state, "tests": [test.id for test in each.tests]}
            for each in criteria(board, checks)
        ],
        "files": dict(sorted(ended.files.items())),
        "deleted": sorted(ended.deleted),
        "result": ended.result,
        "usage": usage.model_dump() | {"cost": None if usage.cost is None else round(usage.cost, 10)},
        "disputes": [_dispute(hearing) for hearing in heard if hearing.dispute],
        "questions": [
            {"id": question.id, "task": question.task, "text": question.text, "choices": list(question.choices)}
            for question in waiting_questions(board)
            if ended.status != "accepted"
        ],
        "attention": [asdict(point) for point in points(board, heard, checks)],
        "messages": len(board.messages),
    }


def _provisional_ending(board: Board) -> Ended:
    """Make a stand-in ending for a run that has none. Its draft is each task's current output."""
    current = {output.task: output for output in board.all(Submission)}
    changes = {path: content for output in current.values() for path, content in output.files.items()}
    inherited = {} if board.started.repo else board.started.base
    return Ended(
        status="paused",
        reason="its process was stopped before the run ended",
        files={path: content for path, content in {**inherited, **changes}.items() if content},
        deleted=tuple(path for path, content in changes.items() if content is None),
        checked=bool(board.all(CheckResult)),
    )


def _dispute(hearing: Hearing) -> dict[str, Any]:
    objection, ruling = hearing.objection, hearing.ruling
    return {
        "id": hearing.dispute and hearing.dispute.id,
        "task": objection.to,
        "raised_by": objection.task,
        "claim": objection.claim,
        "defence": hearing.response and hearing.response.reason,
        "at_fault": ruling and ruling.at_fault,
        "reason": ruling and ruling.reason,
        "arbiter": ruling and ruling.arbiter,
        "confidence": ruling and round(ruling.confidence, 3),
        "flagged": bool(ruling and ruling.flagged),
    }
