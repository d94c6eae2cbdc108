"""The commit that a worktree starts at, and the commit that it is saved as."""

from msgspec import Struct


class Start(Struct, frozen=True):
    base: str  # a name, such as `main` or `origin/main`
    base_commit: str
    proposal_tip: str | None = None  # unreviewed work to continue from
    remarks: tuple[str, ...] = ()


class Work(Struct, frozen=True):
    start: Start
    handed_over: str  # the commit that the run's changes are measured from
    continued: bool = False  # the pending proposal is part of it
    copied: tuple[str, ...] = ()
    commit: str | None = None  # None while the run has changed nothing
    kept_folder: str | None = None
