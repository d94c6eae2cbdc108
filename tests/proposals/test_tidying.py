"""Deleting a proposal's local branch."""

from tests.proposals.job import BRANCH


def test_deleting_the_only_copy_rejects_it(job, repo):
    job.run("echo a > a")
    repo.git("branch", "-qD", BRANCH)
    assert (job.inbox(), job.reviews()) == ([], (0, 1))


def test_a_pushed_one_comes_back_with_a_colleagues_commit(job, repo, colleague):
    job.define(deliver="push", when_pending="skip")
    job.run("echo a > a")
    theirs = colleague.push(BRANCH, {"theirs": "x"})
    job.run("", "skipped")
    repo.git("branch", "-qD", BRANCH)
    assert (job.inbox(), job.reviews(), job.tip()) == (["proposal"], (0, 0), theirs)


def test_one_that_is_yet_to_be_pushed_comes_back(job, repo):
    job.define(deliver="push")
    repo.git("config", "remote.origin.pushurl", "gone")
    run = job.run("echo a > a")
    repo.git("branch", "-qD", BRANCH)
    assert (job.inbox(), job.reviews(), job.tip()) == (["proposal"], (0, 0), run["commit"])
