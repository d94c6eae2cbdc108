import json
from datetime import datetime, timedelta

import pytest

from routines_runner.errors import UsageError
from routines_runner.operations import later, switches
from routines_runner.system import clock

WEEK = 7 * 86400


def last_request(stub):
    return json.dumps(stub.requests[-1]["body"])


def test_a_loop_shows_in_the_list_and_ends_with_disable(repo, crank):
    said = repo.routines("loop", "5m", "check", "the", "deploy").out
    [loop] = repo.json("list")
    assert (loop["frequency"], loop["description"], loop["state"]) == (
        "5m",
        "check the deploy",
        "on",
    )
    assert f"routines disable {loop['name']}" in said
    assert repo.git("status", "--porcelain") == ""
    repo.routines("disable", loop["name"])
    crank.turn(ahead=300)
    assert repo.json("list") == repo.history() == []


def test_a_loop_that_switched_itself_off_is_carried_on_by_the_command_in_its_alert(world, crank):
    world.now = clock.now()
    loop = later.start_loop(world.ctx, "1h", "Watch.", {}, session="earlier").result
    for _ in range(3):
        world.run_once("error", loop.routine)
    assert f"run `routines enable {loop.routine}`" in world.store.messages.all()[-1].body

    enabled = switches.switch_on(world.ctx, loop.routine)
    assert (enabled.switch.enabled, enabled.switch.loop, enabled.warmup) == (True, loop.loop, None)
    world.now += timedelta(seconds=WEEK)
    with pytest.raises(UsageError, match="start a new one"):
        switches.switch_on(world.ctx, loop.routine)


def test_iterations_continue_one_session_until_max_runs(repo, claude, crank):
    name = repo.json("loop", "5m", "Count the sheep.", "--max-runs", 2)["name"]
    for ahead in (0, 300, 600):
        crank.turn(ahead)
    first, second = repo.history(name)
    assert (second["status"], second["session_id"]) == ("succeeded", first["session_id"])
    assert last_request(claude).count("Count the sheep.") == 2
    assert second["cost_usd"] == pytest.approx(first["cost_usd"])
    assert repo.json("show", name)["reason"] == "completed"


def test_session_wakes_an_existing_one_and_stop_ends_a_fixed_loop(repo, claude, crank):
    repo.routine("earlier", "Remember the password swordfish.")
    session = repo.trigger("earlier")["session_id"]
    name = repo.json("loop", "5m", "@stub say Routine-Next: stop", "--session", session)["name"]
    crank.turn()
    assert "swordfish" in last_request(claude) and "Routine-Next: stop" in last_request(claude)
    assert repo.json("show", name)["reason"] == "completed"


def test_with_no_interval_it_paces_itself(repo, claude, crank):
    name = repo.json("loop", "@stub say Routine-Next: 7m")["name"]
    crank.turn()
    assert "a wait from 1m to 1h" in last_request(claude)
    assert wait_of(repo, name) == 7 * 60


def test_a_loop_expires_after_a_week(repo, crank):
    name = repo.json("loop", "5m", "Look.")["name"]
    crank.turn(ahead=WEEK)
    assert (repo.json("show", name)["reason"], repo.history()) == ("completed", [])


def test_a_loop_ends_with_the_last_run_that_fits_its_week(repo, crank):
    name = repo.json("loop", "8d", "Look.")["name"]
    crank.turn()
    assert (repo.json("show", name)["reason"], len(repo.history())) == ("completed", 1)


def test_with_no_prompt_it_reads_loop_md_afresh(repo, crank, home):
    name = repo.json("loop")["name"]
    assert repo.json("show", name)["prompt"].startswith("Tend the current branch.")
    (home / ".claude").mkdir()
    (home / ".claude/loop.md").write_text("Mine.")
    repo.write(".claude/loop.md", "\n")
    assert repo.json("show", name)["prompt"] == "Mine."
    repo.write(".claude/loop.md", "\ufeffThe project's.\r\n")
    assert repo.json("show", name)["prompt"] == "The project's."
    repo.write(".claude/loop.md", "Café".encode("latin-1"))
    assert ".claude/loop.md is not UTF-8" in repo.json("show", name)["problems"][0]


@pytest.mark.parametrize(
    ("words", "message"),
    [(["5", "Look."], "unit"), (["10s", "Look."], "the least is 1m"), (["5m", " "], "is empty")],
)
def test_a_loop_that_cannot_run_is_refused_and_leaves_nothing(repo, crank, home, words, message):
    assert message in repo.routines("loop", *words, code=2).err
    assert not list(home.rglob("loop-*.md"))


def wait_of(repo, name):
    shown = repo.json("show", name)
    times = shown["next_run"], shown["last_run"]["finished_at"]
    due, finished = map(datetime.fromisoformat, times)
    return (due - finished).total_seconds()


@pytest.mark.parametrize(
    ("frequency", "trailer", "minutes"),
    [
        ("auto", "Routine-Next: 45m", 45),
        ("auto", "Routine-Next: in 5 minutes (the build is slow)", 5),
        ("auto", "Routine-Next: 5s", 1),
        ("auto", "Routine-Next: 2d", 60),
        ("auto", "Routine-Next: soon", 20),
        ("auto:5m-24h", "Routine-Next: 2d", 24 * 60),
        ("auto:5m-24h", "No trailer", 20),
        ("auto:2h-24h", "No trailer", 120),
    ],
)
def test_the_trailer_sets_the_next_run_within_the_bounds(repo, crank, frequency, trailer, minutes):
    crank.enable("r", trailer, command="cat", frequency=frequency)
    crank.turn(ahead=7200)
    assert wait_of(repo, "r") == minutes * 60


@pytest.mark.parametrize(
    ("frequency", "wish", "reason"),
    [
        ("auto", "stop", "completed"),
        ("auto", "Stop. It is merged.", "completed"),
        ("1h", "stop", None),
    ],
)
def test_stop_completes_only_what_paces_itself_or_loops(repo, crank, frequency, wish, reason):
    crank.enable("r", f"Routine-Next: {wish}", command="cat", frequency=frequency)
    crank.turn(ahead=3600)
    shown = repo.json("show", "r")
    assert (shown["last_run"]["status"], shown["reason"]) == ("succeeded", reason)


def test_a_skipped_run_does_not_end_the_pacing(repo, crank):
    crank.enable("r", command="true", gate="false", frequency="auto")
    crank.turn(ahead=1200)
    assert wait_of(repo, "r") == 20 * 60
