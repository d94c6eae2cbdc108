"""A commit that the base has dropped never comes back."""

import shlex

import pytest

from routines_runner.store.state import Store
from tests.proposals.job import BRANCH
from tests.support import awkward
from tests.support.repo import warnings_of
from tests.support.world import World

pytestmark = pytest.mark.slow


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


def test_a_follower_with_another_base_does_not_push_the_first_ones_commits(job, repo, crank):
    keys = {"worktree": True, "deliver": "push", "after": "job", "frequency": "on-demand"}
    World(repo).arm("next", command="cp keep seen", **keys)
    repo.git("push", "-q")
    leak(repo)
    job.run("echo 1 > out")
    crank.turn()
    assert job.files("origin/routines/next") == {"out": "1", "seen": "keep"}


def test_a_remote_copy_that_still_holds_it_is_named_with_a_fix_that_works(job, repo, remote):
    job.define(deliver="push", when_pending="skip")
    leaked = leak(repo, push=True)
    job.run("echo 1 > out")
    amend(repo, push=True)
    warning = f"origin/{BRANCH} still holds {leaked[:10]}"
    repo.git("fetch", "-q")
    [entry] = repo.json("inbox")
    assert warning in warnings_of(entry)
    repo.git(*shlex.split(warnings_of(entry).split("`")[1])[1:])
    assert not holds(remote, BRANCH, leaked)
    assert repo.json("inbox")[0]["warnings"] == []


def test_a_merge_by_hand_is_known_by_its_message_once_the_reflog_is_gone(job, repo):
    job.run("echo 1 > out")
    leak(repo)
    repo.git("switch", "-q", BRANCH)
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "main")
    repo.git("reset", "-q", "--hard", "HEAD^")
    forget_the_reflogs(repo)
    repo.routines("accept", "job")
    assert job.files("main") == {"out": "1"}


def test_a_proposal_that_only_undoes_a_dropped_commit_does_not_count_as_accepted(job, repo):
    leak(repo)
    job.run("rm oops")
    repo.git("reset", "-q", "--soft", "HEAD^")
    assert (job.inbox(), job.reviews()) == (["proposal"], (0, 0))
    repo.git("commit", "-qm", "Reworded")
    repo.routines("accept", "job")
    assert job.files("main") == {"keep": "keep"}


@pytest.mark.parametrize("was_reset", [False, True])
def test_accept_catches_up_with_the_remote_unless_it_dropped_its_commits(
    job, repo, colleague, was_reset
):
    job.define(base="origin/main")
    repo.git("push", "-q")
    colleague.push("main", {"theirs": "x"})
    job.run("echo 1 > out")
    if was_reset:
        repo.git("merge", "-q", "origin/main")
        repo.git("reset", "-q", "--hard", "HEAD^")
    said = repo.routines("accept", "job").out
    assert ("theirs" not in job.files("main"), "that main lacks" in said) == (was_reset, was_reset)


@pytest.mark.parametrize("change", ["remote", "default"])
def test_no_work_is_lost_when_the_bases_name_goes(job, repo, remote, change):
    job.define(deliver="push")
    repo.git("push", "-q")
    job.run("echo 1 > one")
    if change == "remote":
        repo.git("remote", "rename", "origin", "forge")
    else:
        remote.git("branch", "-m", "main", "trunk")
        repo.git("branch", "-m", "trunk")
        repo.git("fetch", "-q", "--prune")
        repo.git("remote", "set-head", "origin", "--auto")
    assert "+1" in repo.routines("diff", "job").out
    job.run("echo 2 > two")
    assert remote.git("ls-tree", "--name-only", BRANCH, "one", "two").split() == ["one", "two"]


def test_a_rebuilt_proposal_is_signed_as_it_is_accepted(job, repo):
    awkward.sign_with_ssh(repo)
    leak(repo)
    job.run("echo 1 > out")
    amend(repo)
    repo.routines("accept", "job")
    assert "\ngpgsig " in repo.git("cat-file", "commit", "main")
