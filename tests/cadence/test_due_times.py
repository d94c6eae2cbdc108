from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from msgspec.structs import replace

from routines_runner.cadence.model import Backlog, backlog
from routines_runner.cadence.parse import parse_active_hours, parse_frequency
from routines_runner.cadence.words import describe


def at(text):
    return datetime.fromisoformat(f"2027-{text}").replace(tzinfo=UTC)


def armed(*forms, since="01-01 00:00", hours=None, jitter=0, seed="a", zone="UTC"):
    active = hours and parse_active_hours(hours)
    cadence = replace(parse_frequency(forms, zone), active=active, jitter=jitter)
    return cadence.started(at(since), seed)


def first(count, cadence, after=None):
    times = cadence.times(at(after) if after else cadence.anchor)
    return [f"{moment:%d %H:%M}" for moment in islice(times, count)]


def test_an_interval_counts_from_enabling_without_drift():
    cadence = armed("90m", since="01-01 10:07")
    assert first(2, cadence) == ["01 11:37", "01 13:07"]
    assert first(2, cadence, after="01-01 13:20") == ["01 14:37", "01 16:07"]


def test_an_interval_ignores_clock_changes():
    assert first(2, armed("24h", since="03-27 08:00", zone="Europe/Berlin")) == [
        "28 08:00",
        "29 08:00",
    ]


def test_a_list_fires_once_at_each_of_its_times():
    cadence = armed("daily:17:00", "daily:09:00", "0 9 * * *")
    assert first(3, cadence) == ["01 09:00", "01 17:00", "02 09:00"]


def test_wall_clock_times_outside_the_active_hours_are_left_out():
    assert first(3, armed("hourly", hours="07:00-09:00")) == ["01 07:00", "01 08:00", "02 07:00"]


def test_active_hours_may_wrap_midnight():
    cadence = armed("hourly", hours="23:00-01:00", since="01-01 12:00")
    assert first(3, cadence) == ["01 23:00", "02 00:00", "02 23:00"]


def test_an_interval_outside_the_active_hours_moves_to_their_opening():
    cadence = armed("4h", hours="07:00-22:00", since="01-01 17:00")
    assert first(3, cadence) == ["01 21:00", "02 07:00", "02 09:00"]
    assert first(1, cadence, after="01-02 06:00") == ["02 07:00"]


@pytest.mark.parametrize("text", ["9am-5pm", "09:00 – 17:00", "9 to 17"])
def test_active_hours_take_any_clear_spelling(text):
    assert str(parse_active_hours(text)) == "09:00-17:00"


@pytest.mark.parametrize("text", ["9-5", "1-5pm"])
def test_active_hours_that_could_mean_two_things_are_refused(text):
    with pytest.raises(ValueError, match="morning or afternoon"):
        parse_active_hours(text)


def test_jitter_is_a_stable_offset_for_each_seed():
    assert first(2, armed("daily", jitter=600, seed="a")) == ["01 09:07", "02 09:07"]
    assert first(2, armed("daily", jitter=600, seed="b")) == ["01 09:02", "02 09:02"]


@pytest.mark.parametrize("form", ["10m", "*/10 * * * *"])
def test_jitter_is_at_most_half_the_interval(form):
    assert 200 < max(armed(form, jitter=3600, seed=seed).offset for seed in "abcdef") <= 300


def test_jitter_never_leaves_the_active_hours():
    cadence = armed("daily:09:00", "daily:21:55", hours="07:00-22:00", jitter=600)
    assert first(3, cadence) == ["01 09:07", "01 21:55", "02 09:07"]


def test_the_words_name_the_active_hours_and_the_jitter():
    words = describe(armed("1h", hours="7:00-22:00", jitter=600))
    assert words == "every 1h, within 07:00-22:00, up to 10m later (UTC)"


@pytest.mark.parametrize(("wish", "minutes"), [(None, 20), (1, 5), (1800, 30), (10**6, 60)])
def test_a_wish_is_kept_within_the_bounds(wish, minutes):
    now = at("01-01 12:00")
    assert armed("auto:5m-1h").paced(now, wish) == now + timedelta(minutes=minutes)


@pytest.mark.parametrize(
    ("form", "hours", "count", "latest"),
    [
        ("1h", None, 28, "01-02 12:00"),
        ("hourly", None, 28, "01-02 12:00"),
        ("1h", "09:00-11:00", 4, "01-02 10:00"),
        ("daily", None, 2, "01-02 09:00"),
        ("once:2027-01-01T09:00", None, 1, "01-01 09:00"),
        ("auto", None, 1, "01-01 09:00"),
    ],
)
def test_the_backlog_counts_the_due_times_up_to_now(form, hours, count, latest):
    missed = backlog(armed(form, hours=hours), at("01-01 09:00"), at("01-02 12:30"))
    assert missed == Backlog(count, at(latest))
