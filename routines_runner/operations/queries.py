"""Read routines, their next times, their history and their statistics."""

from collections import Counter
from datetime import datetime
from itertools import islice

from msgspec import Struct
from msgspec.structs import asdict

from routines_runner.cadence.model import Cadence
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.records import Review
from routines_runner.models.runs import Run
from routines_runner.operations.projects import routine_name
from routines_runner.proposals import reviews
from routines_runner.repo.project import absence
from routines_runner.reports.overview import Overview, Overviews
from routines_runner.store.context import Context


class Stats(Struct, frozen=True):
    """A row of `stats`, in the order of its JSON."""

    routine: str
    runs: int  # those that succeeded or failed
    succeeded: int
    failed: int
    skipped: int
    cancelled: int
    success_rate: float | None
    mean_duration_s: float | None
    cost_usd: float | None
    cost_estimated: bool
    accepted: int
    rejected: int
    cost_per_accepted_usd: float | None
    agent_runs: int  # the others, such as a command's, have no cost


def list_routines(ctx: Context) -> list[Overview]:
    """With every personal routine that the project could enable."""
    return Overviews(ctx).all(ctx.library.written_names())


def show(ctx: Context, name: str) -> Overview:
    return Overviews(ctx).one(routine_name(ctx, name))


def history(ctx: Context, name: str | None, limit: int) -> list[Run]:
    return ctx.store.runs.history(ctx.project.id, name and routine_name(ctx, name), limit)


def cadence_of(ctx: Context, name: str) -> Cadence:
    """The one that is armed, or else the one that `enable` would arm now."""
    name = routine_name(ctx, name)
    if switch := ctx.enabled_switch(name):
        return switch.armed.cadence
    return ctx.library.require(name).valid().triggers.cadence


def next_times(ctx: Context, name: str, count: int, after: datetime | None) -> list[datetime]:
    name, start = routine_name(ctx, name), after or ctx.now.replace(microsecond=0)
    cadence, switch = cadence_of(ctx, name), ctx.enabled_switch(name)
    definition = ctx.library.automatic(name) if switch else ctx.library.on_disk(name)
    lifespan = Lifespan.of(definition.routine if definition else None, switch)
    if switch is None:
        cadence = cadence.started(start, ctx.project.seed_for(name))
    elif cadence.pace and after is None:  # each run picks the one after it
        return list(lifespan.due_times(switch))
    return list(islice(lifespan.cut(cadence.times(start)), 1 if cadence.pace else count))


def stats(ctx: Context, since: datetime, name: str | None = None) -> list[Stats]:
    name = name and routine_name(ctx, name)
    if not absence(ctx.project):
        reviews.pending_proposals(ctx)  # which notices what was merged by hand
    verdicts = Counter(
        (proposal.routine, proposal.state)
        for proposal in ctx.store.proposals.of_project(ctx.project.id)
        if proposal.updated_at >= since
    )
    rows = []
    for totals in ctx.store.runs.totals(ctx.project.id, name, since):
        runs, cost = totals.succeeded + totals.failed, totals.cost_usd
        accepted = verdicts[totals.routine, Review.ACCEPTED]
        row = Stats(
            **asdict(totals),
            runs=runs,
            success_rate=totals.succeeded / runs if runs else None,
            accepted=accepted,
            rejected=verdicts[totals.routine, Review.REJECTED],
            cost_per_accepted_usd=cost / accepted if accepted and cost is not None else None,
        )
        rows.append(row)
    return rows
