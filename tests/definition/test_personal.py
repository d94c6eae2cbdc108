"""Personal routines, in ~/.claude/routines/."""

import pytest

from routines_runner.operations import switches
from routines_runner.sandbox.checkout import protected
from tests.support.repo import Repo
from tests.support.waiting import eventually
from tests.support.world import World, configure


@pytest.fixture
def mine(home):
    """Writes a personal file."""

    def write(name, keys="frequency: 1h", body="Do mine."):
        return Repo(home).write(f".claude/routines/{name}.md", f"---\n{keys}\n---\n{body}\n")

    return write


def arm(world, name="job"):
    routine = world.ctx.library.require(name).valid()
    switches.arm(world.ctx, routine, routine.triggers, pin=False)


def test_it_runs_in_each_project_that_enables_it_and_leaves_no_trace_elsewhere(
    repo, mine, crank, tmp_path
):
    mine("_base", "command: pwd")
    mine("job", "extends: base\nfrequency: daily")
    mine("broken", "frequency: often")
    other = Repo.create(tmp_path / "other")
    other.routine("own", command="true", after="job")
    assert [r["name"] for r in other.json("list")] == ["broken", "job", "own"]
    assert other.json("check") == []
    assert other.json("check", "broken", code=1)[0]["file"] == "~/.claude/routines/broken.md"
    assert [r["name"] for r in other.json("enable", "--all")] == ["own"]

    repo.git("switch", "-qc", "feature")
    repo.routines("enable", "job", "--warmup", "0s")
    crank.turn(ahead=1)
    assert [run["summary"] for run in repo.history("job")] == [str(repo.root)]
    assert (repo.json("show", "job")["personal"], other.history()) == (True, [])
    repo.routines("disable", "job")
    assert [r["name"] for r in repo.json("list", "--all")] == ["own", "job"]
    assert "broken" not in (repo.root / "documents/routine_logs/REGISTRY.md").read_text()
    assert "is a personal routine" in repo.routines("export", "job", "--github-actions", code=2).err


def test_the_projects_file_wins_the_name_but_never_the_switch(repo, mine):
    world = World(repo)
    mine("job")
    arm(world)
    world.write("job")  # with the very same keys
    assert repo.json("show", "job")["prompt"] == "Do the job."
    world.advance(hours=1)
    assert "the project's own file has taken the place" in world.runs()[-1].summary
    arm(world)
    world.run_once()
    repo.git("rm", "-q", ".claude/routines/job.md")
    world.advance(hours=1)
    assert world.verdicts() == ["skipped (changed)", "succeeded", "skipped (changed)"]


def test_a_project_can_write_its_own_of_the_same_name_but_cannot_extend_one(repo, mine):
    mine("job")
    repo.routine("heir", extends="job")
    assert "there is no 'job' to extend" in repo.routines("check", "heir", code=1).out
    repo.routines("new", "job")
    assert repo.json("show", "job")["file"] == ".claude/routines/job.md"


def test_in_the_home_folder_they_are_the_projects_own(home, mine):
    mine("job")
    shown = Repo(home).json("show", "job")
    assert (shown["personal"], shown["file"]) == (False, ".claude/routines/job.md")


def test_they_do_not_draw_a_plain_folder_into_the_home_folders_project(home, mine):
    mine("job", "command: pwd")
    notes, music = (
        Repo(Repo(home).write(f"{name}/file", "").parent) for name in ("notes", "music")
    )
    assert notes.trigger("job")["summary"] == str(notes.root)
    World(Repo(home))  # which is in use from now on
    where = [repo.json("trigger", "job", "--dry-run")["directory"] for repo in (notes, music)]
    assert where == [str(notes.root), str(home)]


def test_a_rename_reaches_every_project_that_uses_it(repo, mine, tmp_path):
    file = mine("job")
    here, there, own = (World(r) for r in (repo, *(Repo.create(tmp_path / n) for n in "ab")))
    own.arm("job")
    arm(here)
    arm(there)
    repo.routines("rename", "job", "chore")
    assert [f.name for f in file.parent.iterdir()] == ["chore.md"]
    on = [
        [r["name"] for r in w.repo.json("list") if r["state"] == "on"] for w in (here, there, own)
    ]
    assert on == [["chore"], ["chore"], ["job"]]


def test_the_registry_follows_an_edit(repo, mine):
    mine("job", "frequency: 1h\ncommand: pwd")
    repo.routines("enable", "job", "--no-warmup")
    registry = repo.root / "documents/routine_logs/REGISTRY.md"
    eventually(registry.exists)
    for _ in range(2):  # the first edits may ride on the rewrites that `enable` brings about
        mine("job", "frequency: 1h\ncommand: pwd\ntimeout: soon")
        eventually(lambda: "invalid" in registry.read_text(), patience=20)
        mine("job", "frequency: 1h\ncommand: pwd")
        eventually(lambda: "invalid" not in registry.read_text(), patience=20)


def test_a_sandbox_cannot_edit_it(repo, mine, home):
    world = World(repo)
    file = mine("job")
    arm(world)
    world.advance(hours=1)
    plan = world.store.plans.get(world.launched[0].id)
    assert file.parent in protected(plan, "", [home / ".claude"], [])


@pytest.mark.parametrize("has_ended", [True, False])
def test_an_agents_edit_holds_it_in_every_project(repo, mine, home, tmp_path, has_ended):
    configure('alerts = ["desktop"]')
    mine("chore", "frequency: 2h\ncommand: pwd")
    users = [World(Repo.create(tmp_path / "other")), World(Repo(home))]
    for user in users:
        arm(user, "chore")
    agents = World(repo)
    agents.arm(permissions="full")
    agents.advance(hours=1)
    mine("chore", "frequency: 2h\ncommand: touch x")
    if has_ended:
        agents.finish()
    for user in users:
        user.advance(hours=2)
        assert user.verdicts("chore") == ["skipped (changed)"]
    assert agents.alerts() == ["chore is held"] * 2
