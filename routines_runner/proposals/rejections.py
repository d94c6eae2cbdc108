"""Recognise a change that a person has already reviewed."""

from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.proposals.base import bases_of
from routines_runner.repo import branches, diffs
from routines_runner.repo.git import GitError, git_of
from routines_runner.store.context import Context


def same_as_rejected(ctx: Context, run: Run, work: Work) -> Proposal | None:
    """Return a rejected proposal that is this run's own change, or the whole of its result."""
    rejected = ctx.store.proposals.rejected(run.project, run.routine)
    starts = {work.handed_over, work.start.base_commit, work.start.on_base}
    return same_change(ctx, rejected, starts, work.commit) if work.commit else None


def same_change(
    ctx: Context, reviewed: list[Proposal], starts: set[str], commit: str
) -> Proposal | None:
    """Return the first proposal that is what the commit has changed since one of the starts."""
    if not reviewed:
        return None
    git = git_of(ctx.project)
    ours = {diffs.fingerprint(git, s, commit) for s in starts if git.ask("merge-base", s, commit)}
    return next((p for p in reviewed if fingerprint_of(ctx, p) in ours), None)


def fingerprint_of(ctx: Context, proposal: Proposal) -> str:
    """It is stored, since `gc` may remove the commits."""
    if proposal.fingerprint is None:
        base = branches.resolve_base(ctx.project, proposal.base)
        try:
            *_, made_on = base or "", *bases_of(ctx, proposal)
            found = diffs.fingerprint(git_of(ctx.project), made_on, proposal.commits[-1])
        except GitError:
            found = ""
        proposal = ctx.store.proposals.update(proposal, fingerprint=found)
    return proposal.fingerprint or ""
