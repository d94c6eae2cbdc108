"""One branch for each routine, and what people and runs do to it."""

import pytest

from tests.proposals.job import BRANCH, worktrees
from tests.support.repo import log_of, warnings_of

pytestmark = pytest.mark.slow


def test_three_unreviewed_runs_give_one_branch(job, repo):
    runs = [job.run(f"echo {n} >> list; echo Add {n}") for n in (1, 2, 3)]
    assert job.refs("refs/heads") == ["refs/heads/main", f"refs/heads/{BRANCH}"]
    assert job.subjects() == ["Add 1", "Add 2", "Add 3"]
    assert job.files() == {"list": "1\n2\n3"}
    assert job.refs() == sorted(f"refs/routine-runs/{run['id']}/1" for run in runs)
    message = repo.git("log", "-1", "--format=%B", BRANCH)
    assert message == f"Add 3\n\nRoutine: job\nRoutine-Run: {runs[2]['id']}"
    assert job.inbox() == ["proposal"]
    assert worktrees() == []
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_no_change_means_no_commit_and_no_branch(job, repo):
    run = job.run("pwd -P")
    assert (run["commit"], job.tip(), job.refs()) == (None, "", [])
    assert not run["summary"].startswith(str(repo.root))


def test_the_base_moves_mid_run_and_the_next_run_rebases(job, repo):
    with job.running("echo a > a; echo First"):
        moved = repo.commit({"b": "b"})
    assert job.files() == {"a": "a"}
    run = job.run("cat a b > c; echo Second")
    assert "Continuing from the pending proposal, on top of main" in log_of(run)
    assert repo.git("rev-parse", f"{BRANCH}~2") == moved
    assert job.files() == {"a": "a", "b": "b", "c": "a\nb"}


def test_when_pending_skip_runs_nothing_until_the_review(job, repo, home):
    job.define(when_pending="skip")
    job.run("echo a > a")
    skipped = job.run("touch ~/ran", "skipped")
    assert (skipped["reason"], skipped["log"]) == ("pending-review", None)
    assert not (home / "ran").exists()
    repo.git("merge", "-q", BRANCH)
    job.run("test -f a")


def test_a_failed_run_leaves_the_branch_and_keeps_its_changes_on_its_ref(job):
    good = job.run("echo a > a")
    bad = job.run("echo b > b; exit 3", "failed")
    assert job.tip() == good["commit"]
    assert job.files(f"refs/routine-runs/{bad['id']}/1") == {"a": "a", "b": "b"}


def test_a_cancelled_run_keeps_its_changes_on_its_ref(job, repo):
    with job.running("echo a > a") as run:
        repo.routines("cancel", "job")
        repo.ended("job")
    assert (run["status"], job.tip()) == ("cancelled", "")
    assert job.files(f"refs/routine-runs/{run['id']}/1") == {"a": "a"}


def test_a_run_that_undoes_the_proposal_withdraws_it(job):
    first = job.run("echo a > a")
    job.run("rm a")
    assert (job.tip(), job.reviews()) == ("", (0, 0))
    assert job.files(f"refs/routine-runs/{first['id']}/1") == {"a": "a"}


def test_a_branch_that_is_checked_out_is_never_moved(job, repo, tmp_path):
    first = job.run("echo a > a")
    repo.git("worktree", "add", "-q", tmp_path / "review", BRANCH)
    second = job.run("echo b > b")
    assert job.tip() == first["commit"]
    ref = f"refs/routine-runs/{second['id']}/1"
    assert f"is checked out in {tmp_path / 'review'}" in warnings_of(second)
    assert ref in warnings_of(second)
    assert job.files(ref) == {"a": "a", "b": "b"}


def test_a_persons_commit_is_carried_through_a_rebase(job, repo):
    job.run("echo a > a; echo First")
    job.add_by_hand({"mine": "mine"})
    repo.commit({"b": "b"})
    job.run("echo c > c; echo Second")
    assert job.subjects() == ["First", "By hand", "Second"]
    assert repo.git("log", "-1", "--format=%an", f"{BRANCH}^") == "Tester"


def test_a_persons_commit_made_mid_run_is_merged_in(job, repo):
    job.run("echo 1 > list")
    repo.commit({"b": "b"})
    with job.running("echo 2 >> list"):
        mine = job.add_by_hand({"mine": "mine"})
    repo.git("merge-base", "--is-ancestor", mine, BRANCH)
    repo.commit({"c": "c"})
    job.run("echo 3 >> list")
    assert job.files() == {"list": "1\n2\n3", "mine": "mine", "b": "b", "c": "c"}


def test_a_commit_that_a_person_takes_off_mid_run_stays_off(job, repo):
    job.run("echo a > a")
    job.run("echo b > b")
    with job.running("echo c > c"):
        repo.git("branch", "-f", BRANCH, f"{BRANCH}^")
    assert job.files() == {"a": "a", "c": "c"}


def test_a_persons_commit_holds_the_branch_until_they_resolve_the_conflict(job, repo):
    job.run("echo theirs > a")
    mine = job.add_by_hand({"mine": "mine"})
    repo.commit({"a": "ours\n"})
    run = job.run("echo b > b")
    assert "holds your commits and conflicts with main; merge main into it" in warnings_of(run)
    assert job.tip() == mine

    repo.git("switch", "-q", BRANCH)
    repo.git("merge", "-q", "--no-commit", "-s", "ours", "main")
    repo.commit({"a": "resolved\n"})
    repo.git("switch", "-q", "main")
    repo.commit({"later": "later"})
    job.run("echo b > b")
    assert job.files() == {"a": "resolved", "b": "b", "mine": "mine", "later": "later"}


def test_a_branch_that_a_person_starts_mid_run_is_known_to_be_theirs(job, repo):
    with job.running("echo theirs > a"):
        repo.git("branch", BRANCH)
        job.add_by_hand({"mine": "mine"})
    repo.commit({"a": "ours\n"})
    job.run("echo b > b")
    assert job.files() == {"a": "theirs", "mine": "mine"}


def test_a_branch_that_was_there_before_the_routine_is_built_on(job, repo):
    repo.git("branch", BRANCH)
    job.add_by_hand({"mine": "mine"})
    job.run("echo a > a; echo First")
    assert job.subjects() == ["By hand", "First"]


def test_a_proposal_rejected_mid_run_does_not_come_back(job, repo):
    job.run("echo a > a")
    with job.running("echo b > b") as run:
        repo.routines("reject", "job")
    assert job.tip() == ""
    assert "was rejected meanwhile" in warnings_of(run)
    assert job.files(run["commit"]) == {"a": "a", "b": "b"}


def test_after_a_squash_mid_run_only_what_is_new_is_proposed(job, repo):
    job.run("echo 1 > list")
    with job.running("echo 2 >> list; echo Second"):
        repo.routines("accept", "job", "--squash")
    assert job.subjects() == ["Second"]
    repo.routines("accept", "job")
    assert (job.files("main"), job.reviews()) == ({"list": "1\n2"}, (2, 0))


def test_a_branch_named_routines_is_named_as_the_obstacle(job, repo):
    repo.git("branch", "routines")
    run = job.run("echo a > a")
    assert "a branch named `routines` keeps git from making routines/job" in warnings_of(run)


def test_a_name_that_git_refuses_gets_a_branch_that_it_accepts(repo):
    repo.routine("夜の fix..it", command="echo a > a", worktree=True)
    repo.trigger("夜の fix..it")
    assert repo.json("inbox")[0]["branch"].startswith("routines/夜の-fix-it-")
    repo.routines("accept", "夜の fix..it")
    assert (repo.root / "a").exists()
