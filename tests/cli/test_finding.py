"""`--all`, `show RUN`, `logs --answer`, the history's filters, and how they read on a terminal."""

import io
import re
import shutil
from contextlib import redirect_stdout
from datetime import UTC, datetime, timedelta

import pytest

from routines_runner.cli import main
from routines_runner.cli.layout import Coloured, print_table
from routines_runner.models.runs import Item, Request
from routines_runner.system import clock
from routines_runner.views.history import parse_since
from routines_runner.views.runs import ending
from routines_runner.views.times import relative
from tests.support.repo import Repo, log_of
from tests.support.world import START, World


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(repo, *arguments):
    with redirect_stdout(Terminal()) as shown:
        main.run(["-C", str(repo.root), *arguments])
    return re.sub(r"\x1b\[[\d;]*m", "", shown.getvalue())  # the colours


@pytest.fixture(autouse=True)
def eighty_columns(home, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_a_table_that_fits_lines_up_wide_characters_and_keeps_markup_as_text():
    with redirect_stdout(Terminal()) as shown:
        print_table(("Name", "State"), [("日本語", Coloured("on")), ("[bold]x", "off")])
    lines = re.sub(r"\x1b\[[\d;]*m", "", shown.getvalue()).splitlines()
    assert lines == ["Name     State", "日本語   on", "[bold]x  off"]


def test_all_covers_every_project_from_any_folder_even_one_that_has_vanished(tmp_path):
    start = clock.now() - timedelta(days=1)
    api, web, gone = (World(Repo.create(tmp_path / n), start) for n in ("api", "web", "gone"))
    for world, reason in ((api, None), (web, "reported"), (gone, None)):
        world.now = start = start + timedelta(minutes=1)
        world.arm()
        world.run_once(reason, cost=1)
    web.write("only-here")
    shutil.rmtree(gone.repo.root)
    outside = Repo(tmp_path / "home")

    def projects(*words):
        return [
            row["project"].removeprefix(f"{tmp_path}/") for row in outside.json(*words, "--all")
        ]

    assert projects("list") == ["api", "web", "web"]
    assert projects("inbox") == ["web", "api"]  # a failure comes before an answer
    assert projects("history") == ["gone", "web", "api"]
    assert projects("history", "job", "-n", 2, "--status", "succeeded") == ["gone", "api"]
    assert projects("stats") == ["api", "gone", "web"]
    assert projects("stats", "only-here") == []
    for word in ("list", "inbox", "history", "stats"):
        shown = outside.routines(word, "--all")
        assert shown.out.startswith("Project\t") and "\nweb\t" in shown.out
        assert ("has moved or is gone" in shown.err) == (word in ("list", "inbox"))
    assert "did you mean 'job'?" in outside.routines("history", "jb", "--all", code=2).err
    assert outside.json("show", web.runs()[0].id)["project"] == str(web.repo.root)
    assert outside.json("inbox", "--all", "--read") == []


def test_on_a_terminal_list_puts_first_what_needs_a_person_and_no_table_breaks_a_word(repo):
    world, name = World(repo, clock.now()), "update-the-dependencies"
    world.arm(name, worktree=True)
    world.arm("waits", approval="required")
    world.write("zany", frequency="often")
    world.run_once(name=name, cost=1)
    lines = on_a_terminal(repo, "list").splitlines()
    firsts = [line.split()[0] for line in lines if line[:1].islower()]
    assert firsts[:3] == ["zany", "waits", name]
    assert "awaits" in next(line for line in lines if line.startswith("waits"))
    assert [line.split("\t")[0] for line in repo.routines("list").out.splitlines()[1:4]] == [
        *(name, "waits", "zany")
    ]
    assert {name, "Success", "$1.00"} <= set(on_a_terminal(repo, "stats").split())


def test_history_filters_by_status_time_and_any_part_of_a_long_answer(repo):
    world = World(repo, clock.now() - timedelta(hours=4))
    world.arm(retries=0)
    old = world.run_once(answer="Ünusual " * 500 + "the NEEDLE 100% [x]")
    failed, new = world.run_once("reported"), world.run_once(answer="Nothing unusual.")

    def found(*filters):
        return [run["id"] for run in repo.json("history", *filters)]

    assert found("--grep", "needle 100% [X]") == found("--grep", "ünusual") == [old.id]
    assert found("--grep", "cut:") == found("--grep", "1_0") == []
    assert found("--status", "failed,skipped") == [failed.id]
    assert found("--status", "Failed", "--status", "succeeded", "-n", 2) == [new.id, failed.id]
    assert found("--since", "150m") == [new.id, failed.id]
    assert found("--grep", "needle", "-n", 1) == [old.id]  # the limit comes after the filter
    assert repo.routines("history", "--grep", "absent").out == "No run matches.\n"
    assert "--limit shows more" in repo.routines("history", "--since", "1d", "-n", 1).err
    assert "did you mean 'failed'?" in repo.routines("history", "--status", "fail", code=2).err
    assert "is not a time" in repo.routines("history", "--since", "3", code=2).err


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ({"answer": "One line,\nand a NEEDLE."}, "Needle"),
        ({"answer": "Große Straße"}, "STRASSE"),
        ({"summary": "A needle."}, "NEEDLE"),
        ({"diagnostics": "A needle."}, "needle"),
        ({"warnings": ('A "needle".',)}, '"needle"'),
        ({"request": Request(item=Item("needle-7", ""))}, "Needle-7"),
    ],
)
def test_history_finds_a_text_wherever_a_run_said_it(world, repo, said, text):
    world.arm()
    run = world.store.runs.update(world.run_once(), **said)
    world.run_once()
    assert [found["id"] for found in repo.json("history", "--grep", text)] == [run.id]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2 days ago", "2027-01-02T08:00"),
        ("Today", "2027-01-04T00:00"),
        ("yesterday", "2027-01-03T00:00"),
        ("2026-12-24", "2026-12-24T00:00"),
        ("2027-01-01T09:00+02:00", "2027-01-01T07:00"),
    ],
)
def test_since_takes_a_length_of_time_a_day_or_a_moment(text, moment):
    assert parse_since(text, START) == datetime.fromisoformat(moment).replace(tzinfo=UTC)


