"""A commit that the base has dropped never comes back."""

import pytest

from routines_runner.store.state import Store
from tests.proposals.job import BRANCH
from tests.support.world import World


def forget_the_reflogs(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")


def leak(repo, push=False):
    commit = repo.commit({"oops": "key\n", "keep": "keep\n"})
    if push:
        repo.git("push", "-q")
    return commit


def amend(repo, push=False):
    repo.git("rm", "-q", "oops")
    repo.git("commit", "-q", "--amend", "-m", "Without the key")
    if push:
        repo.git("push", "-qf")


def holds(repo, revision, commit):
    return commit in repo.git("rev-list", revision).split()


@pytest.mark.parametrize("runs_again", [False, True])
def test_after_a_reset_only_the_routines_work_is_shown_and_merged(job, repo, runs_again):
    leaked = leak(repo)
    job.run("echo 1 >> out")
    repo.git("reset", "-q", "--hard", "HEAD^")
    forget_the_reflogs(repo)
    if runs_again:
        job.run("test ! -e oops; echo 2 >> out")
    assert "oops" not in repo.routines("diff", "job").out
    repo.routines("accept", "job")
    assert job.files("main") == {"out": "1\n2" if runs_again else "1"}
    assert not holds(repo, "main", leaked)


def test_a_forced_push_reaches_the_remote_copy_with_what_was_added_there(
    job, repo, remote, colleague
):
    job.define(deliver="push")
    leaked = leak(repo, push=True)
    job.run("echo 1 > out")
    amend(repo, push=True)
    assert job.inbox() == ["proposal"]
    forget_the_reflogs(repo)
    colleague.push(BRANCH, {"theirs": "x"})
    job.run("echo Nothing new")
    assert job.files(f"origin/{BRANCH}") == {"keep": "keep", "out": "1", "theirs": "x"}
    assert not holds(remote, BRANCH, leaked)


def test_a_commit_dropped_while_the_run_goes_on_is_not_pushed(job, repo, remote, colleague):
    job.define(deliver="push")
    leaked = leak(repo, push=True)
    with job.running("echo 1 > out"):
        remote.git("update-ref", "refs/heads/main", "main^")
    assert job.files(f"origin/{BRANCH}") == {"out": "1"}
    assert not holds(remote, BRANCH, leaked)


def test_a_look_at_the_inbox_during_that_run_loses_nothing(job, repo):
    leak(repo)
    job.run("echo 1 > out; echo First")
    with job.running("echo 2 >> out; echo Second"):
        amend(repo)
        job.inbox()
    assert (job.files(), job.subjects()) == ({"keep": "keep", "out": "1\n2"}, ["First", "Second"])


def test_a_base_that_a_person_merged_in_is_taken_out_too(job, repo):
    job.run("echo 1 > out")
    leaked = leak(repo)
    repo.git("switch", "-q", BRANCH)
    repo.git("merge", "-q", "--no-commit", "main")
    repo.commit({"resolved": "in the merge"})
    repo.git("switch", "-q", "main")
    amend(repo)
    repo.routines("accept", "job")
    assert job.files("main") == {"keep": "keep", "out": "1", "resolved": "in the merge"}
    assert not holds(repo, "main", leaked)


def test_merging_the_proposal_to_try_it_and_undoing_that_drops_nothing(job, repo):
    job.run("echo 1 > out")
    repo.git("merge", "-q", BRANCH)
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert (job.inbox(), job.files()) == (["proposal"], {"out": "1"})


def test_work_on_the_dropped_lines_is_neither_shown_nor_merged_until_it_is_rebased(job, repo):
    leaked = leak(repo)
    job.run("echo more >> oops")
    amend(repo)
    for verb in ("diff", "accept"):
        said = repo.routines(verb, "job", code=1)
        assert f"`git rebase --onto main {leaked[:10]} {BRANCH}`" in said.err
        assert "key" not in said.out
    job.run("echo 1 > out")
    assert job.files() == {"keep": "keep", "out": "1"}


def test_accept_leaves_out_what_only_the_remotes_base_has(job, repo, colleague):
    job.define(base="origin/main")
    leak(repo, push=True)
    colleague.push("main", {"theirs": "x"})
    job.run("echo 1 > out")
    amend(repo)
    repo.routines("accept", "job")
    assert job.files("main") == {"keep": "keep", "out": "1"}


def test_accept_refuses_what_was_added_after_the_last_diff(job, repo):
    job.run("echo 1 > out")
    repo.routines("diff", "job")
    job.run("echo unseen > other")
    assert "has changed since you looked" in repo.routines("accept", "job", code=1).err
    repo.routines("diff", "job")
    repo.commit({"moved": "x"})
    job.run("echo 2 > out; echo 1 > out; touch gone"), job.run("rm gone")
    repo.routines("accept", "job")
    assert set(job.files("main")) == {"out", "other", "moved"}


def test_a_proposal_of_the_first_release_is_cleaned_too(job, repo):
    job.run("echo 1 > out")
    leaked = leak(repo)
    job.run("echo 2 >> out")
    Store().database.execute("UPDATE proposals SET bases = '[]'")
    amend(repo)
    forget_the_reflogs(repo)
    repo.routines("accept", "job")
    assert job.files("main") == {"keep": "keep", "out": "1\n2"}
    assert not holds(repo, "main", leaked)


def test_a_follower_does_not_start_from_it(job, repo, crank):
    World(repo).arm("next", command="ls", worktree=True, after="job", frequency="on-demand")
    leak(repo)
    job.run("echo 1 > out")
    amend(repo)
    crank.turn()
    assert repo.routines("logs", "next").out.count(" out    ") == len(["README.md", "keep", "out"])


def test_pinned_commits_grow_with_the_runs_and_not_their_square(job, repo):
    def pinned():
        return int(repo.git("rev-list", "--count", "--glob=refs/routine-runs", "^main"))

    repo.git("switch", "-qc", BRANCH)
    for number in range(30):
        repo.commit({"long": str(number)})
    repo.git("switch", "-q", "main")
    counts = []
    for number in range(3):
        repo.commit({"moved": str(number)})
        job.run("echo x >> out")
        counts.append(pinned())
    assert counts == [32, 34, 36]
