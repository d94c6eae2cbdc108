"""A routine, as its file defines it."""

import re
from datetime import date
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.model import Cadence
from routines_runner.models.actions import AnyAction, Send
from routines_runner.models.choices import Choice
from routines_runner.models.github import GitHub

DAY = 86400.0
# An entry of `network`: a name, a pattern or an address, with a port or without.
HOST = re.compile(r"(localhost|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)+|\[[0-9a-f:]+\])(:[1-9]\d{0,4})?")


class Permissions(StrEnum):
    """From least to most."""

    READ_ONLY = "read-only"
    EDIT = "edit"
    FULL = "full"


class Deliver(StrEnum):
    """From narrowest to widest."""

    NONE = "none"  # it only reports, and what it changes is thrown away
    BRANCH = "branch"
    PUSH = "push"
    PR = "pr"

    @property
    def pushes(self) -> bool:
        return self in (Deliver.PUSH, Deliver.PR)


class WhenPending(StrEnum):
    CONTINUE = "continue"
    SKIP = "skip"


class Session(StrEnum):
    FRESH = "fresh"
    CONTINUE = "continue"


class FollowUp(StrEnum):
    REVIEWS = "reviews"
    CHECKS = "checks"


class Follow(StrEnum):
    REMOTE = "remote"


class Shares(StrEnum):
    """What a shared routine puts in the team's record, beyond what every one does."""

    ANSWERS = "answers"


class Approval(StrEnum):
    NONE = "none"
    REQUIRED = "required"