def test_show_renders_an_answer_and_lets_nothing_in_it_hide_or_reach_the_terminal(repo):
    world = World(repo)
    world.arm()
    answer = "**Two** finds\x1b]0;title\x07\x1b[2J &#x202e;&#27;c\n\n<!-- hid -->\n\n[docs](http://x.test)"
    run = world.run_once(answer=answer, cost=0.25, estimated=True)
    shown = on_a_terminal(repo, "show", run.id)
    assert "Two finds" in shown and "<!-- hid -->" in shown and "http://x.test" in shown
    assert "~$0.25 (estimated from tokens)" in shown
    piped = repo.routines("show", run.id).out + repo.routines("logs", "job", "--answer").out
    assert piped.count("**Two** finds") == 2
    assert not {"\x1b", "\x07", "\u202e"} & {*shown, *piped}
    assert repo.json("inbox") == []


def test_a_commands_run_shows_its_changes_and_its_output_as_it_is_and_no_cost(repo):
    repo.routine("job", command="echo x > made; echo '  *a*'; echo b", worktree=True)
    run = repo.trigger("job")
    shown = on_a_terminal(repo, "show", run["id"])
    assert "\n  *a*\nb\n" in shown and "made | 1 +" in shown
    assert repo.routines("logs", run["id"], "--answer").out == "  *a*\nb\n"
    tables = (repo.routines(word).out for word in ("history", "stats"))
    assert "unknown" not in "".join([shown, log_of(run), *tables])


def test_an_agents_cost_may_be_unknown_and_an_answer_may_be_missing(repo):
    world = World(repo, clock.now())
    world.arm(retries=0)
    assert "job has no answer yet" in repo.routines("logs", "job", "--answer", code=2).err
    world.run_once(answer="Stale.")
    world.advance(hours=1)
    running = world.launched[-1].id
    assert "add -f" in repo.routines("logs", running, "--answer", code=1).err
    world.finish("reported")
    output = repo.routines("logs", "job", "--answer", code=1)
    assert (output.out, output.err.partition(":")[0]) == ("", "job failed (reported)")
    assert all("unknown" in repo.routines(word).out for word in ("history", "stats"))


def test_no_time_reads_as_0s(repo):
    gaps = (timedelta(seconds=seconds) for seconds in (-1, -0.3, 0.3, 1))
    assert [relative(START + gap, START) for gap in gaps] == ["1s ago", "just now", "now", "in 1s"]
    world = World(repo)
    world.arm()
    assert ending(world.run_once()) == "job succeeded: So."


def test_remind_says_what_its_agent_may_do(repo, crank):
    said = repo.routines("remind", "in 2h", "Look.").out
    assert "It may edit files, in your live checkout." in said
    assert (
        "may only read" in repo.routines("remind", "in 2h", "Look.", "--permissions=read-only").out
    )


def test_a_proposal_and_a_failure_come_before_what_is_well(repo, crank):
    crank.enable("calm", command="true", frequency="daily")
    crank.enable("fails", command="false", frequency="daily")
    repo.routine("proposes", command="touch x", worktree=True)
    repo.trigger("fails"), repo.trigger("proposes")
    lines = [line for line in on_a_terminal(repo, "list").splitlines() if line[:1].islower()]
    assert [line.split()[0] for line in lines] == ["proposes", "fails", "calm"]
    assert "off, has a" in lines[0]
    assert "no run or routine" in repo.routines("show", "0123456789", code=2).err


def test_the_limit_of_all_keeps_the_latest_run_though_it_was_queued_first(tmp_path):
    start = clock.now() - timedelta(days=1)
    api, web = (World(Repo.create(tmp_path / name), start) for name in ("api", "web"))
    api.arm(), web.arm()
    approved_late = api.run_once()
    api.run_once()
    web.now += timedelta(hours=2)
    web.run_once()
    api.store.runs.update(approved_late, started_at=start + timedelta(hours=9))
    assert [run["id"] for run in api.repo.json("history", "--all", "-n", 1)] == [approved_late.id]
