from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from routines_runner.errors import UsageError
from routines_runner.triggers.later import parse_when

NEW_YORK = "America/New_York"
BEFORE_SPRING = "2027-03-13T20:30-05:00"  # a Saturday, and already Sunday in UTC
BEFORE_AUTUMN = "2027-11-06T23:30-04:00"


def when(text, now=BEFORE_SPRING, zone=NEW_YORK):
    moment = parse_when(text, datetime.fromisoformat(now).astimezone(UTC), zone)
    return moment.astimezone(ZoneInfo(zone)).isoformat(timespec="minutes")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("45m", "03-13T21:15-05:00"),
        ("In 45 Minutes", "03-13T21:15-05:00"),
        ("in half an hour", "03-13T21:00-05:00"),
        ("in 1 hour and 30 minutes", "03-13T22:00-05:00"),
        ("in 12 hours", "03-14T09:30-04:00"),
        ("in twelve hours", "03-14T09:30-04:00"),
        ("9pm", "03-13T21:00-05:00"),
        ("tonight at 11:30", "03-13T23:30-05:00"),
        ("midnight", "03-14T00:00-05:00"),
        ("tomorrow 9am", "03-14T09:00-04:00"),
        ("9.30 am tomorrow", "03-14T09:30-04:00"),
        ("tomorrow 2:30am", "03-14T03:00-04:00"),
        ("saturday 11pm", "03-13T23:00-05:00"),
        ("saturday 8pm", "03-20T20:00-04:00"),
        ("next saturday at 11pm", "03-20T23:00-04:00"),
        ("next monday", "03-15T00:00-04:00"),
        ("march 13 11pm", "03-13T23:00-05:00"),
        ("April 5, 2027 at noon", "04-05T12:00-04:00"),
        ("in 2 days at 9am", "03-15T09:00-04:00"),
        ("2027-04-05 9am", "04-05T09:00-04:00"),
        ("2027-04-05T09:00+02:00", "04-05T03:00-04:00"),
        ("tomorrow 9am UTC", "03-14T05:00-04:00"),
        ("monday 17:00 Europe/Berlin", "03-15T12:00-04:00"),
    ],
)
def test_times_are_read_as_people_say_them(text, meaning):
    assert when(text) == f"2027-{meaning}"


def test_a_time_in_the_hour_that_a_clock_change_repeats_is_the_next_to_come():
    assert when("in three hours", BEFORE_AUTUMN) == "2027-11-07T01:30-05:00"
    assert when("1:30am", BEFORE_AUTUMN) == "2027-11-07T01:30-04:00"
    assert when("1:30am", "2027-11-07T01:10-05:00") == "2027-11-07T01:30-05:00"


@pytest.mark.parametrize("text", ["9am", "tomorrow 9am", "monday 09:00"])
def test_the_next_morning_may_be_in_the_next_year(text):
    assert when(text, "2028-12-31T10:30+13:00", "Pacific/Auckland") == "2029-01-01T09:00+13:00"


@pytest.mark.parametrize(
    ("cause", "texts"),
    [
        ("could mean several things", ["45", "tomorrow 9", "tomorrow at 9", "4/5", "20270405"]),
        ("no such time of day", ["tomorrow 25:00", "13pm"]),
        ("abbreviates its time zone", ["3pm ET"]),
        ("unknown time zone", ["3pm Europe/Atlantis"]),
        ("has passed", ["yesterday", "today 9am", "0m", "2020-01-01"]),
        ("over 10 years away", ["in 11 years"]),
        ("is not a time", ["", "a", "check the deploy", "in 99999999 years", "feb 30 2028"]),
        ("200 characters", ["1 " * 100_000]),
    ],
)
def test_what_is_ambiguous_or_past_is_refused(cause, texts):
    for text in texts:
        with pytest.raises(UsageError, match=cause):
            when(text)


def test_each_entry_runs_once_at_its_time_with_its_inputs(repo, crank):
    repo.routine("r", command="echo $ROUTINE_INPUT_WHO", inputs={"who": "nobody"})
    for who in ("first", "second"):
        said = repo.routines("trigger", "r", "--at", "2030-01-05 9am", "--input", f"who={who}").out
        assert "Sat 2030-01-05 09:00" in said
    crank.turn()
    assert [run["status"] for run in repo.history()] == ["queued"] * 2
    crank.turn(ahead=5 * 366 * 86400)
    assert [run["summary"] for run in repo.history()] == ["first", "second"]


def test_an_entry_is_never_retried_and_never_a_strike(repo, crank):
    crank.enable("r", command="false", frequency="30d", retry_delay="1s")
    for _ in range(3):
        repo.trigger("r", "--in", "45m")
    crank.turn(ahead=3600)
    assert [(run["status"], run["attempts"]) for run in repo.history()] == [("failed", 1)] * 3
    assert crank.ctx().enabled_switch("r").strikes == 0


def test_a_reminder_needs_no_file_and_answers_in_the_inbox(repo, claude, crank):
    said = repo.routines(
        "remind", "in 45 minutes", "Check: the 'deploy'\n---\n@stub say It is up"
    ).out
    [reminder] = repo.json("list")
    assert reminder["next_run"][:16].replace("T", " ") in said
    assert repo.git("status", "--porcelain") == ""
    crank.turn(ahead=2700)
    assert [entry["summary"] for entry in repo.json("inbox")] == ["It is up"]
    assert repo.json("list") == []