class Ending(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    FINISHED = "finished"
    DISABLED = "disabled"


class After(Struct, frozen=True):
    routine: str
    on: Ending = Ending.SUCCEEDED


class OnCommit(Struct, frozen=True):
    branch: str
    paths: tuple[str, ...] = ()
    fetch_every: float = 300


class CommitStyle(Struct, frozen=True):
    author: str | None = None  # as `Name <address>`
    sign_off: bool = False


class SandboxOptions(Struct, frozen=True, omit_defaults=True):
    """The `sandbox` key. `false` differs from no key at all, as it overrules `config.toml`."""

    on: bool = True
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    unix_sockets: bool = False
    # These two say what a project needs on a Mac. None means that the file does not say.
    system_trust: bool | None = None
    host_loopback: bool | None = None

    def __bool__(self) -> bool:
        return self.on

    def over(self, base: "SandboxOptions") -> "SandboxOptions":
        """Return these options, with what only a base says of a Mac."""
        unsaid = [name for name in ("system_trust", "host_loopback") if getattr(self, name) is None]
        return replace(self, **{name: getattr(base, name) for name in unsaid})


SANDBOX_SWITCHES = ("unix_sockets", "system_trust", "host_loopback")  # each opens something


class PullOptions(Struct, frozen=True, omit_defaults=True):
    draft: bool = False
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()  # logins, and teams as `org/team`
    auto_merge: bool = False


class Triggers(Struct, frozen=True, omit_defaults=True):
    """Everything that says when a routine fires. `enable` copies it into the switch."""

    cadence: Cadence
    catch_up: float = 7 * DAY
    after: tuple[After, ...] = ()
    watch: tuple[str, ...] = ()
    on_commit: OnCommit | None = None
    github: GitHub | None = None
    follow_up: tuple[FollowUp, ...] = ()  # to describe it; the routine's own is the one obeyed
    api: bool = False  # it has a token, which no file can give it

    def is_on_demand(self, *, has_token: bool = False) -> bool:
        """Whether only a person would ever start it, so that there is nothing to enable."""
        return self.cadence.on_demand and not (self.events or has_token)

    @property
    def events(self) -> list[str]:
        """The triggers other than the clock, in words."""
        events = [f"after {a.routine} {a.on}".replace("*", "any routine") for a in self.after]
        if self.watch:
            events.append(f"on changes to {', '.join(self.watch)}")
        if self.on_commit:
            events.append(f"on commits to {self.on_commit.branch}")
        if self.github:
            events.append(str(self.github))
        if self.follow_up:
            events.append(f"on its pull request's {' and '.join(self.follow_up)}")
        if self.api:
            events.append("on a request with its token")
        return events


class Routine(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Lengths of time are in seconds and money is in US dollars."""

    name: str
    body: str
    digest: str
    triggers: Triggers
    engine: str
    personal: bool = False  # its file is in the home folder, and not in the project
    description: str = ""
    command: str | None = None
    model: str | None = None
    fallback: tuple[Choice, ...] = ()
    effort: str | None = None
    agent: str | None = None
    permissions: Permissions = Permissions.EDIT
    allowed_tools: tuple[str, ...] = ()
    disallowed_tools: tuple[str, ...] = ()
    mcp_config: tuple[str, ...] = ()
    sandbox: SandboxOptions | None = None
    network: tuple[str, ...] = ()
    timeout: float = 1800
    idle_timeout: float | None = None
    max_turns: int | None = None
    budget: float | None = None
    daily_budget: float | None = None
    retries: int = 2
    retry_delay: float = 60
    concurrency: int = 1
    until: date | None = None  # its last day
    max_runs: int | None = None
    runs_on: str | None = None
    cwd: str = "."
    inputs: dict[str, str] = {}
    env: dict[str, str] = {}
    secrets: tuple[str, ...] = ()
    notify: tuple[str, ...] = ()
    send: Send = Send.AUTO
    output: str | None = None
    actions: dict[str, AnyAction] = {}
    worktree: bool = False
    base: str | None = None
    fetch: bool = False
    copy: tuple[str, ...] = ()
    setup: str | None = None
    verify: str | None = None
    paths: tuple[str, ...] = ()
    when_pending: WhenPending = WhenPending.CONTINUE
    max_pending: int | None = None
    deliver: Deliver = Deliver.BRANCH
    commit: CommitStyle = CommitStyle()
    pull_request: PullOptions = PullOptions()
    follow_up: tuple[FollowUp, ...] = ()
    session: Session = Session.FRESH
    memory: bool = False
    gate: str | None = None
    gate_timeout: float = 30
    gate_fail_open: bool = True
    for_each: str | None = None
    approval: Approval = Approval.NONE
    shared: bool | Shares = False
    follow: Follow | None = None

    @property
    def is_agent(self) -> bool:
        return self.command is None

    @property
    def choices(self) -> list[Choice]:
        """Its own engine and model, and then those of `fallback`."""
        others = (Choice(choice.engine or self.engine, choice.model) for choice in self.fallback)
        return list(dict.fromkeys([Choice(self.engine, self.model), *others]))

    @property
    def engines(self) -> list[str]:
        """Its own engine, and then the others that it may fall back to."""
        return list(dict.fromkeys(choice.engine for choice in self.choices))

    def on(self, choice: Choice) -> "Routine":
        """Return the routine as it runs on that engine and model.

        Another engine is not given the keys whose values only its own engine understands.
        """
        there = replace(self, engine=choice.engine, model=choice.model)
        if choice.engine == self.engine:
            return there
        return replace(there, effort=None, allowed_tools=(), mcp_config=())

    @property
    def is_gated(self) -> bool:
        """Whether it first looks for work, so that a due time may bring no run."""
        return bool(self.gate or self.for_each)

    @property
    def edits_checkout(self) -> bool:
        return not self.worktree and self.permissions is not Permissions.READ_ONLY

    @property
    def proposes(self) -> bool:
        """Whether it is there to change files for review."""
        may_change = self.permissions is not Permissions.READ_ONLY
        return self.worktree and may_change and self.deliver is not Deliver.NONE

    @property
    def resolves_conflicts(self) -> bool:
        return self.is_agent and self.proposes

    @property
    def has_writing_agent(self) -> bool:
        """Whether it has an agent that may write. `allowed_tools` can let a read-only one."""
        may_write = self.permissions is not Permissions.READ_ONLY or bool(self.allowed_tools)
        return self.is_agent and may_write

    @property
    def may_run_programs(self) -> bool:
        """Whether its runs can do more than edit files, such as commit and push."""
        extras = (self.allowed_tools, self.mcp_config, self.setup, self.verify)
        return self.permissions is Permissions.FULL or any(extras)
