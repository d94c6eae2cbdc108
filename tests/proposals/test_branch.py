"""Reading a proposal changes nothing. Only refreshing it notices what was done by hand."""

import pytest

from routines_runner.proposals.branch import ProposalBranch, pending_proposals
from routines_runner.proposals.evidence import evidence_of
from routines_runner.views import inbox, replays, stats, threads
from tests.proposals.job import BRANCH
from tests.support.world import World


@pytest.fixture
def ctx(job, repo):
    """With a pending proposal, which a person has merged by hand."""
    job.run("echo x > x")
    repo.git("merge", "-q", BRANCH)
    return World(repo).ctx


def test_reading_leaves_a_merged_proposal_and_its_branch_as_they_are(ctx, job):
    before = pending_proposals(ctx)
    branch = ProposalBranch(ctx, "job")
    branch.diff()
    evidence_of(ctx, branch.pending())
    assert before == [branch.pending()]
    assert job.tip() == before[0].commits[-1]


def test_no_view_closes_a_merged_proposal(ctx, job):
    [before] = pending_proposals(ctx)
    inbox.entries_of(ctx)
    stats.stats(ctx, before.updated_at)
    stats.stats_by_version(ctx, "job", before.updated_at)
    threads.find_run(ctx, "job")
    replays.last_runs(ctx, "job", replays.Selection(1))
    assert pending_proposals(ctx) == [before]
    assert job.tip() == before.commits[-1]


@pytest.mark.parametrize("command", ["inbox", "stats", "stats job --by-version", "thread job"])
def test_a_command_that_shows_proposals_first_closes_a_merged_one(ctx, repo, command):
    repo.routines(*command.split())
    assert pending_proposals(ctx) == []


def test_refreshing_closes_a_merged_proposal(ctx, job):
    assert ProposalBranch(ctx, "job").refresh() is None
    assert pending_proposals(ctx) == []
    assert job.tip() == ""
