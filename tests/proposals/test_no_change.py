"""What is no change, and what was turned down, is not proposed."""

import pytest

from tests.proposals.job import AGENT_GIT, BRANCH
from tests.support import awkward
from tests.support.repo import warnings_of
from tests.support.world import World

pytestmark = pytest.mark.slow


def test_a_phantom_that_the_agent_commits_is_no_change(job, repo):
    awkward.line_ends(repo)
    run = job.run(f"touch dos.txt; {AGENT_GIT} commit -qam Everything; echo Done")
    assert (run["summary"], job.tip()) == ("Done", "")


def test_new_attributes_on_the_base_are_no_conflict(job, repo):
    repo.commit({"dos.txt": "a\r\n"})
    job.run("echo 1 >> out")
    repo.commit({".gitattributes": "*.txt text\n"})
    job.run("echo 2 >> out")
    assert repo.git("diff", "--numstat", "main", BRANCH) == "2\t0\tout"


def test_line_ends_that_the_agent_converts_on_purpose_are_a_change(job, repo):
    repo.commit({"dos.txt": "a\r\n"})
    convert = f"git add --renormalize .; git add -A; {AGENT_GIT} commit -qm Convert"
    job.run(f"echo '*.txt text' > .gitattributes; {convert}")
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == [".gitattributes", "dos.txt"]


def test_a_new_mode_is_a_change_and_leaves_the_line_ends_alone(job, repo):
    awkward.line_ends(repo)
    job.run("chmod +x dos.txt")
    assert repo.git("diff", "--numstat", "--summary", "main", BRANCH).split("\n") == [
        "0\t0\tdos.txt",
        " mode change 100644 => 100755 dos.txt",
    ]


def test_what_setup_staged_is_proposed_only_with_a_change_of_the_agents(job):
    job.define(setup="echo new > lock; git add lock")
    assert job.run("cat lock")["commit"] is None
    job.run("echo a > a")
    assert job.files() == {"a": "a", "lock": "new"}


def test_a_rejected_change_is_not_proposed_pushed_or_handed_on_again(job, repo, remote, crank):
    job.define(deliver="push")
    repo.commit({"text": "1\n2\n3\n4\n"})
    repo.git("push", "-q")
    job.run("echo 5 >> text")
    repo.routines("reject", "job")
    World(repo).arm(
        "next", command="tail -1 text", worktree=True, after="job", frequency="on-demand"
    )
    repo.commit({"text": "0\n1\n2\n3\n4\n"})
    repo.git("push", "-q")
    again = job.run("echo 5 >> text")
    assert "the same change was rejected on" in warnings_of(again)
    assert (job.tip(), remote.git("branch", "--list", BRANCH)) == ("", "")
    crank.turn()
    assert repo.history("next")[0]["summary"] == "4"
    job.run("echo ' 5' >> text")
    assert job.tip() == remote.git("rev-parse", BRANCH)


def test_an_untested_change_that_was_rejected_for_a_reason_comes_back_once_verified(job, repo):
    job.run("echo a > a")
    repo.routines("reject", "job", "--reason", "The tests were never run")
    assert "the same change was rejected on" in warnings_of(job.run("echo a > a"))

    job.define(verify="test -f a")
    job.run("echo a > a")
    assert job.files() == {"a": "a"}

    repo.routines("reject", "job", "--reason", "Still not wanted")
    assert "the same change was rejected on" in warnings_of(job.run("echo a > a"))


def test_verifying_does_not_bring_back_a_change_that_was_rejected_without_a_reason(job, repo):
    job.run("echo a > a")
    repo.routines("reject", "job")
    job.define(verify="test -f a")
    assert "the same change was rejected on" in warnings_of(job.run("echo a > a"))


def test_a_rejected_change_is_not_added_to_another_proposal(job, repo):
    job.run("printf '\\0a' > binary")
    repo.routines("reject", "job")
    job.run("echo b > b")
    job.run("printf '\\0a' > binary")
    assert job.files() == {"b": "b"}
    job.run("printf '\\0other' > binary")
    assert set(job.files()) == {"b", "binary"}
