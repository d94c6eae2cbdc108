"""`until` and `max_runs`."""

from datetime import date

import pytest

from routines_runner.daemon.housekeeping import tidy
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.operations import switches
from routines_runner.scheduling.queue import new_run, queue_event
from routines_runner.system import daemon_ipc
from routines_runner.triggers.schedule import queue_warmup
from routines_runner.views import status
from routines_runner.views.pages.dashboard import row_of
from routines_runner.views.pages.week import Week, lanes
from routines_runner.views.why import why


def fire(world, occurrence):
    queue_event(world.ctx, world.switch(), Trigger.API, occurrence, Request())


def test_max_runs_counts_what_it_started_itself_and_did_or_failed(world):
    world.arm(max_runs=3, retries=1)
    queue_warmup(world.ctx, "job", 0)
    world.advance(), world.finish()
    assert world.switch().runs_made == 1
    world.store.runs.add(new_run(world.ctx, "job", Trigger.MANUAL, "a", world.now, Request()))
    world.advance(), world.finish()
    world.run_once("interrupted")
    world.run_once("error"), world.advance(minutes=1), world.finish("error")
    assert "It ends after 1 more run." in why(world.ctx, "job").next
    world.run_once("quiet")
    assert (world.switch().enabled, world.switch().reason) == (False, "completed")
    world.advance(days=1)
    assert len(world.runs()) == 5
    explained = why(world.ctx, "job")
    assert explained.next == ["It has completed, and is off: it has had its `max_runs: 3`."]
    assert explained.fix == ["`routines enable job` gives it 3 more runs."]


def test_enable_keeps_the_count_unless_it_is_used_up(world):
    world.arm(max_runs=2)
    world.run_once()
    switches.disable(world.ctx, "job")
    assert world.arm(max_runs=2).runs_made == 1
    world.run_once()
    assert world.arm(max_runs=3).runs_made == 2
    world.run_once()
    assert world.switch().reason == "completed"
    assert world.arm(max_runs=3).runs_made == 0


def test_a_lower_limit_applies_at_once_and_a_higher_one_needs_enable(world):
    world.arm(max_runs=5, until="2027-01-09")
    world.run_once()
    world.write(max_runs=6, until="2027-01-10")
    world.advance(hours=1)
    assert "until: 2027-01-09 → 2027-01-10; max_runs: 5 → 6" in world.runs()[-1].summary
    world.write(max_runs=1, until="2027-01-09")
    assert status.show(world.ctx, "job").reason == "completed"
    world.advance(hours=1)
    assert world.verdicts() == ["succeeded", "skipped (changed)"]
    assert world.switch().reason == "completed"


def test_a_run_under_way_does_not_end_a_routine_that_was_given_more_meanwhile(world):
    world.arm(max_runs=1)
    world.advance(hours=1)
    world.arm(max_runs=2)
    world.finish()
    assert (world.switch().enabled, world.switch().runs_made) == (True, 1)


def test_events_that_run_side_by_side_never_go_past_max_runs(world):
    world.arm(frequency="on-demand", watch="*.txt", max_runs=2, concurrency=3)
    for occurrence in "abcd":
        fire(world, occurrence)
    world.advance()
    assert world.verdicts() == ["running", "running", "queued", "queued"]
    world.finish("interrupted"), world.advance(minutes=1)
    world.finish(), world.advance(minutes=1), world.finish()
    assert world.verdicts()[1:] == ["succeeded", "succeeded", "cancelled (disabled)"]


def test_until_takes_in_the_whole_day_in_the_routines_zone(world):
    world.arm(frequency="daily:23:30", timezone="America/Los_Angeles", until="2027-01-05")
    for hours in (23.5, 24):  # the second is on the 6th in UTC
        assert world.switch().enabled
        world.advance(hours=hours), world.finish()
    assert world.verdicts() == ["succeeded", "succeeded"]
    assert world.switch().reason == "completed"
    assert why(world.ctx, "job").fix == [
        "To go on, give it a later `until`; then run `routines enable job`."
    ]


