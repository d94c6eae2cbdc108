import os
from datetime import timedelta

import pytest

from routines_runner.models.holds import default_model
from routines_runner.operations import administration
from tests.support.repo import Repo
from tests.support.waiting import eventually
from tests.support.world import World


def test_a_usage_limit_holds_the_engine_in_all_projects_until_it_resets(world, tmp_path):
    other = World(Repo.create(tmp_path / "other"))
    world.arm(retries=0)
    other.arm(frequency="90m")
    other.arm("script", frequency="90m", command="true")
    run = world.run_once("usage-limit", resets_at=world.now + timedelta(hours=1, minutes=45))
    assert (run.status, run.retries_used) == ("queued", 0)
    other.advance(minutes=90)
    world.advance(minutes=44)
    assert (other.verdicts(), other.verdicts("script")) == (["queued"], ["running"])
    assert world.verdicts() == ["queued"]
    world.advance(minutes=1)
    other.advance(minutes=15)
    assert (world.verdicts(), other.verdicts()) == (["running"], ["running"])
    assert world.alerts() == ["claude is held"]


def test_without_a_reset_time_the_hold_lasts_an_hour(world):
    world.arm()
    world.run_once("usage-limit")
    assert world.store.holds.get("claude").until == world.now + timedelta(hours=1)


def test_a_failed_login_skips_due_times_and_lets_one_probe_through_each_hour(world):
    world.arm(frequency="30m")
    world.arm("other", frequency="30m")
    world.advance(minutes=30)
    world.finish("auth"), world.finish("auth", name="other")
    world.advance(minutes=30)
    assert world.verdicts()[-1] == world.verdicts("other")[-1] == "skipped (held)"
    assert world.runs()[-1].summary == "claude is held. So."
    world.advance(minutes=30)
    assert (world.verdicts()[-1], world.verdicts("other")[-1]) == ("running", "skipped (held)")
    world.finish("auth")
    world.advance(hours=1)
    world.finish(name="other")  # they take turns
    assert world.store.holds.all() == []
    assert world.alerts() == ["claude is held"]


def test_a_success_that_began_before_the_hold_does_not_lift_it(world):
    world.arm()
    world.arm("other")
    world.advance(hours=1)
    world.advance(minutes=1)
    world.finish("auth"), world.finish(name="other")
    assert world.store.holds.get("claude")


def test_resume_lifts_a_hold(world):
    world.arm(frequency="10m")
    world.run_once("auth")
    administration.resume(world.store, world.now)
    world.advance(minutes=10)
    assert world.verdicts()[-1] == "running"


def test_a_real_401_holds_the_engine_with_one_alert_until_a_manual_success(repo, claude, listener):
    repo.routine("job", "@stub fail 401", frequency="1h", env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1)
    assert repo.trigger("job")["reason"] == "auth"
    [alert] = listener.at("/pager")
    assert "`claude auth login`" in alert["message"]
    listed = repo.routines("list", "--json")
    assert '"state": "held"' in listed.out
    assert "claude: held" in listed.err
    repo.routine("fine", "@stub say Hello.")
    assert repo.trigger("fine")["status"] == "succeeded"
    assert repo.json("show", "job")["state"] == "on"


def test_a_real_usage_limit_sends_the_run_back_to_the_queue(repo, claude):
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-dummy"
    repo.routine("job", "@stub flaky usage 1\n@stub say Done.", frequency="1d", retries=0)
    repo.routines("enable", "job", "--warmup", "0s")
    eventually(lambda: "usage-limit" in repo.history()[0]["summary"])
    assert repo.history()[0]["status"] == "queued"
    assert "at its usage limit until" in repo.routines("why", "job").out
    assert "The hold on claude (usage-limit) is lifted." in repo.routines("resume").out
    [run] = repo.ended("job")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)


