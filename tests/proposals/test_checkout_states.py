"""Runs work, and change nothing, whatever state the person has left their checkout in."""

import pytest

from tests.proposals.job import BRANCH, Job, untouched
from tests.support.repo import Repo

pytestmark = pytest.mark.slow


def dirty(repo):
    repo.write("staged", "staged")
    repo.git("add", "staged")
    repo.write("README.md", "Edited.")
    repo.write("untracked", "untracked")
    (repo.root / ".claude/routines/job.md").touch()  # which tempts git to refresh the index


def merging(repo):
    repo.git("switch", "-qc", "side")
    repo.commit({"side": "side"})
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "--no-commit", "side")


def detached(repo):
    repo.git("switch", "-q", "--detach")
    repo.commit({"experiment": "x"})


def unborn(repo):
    repo.git("checkout", "-q", "--orphan", "new")


def sparse(repo):
    repo.git("sparse-checkout", "set", "--no-cone", "/.claude/")


def signing(repo):
    for key in ("commit.gpgSign", "tag.gpgSign", "push.gpgSign", "user.useConfigOnly"):
        repo.git("config", key, "true")
    repo.git("config", "gpg.program", "false")


def failing_hooks(repo):
    names = "pre-commit commit-msg post-checkout pre-rebase pre-push reference-transaction"
    for name in names.split():
        repo.write(f".git/hooks/{name}", "#!/bin/sh\nexit 1\n").chmod(0o755)


@pytest.mark.parametrize(
    "state", [dirty, merging, detached, unborn, sparse, signing, failing_hooks]
)
def test_a_proposal_is_rebased_extended_and_pushed(job, repo, remote, state):
    job.define(base="main", deliver="push")
    repo.git("switch", "-qc", BRANCH)
    repo.commit({"a": "a"})
    repo.git("switch", "-q", "main")
    repo.commit({"b": "b"})
    state(repo)
    run = job.run("test -f README.md; ls > seen; echo Done")
    with untouched(repo):
        assert job.inbox() == ["proposal"]
        assert "+README.md" in repo.routines("diff", "job").out
    assert run["summary"] == "Done"
    assert all("its commits are kept unsigned" in warning for warning in run["warnings"])
    assert job.files()["seen"].split() == ["README.md", "a", "b", "seen"]
    assert remote.git("rev-parse", BRANCH) == job.tip()


def test_without_a_git_identity_the_runner_commits_and_merges_as_itself(job, repo):
    job.run("echo a > a")
    repo.commit({"b": "b"})
    signing(repo)
    failing_hooks(repo)
    repo.routines("accept", "job")
    authors = repo.git("show", "-s", "--format=%an <%ae>", "main", "main^2").splitlines()
    assert authors == ["routines <routines@localhost>"] * 2


def test_a_detached_head_is_no_part_of_the_default_base(job, repo):
    detached(repo)
    job.run("echo a > a")
    assert job.files() == {"a": "a"}


def test_with_no_branch_at_all_looking_at_the_proposal_does_not_accept_it(job, repo):
    repo.git("switch", "-q", "--detach")
    repo.git("branch", "-qD", "main")
    job.run("echo a > a")
    repo.git("switch", "-q", "--detach", BRANCH)
    assert job.inbox() == ["proposal"]


@pytest.mark.parametrize(
    ("is_repository", "fix"), [(True, "make a first commit"), (False, "run `git init`")]
)
def test_with_nothing_to_start_from_the_run_names_the_fix(tmp_path, is_repository, fix):
    repo = Repo(tmp_path / "new")
    repo.write(".claude/routines/job.md", "---\ncommand: echo a > a\nworktree: true\n---\n")
    if is_repository:
        repo.git("init", "-q", "-b", "main")
        with untouched(repo):
            run = repo.trigger("job")
    else:
        run = repo.trigger("job")
    assert (run["reason"], (repo.root / "a").exists()) == ("setup", False)
    assert fix in run["summary"]


def test_the_persons_own_stale_worktree_is_not_pruned(job, repo, tmp_path):
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "on-a-usb-stick")
    (tmp_path / "on-a-usb-stick").rename(tmp_path / "unplugged")
    job.run("echo a > a")
    assert "on-a-usb-stick" in repo.git("worktree", "list")


def test_a_sha256_repository_works(tmp_path, home):
    repo = Repo(tmp_path / "modern")
    repo.write("README.md", "")
    repo.git("init", "-q", "-b", "main", "--object-format=sha256")
    Job(repo, home).run("echo a > a")
    repo.routines("accept", "job")
    assert (repo.root / "a").exists()
