"""`daily_budget` against the real CLIs. What the model stub was asked is what was truly spent."""

import json
from datetime import timedelta

import pytest

from routines_runner.models.plan import Usage
from routines_runner.run.meter import AllowanceMeter
from routines_runner.scheduling.budget import BookingMeter
from routines_runner.store.state import Store
from routines_runner.system import clock
from tests.engines.helpers import script
from tests.support.processes import HOLD, supervisor_of
from tests.support.waiting import eventually
from tests.support.world import configure

SONNET = {"model": "claude-sonnet-4-5", "permissions": "full"}
FORTY_CENTS = "tokens 26647"
# A real model takes seconds for a response, and the stub no time at all.
ENDLESS = ["bash sleep 0.5"] * 30


def responses(stub):
    return len([request for request in stub.requests if request["method"] == "POST"])


def spent_today(store=None):
    return (store or Store()).spending.on_day_of(clock.now()).usd


@pytest.mark.parametrize(
    ("engine", "model", "tokens"),
    [
        ("claude", "claude-sonnet-4-5", 26_647),
        ("codex", "gpt-5", 40_000),
        pytest.param("gemini", "gemini-2.5-flash", 160_000, marks=pytest.mark.exhaustive),
        pytest.param("opencode", "anthropic/priced", 40_000, marks=pytest.mark.exhaustive),
    ],
)
def test_a_run_stops_within_a_response_of_the_budget(repo, request, engine, model, tokens):
    stub = request.getfixturevalue(engine)
    configure("daily_budget = 1")
    body = script(f"tokens {tokens}", *ENDLESS)
    repo.routine("job", body, engine=engine, model=model, permissions="full")
    run = repo.trigger("job")
    assert (run["status"], run["reason"]) == ("failed", "budget")
    assert "`daily_budget` in config.toml is $1.00" in run["summary"]
    assert responses(stub) <= 4
    assert 1 <= run["cost_usd"] == pytest.approx(spent_today())


def test_runs_that_start_together_share_the_budget(repo, claude):
    configure("daily_budget = 2")
    names = ["a", "b", "c", "d"]
    for name in names:
        repo.routine(name, script(FORTY_CENTS, *ENDLESS), **SONNET)
    for name in names:
        repo.routines("trigger", name, "--detach")
    assert [repo.ended(name)[0]["reason"] for name in names] == ["budget"] * 4
    assert responses(claude) <= 5 + len(names)


def test_a_subagents_responses_count_as_they_come(repo, claude):
    task = {"description": "Help", "prompt": script(FORTY_CENTS, *ENDLESS)}
    hidden_from_the_stub = json.dumps(task).replace("@", "\\u0040")
    repo.routine("job", script(f"tool Agent {hidden_from_the_stub}"), daily_budget=1, **SONNET)
    assert repo.trigger("job")["reason"] == "budget"
    assert responses(claude) <= 1 + 4


def test_claude_code_is_stopped_on_a_model_with_no_listed_price(repo, claude):
    body = script("tokens 20000", *ENDLESS)
    repo.routine("job", body, daily_budget=1, model="a-gateways-name", permissions="full")
    assert repo.trigger("job")["reason"] == "budget"
    assert responses(claude) <= 4


def test_an_answer_that_has_been_paid_for_is_verified_and_kept(repo, claude):
    repo.routine("job", script(FORTY_CENTS, "say Dear."), daily_budget=0.1, verify="true", **SONNET)
    assert repo.trigger("job")["status"] == "succeeded"


def test_a_stopped_run_keeps_its_work(repo, claude):
    body = script(FORTY_CENTS, "write half.txt Half", *ENDLESS)
    repo.routine("job", body, daily_budget=1, worktree=True, **SONNET)
    run = repo.trigger("job")
    assert run["reason"] == "budget"
    assert "half.txt" in repo.routines("diff", run["id"]).out


def test_a_run_in_the_sandbox_is_stopped_and_reports_its_own_cost(repo, claude, sandbox):
    body = script(FORTY_CENTS, *ENDLESS)
    repo.routine("job", body, daily_budget=1, sandbox=True, worktree=True, **SONNET)
    run = repo.trigger("job")
    assert (run["reason"], run["cost_estimated"]) == ("budget", False)
    assert responses(claude) <= 4


def test_a_try_is_stopped(repo, claude):
    repo.routine("job", script(FORTY_CENTS, *ENDLESS), daily_budget=1, **SONNET)
    assert "`daily_budget` in its file" in repo.routines("try", "job", code=None).out
    assert responses(claude) <= 4


def test_a_reply_is_stopped(repo, claude):
    repo.routine("job", script(FORTY_CENTS, "say Well?"), daily_budget=1, **SONNET)
    first = repo.trigger("job")
    reply = repo.json("reply", first["id"], script(FORTY_CENTS, *ENDLESS), code=None)
    assert reply["reason"] == "budget"
    assert first["cost_usd"] + reply["cost_usd"] == pytest.approx(0.4 * responses(claude), abs=0.41)


