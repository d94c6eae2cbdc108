"""The proposal has exactly the files that `verify` was given."""

import pytest

from tests.proposals.job import AGENT_GIT
from tests.support.repo import warnings_of


@pytest.fixture(autouse=True)
def ignored_sample(job, repo):
    repo.commit({"tests/sample.log": "sample\n", "tests/test.py": "test\n"})
    repo.commit({".gitignore": "*.log\n"})


@pytest.mark.parametrize("move", ["git mv", "mv"])
def test_a_tracked_file_that_is_ignored_moves_with_its_folder(job, move):
    job.define(verify="test -f fixtures/sample.log")
    job.run(f"{move} tests fixtures; echo noise > fixtures/debug.log")
    assert job.files() == {"fixtures/sample.log": "sample", "fixtures/test.py": "test"}


def test_it_moves_even_if_it_is_edited_too(job):
    job.run("mv tests fixtures; echo more >> fixtures/sample.log")
    assert job.files()["fixtures/sample.log"] == "sample\nmore"


def test_a_file_that_was_added_by_force_before_a_question_is_there_after_the_reply(job):
    job.run("echo new > new.log; git add -f new.log; echo Routine-Status: ask")
    job.reply("test -f new.log")
    assert job.files()["new.log"] == "new"


def test_an_ignored_file_that_the_run_intends_to_add_is_proposed(job):
    job.run("echo new > new.log; echo noise > debug.log; git add -f --intent-to-add new.log")
    assert set(job.files()) == {"new.log", "tests/sample.log", "tests/test.py"}


def test_an_ignored_copy_of_a_moved_file_is_not_proposed(job):
    job.run("cp tests/sample.log copy.log; git mv tests fixtures")
    assert set(job.files()) == {"fixtures/sample.log", "fixtures/test.py"}


def test_a_run_that_returns_from_where_setup_went_builds_on_its_start(job, repo):
    job.define(setup="git checkout -q HEAD^", verify="true")
    job.run("git checkout -q -; echo a > a")
    assert repo.git("rev-parse", f"{job.tip()}^") == repo.git("rev-parse", "main")


def test_a_commit_that_verify_makes_is_not_in_the_proposals_history(job, repo):
    job.define(verify=f"touch report; git add report; {AGENT_GIT} commit -qm Verify")
    job.run("echo a > a")
    assert repo.git("log", "--format=", "--name-only", f"main..{job.tip()}") == "a"


def test_a_file_that_was_added_by_force_is_there_after_a_retry(job, repo, home, crank):
    job.define(verify="test $ROUTINE_ATTEMPT = 2", frequency="daily", retry_delay="1s")
    script = "test $ROUTINE_ATTEMPT = 2 || { echo new > new.log; git add -f new.log; }"
    (home / "job.sh").write_text(script)
    repo.routines("enable", "job", "--warmup", "1s")
    crank.turn(2)
    crank.turn(10)
    assert job.files()["new.log"] == "new"


@pytest.mark.parametrize("script", ["rm tests/sample.log", "git rm -q --cached tests/sample.log"])
def test_an_ignored_file_can_be_dropped(job, script):
    job.run(script)
    assert job.files() == {"tests/test.py": "test"}


@pytest.mark.parametrize("wreck", ["rm", "echo broken >"])
def test_a_wrecked_index_drops_no_ignored_file(job, wreck):
    job.run(f'echo more >> tests/sample.log; {wreck} "$(git rev-parse --git-path index)"')
    assert job.files()["tests/sample.log"] == "sample\nmore"


def test_a_report_that_verify_writes_is_not_proposed(job):
    job.define(verify="echo 100% > coverage.txt")
    assert job.run("echo a > a; echo Done")["summary"] == "Done"
    assert "coverage.txt" not in job.files()


@pytest.mark.parametrize("verify", ["echo b > a", "rm a", f"git add a; {AGENT_GIT} stash"])
def test_what_verify_changes_is_left_out_with_a_warning(job, verify):
    job.define(verify=verify)
    assert "what `verify` changed in a is left out" in warnings_of(job.run("echo a > a"))
    assert job.files()["a"] == "a"
