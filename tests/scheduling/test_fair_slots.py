import pytest

from routines_runner.models.runs import Request, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.queue import queue_event
from tests.support.world import configure


def backlog(world, name, count):
    switch = world.arm(name, frequency="manual", watch="x", concurrency=9)
    for _ in range(count):
        queue_event(world.ctx, switch, Trigger.WATCH, new_run_id(), Request())


@pytest.mark.parametrize("slots", [1, 2])
def test_the_next_free_slot_goes_past_another_routines_backlog(world, slots):
    configure(f"max_parallel = {slots}")
    world.arm("beat", frequency="1m")
    backlog(world, "bulk", 20)
    world.advance(), world.advance(minutes=1)
    world.finish(name="bulk"), world.advance()
    assert [run.routine for run in world.launched] == ["bulk"] * slots + ["beat"]


def test_backlogs_share_the_pool_and_each_keeps_its_order(world):
    configure("max_parallel = 4")
    backlog(world, "a", 5), backlog(world, "b", 5)
    world.advance()
    for name in "ab":
        assert world.verdicts(name) == ["running"] * 2 + ["queued"] * 3
