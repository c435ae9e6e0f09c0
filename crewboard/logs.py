"""Diagnostics for run.log.

loguru has one logger for the whole process, and a host program's handlers print whatever it is given from DEBUG up. So
every record travels at TRACE with its real level beside it, and the handler of run.log puts that level in its place.
"""

from typing import Any, Literal

from loguru import logger

Level = Literal["DEBUG", "INFO", "SUCCESS", "WARNING", "ERROR"]
REAL_LEVEL = "real_level"


def log(level: Level, text: str, /, **facts: Any) -> None:
    """Write a line in the log of the run at hand, or of the one that `run` among the facts names."""
    logger.opt(depth=1).bind(**facts, **{REAL_LEVEL: level}).trace("{}", text)
