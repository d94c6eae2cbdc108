from datetime import timedelta

from routines_runner.daemon import housekeeping
from routines_runner.daemon.loop import note_sleep
from routines_runner.run import prompt
from routines_runner.system import clock
from tests.support.world import START, configure


def test_after_downtime_it_fires_once_and_one_row_counts_the_rest(world):
    world.arm()
    world.advance(hours=10, minutes=30)
    missed, run = world.runs()
    assert (missed.verdict, missed.due_count) == ("skipped (missed)", 9)
    assert "9 due times from Mon 2027-01-04 09:00 UTC on" in missed.summary
    assert (run.status, run.due_at) == ("running", START + timedelta(hours=10))
    assert world.switch().next_due == START + timedelta(hours=11)
    told = prompt.compose(world.store.plans.get(run.id), world.project.root)
    assert "due at 2027-01-04T18:00:00+00:00, and the time is now 2027-01-04T18:30:00" in told


def test_a_time_older_than_catch_up_gets_no_run(world):
    world.arm(frequency="monthly")
    world.arm("strict", frequency="daily:07:00", catch_up=False)
    world.advance(days=35, hours=2)
    assert world.verdicts() == world.verdicts("strict") == ["skipped (missed)"]
    assert world.runs("strict")[0].due_count == 35


def test_without_catch_up_a_run_that_is_a_moment_late_still_runs(world):
    world.arm(catch_up=False)
    world.advance(hours=1, seconds=5)
    assert world.verdicts() == ["running"]


def test_a_clock_set_back_repeats_nothing(world):
    world.arm(frequency="hourly")
    world.run_once()
    world.run_once()
    world.advance(hours=-2)
    world.advance(hours=1)
    world.advance(hours=1)
    assert len(world.runs()) == 2


def test_after_a_wake_agents_wait_30_seconds_and_commands_do_not(world):
    world.arm()
    world.arm("script", command="true")
    note_sleep(world.store, 3600, world.now + timedelta(hours=1))
    world.advance(hours=1, seconds=29)
    assert (world.verdicts(), world.verdicts("script")) == (["queued"], ["running"])
    world.advance(seconds=1)
    assert world.verdicts() == ["running"]


def test_wall_clock_times_outside_the_active_hours_start_nothing(world, repo):
    world.arm(frequency="0 */6 * * *", active_hours="22:00-07:00")
    times = repo.json("next", "job", "--count", 3, "--after", START.isoformat())
    assert [time[8:16] for time in times] == ["05T00:00", "05T06:00", "06T00:00"]
    world.advance(hours=15)
    assert world.runs() == []


def test_a_catch_up_outside_the_active_hours_is_skipped_or_waits(world):
    world.arm(frequency="daily:21:00", active_hours="07:00-22:00")
    world.arm("interval", frequency="13h", active_hours="07:00-22:00")
    world.advance(hours=15)
    assert world.verdicts() == ["skipped (inactive-hours)"]
    assert world.verdicts("interval") == ["queued"]
    world.advance(hours=8)
    assert world.verdicts("interval") == ["running"]


def test_warmup_and_manual_runs_ignore_the_active_hours(repo, world):
    opens = (clock.now().hour + 6) % 24
    repo.routine("job", command="true", frequency="1h", active_hours=f"{opens}:00-{opens}:30")
    repo.routines("enable", "job", "--warmup", "0s", "--wait")
    repo.trigger("job")
    assert world.verdicts() == ["succeeded"] * 2


def test_jitter_is_stable_differs_by_name_and_stays_under_half_the_interval(world):
    first, other = (world.arm(name, frequency="hourly", jitter="5h") for name in ("job", "other"))
    offsets = [switch.armed.cadence.offset for switch in (first, other)]
    assert max(offsets) <= 1800
    world.store.switches.remove(first)
    assert world.arm(frequency="hourly", jitter="5h").armed.cadence.offset == offsets[0]
    more = [world.arm(f"job{n}", frequency="hourly", jitter="5h") for n in range(3)]
    assert len({switch.next_due for switch in more}) > 1


def test_a_clock_that_was_a_year_ahead_does_not_silence_a_routine(world):
    world.arm()
    world.advance(days=365)
    world.finish()
    world.advance(days=-365)
    housekeeping.tidy(world.store, world.ctx.settings, world.now)
    assert world.switch().next_due == START + timedelta(hours=1)


def test_a_run_that_was_queued_before_the_downtime_obeys_catch_up(world):
    configure("max_parallel = 1")
    world.arm("first", frequency="once:2027-01-04T08:30")
    world.arm(catch_up=False)
    world.advance(hours=1)
    world.finish(name="first")
    world.advance(days=10, minutes=30)
    assert world.verdicts() == ["skipped (missed)"] * 2


def test_a_due_time_is_skipped_while_the_last_runs_or_waits_for_one_of_the_8_slots(world):
    for number in range(10):
        world.arm(f"job{number}")
    world.advance(hours=1)
    assert [world.verdicts(f"job{n}") for n in range(10)] == [["running"]] * 8 + [["queued"]] * 2
    world.advance(hours=1)
    assert world.verdicts("job0") == ["running", "skipped (overlap)"]
    assert world.verdicts("job9") == ["queued", "skipped (overlap)"]
    world.finish(name="job0")
    world.advance(seconds=1)
    assert (world.verdicts("job8")[0], world.verdicts("job9")[0]) == ("running", "queued")


def test_concurrency_lets_that_many_runs_overlap(world):
    world.arm(concurrency=2)
    for _ in range(3):
        world.advance(hours=1)
    assert world.verdicts() == ["running", "running", "skipped (overlap)"]
