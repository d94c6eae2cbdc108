"""`rename`: the file moves, and all that goes by its name follows."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from routines_runner.operations import access
from routines_runner.operations.renaming import files
from routines_runner.repo import notes
from routines_runner.sandbox import cache
from routines_runner.system import paths
from tests.support.repo import Repo
from tests.support.world import World

FOLDER = ".claude/routines"


def states(repo):
    return {routine["name"]: routine["state"] for routine in repo.json("list")}


def add_remote(repo, folder):
    remote = Repo(folder / "remote.git")
    repo.git("init", "-q", "--bare", "--template=", "-b", "main", remote.root)
    repo.git("remote", "add", "origin", remote.root)
    repo.git("push", "-q", "-u", "origin", "main")
    return remote


def rows_of(world, name):
    """How many rows each table has under that name."""
    tables = ("switches", "runs", "proposals", "items", "marks", "spending", "tokens")
    count = "SELECT count(*) FROM {} WHERE routine = ?"
    return {table: world.store.database.value(count.format(table), name) for table in tables}


def test_everything_follows_and_the_next_run_carries_on(repo, crank, tmp_path):
    remote = add_remote(repo, tmp_path)
    work = {"command": "echo $ROUTINE_NAME >> made", "worktree": True, "deliver": "push"}
    crank.enable("old", frequency="daily", for_each="echo a", **work)
    first, world = repo.trigger("old"), World(repo)
    notes.write_notes(world.project, "old", "Mind the gap.", "Notes")
    repo.routines("reply", "old", "Be brief.", "--keep")
    access.create_token(crank.ctx(), "old")
    (cache.use(world.project, "old") / "kept").touch()
    later = repo.json("trigger", "old", "--in", "2d")
    before, due = rows_of(world, "old"), world.switch("old").next_due

    said = repo.routines("rename", "old", "team/new").out
    assert "On the remote it stays routines/old--a." in said
    assert repo.git("status", "--porcelain", "-uall").split() == [
        *("D", f"{FOLDER}/old.md", "??", f"{FOLDER}/team/new.md")
    ]
    assert (rows_of(world, "team-new"), any(rows_of(world, "old").values())) == (before, False)
    assert (states(repo), world.switch("team-new").next_due) == ({"team-new": "on"}, due)
    assert repo.json("memory", "team-new") == {"notes": "Mind the gap.", "guidance": "Be brief."}
    assert (cache.use(world.project, "team-new") / "kept").exists()
    moved, queued = repo.history("team-new")
    assert (moved["id"], queued["id"], queued["status"]) == (first["id"], later["id"], "queued")
    assert Path(moved["log"]).parent == world.project.logs / "team-new"
    assert not (world.project.logs / "old").exists()
    refs = repo.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/routine-memory")
    assert refs.split()[1:] == ["refs/heads/routines/team-new--a", "refs/routine-memory/team-new"]

    assert repo.trigger("team-new")["reason"] == "gate"  # its item is done
    repo.routines("items", "team-new", "--redo", "a")
    assert remote.git("branch", "--format=%(refname:short)").split() == ["main", "routines/old--a"]
    assert remote.git("show", "routines/old--a:made").split() == ["old", "team-new"]


def test_those_that_follow_or_extend_it_go_on_working_even_when_pinned(repo):
    world = World(repo)
    world.arm("old")
    world.arm("next", after="old", frequency="on-demand", pin=True)
    world.arm("heir", extends="old", frequency="5h", pin=True)
    assert f"{FOLDER}/heir.md, {FOLDER}/next.md" in repo.routines("rename", "old", "new").out
    assert [(r["state"], r["problems"]) for r in repo.json("list")] == [("on", [])] * 3
    world.run_once(name="new")
    assert world.verdicts("next") == ["queued"]


def test_an_action_that_starts_it_needs_no_new_enable(repo):
    world = World(repo)
    world.write("old")
    world.arm("review", actions={"fix": {"trigger": "old"}}, pin=True)
    repo.routines("rename", "old", "new")
    review = repo.json("show", "review")
    assert review["settings"]["actions"]["fix"]["trigger"] == "new"
    assert (review["state"], review["problems"]) == ("on", [])


@pytest.mark.parametrize(
    "text",
    [
        '---\nactions:\n  old: {trigger: "X", about: old}\n  b:\n    trigger: X\n---\n',
        "\ufeff---\r\nafter: X  # not old\r\ndescription: old\r\n---\r\nafter: old\r\n",
        "---\nafter: [older, X, 'X', my-old, my old, old one]\n---\n",
        "---\nafter:\n  # old\n  - X\n  - {routine: X, on: failed}\nmodel: old\n---\nold",
        '---\nextends: "X"\n---\n',
    ],
)
def test_only_the_name_changes_in_a_file_that_mentions_it(repo, text):
    file = repo.write(f"{FOLDER}/other.md", text.replace("X", "old"))
    linked = repo.write("elsewhere.md", "---\nafter: old\n---\n")
    file.with_name("link.md").symlink_to(linked)
    files.rewrite_mentions(World(repo).ctx.library.disk, "old", "new", files.NAMING_KEYS)
    assert file.read_bytes().decode() == text.replace("X", "new")
    assert "old" in linked.read_text()


def test_after_a_plain_git_mv_every_message_suggests_it_and_it_still_works(repo):
    world = World(repo)
    world.arm("old")
    world.write("unrelated", frequency="2h")
    world.run_once(name="old", cost=1)
    repo.git("mv", f"{FOLDER}/old.md", f"{FOLDER}/new.md")
    repo.write(f"{FOLDER}/new.md", "---\nfrequency: 1h\n---\nDo it better.\n")
    world.advance(hours=1)
    messages = [repo.routines(*words, code=None) for words in (["list"], ["trigger", "old"])]
    for message in (world.runs("old")[-1].summary, *(m.out + m.err for m in messages)):
        assert "if you renamed it, run `routines rename old new`" in message
    notes.write_notes(world.project, "old", "Much.", "Notes")
    notes.write_notes(world.project, "new", "Little.", "Notes")
    repo.routines("rename", "old", "new")
    world.run_once(name="new")
    assert world.verdicts("new") == ["succeeded", "skipped (missing)", "succeeded"]
    assert (rows_of(world, "new")["spending"], repo.json("memory", "new")["notes"]) == (1, "Much.")
    assert repo.git("show", "refs/routine-memory/new^2:notes.md") == "Little."


def test_it_lends_the_switch_to_no_file_that_may_do_more(repo):
    world = World(repo)
    world.arm("old", permissions="read-only")
    world.write("wide", permissions="full")
    repo.git("rm", "-q", f"{FOLDER}/old.md")
    repo.routines("rename", "old", "wide")
    assert states(repo) == {"wide": "held"}


@contextmanager
def failing_to_store_a_proposal():
    with closing(sqlite3.connect(paths.state_dir() / "state.db")) as database:
        database.execute(
            "CREATE TRIGGER crash BEFORE INSERT ON proposals BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
        yield
        database.execute("DROP TRIGGER crash")


def test_a_crash_half_way_loses_nothing_and_a_second_try_finishes(repo, crank):
    crank.enable("old", frequency="daily", command="echo x > made", worktree=True)
    run = repo.trigger("old")
    with failing_to_store_a_proposal(), pytest.raises(sqlite3.IntegrityError):
        repo.routines("rename", "old", "new")
    assert repo.git("branch", "--list", "routines/new")  # it had got that far
    assert [entry["branch"] for entry in repo.json("inbox")] == ["routines/old"]
    assert "`routines rename old new`" in repo.routines("list").out
    repo.routines("rename", "old", "new")
    assert [entry["branch"] for entry in repo.json("inbox")] == ["routines/new"]
    assert f"run: {run['id']}" in repo.routines("logs", "new").out
    repo.git("switch", "-q", "routines/new")
    assert "routines/new is checked out" in repo.routines("rename", "new", "x", code=1).err


@pytest.mark.parametrize("by_hand", [False, True])
def test_only_the_case_may_change(repo, by_hand):
    world = World(repo)
    world.arm("Job")
    world.run_once(name="Job")
    if by_hand:
        repo.git("mv", f"{FOLDER}/Job.md", f"{FOLDER}/job.md")
    repo.routines("rename", "Job", "job")
    assert (states(repo), world.verdicts("job")) == ({"job": "on"}, ["succeeded"])
    assert [file.name for file in (repo.root / FOLDER).iterdir()] == ["job.md"]


def test_what_it_refuses_it_leaves_as_it_was(repo, monkeypatch):
    world = World(repo)
    for name in ("busy", "gone"):
        world.arm(name)
    world.write("job")
    repo.git("rm", "-q", f"{FOLDER}/gone.md")
    repo.git("commit", "-qm", "Remove it")
    world.advance(hours=1)
    for words, message in {
        ("busy", "x"): "of busy is running",
        ("job", "busy"): "busy.md exists",
        ("job", "gone"): "an earlier routine named 'gone' is still on",
        ("job", "../x"): "cannot name a routine",
        ("job", "job"): "has that name already",
        ("jog", "x"): "did you mean 'job'?",
        ("gone", "x"): "neither gone nor x has a file",
    }.items():
        assert message in repo.routines("rename", *words, code=2).err
    monkeypatch.setenv("ROUTINE_RUN_ID", "0123456789")
    assert "only a person" in repo.routines("rename", "job", "x", code=2).err
    assert repo.git("status", "--porcelain") == ""


def test_a_teams_routine_takes_its_new_name_once_the_remote_has_it(repo, crank, tmp_path):
    repo.routine("old", command="true", frequency="daily", timezone="UTC", shared=True)
    remote = add_remote(repo, tmp_path)
    repo.routines("enable", "old", "--no-warmup")
    repo.routines("reply", "old", "Be brief.", "--keep")
    assert "the remote knows old by name" in repo.routines("rename", "old", "new", code=2).err
    repo.git("mv", f"{FOLDER}/old.md", f"{FOLDER}/new.md")
    assert "origin/main has no new yet" in repo.routines("rename", "old", "new", code=2).err
    repo.git("commit", "-qm", "Rename it")
    repo.git("push", "-q")
    repo.routines("rename", "old", "new")
    repo.routines("memory", "new")
    assert (states(repo), repo.json("memory", "new")["guidance"]) == ({"new": "on"}, "Be brief.")
    assert "Be brief." in remote.git("show", "refs/routine-team/new")


def test_on_another_branch_it_says_to_merge_and_a_skills_folder_moves_whole(repo):
    world = World(repo)
    world.arm("old")
    repo.commit({f"{FOLDER}/skill/SKILL.md": "Do it.", f"{FOLDER}/skill/data.txt": "x"})
    repo.git("switch", "-qc", "tidy")
    assert "Merge the rename there" in repo.routines("rename", "old", "new").out
    repo.routines("rename", "skill", "craft")
    assert states(repo) == {"craft": "off", "new": "on"}
    assert (repo.root / FOLDER / "craft/data.txt").exists()
