"""Remotes with rules, and large files."""

import os

import pytest

from routines_runner.store.state import Store
from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support import awkward
from tests.support.repo import warnings_of
from tests.support.world import configure

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pushing")]

OWN_COMMIT = f"echo own > own; git add own; {AGENT_GIT} commit -qm Own"


def move_the_base(repo):
    repo.commit({"moved": repo.git("rev-parse", "HEAD")})
    repo.git("push", "-q")


def alerts():
    return [message.body for message in Store().messages.all() if message.kind == "alert"]


def test_the_committer_is_the_user_and_the_author_the_runner(job, repo):
    awkward.identify(repo)
    job.run("echo a > a")
    move_the_base(repo)
    run = job.run("echo b > b")
    people = repo.git("log", "--format=%an %ce", f"main..origin/{BRANCH}")
    assert people.split("\n") == ["routines owner@example.com"] * 2
    assert run["commit"] == job.tip()


def test_commit_sets_the_author_and_signs_off_the_agents_own_commits_too(job, repo, remote):
    awkward.identify(repo)
    job.define(deliver="push", commit={"author": "Bot <bot@example.com>", "sign_off": True})
    awkward.add_hook(remote, "grep -q '^Signed-off-by: Bot'", "DCO")
    job.run(f"{OWN_COMMIT}; echo a > a")
    shown = "--format=%an|%(trailers:key=Signed-off-by,valueonly,separator=|)"
    signed = "Bot|Bot <bot@example.com>|Owner <owner@example.com>"
    assert remote.git("log", shown, f"main..{BRANCH}").split("\n") == [signed] * 2
    assert "Routine-Run: " in remote.git("log", "-1", "--format=%(trailers)", BRANCH)


def test_unsigned_work_is_kept_and_goes_out_once_the_key_is_back(job, repo, remote):
    key = awkward.sign_with_ssh(repo)
    awkward.add_hook(remote, "grep -q ^gpgsig", "commits must have verified signatures")
    key.rename(key.with_name("away"))
    run = job.run("echo a > a")
    assert (run["reason"], job.files()) == ("undelivered", {"a": "a"})
    assert "kept unsigned" in warnings_of(run)
    [alert] = alerts()
    assert "verified signatures" in alert and "`commit.gpgSign`" in alert
    key.with_name("away").rename(key)
    assert job.run("echo Nothing new")["summary"] == "Nothing new"
    move_the_base(repo)
    job.run(OWN_COMMIT)
    assert remote.git("rev-parse", BRANCH) == job.tip()
    move_the_base(repo)
    repo.routines("accept", "job")
    assert "\ngpgsig " in repo.git("cat-file", "commit", "main")


def test_without_forced_pushes_it_is_delivered_by_merges(job, repo, remote):
    remote.git("config", "receive.denyNonFastForwards", "true")
    for number in (1, 2, 3):
        assert job.run(f"echo {number} >> out; echo Done")["summary"] == "Done"
        move_the_base(repo)
    assert remote.git("rev-parse", BRANCH) == job.tip()
    assert repo.git("diff", "--numstat", f"main...{BRANCH}") == "3\t0\tout"


def test_a_rejected_branch_that_cannot_be_deleted_gives_way_to_a_new_name(job, repo, remote, forge):
    job.define(deliver="pr")
    for rule in ("denyNonFastForwards", "denyDeletes"):
        remote.git("config", f"receive.{rule}", "true")
    job.run("echo a > a")
    assert "was not withdrawn from the remote" in repo.routines("reject", "job").out
    run = job.run("echo b > b")
    name = forge.pulls[-1]["head"]
    assert f"the proposal is pushed as {name}" in warnings_of(run)
    job.run("echo c > c")
    assert job.files(f"origin/{name}") == {"b": "b", "c": "c"}
    assert [pull["state"] for pull in forge.pulls] == ["CLOSED", "OPEN"]


def test_a_dropped_commit_is_not_merged_back_to_spare_a_forced_push(job, repo, remote):
    leaked = repo.commit({"oops": "key"})
    repo.git("push", "-q")
    job.run("echo a > a")
    remote.git("update-ref", "refs/heads/main", "main^")
    remote.git("config", "receive.denyNonFastForwards", "true")
    job.run("echo b > b")
    [name] = remote.git("branch", "--format=%(refname:short)", "--contains", job.tip()).split()
    assert name.startswith(f"{BRANCH}-")
    assert leaked not in remote.git("rev-list", name)


def test_a_delivery_that_fails_again_names_the_fix(job, repo, remote):
    repo.git("config", "remote.origin.pushurl", remote.root.with_name("gone"))
    runs = [job.run("echo x >> out") for _ in range(3)]
    assert [run["reason"] for run in runs] == [None, "undelivered", "undelivered"]
    assert "check that `git push` works" in warnings_of(runs[-1])


def test_large_files_are_uploaded(job, repo, remote, tmp_path):
    awkward.lfs(repo)
    repo.git("push", "-q")
    job.run("echo data > new.txt")
    repo.git("lfs", "install")
    repo.git("clone", "-q", "-b", BRANCH, remote.root, tmp_path / "fresh")
    assert (tmp_path / "fresh/new.txt").read_text() == "data\n"


@pytest.mark.parametrize("in_the_file", [True, False])
def test_the_runners_git_gets_the_runs_ssh_command(job, repo, remote, home, in_the_file):
    ssh = home / "ssh"
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    repo.git("remote", "set-url", "origin", f"127.0.0.1:{remote.root}")
    os.environ["GIT_SSH_COMMAND"] = "false"
    if in_the_file:
        job.define(deliver="push", env={"GIT_SSH_COMMAND": str(ssh)})
    else:
        configure(f'env.GIT_SSH_COMMAND = "{ssh}"')
    job.run("echo a > a")
    assert remote.git("rev-parse", BRANCH) == job.tip()
