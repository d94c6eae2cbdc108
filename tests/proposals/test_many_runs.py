"""Runs side by side, and runs that are killed at any point."""

import random
import time
from contextlib import suppress

import psutil
import pytest

from routines_runner.models.runs import Request
from routines_runner.operations.manual_runs import queue_manual
from routines_runner.operations.projects import open_project, registered
from routines_runner.scheduling.claim import start_ready
from routines_runner.supervisor.caller import Caller
from routines_runner.supervisor.launch import WarmLauncher
from routines_runner.supervisor.recovery import recover_all
from routines_runner.system import clock
from tests.proposals.job import BRANCH, untouched, worktrees
from tests.support.git_wrapper import before_git
from tests.support.waiting import eventually

EDIT = "echo edit > $ROUTINE_RUN_ID"
MOVING_THE_BRANCH = f"routines refs/heads/{BRANCH}"


def run_all(repo, count, meanwhile=lambda: None):
    """Through the daemon's fork server, which is quicker than `trigger`."""
    ctx, launcher = registered(open_project(repo.root)), WarmLauncher()
    routine = ctx.library.require("job").valid()

    def all_ended():
        start_ready(ctx.at(clock.now()), launcher, caller.name)
        meanwhile()
        recover_all(ctx.store, ctx.settings)
        return not ctx.store.runs.unfinished_in(ctx.project.id)

    with untouched(repo), Caller.open() as caller:
        for _ in range(count):
            queue_manual(ctx, routine, Request(), caller)
        try:
            eventually(all_ended, patience=600)
        finally:
            launcher.rest()
    assert worktrees() == []
    assert len(repo.git("worktree", "list").splitlines()) == 1
    return repo.history("job")


def test_eight_worktree_runs_at_once_all_reach_the_one_branch(job, repo, home):
    job.define(concurrency=8, base="origin/main", deliver="push", timeout="2m")
    (home / "here").mkdir()
    meet = "touch ~/here/$ROUTINE_RUN_ID; until [ $(ls ~/here | wc -l) = 8 ]; do sleep 0.1; done"
    (home / "job.sh").write_text(f"{EDIT}; {meet}; echo Done")
    runs = run_all(repo, 8)
    assert [run["summary"] for run in runs] == ["Done"] * 8
    assert job.files() == job.files(f"origin/{BRANCH}") == {run["id"]: "edit" for run in runs}


def test_a_run_joins_what_a_dead_supervisors_git_adds_at_the_last_moment(
    job, repo, home, monkeypatch
):
    job.run("echo 1 > first")
    before = job.tip()
    late = job.add_by_hand({"late": "2"})
    repo.git("branch", "-f", BRANCH, before)
    move = f'"$git" -C {repo.root} branch -f {BRANCH} {late}'
    before_git(home, monkeypatch, MOVING_THE_BRANCH, move)
    assert job.run("echo 3 > last")["warnings"] == []
    assert job.files() == {"first": "1", "late": "2", "last": "3"}


def test_a_run_waits_for_a_dead_supervisors_git_to_let_go_of_the_branch(
    job, repo, home, monkeypatch
):
    job.run("echo 1 > first")
    lock = repo.root / f".git/refs/heads/{BRANCH}.lock"
    syncing = f"touch {lock}; (sleep 0.5; rm {lock}) >/dev/null 2>&1 & :"
    before_git(home, monkeypatch, MOVING_THE_BRANCH, syncing)
    assert job.run("echo 2 > last")["warnings"] == []
    assert job.files() == {"first": "1", "last": "2"}


@pytest.mark.slow
def test_forty_runs_with_crashes_leave_no_worktree_and_lose_no_edit(job, repo, home):
    """A killed supervisor may be anywhere from its agent's edit to the moving of the branch."""
    job.define(concurrency=3)
    (home / "edited").mkdir()
    (home / "job.sh").write_text(f"{EDIT}; touch ~/edited/$ROUTINE_RUN_ID.$PPID")
    dice, seen, doomed = random.Random(4), set(), {}

    def kill_some():
        for mark in set((home / "edited").iterdir()) - seen:
            seen.add(mark)
            with suppress(psutil.NoSuchProcess):
                supervisor = psutil.Process(int(mark.suffix[1:]))
                if dice.random() < 0.8 and psutil.Process() in supervisor.parents():
                    doomed[supervisor] = time.monotonic() + dice.choice([0, 0, 0.05, 0.1, 0.3])
        for supervisor in [p for p, when in doomed.items() if when <= time.monotonic()]:
            del doomed[supervisor]
            with suppress(psutil.NoSuchProcess):
                supervisor.kill()

    runs = run_all(repo, 40, kill_some)
    assert {run["reason"] for run in runs} == {None, "interrupted"}
    assert [run["warnings"] for run in runs if run["warnings"]] == []
    edited = {mark.stem for mark in (home / "edited").iterdir()}
    assert len(edited) >= 20
    assert edited == {run["id"] for run in runs}
    saved = [f"refs/routine-runs/{id}/1:{id}" for id in edited]
    assert repo.git("show", *saved).split() == ["edit"] * len(edited)
    proposed = set(repo.git("ls-tree", "--name-only", BRANCH).split()) - {".claude", "README.md"}
    assert proposed == {run["id"] for run in runs if run["status"] == "succeeded"}
