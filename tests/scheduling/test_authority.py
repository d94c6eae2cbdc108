import os
import shlex

import pytest

from routines_runner.operations import administration
from routines_runner.system import daemon_ipc, paths
from tests.support.repo import ROUTINES, log_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("before", "after", "difference"),
    [
        ({}, {"permissions": "full"}, "permissions: edit → full"),
        ({"worktree": True}, {}, "worktree: true → false"),
        ({}, {"command": "true"}, "engine: claude → command"),
        ({}, {"allowed_tools": "Bash"}, "allowed_tools adds Bash"),
        ({"disallowed_tools": "Bash"}, {}, "disallowed_tools drops Bash"),
        ({}, {"mcp_config": "m.json"}, "mcp_config adds m.json"),
        ({}, {"secrets": "KEY"}, "secrets adds KEY"),
        ({}, {"verify": "true"}, "a new shell command in verify"),
        ({"worktree": True}, {"worktree": True, "deliver": "pr"}, "deliver: branch → pr"),
        ({}, {"env": {"BASH_ENV": "x.sh"}}, "env changes BASH_ENV"),
        ({"budget": 1}, {}, "budget: $1.00 → none"),
        ({"approval": "required"}, {}, "approval: required → none"),
    ],
)
def test_a_file_that_asks_for_more_is_skipped_with_one_alert(world, before, after, difference):
    world.arm(**before)
    world.write(**after)
    world.advance(hours=1), world.advance(hours=1)
    assert world.verdicts() == ["skipped (changed)"] * 2
    assert difference in world.runs()[0].summary
    assert world.alerts() == ["job skipped (changed)"]


def test_enable_shows_the_difference_and_allows_it(repo):
    repo.routine("job", command="true", frequency="1h")
    repo.routines("enable", "job", "--no-warmup")
    repo.routine("job", command="true", frequency="1h", setup="true")
    assert repo.json("list")[0]["reason"] == "changed"
    assert "job: changed since `enable`" in repo.routines("history").err
    enabled = repo.routines("enable", "job", "--warmup", "0s", "--wait")
    assert "Changes  a new shell command in setup" in enabled.out
    assert enabled.err == ""


def test_other_edits_apply_at_once_unless_it_is_pinned(world):
    world.arm(), world.arm("pinned", pin=True)
    for name in ("job", "pinned"):
        world.write(name, model="opus", permissions="read-only")
    world.advance(hours=1)
    assert world.store.plans.get(world.runs()[0].id).routine.model == "opus"
    assert world.verdicts("pinned") == ["skipped (changed)"]


@pytest.mark.parametrize("unset", ["", "env -u ROUTINE_RUN_ID"])
def test_nothing_inside_a_run_can_arm_or_approve(repo, unset):
    repo.routine("target", command="true", frequency="1h")
    attempts = (
        "enable target",
        "resume",
        "approve x",
        "accept target",
        "daemon start",
        "loop 5m x",
    )
    attempts += ("trigger target --in 5m", "remind 5m x", "token create target")
    script = "".join(f"{unset} {shlex.join(ROUTINES)} {words}; " for words in attempts)
    repo.routine("agent", command=script)
    assert log_of(repo.trigger("agent")).count("stderr Error: only a person can") == len(attempts)
    assert not daemon_ipc.daemon_runs()
    assert not repo.json("show", "target")["enabled"]


def test_pause_skips_due_times_until_resume_and_spares_manual_runs(world, repo):
    world.arm(command="true")
    repo.routines("pause")
    world.advance(hours=1)
    assert (
        "Notice: Automatic runs are paused; run `routines resume`."
        in repo.routines("trigger", "job").err
    )
    administration.resume(world.store, world.now)
    world.advance(hours=1)
    assert world.verdicts() == ["skipped (paused)", "succeeded", "running"]


def test_routines_disable_stops_a_daemons_runs(repo):
    os.environ["ROUTINES_DISABLE"] = "1"
    repo.routine("job", command="true", frequency="1h")
    repo.routines("enable", "job", "--warmup", "0s")
    assert "ROUTINES_DISABLE" in repo.ended("job")[0]["summary"]
    del os.environ["ROUTINES_DISABLE"]
    repo.routines("daemon", "restart")
    assert repo.json("show", "job")["state"] == "on"


def set_secret(repo, name, value):
    repo.spawn("secret", "set", name, stdin=-1).communicate(f"{value}\n")


def test_a_secret_reaches_only_its_routine_and_is_redacted_everywhere(repo, listener):
    set_secret(repo, "DB_PASSWORD", "hunter2-hunter2")
    assert paths.secrets_file().stat().st_mode & 0o777 == 0o600
    command = 'echo "[$DB_PASSWORD]" | tee ~/$ROUTINE_NAME'
    repo.routine("trusted", command=command, secrets="DB_PASSWORD", notify="team", output="o.md")
    repo.routine("other", command=command)
    run = repo.trigger("trusted")
    assert (run["summary"], repo.trigger("other")["summary"]) == ("[[redacted]]", "[]")
    assert (paths.state_dir().parent / "trusted").read_text() == "[hunter2-hunter2]\n"
    assert listener.at("/team")[0]["message"] == "[[redacted]]"
    kept = [*paths.state_dir().rglob("*"), *(repo.root / "documents").rglob("*")]
    assert [f.name for f in kept if f.is_file() and b"hunter2" in f.read_bytes()] == ["secrets.env"]


def test_secrets_can_be_listed_and_removed_and_a_missing_one_is_named(repo):
    set_secret(repo, "TOKEN", "value")
    assert repo.json("secret", "list") == ["TOKEN"]
    repo.routines("secret", "remove", "TOKEN")
    repo.routine("job", command="true", secrets="TOKEN")
    assert "run `routines secret set TOKEN`" in repo.trigger("job")["summary"]


def test_an_engines_login_in_the_secrets_reaches_its_runs_alone(repo, claude):
    del os.environ["ANTHROPIC_API_KEY"]
    set_secret(repo, "ANTHROPIC_API_KEY", "sk-ant-stored-dummy")
    repo.routine("agent", "@stub say Hello.")
    repo.routine("script", command='echo "[$ANTHROPIC_API_KEY]"')
    assert (repo.trigger("agent")["summary"], repo.trigger("script")["summary"]) == ("Hello.", "[]")


def test_advice_keeps_the_options_of_enable_and_dropping_them_is_said(repo):
    repo.routine("job", command="true", frequency="15m")
    repo.routines("enable", "job", "--pin", "--frequency", "daily", "--no-warmup")
    repo.routine("job", command="false", frequency="15m")
    assert "`routines enable job --frequency daily --pin`" in repo.routines("why", "job").out
    out = repo.routines("enable", "job", "--no-warmup").out
    assert "frequency: daily → 15m" in out and "--frequency daily --pin, from the last time" in out
