"""A failed `verify` says what failed, and whether it fails on the base too."""

import pytest

from tests.proposals.job import worktrees


def test_a_check_that_the_run_broke_passes_on_the_base(job, repo):
    repo.commit({".gitignore": "built\n", "source": "good"})
    job.define(setup="cp source built", verify="grep -q good built")
    run = job.run("echo bad | tee source built", "failed")
    assert run["summary"] == "`verify` exited with 1 (it passes on main)"
    assert job.files(run["commit"]) == {"source": "bad"}
    assert worktrees() == []


def test_a_check_that_was_failing_already_says_so(job):
    job.define(verify="echo Broken; false")
    run = job.run("echo a > a", "failed")
    assert run["summary"] == "`verify` exited with 1: Broken (it fails on main too)"


def test_the_base_is_tried_without_the_pending_proposal(job):
    job.run("echo a > a")
    job.define(verify="test ! -e a")
    assert job.run("echo b > b", "failed")["summary"].endswith("(it passes on main)")


def test_nothing_is_claimed_if_setup_fails_on_the_base(job):
    job.define(setup="mkdir ~/once", verify="false")
    run = job.run("echo a > a", "failed")
    assert (run["reason"], run["summary"]) == ("verify", "`verify` exited with 1")


@pytest.mark.slow
def test_a_retry_does_not_try_the_base_again(job, repo, home, crank):
    job.define(verify="ls >> ~/seen; false", frequency="daily", retries=1, retry_delay="1s")
    (home / "job.sh").write_text("touch a")
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    assert (home / "seen").read_text().count("README") == 3
    assert repo.history("job")[-1]["summary"].endswith("(it fails on main too)")


def test_the_base_is_tried_in_the_sandbox_too(sandbox, home):
    run = sandbox("touch a", verify=f"touch {home}/escaped; test ! -e a")
    assert run["summary"].endswith("(it passes on main)")
    assert not (home / "escaped").exists()


def test_a_cause_that_came_long_before_the_end_is_shown(job):
    job.define(verify="echo 'not ok 1 - adds tax'; seq 5000; false")
    run = job.run("true", "failed")
    assert run["summary"].startswith("`verify` exited with 1: not ok 1 - adds tax")
    assert run["diagnostics"].startswith("not ok 1 - adds tax\n…\n")
