"""The conditions under which tests are run again, to tell a result from luck."""

import zoneinfo
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..plugin import Variation

_EAST, _WEST = "Pacific/Kiritimati", "PST8PDT"
_EAST_BY_RULE = "LINT-14"


@dataclass(frozen=True)
class Repetition:
    """`number` tells one repetition from another, and seeds whatever is `varied`."""

    number: int = 0
    varied: Collection[Variation] = ()

    @property
    def order(self) -> int:
        """0 is the runner's own order, 1 is its reverse, and any other number seeds a shuffle."""
        return self.number if "order" in self.varied else 0

    @property
    def variables(self) -> dict[str, str]:
        seed = {"PYTHONHASHSEED": str(self.number)} if "hash seed" in self.varied else {}
        return seed | ({"TZ": _east() if self.number % 2 else _WEST} if "time zone" in self.varied else {})


def _east() -> str:
    """Go and Node know a zone only by its name, and the C library knows that only if the machine has the zones."""
    return _EAST if any(Path(folder, _EAST).is_file() for folder in zoneinfo.TZPATH) else _EAST_BY_RULE
