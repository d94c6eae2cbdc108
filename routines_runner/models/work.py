"""The commit that a worktree starts at, and the commit that it is saved as."""

from enum import StrEnum

from msgspec import Struct


class Standing(StrEnum):
    """How a conflict stands when a run begins."""

    OPEN = "open"  # the worktree has it as git's merge left it, for the agent to resolve
    RESOLVED = "resolved"  # by the run whose unfinished changes the worktree has
    LEFT_OUT = "left-out"  # the run cannot resolve it, so the worktree has only the newer side


class Conflict(Struct, frozen=True):
    """A file in which earlier changes no longer merge with newer commits."""

    path: str
    commit: str  # which has those changes: the proposal's tip, or a run's unfinished work
    standing: Standing
    cause: str = ""  # git's words, if it can write no markers


class Start(Struct, frozen=True):
    """What a worktree starts from. Only `unfinished` has markers, and it joins no history."""

    base: str  # a name, such as `main` or `origin/main`
    base_commit: str
    proposal_tip: str | None = None  # the branch of the pending proposal, as the run found it
    remarks: tuple[str, ...] = ()
    carried: str | None = None  # as much of that proposal as merges, on top of `base_commit`
    made_on: str | None = None  # the last commit of the base in it, if an event chose it
    unfinished: str | None = None  # all that, with open conflicts and unproposed changes
    unfinished_run: str | None = None  # the run that made those changes, and asked or failed
    conflicts: tuple[Conflict, ...] = ()

    @property
    def open_conflicts(self) -> list[Conflict]:
        return [conflict for conflict in self.conflicts if conflict.standing is Standing.OPEN]

    @property
    def left_out(self) -> list[Conflict]:
        return [conflict for conflict in self.conflicts if conflict.standing is Standing.LEFT_OUT]

    @property
    def owed_to_the_proposal(self) -> list[str]:
        """The files whose changes `carried` lacks, and which the run is to bring back resolved."""
        return [
            conflict.path
            for conflict in self.conflicts
            if conflict.commit == self.proposal_tip and conflict.standing is not Standing.LEFT_OUT
        ]

    @property
    def on_base(self) -> str:
        """The last commit of the base that the worktree has."""
        return self.made_on or self.base_commit


class Work(Struct, frozen=True):
    start: Start
    handed_over: str  # the commit that the run's changes are measured from
    continued: bool = False  # the pending proposal is part of it
    copied: tuple[str, ...] = ()
    commit: str | None = None  # None while the run has changed nothing
    kept_folder: str | None = None
    masked: dict[str, tuple[str, str]] = {}  # unreviewed settings files, with their modes and ids
    after_setup: str | None = None  # the tree with what the first attempt's `setup` has staged
    left_by_setup: tuple[str, str] | None = None  # the tree after `setup`, less and with the rest
    left_by_verify: tuple[str, ...] = ()  # new reports and builds that `verify` wrote again
    given_to_verify: str | None = None  # the tree that `verify` began with, and so the result
    unmerged: tuple[str, ...] = ()  # files that the run's git had in conflict
    has_markers: bool = False  # of a merge that it has not resolved
    is_withheld: bool = False  # it has a secret or a huge file, and must stay in this repository
    withheld_refs: tuple[str, ...] = ()  # the run's other refs of which that is true
    was_rejected: bool = False  # a person has turned down the same change

    @property
    def for_followers(self) -> str:
        """The commit that the runs which follow this one start from."""
        if self.was_rejected or self.is_withheld or self.has_markers:
            return self.handed_over
        return self.commit or self.handed_over
