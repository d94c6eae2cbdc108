import shutil
from datetime import datetime, timedelta

import pytest

from routines_runner.system import daemon_ipc, paths
from tests.support.processes import HOLD
from tests.support.repo import Repo
from tests.support.world import World, configure


def test_enable_says_when_it_runs_what_it_may_do_and_who_pays(repo, claude):
    repo.routine("job", "Do it.", frequency="0 9 1 1 *", timezone="Asia/Tokyo", budget=2)
    out = repo.routines("enable", "job").out
    assert "job is on: at 09:00, on day 1 of the month, in January (Asia/Tokyo)." in out.replace(
        "only in", "in"
    )
    assert out.count("-01-01 00:00") == 3
    for words in (
        "your live checkout",
        "`allowed_tools`",
        "A real run starts in",
        "stops at a reboot",
    ):
        assert words in out
    assert "Paid by the API key in ANTHROPIC_API_KEY, up to $2.00 a run." in out
    assert repo.json("daemon", "status")["running"]
    assert repo.git("status", "--porcelain") == ""


def test_the_warmup_is_queued_a_minute_out_and_enabling_again_does_nothing(repo):
    repo.routine("job", command="true", frequency="1h")
    first = repo.json("enable", "job")
    [warmup] = repo.history()
    gap = datetime.fromisoformat(first["next_run"]) - datetime.fromisoformat(warmup["due_at"])
    assert (warmup["trigger"], warmup["status"], gap) == ("warmup", "queued", timedelta(minutes=59))
    assert "was on already" in repo.routines("enable", "job").out
    assert repo.json("show", "job")["next_run"] == first["next_run"]
    assert repo.history() == [warmup]


def test_wait_follows_the_warmup(repo):
    repo.routine("job", command="echo $ROUTINE_TRIGGER; exit 1", frequency="1h", retries=0)
    out = repo.routines("enable", "job", "--warmup", "0s", "--wait", code=1).out
    assert "A real run starts now.\n" in out
    assert "out    warmup" in out
    assert "job failed (error)" in out


def test_wait_follows_the_scheduled_run_that_takes_the_warmups_place(repo):
    repo.routine("job", command="echo $ROUTINE_TRIGGER; exit 1", frequency="2s", retries=0)
    assert "out    schedule" in repo.routines("enable", "job", "--wait", code=1).out


def test_wait_says_that_the_warmup_of_an_earlier_enable_awaits_approval(repo):
    repo.routine("job", command="true", frequency="1h", approval="required")
    repo.routines("enable", "job", "--warmup", "0s")
    [warmup] = repo.history()
    with repo.spawn("enable", "job", "--wait") as waiting:
        said = waiting.stderr.readline()
        repo.routines("approve", warmup["id"])
        assert "job succeeded" in waiting.stdout.read()
    assert said == f"Waiting for your approval; `routines approve {warmup['id']}` gives it.\n"


def test_wait_says_when_there_is_no_warmup(repo):
    repo.routine("job", command="true", frequency="1h")
    said = repo.routines("enable", "job", "--no-warmup", "--wait").err
    assert "job has no warmup to wait for" in said


def test_a_scheduled_run_that_comes_first_takes_the_warmups_place(repo):
    repo.routine("job", command="true", frequency="1s")
    repo.routines("enable", "job")
    warmup, *later = repo.ended("job", 2)
    assert (warmup["trigger"], warmup["reason"]) == ("warmup", "superseded")
    assert {run["trigger"] for run in later} == {"schedule"}


def test_once_has_no_warmup_and_completes(repo):
    world = World(repo)
    world.arm(frequency="once:2027-01-04T09:00")
    world.advance(hours=1)
    assert world.switch().enabled
    world.finish()
    assert (world.switch().enabled, world.switch().reason) == (False, "completed")
    repo.routines("enable", "job", "--frequency", "once:2100-01-01T09:00")
    assert len(world.runs()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["manual"],
            "`routines enable manual --frequency daily`, or run it now with `routines trig",
        ),
        (["manual", "--frequency", "sometimes"], "--frequency: 'sometimes' is not a frequency"),
        (["manual", "--frequency", "30s"], "too often for an agent"),
        (["manual", "--frequency", "once:2020-01-01T09:00"], "has passed"),
        (["manual", "--frequency", "1h", "--warmup", "5"], "--warmup: '5' has no unit"),
        (["broken"], "broken.md:2:"),
    ],
)
def test_what_cannot_be_armed_exits_2_and_starts_nothing(repo, arguments, message):
    repo.routine("manual", "Do it.")
    repo.routine("broken", "Do it.", frequency="daily:25:00")
    assert message in repo.routines("enable", *arguments, code=2).err
    assert not daemon_ipc.daemon_runs()


def test_the_cadence_changes_only_by_enable_and_drift_is_reported(repo):
    repo.routine("job", command="true", frequency="1h")
    repo.routines("enable", "job", "--no-warmup")
    repo.routine("job", command="true", frequency="2h")
    drift = (
        "the file now says 2h (UTC), but it was enabled with 1h (UTC); run `routines enable job`"
    )
    assert repo.json("list")[0]["frequency"] == "1h"
    assert drift in repo.routines("list").out
    assert f"job.md:3: warning: {drift}" in repo.routines("check").out
    repo.routines("enable", "job", "--no-warmup")
    assert (repo.json("list")[0]["frequency"], repo.json("check")) == ("2h", [])


def test_trigger_does_not_move_the_cadence(repo):
    repo.routine("job", command="true", frequency="1h")
    due = repo.json("enable", "job", "--no-warmup")["next_run"]
    repo.trigger("job")
    assert repo.json("list")[0]["next_run"] == due


def test_disable_cancels_queued_runs_and_lets_a_running_one_finish(repo, home):
    configure("max_parallel = 1")
    for name in ("first", "second"):
        repo.routine(name, command=HOLD, frequency="1h")
        repo.routines("enable", name, "--warmup", "0s")
    repo.running("first")
    assert "1 queued run cancelled" in repo.routines("disable", "second").out
    assert "is left to finish" in repo.routines("disable", "first").out
    (home / "go").touch()
    assert repo.ended("first")[0]["status"] == "succeeded"
    assert repo.ended("second")[0]["reason"] == "disabled"


def test_another_clone_at_the_same_path_inherits_no_switch(repo, tmp_path):
    World(repo).arm()
    shutil.move(repo.root, tmp_path / "old")
    Repo(tmp_path).git("clone", "-q", tmp_path / "old", repo.root)
    assert repo.json("list")[0]["enabled"] is False


def test_list_says_when_enabled_routines_have_no_daemon(repo):
    World(repo).arm()
    assert "No daemon is running" in repo.routines("list").err


@pytest.mark.parametrize("command", [["list"], ["enable", "job"], ["daemon", "start"], ["doctor"]])
def test_a_damaged_state_file_is_reported_and_left_alone(repo, command):
    repo.routine("job", command="true", frequency="1h")
    state = paths.state_folder() / "state.db"
    state.write_bytes(b"not a database" * 100)
    output = repo.routines(*command, code=1)
    assert "state.db is damaged" in output.err + output.out
    assert state.read_bytes() == b"not a database" * 100