def test_no_model_is_asked_if_the_budget_went_during_setup(repo, claude, latch):
    configure("daily_budget = 0.3")
    repo.routine("slow", "Hello.", setup=latch.command, worktree=True)
    repo.routine("dear", script(FORTY_CENTS, "say Dear."), **SONNET)
    repo.routines("trigger", "slow", "--detach")
    latch.wait()
    repo.trigger("dear")
    latch.open()
    assert (repo.ended("slow")[0]["reason"], responses(claude)) == ("budget", 1)


def test_what_a_crashed_run_spent_is_booked_once(repo, claude):
    repo.routine("job", script(FORTY_CENTS, f"bash {HOLD}"), daily_budget=5, **SONNET)
    run, store = repo.json("trigger", "job", "--detach"), Store()
    eventually(lambda: spent_today(store) > 0.39)
    supervisor_of(run["id"]).kill()
    assert repo.ended("job")[0]["cost_usd"] == spent_today(store) == pytest.approx(0.4, abs=0.001)


def test_a_reply_to_a_retried_run_costs_what_it_used(repo, claude, crank, tmp_path):
    fails_once = f"test -e {tmp_path}/seen || ! touch {tmp_path}/seen"
    body = script(FORTY_CENTS, "say Done.")
    crank.enable("job", body, frequency="1h", verify=fails_once, retry_delay="0s", **SONNET)
    crank.turn(3601)
    [run] = repo.history("job")
    reply = repo.json("reply", run["id"], body)
    assert (run["attempts"], round(run["cost_usd"], 2), round(reply["cost_usd"], 2)) == (
        2,
        0.8,
        0.4,
    )


def test_a_reply_is_not_charged_for_turns_that_the_books_do_not_have(repo, claude):
    body = script(FORTY_CENTS, "say Done.")
    repo.routine("job", body, **SONNET)
    run = repo.trigger("job")
    Store().spending.remove_before(clock.now())
    assert round(repo.json("reply", run["id"], body)["cost_usd"], 2) == 0.4


def test_a_stopped_run_is_not_retried_and_costs_no_strike(world):
    world.arm(retries=3, fallback=["sonnet"])
    run = world.run_once("budget")
    assert (run.status, run.attempts, world.switch().strikes) == ("failed", 1, 0)


def test_each_attempt_is_booked_to_its_own_session(world):
    world.arm(retry_delay="0s")
    world.advance(hours=1)
    for session, cost in (("first", 1), ("second", 2)):
        [run] = world.store.runs.running()
        world.store.spending.book(run, world.now, Usage(cost_usd=cost, session_id=session))
        world.finish("error")
        world.advance(seconds=1)
    assert list(map(world.store.spending.of_session, ("first", "second"))) == [1, 2]


@pytest.fixture
def plan(world):
    """Of a run that has just started, at nine in the morning, with $1 for the day."""
    world.arm(daily_budget=1)
    world.advance(hours=1)
    return world.store.plans.get(world.runs()[0].id)


@pytest.mark.parametrize("has_books", [True, False])
def test_a_run_gets_the_new_days_budget_at_midnight(world, plan, has_books):
    meter = BookingMeter(world.store, plan) if has_books else AllowanceMeter(plan.allowance)
    tomorrow = world.now + timedelta(hours=15)
    assert meter.report(Usage(cost_usd=0.9), world.now) is None
    assert meter.report(Usage(cost_usd=1.8), tomorrow) is None
    assert meter.report(Usage(cost_usd=2), tomorrow).reason == "budget"


def test_a_run_that_is_settled_after_midnight_leaves_its_cost_with_its_day(world, plan):
    BookingMeter(world.store, plan).report(Usage(cost_usd=0.9), world.now)
    began = world.now
    world.now += timedelta(hours=15)
    world.finish("interrupted", cost=0.75)
    spending = world.store.spending
    assert (spending.on_day_of(began).usd, spending.on_day_of(world.now).usd) == (0.75, 0)


def test_a_budget_that_is_set_during_a_run_stops_it(world):
    world.arm()
    world.advance(hours=1)
    meter = BookingMeter(world.store, world.store.plans.get(world.runs()[0].id))
    assert meter.report(Usage(cost_usd=3), world.now) is None
    configure("daily_budget = 2")
    assert meter.report(Usage(cost_usd=3), world.now).reason == "budget"


def test_a_run_keeps_to_its_allowance_while_the_state_file_is_out_of_reach(world, plan):
    meter, file = BookingMeter(world.store, plan), world.store.database.path
    file.rename(file.with_name("moved.db"))
    assert meter.report(Usage(cost_usd=0.5), world.now) is None
    assert meter.report(Usage(cost_usd=1), world.now).reason == "budget"
