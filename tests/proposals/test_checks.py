"""`verify` and `paths`."""

import pytest

from tests.proposals.job import untouched
from tests.support.repo import log_of


def test_work_that_fails_verify_is_not_proposed(job):
    job.define(verify="echo 1 test failed; exit 1")
    run = job.run("echo a > a", "failed")
    assert (run["reason"], job.tip()) == ("verify", "")
    assert "1 test failed" in run["summary"]
    assert job.files(run["commit"]) == {"a": "a"}


def test_verify_needs_no_worktree(repo):
    repo.routine("job", command="echo bad > a", verify="grep good a")
    assert repo.trigger("job")["reason"] == "verify"


def test_a_retry_gets_the_work_so_far_and_proposes_it_as_one_commit(job, repo, home):
    job.define(verify="grep 2 tries", frequency="daily", retry_delay="1s")
    (home / "job.sh").write_text("echo $ROUTINE_ATTEMPT >> tries; echo Mended")
    with untouched(repo):
        repo.routines("enable", "job", "--warmup", "1s")
        [run] = repo.ended("job")
    assert (run["status"], run["attempts"]) == ("succeeded", 2)
    assert (job.subjects(), job.files()) == (["Mended"], {"tries": "1\n2"})
    assert job.files(f"refs/routine-runs/{run['id']}/1") == {"tries": "1"}


def test_the_output_of_verify_reaches_the_model_on_the_retry(repo, claude):
    verify = 'test "$ROUTINE_ATTEMPT" = 2 || { echo broken | tr a-z A-Z; exit 1; }'
    keys = {"verify": verify, "worktree": True, "frequency": "daily", "retry_delay": "1s"}
    repo.routine("job", "@stub say Done", **keys)
    repo.routines("enable", "job", "--warmup", "1s")
    [run] = repo.ended("job")
    assert run["status"] == "succeeded", log_of(run)
    assert "BROKEN" in str(claude.requests[-1]["body"])


@pytest.mark.parametrize(
    ("paths", "script", "refused"),
    [
        (["!README.md"], "mkdir src; touch src/a", None),
        (["!README.md"], "git mv README.md other", "README.md"),
        (["!src/tests", "src"], "mkdir -p src/tests; touch src/a src/tests/b c", "c, src/tests/b"),
    ],
)
def test_an_exclusion_in_paths_wins(job, paths, script, refused):
    job.define(paths=paths)
    run = job.run(script, "failed" if refused else "succeeded")
    assert refused is None or run["summary"].startswith(f"It changed {refused}, which `paths")


def test_paths_fails_a_run_that_changes_anything_else(job):
    job.define(paths=["docs/**"])
    good = job.run("mkdir -p docs/deep; echo a > docs/deep/a")
    job.add_by_hand({"mine": "is not the run's doing"})
    job.run("echo b > docs/b")
    bad = job.run("git mv README.md docs/", "failed")
    assert (good["reason"], bad["reason"]) == (None, "verify")
    assert bad["summary"] == "It changed README.md, which `paths: docs/**` does not allow."
    assert set(job.files()) == {"docs/deep/a", "docs/b", "mine"}
