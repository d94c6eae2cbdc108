"""What goes into an attempt and what comes out. Both cross processes and upgrades as JSON."""

from collections.abc import Iterable
from datetime import datetime
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.choices import Outage
from routines_runner.models.errands import Block
from routines_runner.models.grant import Digests
from routines_runner.models.outcomes import Outcome, Reason, failed
from routines_runner.models.project import Project
from routines_runner.models.replies import Turn
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.work import Start, Work
from routines_runner.settings import Price, Settings
from routines_runner.system.text import one_line

_LONGEST_WARNING = 1000


class Memory(Struct, frozen=True):
    """What carries over from earlier runs."""

    rejections: tuple[str, ...] = ()
    notes: str | None = None
    last_summary: str | None = None
    commit_range: str | None = None
    commit: str | None = None  # that this run is about
    last_commit: str | None = None  # that the last success was about
    reasons: tuple[str, ...] = ()  # the owner's own, numbered as the rejections are
    turned_down: tuple[str, ...] = ()  # other results than proposals
    turned_down_reasons: tuple[str, ...] = ()  # the owner's own, numbered as those are
    guidance: str | None = None
    questions: tuple[str, ...] = ()  # those that are still open
    thread: tuple[Turn, ...] = ()  # what a reply comes after
    action_keys: tuple[str, ...] = ()  # the open, done and declined ones
    action_reasons: tuple[str, ...] = ()  # the owner's own, for those that were declined
    closed_labels: tuple[str, ...] = ()  # to ask for one of these again does nothing
    cut_off: str | None = None  # how the run ended that left unfinished work, and any last words


class Allowance(Struct, frozen=True):
    """What `daily_budget` lets a run spend if no other run spends anything, in US dollars."""

    today: float
    midnight: datetime
    tomorrow: float


class RunPlan(Struct, frozen=True, kw_only=True):
    run: Run
    project: Project
    routine: Routine
    origin: str  # which copy of the file was read
    settings: Settings
    now: datetime
    search_path: str | None = None  # None keeps the PATH of whoever launches it
    last_success_at: datetime | None = None
    is_loop: bool = False
    pace: tuple[float, float] | None = None
    resume_session: str | None = None
    session_cost: float = 0  # what that session had cost before
    allowance: Allowance | None = None  # None if no `daily_budget` applies
    prices: dict[str, Price] = {}  # those of `settings`, which do not go to a worker
    is_disposable: bool = False  # it leaves no worktree and no cache behind
    session_went_on: bool = False  # to other work, since the turn that a reply is to
    session_moved: bool = False  # it was last in another folder
    lost_session: str | None = None  # one that was to be resumed, and could not be
    start: Start | None = None
    memory: Memory = Memory()
    digests: dict[str, Digests] | None = None  # of all enabled routines, if its agent can write

    def with_fresh_session(self) -> "RunPlan":
        return replace(self, resume_session=None, session_cost=0, lost_session=self.resume_session)

    def carrying_on(self, used: "Usage") -> "RunPlan":
        """Return the plan for another turn in the session that has used that much."""
        cost = used.cost_usd or 0
        run = self.run
        return replace(
            self,
            run=replace(run, cost_usd=(run.cost_usd or 0) + cost, turns=run.turns + used.turns),
            resume_session=used.session_id,
            session_cost=self.session_cost + cost,
        )

    @property
    def has_room_for_a_turn(self) -> bool:
        return all(left is None or left > 0 for left in (self.budget_left, self.turns_left))

    @property
    def has_budget(self) -> bool:
        return bool(self.routine.budget or self.allowance)

    @property
    def budget_left(self) -> float | None:
        if self.routine.budget is None:
            return None
        return self.routine.budget - (self.run.cost_usd or 0)

    @property
    def turns_left(self) -> int | None:
        if self.routine.max_turns is None:
            return None
        return self.routine.max_turns - self.run.turns


