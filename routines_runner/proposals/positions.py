"""Find where many proposals stand against their bases, in a few calls of git for all of them."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from routines_runner.models.records import Proposal
from routines_runner.proposals.base import Base, base_and_commits
from routines_runner.proposals.open_proposal import OpenProposal
from routines_runner.repo.branches import HEADS
from routines_runner.repo.commits import Commit, read_commits
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context


class Position(Struct, frozen=True):
    base: Base
    tip: str
    fork: str  # where the branch leaves the base
    commits: tuple[Commit, ...]  # the branch's own, parents first


def plain_positions(ctx: Context, proposals: Sequence[Proposal]) -> dict[str, Position]:
    """Return, by id, the positions of those that are plain.

    That is one which is where the runner left it, on one commit that its base still has.
    """
    found: dict[str, Position] = {}
    for name in {proposal.base for proposal in proposals}:
        found |= _on_one_base(ctx, name, [each for each in proposals if each.base == name])
    return found


def position_of(ctx: Context, proposal: Proposal) -> Position:
    """Return the position of any proposal. Raises if it cannot be shown."""
    opened = OpenProposal(ctx, proposal)
    base_tip, tip = opened.ends()
    git = git_of(ctx.project)
    commits = read_commits(git, tip, "--not", base_tip)
    return Position(opened.base, tip, git("merge-base", base_tip, tip), tuple(commits))


def reachable(commits: Mapping[str, Commit], tip: str, but: Iterable[str] = ()) -> list[Commit]:
    """Return those of the commits that the tip has and the others lack, in the order given."""
    wanted = ancestry(commits, [tip]) - ancestry(commits, but)
    return [commit for commit in commits.values() if commit.id in wanted]


def _on_one_base(ctx: Context, name: str, proposals: Sequence[Proposal]) -> dict[str, Position]:
    base, tips = base_and_commits(ctx.project, name, [HEADS + each.branch for each in proposals])
    if base.tip is None or not tips:
        return {}
    listed = read_commits(git_of(ctx.project), *tips.values(), "--not", base.tip)
    off_the_base = {commit.id: commit for commit in listed}
    found = {}
    for proposal in proposals:
        tip = tips.get(HEADS + proposal.branch)
        if tip is None or tip not in proposal.commits or proposal.edited:
            continue
        own = reachable(off_the_base, tip)
        forks = {parent for commit in own for parent in commit.parents} - off_the_base.keys()
        if len(forks) == 1 and tuple(forks) == proposal.bases:
            found[proposal.id] = Position(base, tip, forks.pop(), tuple(own))
    return found


def ancestry(commits: Mapping[str, Commit], tips: Iterable[str]) -> set[str]:
    """Return the ids of those of the commits that the tips have."""
    seen = set()
    waiting = list(tips)
    while waiting:
        commit = commits.get(waiting.pop())
        if commit and commit.id not in seen:
            seen.add(commit.id)
            waiting += commit.parents
    return seen
