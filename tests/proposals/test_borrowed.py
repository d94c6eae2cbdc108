"""A proposal that has the commits of what fired its run: a pull request's, or another routine's."""

import pytest

from routines_runner.models.runs import Item, Request
from routines_runner.scheduling import retention
from routines_runner.triggers import follow_up, github
from tests.support.world import let_time_pass

pytestmark = pytest.mark.slow

ON_PULLS = {"events": ["pull_request"]}


@pytest.fixture
def fix(job, repo, crank):
    """Enable a routine that adds a file to each pull request."""

    def enable(**keys):
        crank.enable("fix", command="echo 1 >> fixed; echo Fix it", github=ON_PULLS, **keys)
        repo.git("push", "-q")

    return enable


@pytest.fixture
def push_a_pull(colleague, crank):
    """Make one commit the whole of pull request 7, and run what that fires."""

    def push(files):
        colleague.git("fetch", "-q")
        colleague.git("switch", "-q", "--detach", "origin/main")
        head = colleague.commit(files, "Add a login")
        colleague.git("push", "-qf", "origin", "HEAD:refs/pull/7/head")
        request = Request(start_commit=head, start_ref="refs/pull/7/head", item=Item("pr-7", "#7"))
        github.fire(crank.ctx(), "fix", head, request)
        crank.turn()
        return head

    return push


@pytest.fixture
def polished(job, crank):
    """The job's proposal waits, and so does that of a routine which ran after it."""
    crank.enable("polish", command="echo 1 > b", worktree=True, after="job")
    job.run("echo 1 > a; echo Add a")
    crank.turn()


def test_a_reviewer_is_told_of_a_pull_requests_commits(fix, push_a_pull, repo):
    fix()
    head = push_a_pull({"login": "1"})
    [entry] = repo.json("inbox")
    assert entry["also_merges"] == [head]
    assert "also merges pull request 7" in repo.routines("inbox").out
    assert "pull request 7, with 1 commit that main lacks" in repo.routines("show", entry["id"]).out


@pytest.mark.parametrize("what", ["fix", "--all"])
def test_a_pull_request_is_merged_only_after_a_look(fix, push_a_pull, job, repo, what):
    fix()
    push_a_pull({"login": "1"})
    assert "would also merge pull request 7" in repo.routines("accept", what, code=1).err
    assert job.files("main") == {}
    repo.routines("diff", "fix")
    repo.routines("accept", what)
    assert job.files("main") == {"fixed": "1", "login": "1"}


@pytest.mark.exhaustive
def test_a_pull_request_that_was_squashed_into_the_base_needs_no_look(fix, push_a_pull, job, repo):
    fix()
    push_a_pull({"login": "1"})
    repo.commit({"login": "1"}, "Add a login (#7)")
    repo.routines("accept", "--all")
    assert job.files("main") == {"fixed": "1", "login": "1"}


@pytest.mark.exhaustive
def test_a_pull_request_does_not_get_in_through_a_follower(fix, push_a_pull, job, repo, crank):
    fix()
    crank.enable("polish", command="echo 1 > b", worktree=True, after="fix")
    repo.git("push", "-q")
    push_a_pull({"login": "1"})
    assert "would also merge pull request 7" in repo.routines("accept", "polish", code=1).err


def test_auto_merge_does_not_merge_someone_elses_pull_request(fix, push_a_pull, forge, repo):
    fix(deliver="pr", pull_request={"auto_merge": True})
    push_a_pull({"login": "1"})
    [opened] = forge.pulls
    assert opened["auto_merge"] is None
    assert "**Also merges:** pull request 7" in opened["body"]
    assert "auto-merge is off" in repo.history("fix")[0]["warnings"][0]


def test_what_a_forced_push_took_out_of_a_pull_request_does_not_come_back(fix, push_a_pull, job):
    fix()
    push_a_pull({"login": "1", "password": "oops"})
    push_a_pull({"login": "1"})
    assert job.files("routines/fix--pr-7") == {"fixed": "1\n1", "login": "1"}


def test_it_is_told_of_for_as_long_as_the_proposal_waits(fix, push_a_pull, repo, crank):
    fix()
    head = push_a_pull({"login": "1"})
    ctx = crank.ctx()
    retention.trim_history(ctx.store, ctx.settings, let_time_pass(days=91))
    assert repo.json("inbox")[0]["also_merges"] == [head]


def test_a_drop_leaves_no_proposal_of_only_the_pull_request(fix, push_a_pull, repo):
    fix()
    push_a_pull({"login": "1"})
    [run] = repo.history("fix")
    assert "reject it" in repo.routines("drop", run["id"], code=2).err


@pytest.mark.exhaustive
def test_the_head_of_a_dropped_run_is_still_told_of(fix, push_a_pull, repo):
    fix()
    push_a_pull({"login": "1"})
    head = push_a_pull({"sign-in": "1"})
    repo.routines("drop", repo.history("fix")[-1]["id"])
    assert repo.json("inbox")[0]["also_merges"] == [head]


@pytest.mark.exhaustive
def test_a_follower_that_pushes_leaves_out_the_owners_unpushed_commits(job, repo, crank, remote):
    crank.enable("polish", command="echo 1 > b", worktree=True, after="job", deliver="push")
    repo.git("push", "-q")
    repo.commit({"private": "1"})
    job.run("echo 1 > a")
    crank.turn()
    assert job.files("origin/routines/polish") == {"a": "1", "b": "1"}


def test_a_follower_is_merged_with_the_work_that_it_names(polished, job, repo):
    assert "also merges the work of job" in repo.routines("inbox").out
    repo.routines("accept", "polish")
    assert job.files("main") == {"a": "1", "b": "1"}


def test_rejected_work_does_not_get_in_through_a_follower(polished, job, repo):
    repo.routines("reject", "job")
    refusal = repo.routines("accept", "--all", code=1).err
    assert "would also merge the rejected work of job" in refusal
    assert job.files("main") == {}


@pytest.fixture
def self_merging(job, repo, crank, forge):
    """Run the job, and a follower whose pull request has `auto_merge`. Return that pull request."""

    def run(**options):
        pull_request = {"auto_merge": True, **options}
        keys = {"after": "job", "worktree": True, "deliver": "pr", "pull_request": pull_request}
        crank.enable("polish", command="echo 1 >> b", **keys)
        repo.git("push", "-q")
        job.run("echo 1 > a; echo Add a")
        crank.turn()
        [pull] = forge.pulls
        return pull

    return run


def test_rejected_work_does_not_get_in_through_a_followers_auto_merge(self_merging, repo):
    pull = self_merging()
    assert pull["auto_merge"] == "SQUASH"
    said = repo.routines("reject", "job").out
    assert pull["auto_merge"] is None
    assert "auto-merge is off: it also merges the rejected work of job" in said
    assert "**Also merges:** the rejected work of job" in pull["body"]


def test_a_draft_with_rejected_work_gets_no_auto_merge_once_it_is_ready(self_merging, repo, crank):
    pull = self_merging(draft=True)
    repo.routines("reject", "job")
    pull["draft"] = False
    ctx = crank.ctx()
    follow_up.poll(ctx.store, ctx.settings, ctx.now)
    assert pull["auto_merge"] is None


def test_a_rejection_of_other_work_leaves_auto_merge_on(self_merging, repo):
    pull = self_merging()
    repo.routine("other", command="echo 1 > c", worktree=True)
    repo.routines("trigger", "other")
    repo.routines("reject", "other")
    assert pull["auto_merge"] == "SQUASH"