def test_a_routine_with_a_login_of_its_own_holds_nobody_else(world):
    world.arm(env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"})
    world.run_once("auth"), world.run_once("auth")
    assert (world.store.holds.all(), world.alerts()) == ([], ["The login of job failed"])


def test_a_once_routine_waits_out_a_hold(world):
    world.arm()
    world.arm("single", frequency="once:2027-01-04T09:30")
    world.run_once("auth")
    world.advance(minutes=30)
    assert world.verdicts("single") == ["queued"]
    administration.resume(world.store, world.now)
    world.advance(minutes=1)
    assert world.verdicts("single") == ["running"]


def test_a_limit_on_one_model_holds_only_the_routines_that_use_it(world):
    world.arm(model="opus")
    world.arm("same", frequency="90m", model="claude-opus-4-5")
    world.arm("other", frequency="90m", model="sonnet")
    world.run_once("usage-limit", limited_model="opus")
    world.advance(minutes=30)
    assert world.verdicts() == world.verdicts("same") == ["queued"]
    assert world.finish(name="other").status == "succeeded"
    assert list(world.store.holds.active(world.now)) == ["claude opus"]
    assert world.alerts() == ["claude opus is held"]


@pytest.mark.parametrize(
    ("wanted", "got", "limited", "held"),
    [
        (None, "claude-opus-4-5", "opus", "claude opus"),
        (None, None, "opus", "claude"),
        ("opus[1m]", None, None, "claude"),
    ],
)
def test_the_hold_always_keeps_back_the_run_that_hit_the_limit(world, wanted, got, limited, held):
    world.arm(**({"model": wanted} if wanted else {}))
    world.run_once("usage-limit", model=got, limited_model=limited)
    world.advance(minutes=1)
    assert (list(world.store.holds.active(world.now)), world.verdicts()) == ([held], ["queued"])


def test_a_failed_login_at_one_provider_holds_only_its_models(world):
    world.arm(engine="opencode", model="anthropic/one")
    world.arm("same", frequency="90m", engine="opencode", model="anthropic/two")
    world.arm("other", frequency="90m", engine="opencode", model="openrouter/anthropic/one")
    world.run_once("auth", limited_model="anthropic/*")
    world.advance(minutes=30)
    assert (world.verdicts("same"), world.verdicts("other")) == (["skipped (held)"], ["running"])


def test_one_run_an_hour_tests_a_providers_login_whatever_else_starts(world):
    world.arm("earlier", engine="opencode", model="openai/one")
    world.arm(engine="opencode", model="anthropic/one")
    world.run_once("auth", limited_model="anthropic/*")
    world.finish(name="earlier")
    assert world.run_once().status == "succeeded"
    assert world.store.holds.active(world.now) == {}


@pytest.mark.parametrize("limited", [None, "opus"])
def test_a_usage_limit_of_a_routines_own_login_holds_only_that_routine(world, limited):
    world.arm(model="opus", env={"ANTHROPIC_BASE_URL": "http://localhost:1"})
    world.arm("other", model="opus", frequency="90m")
    world.run_once("usage-limit", limited_model=limited)
    world.advance(minutes=30)
    assert (world.verdicts(), world.verdicts("other")) == (["queued"], ["running"])


def test_a_hold_on_a_routines_own_login_spares_its_namesake_in_another_project(world, tmp_path):
    other = World(Repo.create(tmp_path / "other"))
    world.arm(env={"ANTHROPIC_BASE_URL": "http://localhost:1"})
    other.arm(env={"ANTHROPIC_BASE_URL": "http://localhost:2"}, frequency="90m")
    world.run_once("usage-limit")
    other.advance(minutes=90)
    assert other.verdicts() == ["running"]
    assert world.alerts() == ["claude (the login of job) is held"]


@pytest.mark.parametrize(("keys", "verdict"), [({}, "queued"), ({"model": "a/b"}, "running")])
def test_a_hold_on_the_default_model_spares_a_routine_that_names_one(world, keys, verdict):
    world.arm(engine="opencode")
    world.arm("other", engine="opencode", frequency="90m", **keys)
    world.advance(hours=1)
    world.finish("usage-limit", limited_model=default_model(world.runs()[0]))
    world.advance(minutes=30)
    assert world.verdicts("other") == [verdict]


@pytest.mark.parametrize(
    ("variable", "verdict"), [("ANTHROPIC_BASE_URL", "running"), ("ANTHROPIC_MODEL", "queued")]
)
def test_a_hold_on_the_engine_spares_only_a_routine_with_its_own_login(world, variable, verdict):
    world.arm()
    world.arm("other", frequency="90m", env={variable: "made-up"})
    world.run_once("usage-limit")
    world.advance(minutes=30)
    assert world.verdicts("other") == [verdict]
