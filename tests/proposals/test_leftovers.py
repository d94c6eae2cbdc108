"""What `setup` and the tests leave behind is not proposed."""

import pytest

from tests.proposals.job import AGENT_GIT
from tests.support.repo import warnings_of


def test_a_file_that_setup_leaves_is_proposed_only_if_the_run_edits_it(job):
    job.define(setup="echo 1 > left; echo 1 > edited")
    job.run("echo 2 > edited")
    assert job.files() == {"edited": "2"}


def test_it_is_not_in_the_history_of_a_run_that_commits_everything(job, repo):
    job.define(setup="touch left")
    job.run(f"touch a .coverage; git add -A; {AGENT_GIT} commit -qm All")
    assert repo.git("log", "--format=", "--name-only", f"main..{job.tip()}") == "a"


def test_setups_change_to_a_tracked_file_is_left_out_with_a_warning(job, repo):
    repo.commit({"lock": "old"})
    job.define(setup="echo new > lock")
    assert "what `setup` changed in lock is left out" in warnings_of(job.run("echo a > a"))
    assert job.files() == {"a": "a", "lock": "old"}


def test_a_warning_about_verify_does_not_hide_one_about_setup(job, repo):
    repo.commit({"lock": "old"})
    job.define(setup="echo new > lock", verify="echo b > a")
    warnings = warnings_of(job.run("echo a > a"))
    assert "what `verify` changed in a is left out" in warnings
    assert "what `setup` changed in lock is left out" in warnings


def test_a_reply_proposes_the_earlier_changes_without_what_setup_leaves(job):
    job.define(setup="echo $ROUTINE_RUN_ID > left")
    job.run("echo a > a; echo Routine-Status: ask")
    job.reply("true")
    assert job.files() == {"a": "a"}


def test_by_products_alone_make_no_proposal(job):
    run = job.run("mkdir __pycache__; touch .coverage .coverage.box.12.Xa __pycache__/a.pyc")
    assert run["commit"] is None


@pytest.mark.parametrize("check", ["echo 1 > junit.xml", r"printf '\0' > program"])
def test_what_the_run_left_by_trying_verify_is_not_proposed(job, check):
    job.define(verify=check)
    job.run(f"echo a > a; {check}")
    assert job.files() == {"a": "a"}


def test_the_runs_own_files_stay_whatever_they_are_called(job):
    job.define(verify="echo formatted > test_coverage.py")
    job.run("echo mine | tee test_coverage.py report.json .coveragerc")
    assert set(job.files()) == {"test_coverage.py", "report.json", ".coveragerc"}


def test_a_by_product_that_verify_changes_is_not_worth_a_warning(job):
    job.define(verify="echo 2 > .coverage")
    assert warnings_of(job.run("echo a > a; echo 1 > .coverage")) == ""
