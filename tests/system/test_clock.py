import os
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from routines_runner.system import clock


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/St_Johns", "Europe/Berlin"])
def test_a_time_is_written_with_the_local_offset(zone):
    os.environ["TZ"] = zone
    time.tzset()
    for given in ("2027-01-05T09:00:59.999999Z", "2027-10-31T00:30Z", "2027-10-31T01:30Z"):
        moment = datetime.fromisoformat(given)
        assert clock.iso(moment) == moment.astimezone(ZoneInfo(zone)).isoformat(timespec="seconds")


def test_stamps_show_seconds_only_if_two_would_look_the_same():
    os.environ["TZ"] = "UTC"
    time.tzset()
    first = datetime.fromisoformat("2027-01-05T09:00:10Z")
    second = datetime.fromisoformat("2027-01-05T09:00:40Z")
    assert clock.stamps([first]) == ["Tue 2027-01-05 09:00"]
    assert clock.stamps([first, second]) == ["Tue 2027-01-05 09:00:10", "Tue 2027-01-05 09:00:40"]
