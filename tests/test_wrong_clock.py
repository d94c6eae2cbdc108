from datetime import timedelta
from pathlib import Path

import pytest

from routines_runner.daemon import housekeeping
from routines_runner.sandbox import cache
from routines_runner.system import clock
from routines_runner.system.timeline import Timeline
from tests.support.world import START, World, let_time_pass

DAY = 86_400
YEAR = timedelta(days=365)


def tidy(world):
    housekeeping.tidy(world.store, world.ctx.settings, world.now)


def set_clock(world, **delta):
    """As the daemon sees it: it tidies up, and fires what is due."""
    world.now += timedelta(**delta)
    tidy(world)
    world.advance()


def test_a_clock_that_is_a_year_ahead_deletes_no_run_and_no_log(repo):
    repo.routine("job", command="true")
    run = repo.trigger("job")
    tidy(World(repo, clock.now() + YEAR))
    assert [kept["id"] for kept in repo.history()] == [run["id"]]
    assert Path(run["log"]).exists()


def test_it_deletes_no_spending(world):
    world.arm()
    world.run_once(cost=1)
    set_clock(world, days=365)
    assert world.store.spending.on_day_of(START).usd == 1


def test_it_deletes_no_cache(repo):
    world = World(repo, clock.now())
    folder = cache.use(world.project, "job")
    tidy(world)
    set_clock(world, days=365)
    assert folder.exists()


def test_gc_removes_no_ref_by_it(repo, monkeypatch):
    repo.routine("job", command="touch new; false", worktree=True)
    repo.trigger("job")
    ahead = clock.now() + YEAR
    monkeypatch.setattr(clock, "now", lambda: ahead)
    assert repo.json("gc", "--force")["removed"] == []


def test_a_run_that_was_made_while_the_clock_was_behind_is_kept(world):
    tidy(world)
    world.now -= YEAR
    world.arm()
    world.run_once()
    world.now += YEAR
    tidy(world)
    assert world.verdicts() == ["succeeded"]


def test_history_from_before_an_upgrade_still_expires(repo):
    world = World(repo, clock.now() - YEAR)
    world.arm()
    world.run_once()
    world.now = let_time_pass(days=0)
    tidy(world)
    assert world.runs() == []


def test_history_ages_again_after_a_gap():
    jumped = Timeline(wall=100 * DAY, uptime=0).advanced(wall=500 * DAY, uptime=0)
    later = jumped.advanced(wall=530 * DAY, uptime=30 * DAY)
    assert later.ago(timedelta(days=90)).timestamp() == 40 * DAY
    assert later.ago(timedelta(days=20)).timestamp() == 510 * DAY


def test_a_jump_that_was_corrected_leaves_no_gap():
    jumped = Timeline(wall=100 * DAY, uptime=0).advanced(wall=500 * DAY, uptime=4)
    corrected = jumped.advanced(wall=100 * DAY + 4, uptime=4)
    assert corrected.gaps == ()


def test_a_machine_that_starts_with_a_wrong_clock_ages_nothing():
    restarted = Timeline(wall=100 * DAY, uptime=DAY).advanced(wall=500 * DAY, uptime=0)
    assert restarted.ago(timedelta(days=90)).timestamp() == 10 * DAY


@pytest.mark.parametrize(
    ("frequency", "hours"),
    [
        *(("5m", 8), ("*/5 * * * *", 8), ("auto", 8)),
        *(("5m", 24 * 365), ("auto", 24 * 365)),
        pytest.param("*/5 * * * *", 24 * 365, marks=[pytest.mark.slow, pytest.mark.exhaustive]),
    ],
)
def test_after_a_corrected_jump_a_routine_is_soon_due_again(world, frequency, hours):
    world.arm(frequency=frequency)
    set_clock(world, hours=hours)
    if world.store.runs.running():
        world.finish()
    set_clock(world, hours=-hours, seconds=4)
    world.advance(minutes=20 if frequency == "auto" else 5)
    assert world.verdicts()[-1] == "running"


def test_the_due_time_that_ran_early_does_not_run_again(world):
    world.arm(frequency="hourly")
    world.advance(hours=3)
    world.finish()
    set_clock(world, hours=-3)
    for _ in range(4):
        world.advance(hours=1)
        if world.store.runs.running():
            world.finish()
    assert [run.due_at.hour for run in world.runs() if run.attempts] == [11, 9, 10, 12]


def test_an_interval_does_not_wait_out_the_times_that_it_has_had(world):
    world.arm(frequency="1h")
    for _ in range(8):
        world.run_once()
    set_clock(world, hours=-8)
    world.advance(hours=1)
    assert world.verdicts()[-1] == "running"


def test_an_interval_that_was_enabled_by_the_wrong_clock_is_soon_due(world):
    world.now += YEAR
    world.arm(frequency="5m")
    set_clock(world, days=-365)
    world.advance(minutes=5)
    assert world.verdicts() == ["running"]


def test_a_retry_does_not_wait_for_the_false_time(world):
    world.arm(retry_delay="1m")
    world.advance(hours=8)
    world.finish("error")
    set_clock(world, hours=-8)
    assert world.runs()[-1].attempts == 2


def test_a_run_that_was_queued_for_the_false_time_blocks_no_due_time(world):
    world.arm(frequency="5m")
    world.arm("limited", frequency="1h")
    world.advance(days=365)
    world.finish()
    world.finish("usage-limit", "limited")
    world.advance(minutes=5)
    assert world.verdicts()[-1] == "queued"
    set_clock(world, days=-365)
    world.advance(minutes=65)
    assert world.verdicts()[-1] == "running"


def test_what_was_spent_in_the_false_future_does_not_use_up_every_day_until_then(world):
    world.arm(daily_budget=1)
    world.advance(days=365)
    world.finish(cost=1)
    set_clock(world, days=-365)
    world.advance(hours=1)
    assert world.verdicts()[-1] == "running"


@pytest.mark.parametrize("frequency", ["5m", "hourly", "auto", "once:2027-02-01T08:30"])
def test_a_clock_that_was_always_right_moves_no_due_time(world, frequency):
    switch = world.arm(frequency=frequency)
    set_clock(world, minutes=1)
    assert world.switch() == switch
