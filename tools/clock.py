"""The date and the time."""

import difflib
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from crewboard import Mistake, tool


@tool(group="time")
def current_time(timezone: str = "") -> str:
    """Today's date, weekday and time: the user's, or in a zone such as `Asia/Shanghai`. Not for other dates."""
    now = datetime.now().astimezone(_zone(timezone) if timezone.strip() else None)
    return f"{now.isoformat(timespec='seconds')} ({now:%A}, {now.tzinfo})"


def _zone(name: str) -> ZoneInfo:
    zones = sorted(available_timezones())
    known = {zone.rpartition("/")[2].lower(): zone for zone in zones if not zone.startswith("Etc/")}
    known |= {zone.lower(): zone for zone in zones}
    wanted = name.strip().replace(" ", "_").lower()
    if wanted not in known:
        near = "".join(f" Did you mean {known[guess]}?" for guess in difflib.get_close_matches(wanted, known, 1, 0.8))
        raise Mistake(f"there is no time zone {name!r}. Use an IANA name such as Europe/Paris, or UTC.{near}")
    return ZoneInfo(known[wanted])
