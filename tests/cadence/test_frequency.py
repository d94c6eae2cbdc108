from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration, parse_duration
from routines_runner.cadence.parse import parse_frequency, parse_zone
from routines_runner.cadence.words import brief, describe


def parse(*forms):
    return parse_frequency(forms, "Europe/Berlin")


@pytest.mark.parametrize(
    ("form", "seconds"),
    {
        "1s": 1,
        "15min": 900,
        "30m": 1800,
        "90m": 5400,
        "1h30m": 5400,
        "1.5H": 5400,
        "24h": 86400,
        "2d": 172800,
        "every 4 hours": 14400,
        "every hour": 3600,
        "@every 5m": 300,
    }.items(),
)
def test_an_interval_is_elapsed_time(form, seconds):
    assert parse(form).every == seconds


@pytest.mark.parametrize(
    ("form", "cron"),
    {
        "hourly": "0 * * * *",
        "daily": "0 9 * * *",
        "weekdays": "0 9 * * 1-5",
        "weekly": "0 9 * * 1",
        "monthly": "0 9 1 * *",
        "daily:02:00": "0 2 * * *",
        "weekdays:17:30": "30 17 * * 1-5",
        "weekly:fri:17:00": "0 17 * * 5",
        "weekly on Sundays at 12pm": "0 12 * * 0",
        "monthly:18:00": "0 18 1 * *",
        "daily at 9am": "0 9 * * *",
        "Daily at 12:30 A.M.": "30 0 * * *",
        "every day at 9pm": "0 21 * * *",
        "every weekday at 9am": "0 9 * * 1-5",
        "every tuesday at 9am": "0 9 * * 2",
        "weekends": "0 9 * * 6,0",
        "every weekend at 10am": "0 10 * * 6,0",
        "weekly:mon,thu:09:00": "0 9 * * 1,4",
        "every Friday, Monday and Wed at 5pm": "0 17 * * 1,3,5",
        "monthly:15:09:00": "0 9 15 * *",
        "monthly:9:30am": "30 9 1 * *",
        "monthly on the 2nd at 6pm": "0 18 2 * *",
        "monthly:last:17:00": "0 17 l * *",
        "@daily": "0 0 * * *",
        "@weekly": "0 0 * * 0",
        "@yearly": "0 0 1 1 *",
        "*/15  9-17 * * MON": "*/15 9-17 * * mon",
    }.items(),
)
def test_a_wall_clock_form_comes_to_cron(form, cron):
    assert parse(form).crons == (cron,)


@pytest.mark.parametrize("form", ["on-demand", "manual", "On Demand"])
def test_on_demand_is_never_due(form):
    assert parse(form).next_after(datetime(2027, 1, 1, tzinfo=UTC)) is None


@pytest.mark.parametrize(
    ("form", "moment"),
    [
        ("once:2027-01-05T09:00", "2027-01-05T08:00:00+00:00"),
        ("once:2027-01-05 09:00Z", "2027-01-05T09:00:00+00:00"),
        ("once:2027-03-28T02:30", "2027-03-28T01:00:00+00:00"),
        ("once:2027-10-31T02:30", "2027-10-31T00:30:00+00:00"),
    ],
)
def test_once_is_due_one_time(form, moment):
    assert [t.isoformat() for t in parse(form).times(datetime(2027, 1, 1, tzinfo=UTC))] == [moment]


@pytest.mark.parametrize(
    ("enabled", "due"),
    [
        ("03-09 12:00", ["03-12 08:00", "03-26 08:00", "04-09 07:00"]),
        ("03-12 07:59", ["03-12 08:00", "03-26 08:00", "04-09 07:00"]),
        ("03-12 08:00", ["03-19 08:00", "04-02 07:00", "04-16 07:00"]),
    ],
)
def test_every_other_friday_counts_from_the_first_and_keeps_its_hour_in_summer(enabled, due):
    start = datetime.fromisoformat(f"2027-{enabled}Z")
    cadence = parse("every other friday").started(start, "seed")
    assert [f"{time:%m-%d %H:%M}" for time in islice(cadence.times(start), 3)] == due
    assert f"{cadence.next_after(start + timedelta(days=8)):%m-%d %H:%M}" == due[1]


