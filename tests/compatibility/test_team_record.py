"""Members upgrade at different times, so each format of a team's record must go on being read."""

import json

import pytest

from routines_runner.team import record
from tests.compatibility.snapshots import HERE
from tests.compatibility.test_released_state import as_far_as


@pytest.mark.parametrize("format", range(1, record.FORMAT + 1))
def test_it_opens_whole_and_is_written_back_whole(format):
    data = (HERE / f"team-record-{format}.json").read_bytes()
    earlier = json.loads(data)
    assert earlier.pop("format") == format
    assert as_far_as(earlier, json.loads(record.encode(record.decode(data)))) == earlier
    assert record.decode(data).memory.done_long_ago(["issue-1", "issue-2"]) == {"issue-1"}