class Response(Struct, frozen=True, omit_defaults=True):
    """The tokens of one answer from a model. Its price can depend on their number."""

    model: str
    input: int = 0  # with those that were read from the cache or written to it
    output: int = 0  # with the reasoning
    cache_read: int = 0
    cache_write: int = 0
    rate: Price | None = None  # what config.toml says that its model costs

    @property
    def tokens(self) -> int:
        return self.input + self.output


class Usage(Struct, frozen=True):
    """What an engine reports of itself. None is unknown, which is not zero."""

    cost_usd: float | None = None
    tokens: int | None = None
    turns: int = 0
    model: str | None = None
    session_id: str | None = None
    unpriced: tuple[Response, ...] = ()  # those that `cost_usd` does not cover yet
    estimated: bool = False  # some of `cost_usd` was worked out from tokens
    guess_prices: bool = False  # a model that is not listed is known to be one of Anthropic's

    def after(self, earlier: "Usage") -> "Usage":
        """Return this with what an earlier start of the engine has used in the same attempt."""
        costs = [usage.cost_usd for usage in (earlier, self) if usage.cost_usd is not None]
        tokens = [usage.tokens for usage in (earlier, self) if usage.tokens is not None]
        return Usage(
            cost_usd=sum(costs) if costs else None,
            tokens=sum(tokens) if tokens else None,
            turns=earlier.turns + self.turns,
            model=self.model or earlier.model,
            session_id=self.session_id or earlier.session_id,
            unpriced=earlier.unpriced + self.unpriced,
            estimated=earlier.estimated or self.estimated,
            guess_prices=earlier.guess_prices or self.guess_prices,
        )


class RunResult(Struct, frozen=True, kw_only=True):
    outcome: Outcome
    warnings: tuple[str, ...] = ()  # the runner's remarks; each follows "Warning:"
    exit_code: int | None = None
    answer: str = ""
    usage: Usage = Usage()
    permanent: bool = False  # trying again cannot help
    outage: Outage | None = None
    cap: str | None = None  # the key whose limit it reached: `budget` or `max_turns`
    resets_at: datetime | None = None
    limited_model: str | None = None  # the only model, or family, that a usage limit is on
    work: Work | None = None
    notes: str | None = None
    requests: tuple[Block, ...] = ()  # for actions
    next_wish: str | None = None  # what `Routine-Next` asks for: a wait, or `stop`
    diagnostics: str | None = None
    fails_on_base: bool | None = None  # whether a `verify` that failed does so there too
    slept: bool = False  # it failed, and the machine had slept in the middle of it
    checkout_changes: int = 0  # how many files all of the run's attempts changed there

    def with_warning(self, warning: str | None) -> "RunResult":
        """Add a remark of the runner's, once. It is given with no full stop."""
        if not warning:
            return self
        sentence = as_warning(warning)
        if sentence in self.warnings:
            return self
        return replace(self, warnings=(*self.warnings, sentence))

    def with_warnings(self, warnings: Iterable[str | None]) -> "RunResult":
        return reduce(RunResult.with_warning, warnings, self)


def as_warning(remark: str) -> str:
    """Return a remark of the runner's as it is stored."""
    return one_line(f"{remark}.", _LONGEST_WARNING)


class Stop(Exception):
    """Ends an attempt early, with this result."""

    def __init__(
        self, outcome: Outcome, diagnostics: str | None = None, exit_code: int | None = None
    ) -> None:
        super().__init__(outcome.summary)
        self.result = RunResult(outcome=outcome, diagnostics=diagnostics, exit_code=exit_code)


class CouldNotLook(Stop):
    """`gate` or `for_each` gave no answer, so the run did nothing, though there may be work."""


def setup_failed(message: str) -> Stop:
    return Stop(failed(Reason.SETUP, message))


class PutOff(Exception):
    """Queues a run again whose attempt could not begin. The cause follows "waiting for"."""

    def __init__(self, cause: str, seconds: float = 5) -> None:
        super().__init__(cause)
        self.cause = cause
        self.seconds = seconds


def interrupted(cause: str) -> RunResult:
    return RunResult(outcome=failed(Reason.INTERRUPTED, f"{cause}. It was not run again."))
