"""A run: one firing of a routine."""

import os
from datetime import datetime, timedelta

from msgspec import Struct, field, structs

from routines_runner.models.choices import Choice, Unavailable
from routines_runner.models.grant import Grant
from routines_runner.models.outcomes import BLAMELESS, Outcome, Reason, Status, warning_lines
from routines_runner.models.replies import Reply, Speaker
from routines_runner.models.trial import Original, Trial
from routines_runner.models.triggers import TRAITS, Trigger, TriggerTraits
from routines_runner.models.work import Work
from routines_runner.system.text import counted, dollars

LONGEST_TEXT = 65_536  # of a payload or an input, in characters


class Item(Struct, frozen=True):
    """One line of a `for_each` command's output, or what an event from GitHub is about."""

    id: str  # it is shown, and names a branch, so it has no credential in it
    text: str
    real_id: str | None = None  # as it was printed, if part of `id` is hidden


class Question(Struct, frozen=True):
    """What a run asks. Two runs that ask in the same words about the same item ask one question."""

    item: str
    words: str  # the agent's own, to which the runner adds nothing


class PreviousAttempt(Struct, frozen=True):
    """What the next attempt needs to know of the last."""

    outcome: Outcome
    output: str = ""
    work: Work | None = None  # to carry on from
    fails_on_base: bool | None = None  # whether a `verify` that failed does so there too


class Elsewhere(Struct, frozen=True):
    """A run that another member of the team took."""

    run: str
    member: str
    outcome: Outcome
    started_at: datetime
    seen_commit: str | None = None


class Request(Struct, frozen=True, omit_defaults=True):
    """What a run was asked to do, beyond what its routine says."""

    inputs: dict[str, str] = {}
    payload: str | None = None  # untrusted text from whatever fired it
    start_commit: str | None = None
    start_ref: str | None = None  # a ref on the remote to fetch that commit from
    start_base: tuple[str, str] | None = None  # the base that it was made on, and its commit
    checkout: str | None = None  # the linked worktree in which a person asked for it
    depth: int = 0  # how many runs led to this one
    screened: bool = False  # it has passed its gate and has its item
    force: bool = False
    gate_output: str | None = None
    gate_failed: bool = False  # it could not tell, so an empty output does not mean no work
    cuts: tuple[str, ...] = ()  # what those texts lack, in words for the run and its owner
    gate_commit: str | None = None  # what `gate` and `for_each` were asked about
    item: Item | None = None
    previous: PreviousAttempt | None = field(default=None, name="setback")  # its stored name
    unavailable: tuple[Unavailable, ...] = ()
    approved: bool = False
    note: str | None = None  # what the owner said when approving it
    hidden_secrets: tuple[str, ...] = ()  # those that 0.2.0 left in its texts by name
    reply: Reply | None = None
    trial: Trial | None = None  # the options of a try, which its trigger tells from other runs
    only_time: bool = False  # of a `once` cadence, so it waits where another would be skipped
    commit: str | None = None  # a branch's new tip, if that fired it
    put_off: str | None = None  # why it could not begin; it follows "waiting for"
    handed_back: bool = False  # its last attempt could not look for work, so a teammate may
    slept: bool = False  # its last attempt failed after the machine had slept in it
    # A run for later has no switch, so it carries what one would hold.
    search_path: str | None = None
    allowed: Grant | None = None

    @property
    def cause(self) -> str:
        """The text that it came with: a reply's, or that of whatever fired it."""
        return self.reply.text if self.reply else self.payload or ""

    @property
    def news(self) -> tuple[str, ...]:
        """What it answers on a pull request, which every member of a team sees alike."""
        return self.reply.news if self.reply else ()

    @property
    def work_to_resume(self) -> Work | None:
        """What the previous attempt left for this one to carry on from."""
        work = self.previous.work if self.previous else None
        if work and work.unmerged:  # its commit would pass for the finished merge
            return None
        return work


class Cost(Struct, frozen=True):
    """An amount to show. An estimate reads as ~$0.25, and so does a sum with one in it."""

    usd: float | None
    estimated: bool = False

    def __str__(self) -> str:
        return f"~{dollars(self.usd)}" if self.estimated else dollars(self.usd)

    def in_full(self) -> str:
        return f"{self} (estimated from tokens)" if self.estimated else str(self)


