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
    """One rerun of the tests. `number` tells it from the others, and seeds whatever is `varied`."""

    number: int = 0
    varied: Collection[Variation] = ()

    @property
    def order(self) -> int:
        """The order of the tests: 0 is the runner's own, 1 is its reverse, and any other number seeds a shuffle."""
        return self.number if "order" in self.varied else 0

    @property
    def variables(self) -> dict[str, str]:
        seed = {"PYTHONHASHSEED": str(self.number)} if "hash seed" in self.varied else {}
        return seed | ({"TZ": _east() if self.number % 2 else _WEST} if "time zone" in self.varied else {})


def _east() -> str:
    """Return a TZ value for UTC+14: the zone's name if this machine has its data, or else a POSIX rule.

    The name is preferred because Go and Node understand no rule.
    """
    return _EAST if any(Path(folder, _EAST).is_file() for folder in zoneinfo.TZPATH) else _EAST_BY_RULE