def test_due_times_that_were_missed_before_the_end_are_accounted_for_and_none_runs(world):
    world.arm(until="2027-01-04")
    world.advance(days=3)
    [missed] = world.runs()
    assert (missed.verdict, missed.due_count) == ("skipped (missed)", 15)
    assert missed.summary.endswith("It is past `until`, so nothing ran.")
    assert world.switch().reason == "completed"


@pytest.mark.parametrize("noticed_by", ["an event", "the daemon's tidy-up"])
def test_a_routine_with_only_events_ends_too(world, noticed_by):
    world.arm(frequency="on-demand", watch="*.txt", until="2027-01-04")
    fire(world, "in time"), world.advance(), world.finish()
    assert status.show(world.ctx, "job").state == "on"
    world.advance(days=1)
    shown = status.show(world.ctx, "job")
    assert (shown.state, shown.reason, shown.enabled) == ("off", "completed", False)
    if noticed_by == "an event":
        fire(world, "too late"), world.advance()
    else:
        tidy(world.store, world.ctx.settings, world.now)
    assert (world.switch().reason, len(world.launched)) == ("completed", 1)


def test_each_item_is_a_run_and_a_gate_without_work_is_none(repo, crank, tmp_path):
    keys = {"gate": f"test -e {tmp_path}/work", "for_each": "seq 3", "command": "true"}
    enabled = crank.enable("job", frequency="1h", max_runs=2, until="2999-01-01", **keys)
    assert "It ends after 2999-01-01 (UTC), or after 2 runs." in " ".join(enabled.out.split())
    crank.turn(3601)
    [listed] = repo.json("list")
    assert (listed["runs_left"], listed["until"]) == (2, "2999-01-01")
    (tmp_path / "work").touch()
    crank.turn(7201)
    statuses = sorted(run["status"] for run in repo.history())
    assert statuses == ["cancelled", "skipped", "succeeded", "succeeded"]
    assert "completed" in repo.routines("list").out
    assert repo.trigger("job")["item"] == "3"


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ({"watch": "*.txt", "until": "2020-01-01"}, "`until: 2020-01-01` has passed"),
        ({"frequency": "once:2999-06-01T09:00", "until": "2999-01-01"}, "nothing is due by"),
    ],
)
def test_enable_refuses_a_routine_that_could_never_run(repo, crank, keys, refusal):
    repo.routine("job", command="true", **keys)
    assert refusal in repo.routines("enable", "job", code=2).err


@pytest.mark.parametrize("typed", ["2027-03-01", "'2027-03-01'", "2027-3-1  # the launch"])
def test_a_day_as_people_type_it(folder, typed):
    assert folder.routine(f"until: {typed}").until == date(2027, 3, 1)


@pytest.mark.parametrize("typed", ["2027-02-30", "01/03/2027", "2027-03-01 17:00", "friday"])
def test_what_is_not_a_day_is_refused(folder, typed):
    assert "is not a day; write its year, month and day" in str(
        folder.keys(f"until: {typed}").errors
    )


@pytest.mark.parametrize(
    ("keys", "days", "words"),
    [
        ({"until": "2027-01-05"}, [4, 5], "until 2027-01-05"),
        ({"max_runs": 3}, [4, 5, 6], "3 runs left"),
        ({"max_runs": 1, "gate": "true"}, [4, 5, 6, 7], "1 run left"),
    ],
)
def test_the_week_and_the_list_show_what_is_left(world, keys, days, words, monkeypatch):
    monkeypatch.setattr(daemon_ipc, "daemon_runs", lambda: True)
    monkeypatch.setattr(daemon_ipc, "daemon_pid", lambda: None)
    world.arm(frequency="daily:09:00", **keys)
    overview = status.show(world.ctx, "job")
    row = row_of(world.ctx, overview)
    [lane] = lanes([row], Week.around(world.now))
    assert [due.day for due in lane.coming] == days
    assert [due.day for due in status.next_times(world.ctx, "job", 4, None)] == days
    assert overview.cadence_text.endswith(f"; {words}")
