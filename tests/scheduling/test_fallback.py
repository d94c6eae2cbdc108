"""Which engine and model a run gets, with the clock passed in and no process started."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from routines_runner.definition.grants import excess, grant_for
from routines_runner.models.choices import Outage
from routines_runner.models.decisions import Go
from routines_runner.models.fleet import PROTOCOL, Roster, Worker
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.allocate import Conditions, allocate
from routines_runner.scheduling.queue import new_run
from routines_runner.views import status

LADDER = {"model": "opus", "fallback": ["sonnet", "codex"]}


def given_to(world):
    return [str(run.choice) for run in world.launched]


def fail(world, reason, **fields):
    run = world.finish(reason, **fields)
    world.advance()
    return run


def test_a_limit_on_one_model_takes_the_next_and_one_on_the_engine_takes_another_engine(world):
    world.arm(**LADDER, retries=0, effort="high", allowed_tools="Bash(make)")
    world.advance(hours=1)
    fail(world, "usage-limit", limited_model="opus", resets_at=world.now + timedelta(hours=2.5))
    run = world.finish()
    assert run.summary == "So."
    assert run.warnings == (
        "it fell back to claude sonnet, as claude opus was at its usage limit.",
    )
    assert status.show(world.ctx, "job").state == "on"
    world.advance(hours=1)  # the hold is known by now, so no attempt is spent on it
    fail(world, "usage-limit")
    [running] = world.store.runs.running()
    there = world.store.plans.get(running.id).routine
    assert (there.engine, there.model, there.effort, there.allowed_tools) == (
        "codex",
        None,
        None,
        (),
    )
    world.finish()
    assert world.run_once().fallback and world.run_once().fallback is None
    assert given_to(world) == [
        *("claude opus", "claude sonnet", "claude sonnet", "codex", "claude sonnet", "claude opus")
    ]


def test_an_overload_moves_on_at_once_and_a_retry_goes_through_the_list_again(world):
    world.arm(**LADDER, retries=1)
    world.advance(hours=1)
    for _ in range(3):
        run = fail(world, "error", outage=Outage.OVERLOADED)
    assert (run.retries_used, len(world.launched), world.switch().strikes) == (1, 3, 0)
    world.advance(minutes=1)
    for _ in range(3):
        run = fail(world, "error", outage=Outage.OVERLOADED)
    assert given_to(world) == ["claude opus", "claude sonnet", "codex"] * 2
    assert (run.verdict, world.switch().strikes) == ("failed (error)", 1)
    assert run.fallback.endswith("claude opus was overloaded and claude sonnet was overloaded.")


def test_a_retired_model_is_not_tried_again_when_its_fallback_is_retried(world):
    world.arm(model="opus", fallback="sonnet", retries=1)
    world.advance(hours=1)
    fail(world, "error", outage=Outage.UNAVAILABLE, permanent=True)
    fail(world, "error", outage=Outage.UNREACHABLE)
    world.advance(minutes=1)
    assert world.finish().fallback.endswith("as claude opus was unavailable.")
    assert given_to(world) == ["claude opus", "claude sonnet", "claude sonnet"]


def test_a_run_fails_once_every_model_is_retired(world):
    world.arm(**LADDER)
    world.advance(hours=1)
    for _ in range(3):
        run = fail(world, "error", outage=Outage.UNAVAILABLE, permanent=True)
    assert (run.verdict, run.attempts) == ("failed (error)", 3)


def test_a_run_moves_on_if_its_own_engine_is_not_installed(world):
    world.arm(**LADDER)
    world.advance(hours=1)
    fail(world, "engine-missing")
    assert world.finish().fallback == "It fell back to codex, as claude was not installed."


def test_another_failure_or_a_spent_budget_is_no_reason_to_fall_back(world):
    world.arm(**LADDER, retries=0, budget=1)
    assert world.run_once("error").status == "failed"
    assert world.run_once("error", outage=Outage.OVERLOADED, cost=1).status == "failed"
    assert given_to(world) == ["claude opus"] * 2


def test_with_every_choice_held_it_waits_for_the_first_to_lift(world):
    world.arm(fallback="codex")
    world.advance(hours=1)
    limited = {"model": "claude-opus-4-5", "limited_model": "opus"}
    fail(world, "usage-limit", **limited, resets_at=world.now + timedelta(hours=5))
    fail(world, "usage-limit", model="gpt-5", limited_model="gpt-5")
    world.advance(minutes=59)
    assert world.verdicts() == ["queued"]
    world.advance(minutes=1)
    assert given_to(world) == ["claude", "codex", "codex"]


@pytest.mark.parametrize("fault", ["engine-missing", "auth"])
def test_a_broken_fallback_leaves_the_run_waiting_as_it_would_have(world, fault):
    world.arm(fallback="codex", retries=0)
    world.advance(hours=1)
    fail(world, "usage-limit"), fail(world, fault)
    world.advance(minutes=59)
    assert world.verdicts() == ["queued"]
    world.advance(minutes=1)
    assert (world.finish().summary, given_to(world)) == ("So.", ["claude", "codex", "claude"])


def test_a_failed_login_is_still_probed_each_hour_while_the_fallback_does_the_work(world):
    world.arm(**LADDER, frequency="30m")
    world.advance(minutes=30)
    fail(world, "auth"), world.finish()
    for _ in range(2):
        world.advance(minutes=30), world.finish()
    assert given_to(world) == ["claude opus", "codex", "codex", "claude opus"]
    assert world.store.holds.all() == []


def test_a_new_engine_needs_enable_which_frees_a_run_that_waits(world):
    world.arm()
    world.run_once("usage-limit")
    world.write(fallback="codex")
    assert "fallback adds codex" in status.show(world.ctx, "job").problems[0]
    world.arm(fallback="codex"), world.advance()
    assert given_to(world) == ["claude", "codex"]


def test_a_remote_run_goes_by_the_workers_holds(world):
    world.write(**LADDER, runs_on="gpu")
    run = new_run(world.ctx, "job", Trigger.SCHEDULE, "a", world.now, Request())
    worker = Worker(
        "one", ("gpu",), 1, paused={"claude": world.now + timedelta(hours=1)}, protocol=PROTOCOL
    )
    conditions = Conditions(world.now, 1, [], {}, Roster(world.now, (worker,)))
    assert [decision for _, decision in allocate([run], conditions)] == [Go()]
    assert conditions.choose(run).engine == "codex"
    free = Roster(world.now, (worker, Worker("two", ("gpu",), 1, protocol=PROTOCOL)))
    assert replace(conditions, roster=free).choose(run).engine == "claude"


def test_only_another_engine_is_more(folder):
    plain = grant_for(folder.routine(""))
    assert excess(plain, folder.routine("fallback: [sonnet, claude:haiku]")) == []
    with_codex = grant_for(folder.routine("fallback: codex"))
    assert excess(with_codex, folder.routine("fallback: codex:gpt-5, gemini")) == [
        "fallback adds gemini"
    ]


@pytest.mark.parametrize(
    ("typed", "choices"),
    [
        ("[sonnet, Codex]", ["claude sonnet", "codex"]),
        ("codex:gpt-5, gemini flash", ["codex gpt-5", "gemini flash"]),
        ("\n  - opencode:ollama/llama3:8b\n  - claude", ["opencode ollama/llama3:8b"]),
        ("us.anthropic.claude-haiku-v1:0", ["claude us.anthropic.claude-haiku-v1:0"]),
    ],
)
def test_the_list_as_people_type_it(folder, typed, choices):
    assert [*map(str, folder.routine(f"fallback: {typed}").choices)] == ["claude", *choices]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("fallback: codex\ndisallowed_tools: Bash", "codex cannot honour `disallowed_tools`"),
        ("fallback: gemini\nmax_turns: 5", "gemini cannot honour `max_turns`"),
        ("fallback: codex\nenv: {CODEX_HOME: x}", "could give codex more than `permissions`"),
        ("fallback: opencode:sonnet", "opencode needs provider/model"),
        ("fallback: [codex: gpt-5]", "no space after a colon"),
        ("fallback: sonnet\ncommand: make", "`command` cannot honour `fallback`"),
        ("fallback: command", "`command` is no agent"),
    ],
)
def test_a_fallback_that_could_do_more_or_could_not_work_is_refused(folder, keys, message):
    assert message in str(folder.keys(keys).errors)


def test_check_says_what_a_fallback_would_lack(repo):
    repo.routine("job", "/review", fallback=["codx", "gemini"], allowed_tools="Bash(make)")
    said = repo.routines("check")
    for warning in (
        "'codx' is taken for a model of claude; did you mean 'codex'?",
        "a run on gemini has to do without `allowed_tools` and the skill /review",
        "`gemini` is not on the PATH",
    ):
        assert warning in said.out + said.err
