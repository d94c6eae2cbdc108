"""A budget is never passed by a model whose cost it cannot count."""

import pytest

from routines_runner.models.outcomes import Reason
from routines_runner.models.plan import Response, Usage
from routines_runner.scheduling.budget import BookingMeter
from tests.support.world import World, configure

HOMEMADE = {"engine": "codex", "model": "homemade"}


@pytest.mark.parametrize(
    ("keys", "config"), [({"budget": 1}, ""), ({"daily_budget": 1}, ""), ({}, "daily_budget = 1")]
)
def test_under_any_budget_it_does_not_start_and_alerts_once(repo, keys, config):
    configure(f'alerts = ["desktop"]\n{config}')
    world = World(repo)
    world.arm(**HOMEMADE, **keys)
    world.advance(hours=1), world.advance(hours=1)
    assert world.verdicts() == ["skipped (unpriced)"] * 2
    assert world.alerts() == ["job skipped (unpriced)"]


@pytest.mark.parametrize(
    ("keys", "config"),
    [
        (HOMEMADE, ""),
        (HOMEMADE | {"budget": 1}, '[prices]\n"home*" = { input = 0, output = 0 }'),
        ({"engine": "codex", "model": "ollama/qwen", "budget": 1}, ""),
        ({"engine": "opencode", "model": "only/it-knows", "budget": 1}, ""),
        ({"engine": "claude", "model": "homemade", "budget": 1}, ""),
    ],
)
def test_it_starts_with_no_budget_or_if_it_may_have_a_price(repo, keys, config):
    configure(config)
    world = World(repo)
    world.arm(**keys)
    assert world.run_once().succeeded


def test_the_line_that_list_suggests_lets_it_run(repo):
    world = World(repo)
    world.arm(**HOMEMADE, budget=1)
    [held] = repo.json("list")
    assert (held["state"], held["reason"]) == ("held", "unpriced")
    configure("[prices]\n" + held["problems"][0].split("`")[1])
    assert world.run_once().succeeded


def test_a_fallback_is_no_way_round_it(repo):
    world = World(repo)
    world.arm(engine="codex", model="gpt-5", fallback="homemade", budget=1)
    world.run_once(Reason.USAGE_LIMIT, limited_model="gpt-5")
    world.advance(seconds=1)
    assert len(world.launched) == 1
    assert "No budget can count homemade" in world.runs()[0].summary


def test_one_that_only_its_runs_find_unpriced_switches_itself_off(repo):
    world = World(repo)
    world.arm(engine="codex", budget=1)
    for _ in range(3):
        world.run_once(Reason.UNPRICED)
    assert (len(world.launched), world.switch().reason) == (3, "too-many-failures")


def test_a_daily_budget_that_is_set_while_it_runs_stops_it(repo):
    world = World(repo)
    world.arm(**HOMEMADE)
    world.advance(hours=1)
    meter = BookingMeter(world.store, world.store.plans.get(world.launched[0].id))
    usage = Usage(unpriced=(Response("homemade", 100, 10),))
    assert meter.report(usage, world.now) is None
    configure("daily_budget = 1")
    assert meter.report(usage, world.now).reason is Reason.UNPRICED
