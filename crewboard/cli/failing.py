"""Reports a command's failure as an error line, a hint and an exit code."""

import json
import os
import sys
import traceback

from ..errors import CrewError, UsageError


def report_failure(error: Exception) -> int:
    """Print the error and its hint, and return the exit code."""
    if isinstance(error, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    message, hint = (error.message, error.hint) if isinstance(error, CrewError) else _describe_unexpected(error)
    print(f"error: {message}" + (f"\nhint: {hint}" if hint else ""), file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"format": 1, "status": "error", "reason": message, "hint": hint}))
    return 2 if isinstance(error, UsageError) else 1


def _describe_unexpected(error: Exception) -> tuple[str, str]:
    from ..board import JournalError

    if traced := os.environ.get("CREW_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, JournalError | OSError):
        return str(error), ""
    return f"internal fault: {error!r}", "" if traced else "set CREW_TRACEBACK=1 to see where"
