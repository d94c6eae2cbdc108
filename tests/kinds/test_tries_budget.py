"""`--budget`, with the real scheduling code and no processes."""

import pytest
from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.engines.reader import cap_reached
from routines_runner.kinds import situations
from routines_runner.models.outcomes import failed
from routines_runner.models.plan import Response
from routines_runner.operations import tries
from routines_runner.scheduling.claim import start_ready
from routines_runner.scheduling.settle import settle
from routines_runner.supervisor.caller import Caller
from tests.support.world import result


def replay_five(world, budget, cost_of_each):
    """Each try costs that much, or stops at its share. Returns them, and the most at once."""
    world.arm()
    world.advance(hours=1)
    situations.record(world.ctx, world.store.plans.get(world.launched[0].id))
    options = tries.TryOptions(like=[world.finish(cost=0.5)], repeat=5, budget=budget)
    batch, most = tries.prepare(world.ctx, world.ctx.library.require("job"), options), 0
    with Caller.open() as caller:
        tries.queue(world.ctx, batch, caller)
        while not all(run.ended for run in world.runs()):
            start_ready(world.ctx, lambda run, lock: None, caller.name)
            plans = [world.store.plans.get(run.id) for run in world.store.runs.running()]
            spent = sum(run.cost_usd or 0 for run in world.runs()[1:])
            assert spent + sum(plan.routine.budget for plan in plans) <= budget + 1e-9
            most = max(most, len(plans))
            for plan in plans[:1]:
                ending = result(cost=min(cost_of_each, plan.routine.budget))
                if cost_of_each > plan.routine.budget:
                    cap = cap_reached("budget")
                    ending = replace(ending, outcome=failed(cap.reason, cap.message), cap=cap.cap)
                settle(world.ctx, plan, ending)
    return world.runs()[1:], most


@pytest.mark.parametrize(
    ("budget", "cost_of_each", "at_once", "verdicts"),
    [
        (10, 0.5, 5, ["succeeded"] * 5),
        (3, 0.5, 3, ["succeeded"] * 5),
        (4, 0.75, 4, ["succeeded"] * 5),  # the last waits for what the others give back
        (1.2, 0.5, 1, ["succeeded"] * 2 + ["cancelled (budget)"] + ["skipped (budget)"] * 2),
        (3, 9, 3, ["cancelled (budget)"] * 3 + ["skipped (budget)"] * 2),
    ],
)
def test_what_is_spent_and_promised_never_passes_it(world, budget, cost_of_each, at_once, verdicts):
    runs, most = replay_five(world, budget, cost_of_each)
    assert ([run.verdict for run in runs], most) == (verdicts, at_once)


def test_a_model_with_no_price_is_stopped_at_its_first_response_and_not_tried_again(world):
    world.arm(engine="codex", model="mystery")
    options = tries.TryOptions(repeat=2, budget=1)
    batch = tries.prepare(world.ctx, world.ctx.library.require("job"), options)
    with Caller.open() as caller:
        first = tries.queue(world.ctx, batch, caller)
        start_ready(world.ctx, lambda run, lock: None, caller.name)
        plan = world.store.plans.get(first.id)
        reader = ENGINES["codex"].reader(plan, plan.project.root, {})
        reader.count("one", Response("mystery", 100, 10))
        outcome = failed(reader.fatal.reason, reader.fatal.message)
        settle(world.ctx, plan, replace(result(), outcome=outcome, usage=reader.usage))
        start_ready(world.ctx, lambda run, lock: None, caller.name)
    assert world.verdicts() == ["cancelled (budget)", "skipped (budget)"]
