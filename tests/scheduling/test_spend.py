from routines_runner.run.folder import AttemptFolder
from routines_runner.store.state import Store
from routines_runner.views import stats
from tests.support.processes import HOLD, supervisor_of
from tests.support.waiting import eventually
from tests.support.world import START, configure


def test_the_budget_covers_all_attempts(world):
    world.arm(budget=1, retry_delay="0s", retries=5)
    world.run_once("error", cost=0.75)
    world.advance(seconds=1)
    assert world.store.plans.get(world.runs()[0].id).budget_left == 0.25
    run = world.finish("error", cost=0.25)
    assert (run.status, run.attempts, run.cost_usd) == ("failed", 2, 1)


def test_a_daily_budget_skips_without_a_strike_until_midnight(world):
    world.arm(daily_budget=1, frequency="4h")
    for _ in range(2):
        world.advance(hours=4)
        world.finish(cost=0.6)
    world.advance(hours=4)
    assert world.verdicts()[-1] == "skipped (budget)"
    assert "It has spent $1.20 today" in world.runs()[-1].summary
    assert (world.switch().strikes, world.alerts()) == (0, ["job skipped (budget)"])
    world.advance(hours=4)
    assert world.verdicts()[-1] == "running"


def test_the_global_budget_counts_every_routine_and_spares_commands(world):
    configure("daily_budget = 1")
    world.arm()
    world.arm("other", frequency="2h")
    world.arm("script", frequency="2h", command="true")
    world.run_once(cost=1)
    world.advance(hours=1)
    assert (world.verdicts("other"), world.verdicts("script")) == (
        ["skipped (budget)"],
        ["running"],
    )


def test_a_retry_is_checked_against_the_daily_budget_too(world):
    world.arm(daily_budget=1)
    world.run_once("error", cost=1)
    world.advance(minutes=1)
    assert world.verdicts() == ["failed (error)"]
    assert "It was not tried again: It has spent $1.00 today" in world.runs()[0].summary


def test_real_spending_stops_a_warmup(repo, claude):
    repo.routine("job", "@stub tokens 100000\n@stub say Dear.", frequency="1h", daily_budget=0.5)
    assert repo.trigger("job")["cost_usd"] > 0.5
    asked = len(claude.requests)
    repo.routines("enable", "job", "--warmup", "0s", "--wait")
    assert (repo.history()[-1]["reason"], len(claude.requests)) == ("budget", asked)


def test_stats_gives_runs_success_rate_duration_and_cost(world, repo):
    world.arm(retries=0)
    for reason, cost in ((None, 0.5), ("error", 0.25), (None, None), (None, 0.25)):
        world.advance(hours=1)
        world.advance(seconds=30)
        world.finish(reason, cost=cost)
    [row] = stats.stats(world.ctx, START)
    assert (row.runs, row.success_rate, row.mean_duration_s, row.cost_usd) == (4, 0.75, 30, 1)
    assert "job\t4\t75%\t0\t30s\t$1.00" in repo.routines("stats", "--days", 10_000).out


def test_what_was_spent_counts_when_the_supervisor_dies_during_verify(repo, claude, home):
    repo.routine("job", "@stub tokens 100000\n@stub say Dear.", verify=HOLD)
    run = repo.json("trigger", "job", "--detach")
    eventually((home / "started").exists)
    supervisor_of(run["id"]).kill()
    [run] = repo.ended("job")
    assert (run["reason"], run["cost_usd"] > 0.5) == ("interrupted", True)


def test_what_was_spent_is_estimated_when_the_agent_is_killed_before_its_result(repo, claude, home):
    body = f"@stub tokens 10000\n@stub bash {HOLD}"
    repo.routine("job", body, model="claude-sonnet-4-5", permissions="full")
    run = repo.json("trigger", "job", "--detach")
    eventually((home / "started").exists)
    usage = AttemptFolder(Store().runs.get(run["id"])).usage
    eventually(lambda: usage.read() and (usage.read().tokens or 0) > 10_000)
    supervisor_of(run["id"]).kill()
    [run] = repo.ended("job")
    assert (run["reason"], run["cost_usd"], run["cost_estimated"]) == ("interrupted", 0.1503, True)
