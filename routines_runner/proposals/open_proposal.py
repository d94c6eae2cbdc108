"""A pending proposal with what git says of it, and the moves that every step is made of."""

import shlex
from contextlib import suppress
from typing import Unpack

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.proposals import debts
from routines_runner.proposals.base import base_and_commit
from routines_runner.proposals.fork import Fork, bases_of
from routines_runner.repo import branches, diffs
from routines_runner.repo.branches import HEADS
from routines_runner.repo.git import GitError, git_of
from routines_runner.repo.messages import commit_message
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context
from routines_runner.store.proposals import ProposalChanges


class DroppedCommitError(RoutinesError):
    """The branch holds a commit that its base has dropped, and cannot be rebuilt without it."""


class OpenProposal:
    """A proposal's record, base and tip. They are read once, and its own moves keep them true.

    It lasts for one call of `ProposalBranch`, which holds the lock if anything is to move.
    """

    def __init__(self, ctx: Context, record: Proposal) -> None:
        self.ctx = ctx
        self.project = ctx.project
        self.record = record
        self.read_tips()

    def read_tips(self) -> None:
        """Ask git where the base and the branch are. Needed again only after a fetch."""
        branch = HEADS + self.record.branch
        self.base, self.tip = base_and_commit(self.project, self.record.base, branch)
        self._fork: Fork | None = None

    @property
    def fork(self) -> Fork:
        """Where the branch leaves the base."""
        if self._fork is None:
            self._fork = self.fork_at(self.require_tip())
        return self._fork

    def fork_at(self, commit: str) -> Fork:
        return Fork(self.base, commit, bases_of(self.ctx, self.record), self.record.commits)

    def require_tip(self) -> str:
        if self.tip is None:
            raise self._is_gone()
        return self.tip

    def ends(self) -> tuple[str, str]:
        """Return the base's tip and the branch's. Raises while it holds a dropped commit."""
        if self.base.tip is None or self.tip is None:
            raise self._is_gone()
        if self.fork.dropped:
            raise GitError(self._describe_dropped())
        return self.base.tip, self.tip

    def diff(self, *options: str) -> str:
        return diffs.patch(git_of(self.project), *self.ends(), *options)

    def fingerprint(self) -> str:
        return diffs.fingerprint(git_of(self.project), *self.ends())

    def has_a_persons_commits(self) -> bool:
        return self.record.edited or self.tip not in self.record.commits

    def message(self, summary: str | None = None) -> str:
        """Return the message for a commit that the runner makes of it."""
        record = self.record
        summary = summary or record.summary
        return commit_message(summary, record.routine, record.run)

    def update(self, **changes: Unpack[ProposalChanges]) -> None:
        self.record = self.ctx.store.proposals.update(self.record, **changes)

    def move(self, new: str | None) -> None:
        """Move or delete the branch. Raises if a person is on it, or has just moved it."""
        branches.move(self.project, self.record.branch, old=self.tip, new=new)
        self.tip = new
        self._fork = None

    def keep_tip(self, label: str) -> None:
        keep_commit(self.project, self.record.run, label, self.require_tip())

    def rewrite(self, new: str) -> None:
        """Move the branch to other commits with the same work. A person's stay on a ref."""
        tip = self.require_tip()
        if new == tip:
            return
        edited = self.has_a_persons_commits()
        if edited:
            self.keep_tip(f"before-{tip[:10]}")
        earlier = self.record.commits
        # Recorded first, or after a crash the new commit would pass for a person's.
        with self.ctx.store.transaction():
            self.update(commits=(*earlier, new), edited=edited)
            if self.record.pushed not in (None, new):
                debts.owe_delivery(self.ctx, self.record)
        try:
            self.move(new)
        except GitError:
            self.update(commits=earlier)
            raise

    def still_counts_as_shown(self) -> None:
        """After a person has taken part of it away, record that they have seen the rest."""
        if self.record.shown:
            self.read_tips()
            self.update(shown=self.fingerprint())

    def remove_dropped(self) -> None:
        """Rebuild the branch without what its base has dropped. Raises `DroppedCommitError`."""
        if self.tip is None or self.base.tip is None:
            return
        fork = self.fork
        try:
            new = fork.cleaned(self.message())
            if new == fork.base_tip and fork.only_undoes_what_was_dropped():
                raise GitError("nothing else would be left of it")  # and it would pass for merged
            self.rewrite(new)
        except GitError as error:
            raise DroppedCommitError(f"{error}, so {self._describe_dropped()}") from None
        bases = fork.to_record()
        if bases != self.record.bases:
            self.update(bases=bases)

    def drop_branch(self) -> None:
        """Delete the branch, and keep its commits on a ref. Raises as `move` does."""
        self.keep_tip("reviewed")
        self.move(None)

    def close(self, review: Review) -> None:
        """Record the review of the tip. The branch goes, unless a person is on it."""
        reviewed = self.record
        if self.tip:
            reviewed = replace(reviewed, commits=(*reviewed.commits, self.tip))
            with suppress(GitError):
                self.drop_branch()
        record_review(self.ctx, reviewed, review)

    def _describe_dropped(self) -> str:
        base = self.record.base
        branch = self.record.branch
        commit = self.fork.dropped[0][:10]
        rebase = shlex.join(["git", "rebase", "--onto", base, commit, branch])
        fix = f"run `{rebase}`, or reject it"
        return f"{branch} still holds {commit}, which {base} has dropped; {fix}"

    def _is_gone(self) -> GitError:
        record = self.record
        return GitError(f"{record.branch} or its base, {record.base}, is gone; restore it")


def record_review(
    ctx: Context, proposal: Proposal, review: Review, reason: str | None = None
) -> None:
    """Store the verdict, and mark the runs that made the proposal as read."""
    with ctx.store.transaction():
        ctx.store.proposals.put(replace(proposal, state=review, reason=reason, updated_at=ctx.now))
        if review is Review.ACCEPTED:
            ctx.store.debts.clear(proposal.id)
        else:
            debts.owe_after_a_rejection(ctx)
        ctx.store.runs.mark_read_by_commit(proposal.project, proposal.commits)


def keep_commit(project: Project, run_id: str, label: str, commit: str) -> None:
    """Put a commit on one of a run's refs, so that it outlasts its branch."""
    git_of(project)("update-ref", run_ref(run_id, label), commit)
