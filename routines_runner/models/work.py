"""The commit that a worktree starts at, and the commit that it is saved as."""

from msgspec import Struct


class Start(Struct, frozen=True):
    base: str  # a name, such as `main` or `origin/main`
    base_commit: str
    proposal_tip: str | None = None  # the branch of the pending proposal, as the run found it
    remarks: tuple[str, ...] = ()
    carried: str | None = None  # that proposal on top of `base_commit`; None if they conflict
    made_on: str | None = None  # the last commit of the base in it, if an event chose it
    unfinished: str | None = None  # all that, with the changes of a run that asked or failed
    unfinished_run: str | None = None  # the id of that run
    unfinished_conflicts: bool = False  # so they are left out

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
    is_withheld: bool = False  # it has a secret or a huge file, and must stay in this repository
    withheld_refs: tuple[str, ...] = ()  # the run's other refs of which that is true
    was_rejected: bool = False  # a person has turned down the same change

    @property
    def for_followers(self) -> str:
        """The commit that the runs which follow this one start from."""
        if self.was_rejected or self.is_withheld:
            return self.handed_over
        return self.commit or self.handed_over
