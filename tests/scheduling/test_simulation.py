"""Up to a year of fake time, through the real scheduling code and store."""

import random
from collections import Counter
from datetime import UTC, timedelta
from itertools import count, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from routines_runner.operations import administration
from routines_runner.scheduling.settle import settle
from routines_runner.store.state import Store
from tests.support.repo import Repo
from tests.support.world import START, World, configure, result

POOL = 3
ROUTINES = {
    "repeated-hour": {"frequency": "30 2 * * *", "timezone": "Europe/Berlin"},
    "weekdays": {"frequency": "0 9,17 * * 1-5", "timezone": "America/New_York", "catch_up": "2h"},
    "strict": {"frequency": "0 0 * * *", "timezone": "UTC", "catch_up": False},
    "interval": {"frequency": "11h", "concurrency": 2, "command": "true"},
    "dear": {"frequency": "17h", "daily_budget": 1, "budget": 2},
}
ENDINGS = [None] * 30 + ["error", "auth"] * 4 + ["stalled", "timeout", "interrupted", "usage-limit"]


def due_times(keys, end):
    """Worked out without the code under test."""
    if "timezone" in keys:
        times = CronSim(keys["frequency"], START.astimezone(ZoneInfo(keys["timezone"])))
    else:
        times = (START + n * timedelta(hours=int(keys["frequency"][:-1])) for n in count(1))
    return list(takewhile(lambda time: time <= end, (time.astimezone(UTC) for time in times)))


def step(world, dice):
    roll = dice.random()
    if roll < 0.01:
        world.advance(hours=dice.uniform(10, 200))  # asleep, or switched off
    elif roll < 0.03:
        world.advance(hours=-dice.uniform(0, 30))  # the clock is set back
    elif roll < 0.05:
        world.store.database.close()
        world.store = Store()  # a restart
    elif roll < 0.055:
        administration.pause(world.store)
    elif roll < 0.1:
        administration.resume(world.store, world.now)
    elif roll < 0.55:
        due = min(switch.next_due for switch in world.store.switches.all())
        world.advance(seconds=max((due - world.now).total_seconds(), 0))
    else:
        world.advance(minutes=dice.uniform(0, 300))


def end_some_attempts(world, dice):
    for run in world.store.runs.running():
        if dice.random() < 0.5:
            plan = world.store.plans.get(run.id)
            endings = (
                [None] if world.switch(run.routine).strikes == 2 else ENDINGS
            )  # so it stays on
            ending = result(dice.choice(endings), cost=dice.uniform(0, 1.2))
            for _ in range(dice.randint(1, 2)):  # recovery may settle it a second time
                settle(world.ctx, plan, ending)


@pytest.mark.slow
@pytest.mark.parametrize("days", [90, pytest.param(365, marks=pytest.mark.exhaustive)])
def test_every_due_time_is_accounted_for_exactly_once_and_no_cap_is_passed(tmp_path, days):
    configure(f"max_parallel = {POOL}")
    folder = Repo(tmp_path / "plain")
    folder.commit = lambda files: [folder.write(*file) for file in files.items()]
    folder.root.mkdir()
    world, dice, end, fullest = World(folder), random.Random(2), START, 0
    for name, keys in ROUTINES.items():
        world.arm(name, **keys)
    while world.now < START + timedelta(days=days):
        step(world, dice)
        end = max(end, world.now)
        running = Counter(run.routine for run in world.store.runs.running())
        assert all(n <= ROUTINES[name].get("concurrency", 1) for name, n in running.items())
        fullest = max(fullest, running.total())
        end_some_attempts(world, dice)

    assert fullest == POOL
    assert set(Counter((run.id, run.attempts) for run in world.launched).values()) == {1}
    for name, keys in ROUTINES.items():
        expected = due_times(keys, end)
        for run in world.runs(name):
            assert run.due_at == expected[0]
            assert run.retries_used <= 2
            del expected[: run.due_count]
        assert expected == []
    met = {run.reason for name in ROUTINES for run in world.runs(name)}
    assert met >= {"missed", "overlap", "held", "paused", "budget", "timeout", "interrupted"}
