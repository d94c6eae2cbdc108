"""Record the files that `verify` has passed on, so that "is this verified?" is a comparison.

A pass is of a tree. So it outlasts signing and rewording, and ends with any change to a file.
"""

from enum import StrEnum

from routines_runner.models.records import Pass, Proposal
from routines_runner.models.work import Work
from routines_runner.repo.git import Git
from routines_runner.store.context import Context
from routines_runner.system.hiding import revealed

_MOST_PASSES = 10  # an earlier one holds again when, say, a commit is dropped


class Verified(StrEnum):
    PASSED = "passed"  # on exactly what `accept` would make
    STALE = "stale"  # the base or the branch has moved since
    NONE = "none"


def is_verified(proposal: Proposal, tree: str, command: str) -> bool:
    """Whether that `verify` command has passed on exactly this tree, such as that of a merge."""
    return any(each.tree == tree and revealed(each.command) == command for each in proposal.passes)


def record_pass(ctx: Context, proposal: Proposal, tree: str, command: str) -> Proposal:
    """Store that `verify` has passed on the tree, and return the proposal with that."""
    with ctx.store.transaction():
        current = ctx.store.proposals.get(proposal.id) or proposal
        others = [each for each in current.passes if each.tree != tree]
        passes = (*others, Pass(tree, command))[-_MOST_PASSES:]
        return ctx.store.proposals.update(current, passes=passes)


def standing(proposal: Proposal, tree: str | None) -> tuple[Verified, Pass | None]:
    """Return how a merge stands, and the pass that says so. One that conflicts has no tree."""
    for each in proposal.passes:
        if each.tree == tree:
            return Verified.PASSED, each
    if proposal.passes:
        return Verified.STALE, proposal.passes[-1]
    return Verified.NONE, None


def verified_tree(git: Git, work: Work) -> str | None:
    """Return the tree that a run's `verify` was given, without what `setup` and tests left."""
    if work.commit:
        return git.tree(work.commit)
    if work.left_by_setup and work.given_to_verify == work.left_by_setup[1]:
        return work.left_by_setup[0]
    return work.given_to_verify
