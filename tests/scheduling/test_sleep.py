"""A machine that wakes only for a moment, or sleeps in the middle of a run."""

import itertools
from datetime import datetime, timedelta

import pytest

from routines_runner.daemon.loop import Daemon, note_sleep, wait_out_dark_wake
from routines_runner.run import attempt
from routines_runner.run.folder import AttemptFolder
from routines_runner.run.meter import AllowanceMeter
from routines_runner.scheduling.settle import settle
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock
from tests.support.waiting import eventually

FULL, DARK = "CPU Graphics Audio Network", "CPU Network"


@pytest.fixture
def power(program):
    def set_state(capabilities, source):
        state = f"Current System Capabilities are: {capabilities} \nCurrent Power State: 4"
        script = f"""[ "$2" = ps ] && echo "Now drawing from '{source}'" || echo '{state}'"""
        program("pmset", script)

    return set_state


def after_waking(world, seconds):
    """Wake at a due time, and return how its run stands after that long."""
    world.arm()
    note_sleep(world.store, 3600, world.now + timedelta(hours=1))
    world.advance(hours=1)
    return after(world, seconds)


def after(world, seconds):
    for _ in range(seconds // 20):
        wait_out_dark_wake(world.store, world.now)
        world.advance(seconds=20)
    return world.verdicts()


def test_on_battery_an_agent_waits_for_a_full_wake(world, power):
    power(DARK, "Battery Power")
    assert after_waking(world, 100) == ["queued"]
    power(FULL, "Battery Power")
    assert after(world, 20) == ["running"]


def test_on_mains_an_agent_starts_in_a_dark_wake(world, power):
    power(DARK, "AC Power")
    assert after_waking(world, 40) == ["running"]


def test_an_answer_that_is_not_understood_holds_nothing_back(world, program):
    program("pmset", "echo Usage; exit 1")
    assert after_waking(world, 40) == ["running"]


@pytest.mark.slow
def test_a_macs_daemon_looks_for_dark_wakes(macos, world, power):
    power(DARK, "Battery Power")
    soon = clock.now() + timedelta(seconds=15)
    world.store.key_values.set(StateKey.AGENTS_FROM, soon)
    Daemon(world.store, world.ctx.settings).turn()
    eventually(lambda: world.store.key_values.get(StateKey.AGENTS_FROM, datetime) > soon)


@pytest.mark.parametrize(
    ("asleep", "strikes", "warnings"),
    [(0, 1, ()), (7200, 0, ("the machine slept for 2h during this attempt.",))],
)
def test_a_failure_is_no_strike_if_the_machine_slept(world, monkeypatch, asleep, strikes, warnings):
    world.arm(command="false", retries=0)
    world.advance(hours=1)
    [run] = world.runs()
    plan = world.store.plans.get(run.id)
    with monkeypatch.context() as patch:
        lead, uptime = itertools.chain([0], itertools.repeat(asleep)), clock.uptime
        patch.setattr(clock, "uptime", lambda: uptime() + next(lead))
        result = attempt.execute(plan, AttemptFolder(run), AllowanceMeter(None))
    settle(world.ctx, plan, result)
    [run] = world.runs()
    assert (run.verdict, run.warnings) == ("failed (error)", warnings)
    assert world.switch().strikes == strikes
