"""Recognise a change that a person has already reviewed."""

from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.models.work import Work
from routines_runner.proposals.fork import bases_of
from routines_runner.repo import branches, diffs
from routines_runner.repo.git import GitError, git_of
from routines_runner.store.context import Context


def same_as_rejected(ctx: Context, run: Run, work: Work, is_verified: bool) -> Proposal | None:
    """Return a rejected proposal that is this run's own change, or the whole of its result."""
    if work.commit is None:
        return None
    rejected = ctx.store.proposals.rejected(run.project, run.routine)
    if is_verified:
        rejected = [proposal for proposal in rejected if not _may_have_lacked_tests(ctx, proposal)]
    starts = {work.handed_over, work.start.base_commit, work.start.on_base}
    return same_change(ctx, rejected, starts, work.commit)


def _may_have_lacked_tests(ctx: Context, proposal: Proposal) -> bool:
    """Whether it had no `verify`, and was rejected for a reason that one might answer."""
    situation = ctx.store.situations.get(proposal.run) if proposal.reason else None
    return situation is not None and not situation.had_verify


def same_change(
    ctx: Context, reviewed: list[Proposal], starts: set[str], commit: str
) -> Proposal | None:
    """Return the first proposal that is what the commit has changed since one of the starts."""
    if not reviewed:
        return None
    git = git_of(ctx.project)
    related = [start for start in starts if git.ask("merge-base", start, commit)]
    ours = {diffs.fingerprint(git, start, commit) for start in related}
    for proposal in reviewed:
        if fingerprint_of(ctx, proposal) in ours:
            return proposal
    return None


def fingerprint_of(ctx: Context, proposal: Proposal) -> str:
    """Return the hash of a reviewed proposal's changes. It is stored, as `gc` may remove them."""
    if proposal.fingerprint is not None:
        return proposal.fingerprint
    try:
        found = diffs.fingerprint(
            git_of(ctx.project), _made_on(ctx, proposal), proposal.commits[-1]
        )
    except GitError:
        found = ""
    ctx.store.proposals.update(proposal, fingerprint=found)
    return found


def _made_on(ctx: Context, proposal: Proposal) -> str:
    if bases := bases_of(ctx, proposal):
        return bases[-1]
    return branches.resolve_base(ctx.project, proposal.base) or ""
