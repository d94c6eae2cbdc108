from datetime import timedelta

import pytest

from routines_runner.scheduling import queue
from routines_runner.system import clock
from routines_runner.triggers.commit import CommitPoller
from tests.support.awkward import identify
from tests.support.repo import Repo
from tests.support.world import World, configure

COMMIT = "git -c user.name=r -c user.email=r@example.com commit --allow-empty -m Again"


def test_a_burst_fires_once_with_its_range_and_no_hook_is_installed(repo, crank):
    hooks, listener = set(repo.root.glob(".git/hooks/*")), CommitPoller()
    crank.enable("r", command="true", on_commit="main")
    old = repo.git("rev-parse", "HEAD")
    for number in (1, 2, 3):
        new = repo.commit({"file": str(number)}, f"Step {number}")
        listener.poll(crank.ctx(), crank.ctx().switch("r"))
    assert repo.history("r") == []
    crank.poll(listener, "r")
    [payload] = crank.payloads("r")
    assert payload.startswith(f"{old}..{new}\n") and payload.count(" Step ") == 3
    assert set(repo.root.glob(".git/hooks/*")) == hooks


def test_other_paths_other_branches_and_a_rewind_do_not_fire(repo, crank):
    crank.enable("r", command="true", on_commit={"branch": "main", "paths": ["src/**"]})
    repo.commit({"docs/page": "1"})
    repo.git("switch", "-qc", "topic")
    repo.commit({"src/code": "1"})
    crank.poll(CommitPoller(), "r")
    assert repo.history("r") == []
    repo.git("branch", "-f", "main", "topic")
    crank.poll(CommitPoller(), "r")
    repo.git("branch", "-f", "main", "topic~")
    crank.poll(CommitPoller(), "r")
    assert [run["trigger"] for run in repo.history("r")] == ["commit"]


def test_a_remote_branch_is_fetched_every_five_minutes(repo, crank, tmp_path):
    origin, listener = Repo.create(tmp_path / "origin"), CommitPoller()
    repo.git("remote", "add", "origin", origin.root)
    crank.enable("r", command="true", on_commit="origin/main")
    head = repo.git("rev-parse", "HEAD")

    def runs_after(*looks):
        for ahead in looks:
            listener.poll(crank.ctx(ahead), crank.ctx().switch("r"))
        return len(repo.history("r"))

    assert runs_after(0) == 0
    origin.commit({"file": "1"})
    assert (runs_after(100, 110), runs_after(300, 310)) == (0, 1)
    assert repo.git("rev-parse", "HEAD") == head


def test_a_routine_that_commits_to_its_own_branch_comes_to_a_stop(repo, crank, monkeypatch):
    monkeypatch.setattr(queue, "DEPTH_LIMIT", 1)
    crank.enable("r", command=COMMIT, on_commit="main")
    repo.commit({"file": "1"})
    for _ in range(3):
        crank.poll(CommitPoller(), "r")
        crank.turn()
    assert len(repo.history("r")) == 2
    assert "refused 1 event" in repo.routines("why", "r").out


def laps(repo, crank, name):
    for _ in range(4):
        crank.poll(CommitPoller(), name)
        crank.turn()
    return len(repo.history(name))


def test_a_cycle_through_another_routines_commit_comes_to_a_stop(repo, crank, monkeypatch):
    monkeypatch.setattr(queue, "DEPTH_LIMIT", 3)
    crank.enable("see", on_commit="main", command="true", worktree=True)
    crank.enable("bump", command=COMMIT, after="see")  # whose file is the first commit
    assert laps(repo, crank, "see") == 2
    assert "refused 1 event" in repo.routines("why", "see").out


def test_a_stopped_chain_is_told_of_and_enable_fires_what_it_owes(repo, crank, monkeypatch):
    configure('alerts = ["desktop"]')
    monkeypatch.setattr(queue, "DEPTH_LIMIT", 1)
    crank.enable("r", command=COMMIT, on_commit="main")
    repo.commit({"file": "1"})
    assert laps(repo, crank, "r") == 2
    assert World(repo).alerts() == ["r refused an event"]
    owed = repo.git("rev-parse", "HEAD^", "HEAD").replace("\n", "..")
    repo.routines("enable", "r")
    crank.poll(CommitPoller(), "r")
    assert World(repo).runs("r")[2].request.payload.startswith(owed)


@pytest.mark.parametrize("by_address", [False, True])
def test_a_cycle_through_a_push_comes_to_a_stop(repo, crank, monkeypatch, tmp_path, by_address):
    identify(repo)
    commit, to = "git commit --allow-empty -m bump", tmp_path / "origin" if by_address else "origin"
    monkeypatch.setattr(queue, "DEPTH_LIMIT", 1)
    repo.git("init", "-q", "--bare", tmp_path / "origin")
    repo.git("remote", "add", "origin", tmp_path / "origin")
    repo.git("push", "-q", "origin", "main")
    keys = {"on_commit": "origin/main", "base": "origin/main", "worktree": True}
    crank.enable("r", command=f"{commit} && git push {to} HEAD:main", **keys)
    repo.git("push", "-q", "origin", "main")
    assert laps(repo, crank, "r") == 2
    assert "refused 1 event" in repo.routines("why", "r").out


@pytest.mark.parametrize("branch", ["main", "origin/main"])
def test_what_people_commit_during_a_run_starts_a_new_chain(repo, world, tmp_path, branch):
    origin = Repo.create(tmp_path / "origin")
    repo.git("remote", "add", "origin", origin.root)
    world.now = clock.now() - timedelta(hours=1, minutes=1)
    switch = world.arm(command="true", on_commit=branch, worktree=branch == "main")
    world.advance(hours=1)
    repo.commit({"file": "1"}), origin.commit({"file": "1"})
    poller = CommitPoller()
    for _ in range(2):
        world.now += timedelta(minutes=5)
        poller.poll(world.ctx, switch)
    assert [(run.status, run.request.depth) for run in world.runs()] == [
        ("running", 0),
        ("queued", 0),
    ]


def test_enable_refuses_a_branch_that_is_not_there(repo, crank):
    repo.routine("r", command="true", on_commit="mian")
    assert "mian, which is no branch" in repo.routines("enable", "r", code=2).err