def test_auto_has_bounds():
    assert (parse("auto").pace, parse("auto:5m-24h").pace) == ((60, 3600), (300, 86400))


def test_a_prefix_names_the_zone():
    assert parse_frequency(["CRON_TZ=Asia/Tokyo 0 9 * * *"], None).zone == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("forms", "message"),
    [
        (["15"], "has no unit; write 15s, 15m"),
        (["0m"], "the least is 1s"),
        (["9999d"], "too long"),
        (["sometimes"], "is not a frequency"),
        (["@reboot"], "is not a frequency"),
        (["daily:25:00"], "not a time of day"),
        (["daily:fri"], "names a day wrongly"),
        (["monthly:15"], "may mean a day or an hour"),
        (["monthly:32:09:00"], "not a day of the month"),
        (["weekly:mon,thx:09:00"], "names a day wrongly"),
        (["weekly:mon,thunder"], "names a day wrongly"),
        (["daily", "every other friday"], "cannot be part of a list"),
        (["weekly:5"], "may mean a day or an hour"),
        (["0 0 9 * * *"], "has 6 fields"),
        (["61 * * * *"], "not valid cron"),
        (["0 0 30 2 *"], "never comes"),
        (["H 9 * * *"], "R and H are not supported"),
        (["0 9 13 * 1#2"], "names days in two ways"),
        (["once:2027-01-05"], "not a date and time"),
        (["auto:1h-5m"], "not a shortest and a longest"),
        (["daily", "15m"], "only wall-clock forms"),
        (["CRON_TZ=Asia/Tokyo 0 9 * * *"], "keep one of them"),
    ],
)
def test_a_wrong_form_says_what_would_be_right(forms, message):
    with pytest.raises(ValueError, match=message):
        parse(*forms)


def test_a_zone_matches_in_any_letter_case():
    assert parse_zone("america/new_york").lower() == "america/new_york"


@pytest.mark.parametrize(
    ("text", "hint"),
    [("Europe/Berln", "'Europe/Berlin'"), ("new york", "'America/New_York'"), ("UTC+2", "IANA")],
)
def test_an_unknown_zone_gets_a_hint_that_does_not_mislead(text, hint):
    with pytest.raises(ValueError, match=hint):
        parse_zone(text)


@pytest.mark.parametrize(
    ("form", "words"),
    {
        "90m": "every 1h 30m",
        "*/90 * * * *": "by the cron expression */90 * * * *",
        "daily": "at 09:00 every day",
        "weekdays:17:30": "at 17:30, Monday through Friday",
        "*/15 * * * *": "every 15 minutes",
        "every other friday": "at 09:00, on Friday, every other week",
        "0 9 13 * 5": "at 09:00, on day 13 of the month; at 09:00, on Friday",
        "0 9 L * *": "at 09:00, on the last day of the month",
        "0 9 * * L5": "at 09:00, on the last Friday of the month",
        "0 9 ? * mon": "at 09:00, on Monday",
        "0 9 015W * *": "at 09:00, on the weekday nearest day 15 of the month",
        "once:2027-01-05T09:00": "once, on Tue 2027-01-05 at 09:00",
        "auto": "at its own pace, every 1m to 1h",
    }.items(),
)
def test_a_cadence_is_put_in_words_with_its_zone(form, words):
    assert describe(parse(form)) == f"{words} (Europe/Berlin)"


def test_an_expression_that_cannot_be_put_in_words_is_quoted():
    # Built by hand, as the valid spellings that the library lacks differ from release to release.
    cadence = replace(parse("daily"), crons=("0 9 * * someday",))
    assert describe(cadence) == "by the cron expression 0 9 * * someday (Europe/Berlin)"


def test_the_brief_form_is_as_written():
    assert [brief(parse(f)) for f in ("daily", "manual")] == ["daily (Europe/Berlin)", "on-demand"]


@pytest.mark.parametrize("text", ["0.5s", "45s", "1m", "1h 30m", "2d 3h"])
def test_a_duration_is_shown_as_it_can_be_written(text):
    assert format_duration(parse_duration(text)) == text
