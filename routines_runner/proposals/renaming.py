"""Give a routine's notes and pending proposals the refs of its new name."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Self

from msgspec.structs import replace

from routines_runner.errors import UsageError, command
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal
from routines_runner.proposals.branch import locked, pending_proposals
from routines_runner.repo import branches, notes
from routines_runner.repo.names import proposal_branch
from routines_runner.store.context import Context


class Refs:
    """A routine's refs under both names.

    The new ones are made before the state changes, and the old ones go after. So a crash
    leaves no proposal without its branch, which would pass for a rejection.
    """

    @classmethod
    @contextmanager
    def locked(cls, ctx: Context, old: str, new: str) -> Iterator[Self]:
        """Give them while no other process moves a proposal. Raises if a branch cannot move."""
        with locked(ctx.project) if ctx.project.git_dir else nullcontext():
            yield cls(ctx, old, new)

    def __init__(self, ctx: Context, old: str, new: str) -> None:
        self._project = ctx.project
        self._old = old
        self._new = new
        pending = pending_proposals(ctx)
        self._proposals = [proposal for proposal in pending if proposal.routine == old != new]
        self._tips = {p.id: branches.tip(ctx.project, p.branch) for p in self._proposals}
        self.renamed = [_renamed(ctx.project, proposal, new) for proposal in self._proposals]
        taken = {proposal.branch for proposal in pending if proposal.routine != old}
        for proposal, renamed in zip(self._proposals, self.renamed, strict=True):
            branches.require_idle(ctx.project, proposal.branch)
            if renamed.branch in taken:
                fix = f"accept or reject one first; {command('inbox')} lists them"
                raise UsageError(f"{old} and {new} each have a pending proposal; {fix}")
            if branches.tip(ctx.project, renamed.branch) not in (None, self._tips[proposal.id]):
                raise UsageError(f"the branch {renamed.branch} exists already; rename or delete it")

    def make_new(self) -> None:
        for proposal in self.renamed:
            tip = self._tips[proposal.id]
            if tip and not branches.tip(self._project, proposal.branch):
                branches.move(self._project, proposal.branch, old=None, new=tip)
        if self._project.git_dir and self._old != self._new:
            notes.move_notes(self._project, self._old, self._new)

    def remove_old(self) -> None:
        for proposal in self._proposals:
            if tip := self._tips[proposal.id]:
                branches.move(self._project, proposal.branch, old=tip, new=None)
        self.make_new()  # where case does not count, the old branch may have been the new one


def _renamed(project: Project, proposal: Proposal, name: str) -> Proposal:
    """Return the record under the new name. The remote's copy stays, for its pull request."""
    return replace(
        proposal,
        routine=name,
        branch=proposal_branch(project, name, proposal.item),
        renamed_to=proposal.remote_branch if proposal.pushed else None,
    )
