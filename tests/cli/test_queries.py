import os
import re

from routines_runner.system import clock
from routines_runner.triggers.schedule import queue_warmup
from tests.support.terminal import on_a_terminal
from tests.support.world import World, configure

RUN_FIELDS = """id routine trigger status reason summary due_at started_at finished_at attempts
    exit_code cost_usd commit log"""


def test_list_gives_each_routine_and_one_bad_file_affects_no_other(repo):
    repo.routine("bad", "Do it.", frequency="often")
    repo.routine("good", description="Says: hi", command="true", frequency="daily", tz="Asia/Tokyo")
    run = repo.trigger("good")
    bad, good = repo.json("list")
    assert good == {
        "name": "good",
        "description": "Says: hi",
        "frequency": "daily",
        "timezone": "Asia/Tokyo",
        "enabled": False,
        "state": "off",
        "reason": None,
        "next_run": None,
        "next_run_needs": None,
        "until": None,
        "runs_left": None,
        "last_run": run,
        "problems": [],
    }
    assert set(RUN_FIELDS.split()) <= run.keys()
    assert bad["state"] == "invalid"
    assert bad["problems"][0].startswith(".claude/routines/bad.md:2: 'often' is not a frequency")


def test_show_gives_the_settings_and_the_prompt(repo):
    repo.routine("job", "Look around.", model="sonnet", timeout="5m", allowed_tools="Bash(ls *)")
    shown = repo.json("show", "job")
    assert (shown["prompt"], shown["settings"]["timeout"]) == ("Look around.", 300)
    lines = [line.split(maxsplit=1) for line in repo.routines("show", "job").out.splitlines()]
    assert ["timeout", "5m"] in lines
    assert ["allowed_tools", "Bash(ls *)"] in lines


def test_next_gives_the_cadence_in_words_and_times_in_its_zone(repo):
    repo.routine("job", "Do it.", frequency="weekdays:17:30", timezone="Europe/Berlin")
    arguments = ("next", "job", "--count", 2, "--after", "2027-03-26T12:00:00Z")
    assert repo.json(*arguments) == ["2027-03-26T17:30:00+01:00", "2027-03-29T17:30:00+02:00"]
    assert "at 17:30, Monday through Friday (Europe/Berlin)" in repo.routines(*arguments).out
    assert "is not a time" in repo.routines("next", "job", "--after", "soon", code=2).err


def test_check_exits_1_on_an_error_and_0_on_a_warning(repo):
    repo.routine("job", "Do it.", llm="sonnet")
    assert repo.json("check") == [
        {
            "file": ".claude/routines/job.md",
            "line": 2,
            "level": "warning",
            "message": "unknown key `llm`; it is ignored",
        }
    ]
    repo.routine("other", "Do it.", permissions="all")
    assert "Checked 2 routines: 1 error, 1 warning." in repo.routines("check", code=1).out


def test_history_is_newest_first_and_can_be_limited(repo):
    world = World(repo)
    world.arm()
    runs = [world.run_once().id for _ in range(3)]
    assert [run["id"] for run in repo.json("history", "job", "--limit", 2)] == runs[:0:-1]


def test_new_writes_a_safe_file_and_overwrites_nothing(repo):
    repo.routines("new", "nightly")
    settings = repo.json("show", "nightly")["settings"]
    assert (settings["worktree"], settings["model"], settings["budget"]) == (True, "sonnet", 2)
    assert repo.json("check") == []
    assert "exists already" in repo.routines("new", "Nightly", code=2).err
    for name in ("../out", "/abs", "README", "_base", ""):
        assert "cannot name a routine" in repo.routines("new", name, code=2).err


def test_tables_have_colour_on_a_terminal_and_treat_no_text_as_markup(repo):
    repo.routine("job", command="echo '[red]x[/bold] :smile:'")
    repo.trigger("job")
    shown = on_a_terminal(repo, "history")
    assert "\033[32msucceeded" in shown
    assert "[red]x[/bold] :smile:" in shown
    assert "\033[32m" not in on_a_terminal(repo, "history", NO_COLOR="1")
    assert "\033" not in repo.routines("history").out


def test_names_are_completed_in_the_shell(repo):
    repo.routine("nightly", "Do it.")
    repo.routine("weekly", "Do it.")
    asked = {"_ROUTINES_COMPLETE": "complete_bash", "COMP_WORDS": "routines trigger n"}
    out, _ = repo.spawn(env={**os.environ, **asked, "COMP_CWORD": "2"}).communicate()
    assert out.split() == ["nightly"]


def test_a_misspelt_setting_is_an_error_that_names_the_file(repo):
    configure("daily_budgit = 5")
    assert "config.toml: Object contains unknown field `daily_budgit`" in (
        repo.routines("list", code=2).err
    )


def test_a_narrow_terminal_breaks_no_word_and_no_command(repo):
    repo.routine(
        "job", command="echo 'It went wrong, so run `routines enable job` once more'; false"
    )
    repo.trigger("job")
    for command in (["history"], ["why", "job"]):
        lines = on_a_terminal(repo, *command, COLUMNS="72", NO_COLOR="1", TERM="dumb").splitlines()
        assert max(map(len, lines)) <= 72
        assert any("`routines enable job`" in line for line in lines)


def test_an_invalid_file_is_reported_with_the_warnings_that_may_explain_it(repo):
    repo.routine("job", comand="make test")
    assert "did you mean 'command'?" in repo.routines("trigger", "job", code=2).err


def test_list_and_show_count_the_warmup_as_the_next_run(repo):
    world = World(repo, clock.now())
    world.arm(command="true", frequency="1d")
    queue_warmup(world.ctx, "job", 600)
    for shown in (repo.routines("list"), repo.routines("show", "job")):
        assert re.search(r"in (9|10)m.*, warmup", shown.out)


def test_a_paused_routine_is_listed_with_no_time_for_its_next_run(repo, crank):
    crank.enable("job", command="true", frequency="1d")
    repo.routines("pause")
    assert repo.routines("list").out.splitlines()[1].endswith("\tpaused")


def test_list_and_why_say_that_the_next_run_needs_an_approval(repo, crank):
    crank.enable("job", command="true", frequency="daily", approval="required")
    assert repo.json("list")[0]["next_run_needs"] == "approval"
    assert "needs approval" in repo.routines("list").out
    assert "Each run waits for your approval." in repo.routines("why", "job").out


def test_list_and_why_say_that_the_next_run_needs_a_review(repo, crank):
    crank.enable("job", command="date > f", frequency="daily", worktree=True, when_pending="skip")
    repo.trigger("job")
    assert repo.json("list")[0]["next_run_needs"] == "review"
    assert "skipped until you have reviewed" in repo.routines("why", "job").out
    repo.routines("accept", "job")
    assert repo.json("list")[0]["next_run_needs"] is None


def test_why_gives_the_last_automatic_run_and_a_later_one_by_hand(repo, crank):
    repo.routine("first", command="true")
    crank.enable("job", command="echo $ROUTINE_TRIGGER", after="first")
    repo.trigger("first")
    crank.turn()
    repo.trigger("job")
    assert [line.split()[-1] for line in repo.json("why", "job")["last"]] == ["after", "manual"]
