import json
import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from routines_runner.cadence.parse import parse_frequency

CASES = (Path(__file__).parents[1] / "cases/schedule.jsonl").read_text().splitlines()
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe")


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda c: c["why"])
def test_a_schedule_fires_as_debians_cron_does(case):
    cadence = parse_frequency([case["frequency"]], case["timezone"])
    times = islice(cadence.times(datetime.fromisoformat(case["after"])), len(case["next"]))
    assert [t.astimezone(ZoneInfo(case["timezone"])).isoformat() for t in times] == case["next"]


def random_field(dice, least, most):
    low, high = sorted(dice.randint(least, most) for _ in range(2))
    step = dice.randint(1, most)
    forms = ["*", "*", f"*/{step}", f"{low}", f"{low},{high}", f"{low}-{high}"]
    return dice.choice(forms + [f"{low}-{high}/{step}"] * (low < high))


def near_a_clock_change(moment):
    day = timedelta(days=1)
    return (moment - day).utcoffset() != (moment + day).utcoffset()


@pytest.mark.parametrize("seed", range(4))
def test_next_times_agree_with_cronsim_away_from_clock_changes(seed):
    dice, compared = random.Random(seed), 0
    for _ in range(150):
        ranges = ((0, 59), (0, 23), (1, 28), (1, 12), (0, 7))
        expression = " ".join(random_field(dice, *bounds) for bounds in ranges)
        zone = dice.choice(ZONES)
        start = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=dice.randrange(10**8))
        start = start.astimezone(ZoneInfo(zone))
        expected = list(islice(CronSim(expression, start), 4))
        times = list(islice(parse_frequency([expression], zone).times(start), 4))
        if not any(map(near_a_clock_change, [start, *expected])):
            assert times == expected, (expression, start)
            compared += 1
    assert compared > 100


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 09-9 * * *", ["01-01 09", "01-02 09"]),
        ("0 9 * * sun-0", ["01-03 09", "01-10 09"]),
        ("0 9 1 2-feb *", ["02-01 09", "02-01 09"]),
        ("0 9 * * 0-7", ["01-01 09", "01-02 09"]),
        ("0 9 * * 7-0", ["01-03 09", "01-10 09"]),
        ("0 9 ? * mon", ["01-04 09", "01-11 09"]),
        ("0 9 30 2 1", ["02-01 09", "02-08 09"]),
        ("0 9 1-31 * 1", ["01-01 09", "01-02 09"]),
        ("0 9 13 * 0-6", ["01-01 09", "01-02 09"]),
    ],
)
def test_an_odd_spelling_means_what_it_says(expression, expected):
    times = parse_frequency([expression], "UTC").times(datetime(2027, 1, 1, tzinfo=UTC))
    assert [f"{moment:%m-%d %H}" for moment in islice(times, 2)] == expected