def new_run_id() -> str:
    return os.urandom(5).hex()


class Run(Struct, frozen=True, kw_only=True):
    id: str = field(default_factory=new_run_id)
    project: str
    routine: str
    trigger: Trigger
    occurrence: str
    status: Status = Status.QUEUED
    reason: Reason | None = None
    summary: str = ""  # the agent's own, or the cause of a failure; 0.2.0 put warnings in it too
    warnings: tuple[str, ...] = ()  # the runner's remarks on its last attempt
    due_at: datetime
    due_count: int = 1  # a `missed` row stands for several due times
    not_before: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    attempts: int = 0
    retries_used: int = 0
    engine: str = ""
    wanted_model: str | None = None
    choices: tuple[Choice, ...] = ()  # for those two, if there is more than one
    fallback: str | None = None  # says so, if it did not get the first
    secrets: tuple[str, ...] = ()  # their names
    own_logins: tuple[str, ...] = ()  # the engines that its `env` or project gives another account
    concurrency: int = 1
    runs_on: str | None = None
    worker: str | None = None
    caller: str | None = None  # names the lock of the process that starts this manual run
    cancelling: bool = False
    unread: bool = False
    asking: bool = False  # its question is neither answered nor dismissed
    thread: str | None = None  # of a reply: the id of the run that the conversation began with
    worktree: str | None = None  # the name of its folder
    exit_code: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False  # some of it was worked out from tokens
    tokens: int | None = None
    turns: int = 0
    model: str | None = None
    session_id: str | None = None
    digest: str | None = None  # of the definition that it followed
    seen_commit: str | None = None  # the tip of its base, or of the checkout that it ran in
    base_commit: str | None = None
    commit: str | None = None
    hands_on: bool = False  # it was cut off, and its changes await the next run
    made_progress: bool = False  # it was cut off, but added to the changes that it was handed
    checkout_changes: int = 0  # how many of the checkout's files it changed
    log: str | None = None
    elsewhere: Elsewhere | None = None  # the teammate's run that this skip stands for
    request: Request = Request()
    diagnostics: str | None = None
    answer: str = ""

    @property
    def traits(self) -> TriggerTraits:
        return TRAITS[self.trigger]

    @property
    def is_try(self) -> bool:
        """Whether it is a try or a replay, which the routine's history leaves out."""
        return self.trigger is Trigger.TRY

    @property
    def trial(self) -> Trial:
        """What a try is asked to do. No other run has that."""
        assert self.request.trial
        return self.request.trial

    @property
    def ended(self) -> bool:
        return self.status not in (Status.QUEUED, Status.WAITING, Status.RUNNING)

    @property
    def succeeded(self) -> bool:
        return self.status is Status.SUCCEEDED

    @property
    def has_a_result(self) -> bool:
        """Whether it succeeded or failed, unlike one that was skipped, cancelled or is to come."""
        return self.status in (Status.SUCCEEDED, Status.FAILED)

    @property
    def was_dropped(self) -> bool:
        """Whether it was owed, and something kept it from starting. A reply then does its job."""
        is_undone = self.status in (Status.SKIPPED, Status.FAILED) and not self.started_at
        return self.traits.is_owed and is_undone and self.reason is not Reason.ELSEWHERE

    @property
    def takes_a_reply(self) -> bool:
        return bool(self.as_it_ran.started_at) or self.was_dropped

    @property
    def is_to_blame(self) -> bool:
        """Whether it failed through a fault of its own."""
        is_excused = self.reason in BLAMELESS or self.request.slept
        return self.status is Status.FAILED and not is_excused

    @property
    def at(self) -> datetime:
        """Its place in the history: when it started, or else was due or was called off."""
        if self.started_at:
            return self.started_at
        if self.status is Status.CANCELLED and self.finished_at:
            return min(self.due_at, self.finished_at)
        return self.due_at

    @property
    def duration(self) -> float | None:
        if self.started_at and self.finished_at:
            return max((self.finished_at - self.started_at).total_seconds(), 0)
        return None

    def was_under_way(self, moment: datetime, margin: timedelta = timedelta()) -> bool:
        """Whether the moment lies between its start and its end, each moved out by the margin."""
        if self.started_at is None or moment < self.started_at - margin:
            return False
        return self.finished_at is None or moment <= self.finished_at + margin

    @property
    def is_agent(self) -> bool:
        return self.engine not in ("", "command")

    @property
    def is_command(self) -> bool:
        """Whether it is a shell command's. One that never got an engine is no agent's either."""
        return self.engine == "command"

    @property
    def has_a_cost(self) -> bool:
        """Whether it has cost something, even an unknown amount, as an agent that ran has."""
        if self.cost_usd is not None:
            return True
        has_run = self.ended and self.attempts > 0 and self.started_at is not None
        return self.is_agent and has_run

    @property
    def cost(self) -> Cost:
        return Cost(self.cost_usd, self.cost_estimated)

    @property
    def verdict(self) -> str:
        return f"{self.status} ({self.reason})" if self.reason else str(self.status)

    @property
    def summary_and_warnings(self) -> str:
        """The summary, and each warning on a line of its own."""
        return "\n".join([self.summary, *warning_lines(self.warnings)])

    @property
    def fallback_warning(self) -> str | None:
        """`fallback`, in the form that `RunResult.with_warning` takes."""
        if self.fallback is None:
            return None
        return self.fallback[0].lower() + self.fallback[1:].removesuffix(".")

    @property
    def has_changes(self) -> bool:
        return bool(self.commit or self.checkout_changes)

    @property
    def in_the_checkout(self) -> str | None:
        """Such as "2 files changed in the checkout", if any did."""
        if not self.checkout_changes:
            return None
        return f"{counted(self.checkout_changes, 'file')} changed in the checkout"

    @property
    def choice(self) -> Choice:
        return Choice(self.engine, self.wanted_model)

    @property
    def covered_commit(self) -> str | None:
        """The last commit that it has dealt with. One after its gate is left for the next run."""
        # `base_commit` is all that 0.1.0 recorded.
        return self.request.gate_commit or self.seen_commit or self.base_commit

    @property
    def item_id(self) -> str:
        return self.request.item.id if self.request.item else ""

    @property
    def like(self) -> Original | None:
        """The run that it replays."""
        return self.trial.like if self.is_try else None

    @property
    def occasion(self) -> "Original | Run":
        """The run whose trigger and due time its steps are told: a replay's original, or itself."""
        return self.like or self

    @property
    def thread_id(self) -> str:
        return self.thread or self.id

    @property
    def speaker(self) -> Speaker | None:
        """Whose reply started it."""
        if self.request.reply:
            return self.request.reply.speaker
        # Of a teammate's reply only its trigger is known here.
        if self.thread and self.traits.automatic:
            return Speaker.PULL_REQUEST
        return None

    @property
    def question(self) -> Question | None:
        """What it asked, if it did."""
        run = self.as_it_ran
        if run.reason is not Reason.QUESTION:
            return None
        return Question(run.item_id, run.summary)

    @property
    def as_it_ran(self) -> "Run":
        """The run itself or, for a skip, what is known here of the teammate's run."""
        other = self.elsewhere
        if other is None:
            return self
        return structs.replace(
            self,
            status=other.outcome.status,
            reason=other.outcome.reason,
            summary=other.outcome.summary,
            started_at=other.started_at,
            seen_commit=other.seen_commit,
        )

    @property
    def as_shown(self) -> "Run":
        """The run as every view shows it: a teammate's has its real outcome, and says whose it is.

        What can be done to a run goes by the stored one.
        """
        run = self.as_it_ran
        if self.member is None:
            return run
        summary = f"{self.member} took it. {run.summary}".strip()
        return structs.replace(run, summary=summary, finished_at=None)  # which is not known here

    @property
    def member(self) -> str | None:
        """The teammate who took it."""
        return self.elsewhere.member if self.elsewhere else None

    def answers(self, earlier: "Run") -> bool:
        """Whether this run counts as the answer to an earlier turn of its thread.

        A follow-up on a pull request answers only other follow-ups. The rest await the owner.
        """
        if self.speaker is Speaker.PULL_REQUEST:
            return earlier.speaker is Speaker.PULL_REQUEST
        return True

    @property
    def mark(self) -> int:
        """The number that every process of the current attempt carries."""
        return int(self.id, 16) << 16 | self.attempts & 0xFFFF
