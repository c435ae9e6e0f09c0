from datetime import UTC, datetime, timedelta

import pytest

from crewboard import Mistake
from crewboard.library.tools.clock import current_time


@pytest.mark.parametrize(("zone", "hours"), [("Asia/Shanghai", 8), ("hong kong", 8), ("utc", 0), ("", None)])
def test_the_time_is_now_in_the_zone_asked_for(zone, hours):
    before = datetime.now(UTC).replace(microsecond=0)
    told = datetime.fromisoformat(current_time(zone).split()[0])
    assert before <= told <= datetime.now(UTC)
    assert told.utcoffset() == (before.astimezone().utcoffset() if hours is None else timedelta(hours=hours))


def test_a_misspelled_zone_gets_a_suggestion():
    with pytest.raises(Mistake, match="Did you mean Europe/London"):
        current_time("Europe/Londn")
