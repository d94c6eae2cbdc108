"""Reading a proposal changes nothing. Only refreshing it notices what was done by hand."""

import pytest

from routines_runner.proposals.branch import ProposalBranch, pending_proposals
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
    branch.stale_copy_warning()
    assert before == [branch.pending()]
    assert job.tip() == before[0].commits[-1]


def test_refreshing_closes_a_merged_proposal(ctx, job):
    assert ProposalBranch(ctx, "job").refresh() is None
    assert pending_proposals(ctx) == []
    assert job.tip() == ""
