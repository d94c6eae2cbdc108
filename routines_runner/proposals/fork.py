"""Tell a proposal's own commits from its base's, also from those that the base has dropped."""

import re
from collections.abc import Collection, Iterable, Iterator

from routines_runner.models.records import Proposal
from routines_runner.proposals.base import Base
from routines_runner.repo import merging
from routines_runner.repo.commits import git_as_user, read_commits
from routines_runner.repo.git import Git, GitError, git_of
from routines_runner.store.context import Context

_MERGE_OF_A_BRANCH = re.compile(r"Merge (?:remote-tracking )?branch '([^']+)'")


class Fork:
    """Where a commit leaves what is, or once was, on a base.

    `recorded` are commits that the base is known to have had, and `own` some that it never had.
    """

    def __init__(
        self, base: Base, tip: str, recorded: Iterable[str], own: Collection[str] = ()
    ) -> None:
        self._base = base
        self._git = git_of(base.project)
        self.tip = tip
        self._known = self._known_commits(recorded)
        self.base_tip = base.tip or self._known[-1]
        listed = read_commits(self._git, "--boundary", tip, "--not", *self._known)
        self._added = [commit for commit in listed if not commit.is_boundary]  # the tip is last
        self._built_on = [commit for commit in listed if commit.is_boundary]
        self.points = self._find_points(own)
        self.dropped = [p for p in self.points if not self._git.is_ancestor(p, self.base_tip)]

    def is_merged(self) -> bool:
        """Whether the base or its local twin has the tip's changes."""
        bases = {base for base in (self._base.tip, self._base.local_tip) if base}
        for commit in self._built_on:
            # A base that has not moved on has the changes only if there are none.
            if commit.id in bases and commit.tree != self._added[-1].tree:
                bases.remove(commit.id)
        return any(merging.is_merged(self._git, self.tip, base) for base in bases)

    def carry(self, message: str, onto: str) -> str:
        """Return the tip's own work on top of `onto`. Raises on a conflict."""
        if self.points == [onto]:
            return self.tip
        git = git_as_user(self._base.project)
        return merging.carry(git, self.tip, onto, self.points, message)

    def cleaned(self, message: str) -> str:
        """Return the tip without the commits that the base has dropped. Raises on a conflict."""
        if not self.dropped:
            return self.tip
        return self.carry(message, onto=self.base_tip)

    def to_record(self) -> tuple[str, ...]:
        """Return the cleaned tip's `bases`. What was dropped stays: a remote may still have it."""
        not_on_the_base = self._only_in(self._known, [self.base_tip])
        gone = [commit for commit in self._known if commit in not_on_the_base]
        built_on = [self.base_tip] if self.dropped else self.points
        return tuple(dict.fromkeys([*gone, *self.dropped, *built_on]))

    def only_undoes_what_was_dropped(self) -> bool:
        """Whether its own work is nothing without those commits, as when it deletes their files."""
        git = self._git
        own = {file for point in self.dropped for file in git.changed_files(point, self.tip)}
        if not own:
            return False
        still_on_the_base = self._common([self.base_tip])
        return all(own.isdisjoint(git.changed_files(kept, self.tip)) for kept in still_on_the_base)

    def _known_commits(self, recorded: Iterable[str]) -> list[str]:
        """Return the base's tip, and those of the recorded commits that git has not collected."""
        known = [commit for commit in dict.fromkeys([self._base.tip, *recorded]) if commit]
        if known != [self._base.tip]:
            existing = self._git.resolve_all(*known, or_raise=True)
            known = [commit for commit in known if commit in existing]
        if not known:
            raise GitError(f"its base, {self._base.name}, is gone; restore it")
        return known

    def _find_points(self, own: Collection[str]) -> list[str]:
        """Return the newest commits that the tip shares with the base, as it is or was."""
        if any(commit.id not in own for commit in self._added):
            # Such a commit may be the base's, if a person has merged that in or rebased on it.
            points = self._common([*self._known, *self._merged_in(), *self._base.former_tips])
            # Its own commits are among those if they merged the proposal, and then undid that.
            if set(own).isdisjoint(self._only_in(points, self._known)):
                return points
        if len(self._built_on) == 1:
            return [self._built_on[0].id]
        return self._common(self._known)

    def _merged_in(self) -> Iterator[str]:
        """Give what was merged in as the base, going by the messages of git and of the forges."""
        merges = (commit for commit in self._added if len(commit.parents) > 1)
        for merge in merges:
            merged = _MERGE_OF_A_BRANCH.match(merge.message)
            if merged and merged[1] in (self._base.name, self._base.local_name):
                yield merge.parents[1]

    def _only_in(self, tips: list[str], others: list[str]) -> list[str]:
        tips = [tip for tip in tips if tip not in others]
        if not tips:
            return []
        return self._git("rev-list", *tips, "--not", *others).split()

    def _common(self, others: list[str]) -> list[str]:
        return (self._git.ask("merge-base", "--all", self.tip, *others) or "").split()


def bases_of(ctx: Context, proposal: Proposal) -> tuple[str, ...]:
    """Return the proposal's `bases`. 0.1.0 recorded none, so they are then worked out."""
    if proposal.bases:
        return proposal.bases
    commits = proposal.commits[proposal.superseded :]
    if not commits:
        return ()
    first_run = ctx.store.runs.that_saved(proposal.project, proposal.routine, commits[0])
    if first_run is None or first_run.base_commit is None:
        return ()
    git = git_of(ctx.project)
    if not (git.resolve(commits[0]) and git.resolve(commits[-1])):
        return ()
    since = first_run.base_commit
    rebased_on = _parent_after_rebases(git, since, commits[0], commits[-1])
    merges = git.commits("%P%n%ce %s", "--merges", "--reverse", f"{since}..{commits[-1]}")
    merged_in = [entry.split()[1] for entry in merges if entry.endswith(f" Merge {proposal.base}")]
    return (since, *rebased_on, *merged_in)


def _parent_after_rebases(git: Git, since: str, first: str, last: str) -> list[str]:
    """Return the parent that the proposal's oldest commit has below `last`, if it is there."""
    fields = "%P%n%at %ae %s"  # the second line is what a rebase leaves as it was
    oldest = git.commits(fields, "--first-parent", f"{since}..{first}")[-1:]
    marks = [entry.partition("\n")[2] for entry in oldest]
    copies = git.commits(fields, "--first-parent", f"{since}..{last}")
    parents = [entry.split()[0] for entry in copies if entry.partition("\n")[2] in marks]
    return parents[-1:]
