"""Routines as they stand, and their next times."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from msgspec import Struct

from routines_runner.cadence.model import Cadence
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.models.switch import OffReason
from routines_runner.proposals.branch import pending_proposals
from routines_runner.scheduling.overview import Overview, Overviews
from routines_runner.store.context import Context
from routines_runner.views.attention import Need, need_of, urgency
from routines_runner.views.lookup import routine_name
from routines_runner.views.times import relative

_NOT_IN_THE_STATE = (Need.LACKING, Need.APPROVAL, Need.ANSWER, Need.DRIFT)


class Listed(Struct, frozen=True):
    """A routine in a list."""

    ctx: Context
    overview: Overview
    has_proposal: bool

    @property
    def urgency(self) -> tuple[int, bool, bool]:
        """A key that sorts what is stuck first, then what awaits a review, then what has failed."""
        last = self.overview.last_run
        has_failed = self.overview.enabled and last and last.as_shown.status is Status.FAILED
        return urgency(self.overview), not self.has_proposal, not has_failed

    @property
    def state_and_needs(self) -> str:
        words = [state_of(self.overview)]
        need = need_of(self.overview)
        if need and need in _NOT_IN_THE_STATE:
            words.append(need)
        if self.has_proposal:
            words.append("has a proposal")
        return ", ".join(words)

    @property
    def named_problems(self) -> list[str]:
        """Its problems, each after its name, unless one starts with its file."""
        overview = self.overview
        return [
            problem if problem.startswith(f"{overview.file}:") else f"{overview.name}: {problem}"
            for problem in overview.problems
        ]


def listing(projects: Sequence[Context], *, with_unused_personal: bool) -> list[Listed]:
    found = []
    for ctx in projects:
        proposed = {proposal.routine for proposal in pending_proposals(ctx)}
        overviews = list_routines(ctx) if with_unused_personal else Overviews(ctx).all()
        found += [Listed(ctx, overview, overview.name in proposed) for overview in overviews]
    return found


def list_routines(ctx: Context) -> list[Overview]:
    """Return the project's routines, and every personal one that it could enable."""
    return Overviews(ctx).all(ctx.library.written_names())


def state_of(overview: Overview) -> str:
    """Return words such as "held (changed)"."""
    if overview.reason in (None, OffReason.DISABLED, overview.state):
        return overview.state
    return f"{overview.state} ({overview.reason})"


def has_a_broken_base(ctx: Context, overview: Overview) -> bool:
    """Whether all its errors are in the files that it extends."""
    if overview.routine:
        return False
    library = ctx.library
    name = overview.name
    definition = library.automatic(name) if overview.enabled else library.on_disk(name)
    if definition is None:
        return False
    files = {error.file for error in definition.errors}
    return bool(files) and definition.file not in files


def last_outcome(run: Run | None, now: datetime) -> str:
    """Return words such as "succeeded 3h ago", with the teammate who took it."""
    if run is None:
        return "never"
    words = outcome_and_age(run.as_shown, now)
    return f"{words} ({run.member})" if run.member else words


def outcome_and_age(run: Run, now: datetime) -> str:
    if not run.ended:
        return run.verdict
    return f"{run.verdict} {relative(run.finished_at or run.at, now)}"


def next_local_times(
    ctx: Context, name: str, count: int, after: datetime | None = None
) -> list[datetime]:
    """Return a routine's next times, in the zone of its cadence."""
    zone = ZoneInfo(cadence_of(ctx, name).zone)
    return [time.astimezone(zone) for time in next_times(ctx, name, count, after)]


def show(ctx: Context, name: str) -> Overview:
    return Overviews(ctx).one(routine_name(ctx, name))


def cadence_of(ctx: Context, name: str) -> Cadence:
    """Return the cadence that is armed, or else the one that `enable` would arm now."""
    name = routine_name(ctx, name)
    if switch := ctx.enabled_switch(name):
        return switch.armed.cadence
    return ctx.library.require(name).valid().triggers.cadence


def next_times(ctx: Context, name: str, count: int, after: datetime | None) -> list[datetime]:
    name = routine_name(ctx, name)
    start = after or ctx.now.replace(microsecond=0)
    cadence = cadence_of(ctx, name)
    switch = ctx.enabled_switch(name)
    routine = ctx.library.automatic_routine(name) if switch else ctx.library.routine_on_disk(name)
    lifespan = Lifespan.of(routine, switch)
    if switch is None:
        cadence = cadence.started(start, ctx.project.seed_for(name))
    elif cadence.pace and after is None:  # each run picks the one after it
        return list(lifespan.due_times(switch))
    return list(islice(lifespan.cut(cadence.times(start)), 1 if cadence.pace else count))
