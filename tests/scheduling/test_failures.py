import re
from datetime import timedelta

import pytest

from routines_runner.operations import switches
from tests.support.repo import log_of
from tests.support.waiting import eventually
from tests.support.world import World, configure


def test_retries_wait_60_seconds_and_then_twice_that(world):
    world.arm()
    run = world.run_once("error")
    for delay in (60, 120):
        assert (run.status, run.not_before) == ("queued", world.now + timedelta(seconds=delay))
        world.advance(seconds=delay - 1)
        assert world.verdicts() == ["queued"]
        world.advance(seconds=1)
        run = world.finish("stalled")
    assert (run.verdict, run.attempts, len(world.runs())) == ("failed (stalled)", 3, 1)
    assert world.alerts() == ["job failed (stalled)"]


@pytest.mark.parametrize(
    "reason", ["timeout", "cap", "reported", "blocked", "setup", "engine-missing", "interrupted"]
)
def test_what_cannot_pass_by_itself_is_not_retried(world, reason):
    world.arm()
    assert world.run_once(reason).status == "failed"


def test_a_permanent_error_is_not_retried(world):
    world.arm()
    assert world.run_once("error", permanent=True).status == "failed"


def test_a_run_that_waits_to_retry_holds_no_slot(world):
    configure("max_parallel = 1")
    world.arm()
    world.arm("other")
    world.run_once("error")
    world.advance(seconds=1)
    assert (world.verdicts(), world.verdicts("other")) == (["queued"], ["running"])


def test_a_run_is_not_retried_once_its_routine_is_off(world):
    world.arm()
    world.advance(hours=1)
    switches.disable(world.ctx, "job")
    assert world.finish("error").status == "failed"


def test_a_retry_survives_a_restart_and_shares_the_log(repo):
    command = 'echo "try $ROUTINE_ATTEMPT"; [ "$ROUTINE_ATTEMPT" = 2 ]'
    repo.routine("job", command=command, frequency="1h", retry_delay="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    eventually(lambda: "Attempt 1 failed" in repo.history()[0]["summary"])
    repo.routines("daemon", "stop")
    world = World(repo)
    world.store.runs.update(world.runs()[0], not_before=world.runs()[0].due_at)  # an hour passes
    repo.routines("daemon", "start")
    [run] = repo.ended("job")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)
    log = log_of(run)
    assert log.index("try 1") < log.index("--- attempt 2 ---") < log.index("out    try 2")
    assert log.count("--- result ---") == 1


def test_an_overloaded_model_is_retried_in_a_fresh_session_that_is_told_so(repo, claude):
    keys = {"retry_delay": "0s", "env": {"CLAUDE_CODE_MAX_RETRIES": "0"}, "model": "sonnet"}
    repo.routine("job", "@stub flaky 529 1\n@stub say Done.", frequency="1h", **keys)
    repo.routines("enable", "job", "--warmup", "0s")
    [run] = repo.ended("job")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)
    assert len(set(re.findall(r"[Ss]ession ([\w-]{36})", log_of(run)))) == 2
    assert "may have done part of the work" in str(claude.requests[-1]["body"])


def test_three_failures_in_a_row_switch_it_off_with_one_alert(world, repo):
    world.arm(retries=0)
    for _ in range(3):
        assert world.switch().enabled
        world.run_once("error")
    [listed] = repo.json("list")
    assert (listed["enabled"], listed["reason"]) == (False, "too-many-failures")
    assert world.alerts().count("job switched itself off") == 1
    world.advance(hours=5)
    assert len(world.runs()) == 3


@pytest.mark.parametrize("reset", ["success", "manual success", "enable"])
def test_the_count_starts_again(world, repo, reset):
    world.arm(retries=0, command="true")
    world.run_once("error"), world.run_once("error")
    assert world.switch().strikes == 2
    if reset == "success":
        world.run_once()
    elif reset == "enable":
        world.arm(retries=0, command="true")
    else:
        repo.trigger("job")
    assert world.switch().strikes == 0


@pytest.mark.parametrize("reason", ["auth", "usage-limit", "interrupted"])
def test_what_is_not_the_routines_fault_is_no_strike(world, reason):
    world.arm()
    world.run_once(reason)
    assert world.switch().strikes == 0


def test_manual_failures_and_skips_are_no_strikes(world, repo):
    world.arm(command="false")
    repo.trigger("job")
    world.advance(hours=1)
    world.advance(hours=3)
    assert {"failed (error)", "skipped (overlap)", "skipped (missed)"} < set(world.verdicts())
    assert world.switch().strikes == 0
