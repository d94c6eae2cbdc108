"""`drop` takes one run's commits out of a proposal."""

import pytest

from tests.proposals.agent import Agent
from tests.proposals.job import AGENT_GIT, BRANCH

pytestmark = pytest.mark.slow


def test_one_night_goes_and_the_others_stay(job, repo):
    job.run("echo a > a; echo First")
    second = job.run(f"echo b > b; git add b; {AGENT_GIT} commit -qm Own; echo c > c; echo Second")
    repo.commit({"newer": "newer"})
    job.run("echo d > d; echo Third")
    said = repo.routines("drop", second["id"]).out
    assert (job.subjects(), set(job.files())) == (["First", "Third"], {"a", "d", "newer"})
    ref = f"refs/routine-runs/{second['id']}/dropped"
    assert ref in said
    assert job.files(ref).keys() >= {"b", "c"}


def test_what_was_dropped_is_not_in_the_merges_message(job, repo):
    job.run("echo a > a; echo First")
    last = job.run("echo b > b; echo Unwanted")
    repo.routines("diff", "job")
    repo.routines("drop", last["id"])
    repo.routines("accept", "job", "--squash")
    assert "Unwanted" not in repo.git("log", "-1", "--format=%B")


def test_a_run_that_a_later_one_builds_on_is_refused(job, repo):
    first = job.run("echo a > a; echo b > b")
    job.run("echo more >> a; echo Extend it")
    tip = job.tip()
    assert "(Extend it), builds on it in a" in repo.routines("drop", first["id"], code=1).err
    assert job.tip() == tip


def test_the_only_run_is_not_dropped_but_rejected(job, repo):
    only = job.run("echo a > a")
    assert "reject it" in repo.routines("drop", only["id"], code=2).err


def test_a_run_that_holds_a_resolved_conflict_is_refused(job, repo, home, program):
    agent = Agent(repo, home, program)
    agent.run("echo proposed > a; echo b > b")
    repo.commit({"a": "base"})
    resolving = agent.run("echo both > a")
    assert "it resolved a conflict" in repo.routines("drop", resolving["id"], code=1).err


def test_a_run_whose_commit_has_come_to_hold_earlier_nights_is_refused(job, repo):
    job.run("echo a > a; echo b > b")
    second = job.run("echo c > c")
    repo.routines("accept", "job", "--only", "a")
    third = job.run("echo d > d")
    assert "have become one commit" in repo.routines("drop", second["id"], code=1).err
    repo.routines("drop", third["id"])
    assert set(job.files()) == {"a", "b", "c"}


def test_a_run_whose_commit_has_come_to_hold_a_persons_work_is_refused(job, repo):
    first = job.run("echo a > a; echo b > b")
    job.add_by_hand({"mine": "mine"})
    repo.routines("accept", "job", "--only", "a")
    job.run("echo d > d")
    assert "those made by hand" in repo.routines("drop", first["id"], code=1).err


def test_the_pushed_copy_follows(job, repo, remote):
    job.define(deliver="push")
    first = job.run("echo a > a")
    job.run("echo b > b")
    repo.routines("drop", first["id"])
    assert remote.git("rev-parse", BRANCH) == job.tip()
    job.run("echo c > c")
    assert set(job.files()) == {"b", "c"}
