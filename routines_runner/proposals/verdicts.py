"""Carry out a person's verdict: merge a proposal into its base, or drop it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.models.records import Proposal, Review
from routines_runner.models.work import Start
from routines_runner.proposals import debts, description, passes
from routines_runner.proposals.evidence import evidence_of
from routines_runner.proposals.open_proposal import OpenProposal, record_review
from routines_runner.proposals.partial import Split, split
from routines_runner.repo import branches, merging
from routines_runner.repo.branches import HEADS
from routines_runner.repo.commits import as_author_too, sign
from routines_runner.repo.git import Git, GitError, git_of
from routines_runner.system.text import one_line, some_of


class Reviewed(Struct, frozen=True):
    proposal: Proposal
    commit: str  # the new tip of the base, or the tip that was dropped
    remarks: list[str]
    part: Split | None = None  # if only some of its files were accepted
    into: str | None = None  # the local branch that it was merged into


class Terms(Struct, frozen=True, kw_only=True):
    """How a proposal is to be merged."""

    squash: bool = False
    only: Sequence[str] = ()  # paths; the files elsewhere stay proposed
    verify: str | None = None  # a command that must have passed on exactly the result


class NotMergedError(RoutinesError):
    def __init__(self, proposal: OpenProposal, cause: str) -> None:
        self.into = proposal.base.local_name
        super().__init__(describe_refusal(proposal.record, self.into, cause))


class InConflictError(NotMergedError):
    pass


class UnverifiedError(NotMergedError):
    """All is in order, except that `verify` has yet to pass on the commit `new`."""

    def __init__(self, proposal: OpenProposal, old: str, new: str, *, is_whole: bool) -> None:
        base = proposal.base.local_name
        super().__init__(proposal, f"{base} moved while `verify` ran; accept it again")
        self.tip = proposal.require_tip()
        self.start = Start(base, old, self.tip if is_whole else None, carried=new)


def describe_refusal(record: Proposal, into: str, cause: str) -> str:
    return f"{record.branch} was not merged into {into}, and nothing changed: {cause}"


def accept(proposal: OpenProposal, git: Git, terms: Terms) -> Reviewed:
    """Merge it into the local base, or change nothing and raise. `git` commits as the user."""
    record = proposal.record
    base = proposal.base.local_name
    old = branches.tip(proposal.project, base)
    if old is None:
        fix = f"create it or rename one to that, or merge {record.branch} by hand"
        raise UsageError(f"{base} is no local branch; {fix}")
    _, tip = proposal.ends()
    part = split(proposal, git, terms.only) if terms.only else None
    remarks = []
    try:
        new = _merge_commit(proposal, as_author_too(git), old, part, squash=terms.squash)
        if terms.verify and not passes.is_verified(record, git.tree(new), terms.verify):
            merging.checkout_to_advance(proposal.project, base, old=old, new=new)  # before the wait
            raise UnverifiedError(proposal, old, new, is_whole=part is None)
        try:
            new = sign(git, new, [old, "--remotes"])
        except GitError as error:
            remarks.append(f"Warning: {error}.")
        merging.advance(proposal.project, base, old=old, new=new)
    except merging.ConflictError as error:
        raise InConflictError(proposal, str(error)) from None
    except GitError as error:
        raise NotMergedError(proposal, str(error)) from None
    if part:
        _leave_the_rest(proposal, part)
    else:
        proposal.close(Review.ACCEPTED)
    if base != record.base:
        remarks.append(_advice_to_push(git, record.base, base, new))
    if record.pull_request and not part and not git.is_ancestor(tip, new):
        close = f"close {record.pull_request}"
        remarks.append(f"The forge cannot see that these are its commits; {close}.")
    return Reviewed(record, new, remarks, part, into=base)


def reject(proposal: OpenProposal, reason: str | None, *, is_relayed: bool) -> Reviewed:
    """Drop the branch, and owe the remote its withdrawal. Raises if a person is on the branch."""
    tip = proposal.require_tip()
    record = replace(proposal.record, reason_relayed=is_relayed)
    proposal.drop_branch()
    rejected = replace(record, commits=(*record.commits, tip))
    with proposal.ctx.store.transaction():
        record_review(proposal.ctx, rejected, Review.REJECTED, reason)
        debts.owe_withdrawal(proposal.ctx, rejected)
    return Reviewed(record, tip, [])


def _merge_commit(
    proposal: OpenProposal, git: Git, into: str, part: Split | None, *, squash: bool
) -> str:
    """Return a commit that follows `into`, with the accepted changes and no others."""
    record = proposal.record
    fork = proposal.fork
    evidence = evidence_of(proposal.ctx, record)
    message = description.for_a_commit(evidence)
    if part:
        branches.require_idle(proposal.project, record.branch)
        fork = proposal.fork_at(part.taken)
        taken = one_line(some_of(part.taken_files), 1000)
        message = description.for_a_commit(evidence, only=taken)
    tip = fork.tip
    lacking = [point for point in fork.points if not git.is_ancestor(point, into)]
    if lacking and _is_only_behind(proposal, into, lacking):
        into = lacking[0]
    elif lacking:
        try:
            tip = fork.carry(message, onto=into)
        except merging.ConflictError as error:
            cause = f"it builds on commits of {record.base}, so pull first"
            raise GitError(f"{error}; {cause}") from None
    if squash or part:
        return git.commit(merging.merged_tree(git, into, tip), [into], message)
    if git.is_ancestor(into, tip):
        return tip
    message = description.for_a_commit(evidence, f"Merge branch '{record.branch}'")
    return merging.merge(git, into, tip, message)


def _is_only_behind(proposal: OpenProposal, local: str, lacking: list[str]) -> bool:
    """Whether the reflog shows that the local base never had these commits, so dropped none."""
    git = git_of(proposal.project)
    former = branches.former_tips(proposal.project, HEADS + proposal.base.local_name)
    if not former or git.ask("merge-base", "--all", lacking[0], *former) != local:
        return False
    return all(git.is_ancestor(local, commit) for commit in lacking)


def _leave_the_rest(proposal: OpenProposal, part: Split) -> None:
    proposal.rewrite(part.left)
    proposal.still_counts_as_shown()


def _advice_to_push(git: Git, remote_base: str, local_base: str, new: str) -> str:
    advice = f"Runs start from {remote_base}, so push {local_base} for them to see this."
    if git.is_ancestor(remote_base, new):
        return advice
    return f"{advice} It has commits that {local_base} lacks, so sort that out first."
