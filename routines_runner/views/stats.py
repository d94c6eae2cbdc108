"""Success, cost and reviews, for each routine or for each version of one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import asdict

from routines_runner.definition.loading import load
from routines_runner.definition.sources import Committed
from routines_runner.errors import command
from routines_runner.models.errands import Closure
from routines_runner.models.records import Review
from routines_runner.models.runs import Cost, Run
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.store.feedback import Ratings
from routines_runner.views.lookup import routine_name

_COMMITS_SEARCHED = 100
_REVIEWS = {Closure.DONE: Review.ACCEPTED, Closure.DECLINED: Review.REJECTED}
# Fewer unread answers than this, or newer ones, may only mean that their reader is busy.
_FEWEST_UNREAD = 3
_TIME_TO_READ = timedelta(days=7)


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
    useful: int  # answers that a person has accepted
    not_useful: int
    nobody_reads: bool


def stats(ctx: Context, since: datetime, name: str | None = None) -> list[Stats]:
    if name:
        name = routine_name(ctx, name)
    verdicts = Counter(
        (proposal.routine, proposal.state)
        for proposal in ctx.store.proposals.of_project(ctx.project.id)
        if proposal.updated_at >= since
    )
    verdicts.update(
        (key.routine, _REVIEWS[key.state])
        for key in ctx.store.closed_keys.verdicts(ctx.project.id, since)
    )
    ratings = ctx.store.feedback.ratings(ctx.project.id, since)
    rows = []
    for totals in ctx.store.runs.totals(ctx.project.id, name, since):
        runs = totals.succeeded + totals.failed
        cost = totals.cost_usd
        accepted = verdicts[totals.routine, Review.ACCEPTED]
        row = Stats(
            **asdict(totals),
            **asdict(ratings.get(totals.routine, Ratings())),
            nobody_reads=unread_notice(ctx, totals.routine) is not None,
            runs=runs,
            success_rate=totals.succeeded / runs if runs else None,
            accepted=accepted,
            rejected=verdicts[totals.routine, Review.REJECTED],
            cost_per_accepted_usd=cost / accepted if accepted and cost is not None else None,
        )
        rows.append(row)
    return rows


def total_of(rows: Sequence[Stats]) -> Stats:
    """Return the rows as one."""

    def added(field: str) -> int:
        return sum(getattr(row, field) for row in rows)

    costs = [row.cost_usd for row in rows if row.cost_usd is not None]
    is_partial = any(row.agent_runs and row.cost_usd is None for row in rows)
    return Stats(
        routine="Total",
        runs=added("runs"),
        succeeded=added("succeeded"),
        failed=added("failed"),
        skipped=added("skipped"),
        cancelled=added("cancelled"),
        success_rate=added("succeeded") / added("runs") if added("runs") else None,
        mean_duration_s=None,
        cost_usd=sum(costs) if costs else None,
        cost_estimated=bool(costs) and (is_partial or any(row.cost_estimated for row in rows)),
        accepted=added("accepted"),
        rejected=added("rejected"),
        cost_per_accepted_usd=None,  # much of the cost is of routines that propose nothing
        agent_runs=added("agent_runs"),
        useful=added("useful"),
        not_useful=added("not_useful"),
        nobody_reads=False,
    )


def unread_notice(ctx: Context, name: str) -> str | None:
    """Say so if the routine's answers pile up in the inbox, and go nowhere else."""
    unread = ctx.store.feedback.unread_in_a_row(ctx.project.id, name)
    if unread is None or unread.count < _FEWEST_UNREAD or ctx.now - unread.since < _TIME_TO_READ:
        return None
    notice = f"Nobody has read the last {unread.count:,} answers of {name}"
    notice += f", since {unread.since.astimezone():%b %d}"
    if unread.cost_usd:
        notice += f"; they cost {Cost(unread.cost_usd, unread.cost_estimated)}"
    if ctx.enabled_switch(name):
        return f"{notice}. {command('disable', name)} switches it off."
    return f"{notice}."


class Version(Struct, frozen=True):
    """A row of `stats --by-version`, in the order of its JSON."""

    version: str | None  # the definition's hash, which 0.1.0 did not record
    first_run_at: datetime
    last_run_at: datetime
    runs: int  # those that succeeded or failed
    succeeded: int
    mean_duration_s: float | None
    cost_usd: float | None
    cost_estimated: bool
    success_rate: float
    mean_cost_usd: float | None
    accepted: int
    rejected: int
    current: bool  # the file on disk is this one
    commit: str | None  # the one that changed the file to this
    commit_subject: str | None


def stats_by_version(ctx: Context, name: str, since: datetime) -> list[Version]:
    """Return a row for each version, oldest first. A proposal counts for its last run."""
    name = routine_name(ctx, name)
    verdicts = Counter(
        (run.digest, proposal.state)
        for proposal in ctx.store.proposals.of_project(ctx.project.id)
        if proposal.routine == name and proposal.updated_at >= since
        if (run := ctx.store.runs.get(proposal.run))
    )
    verdicts.update((run.digest, review) for run, review in _verdicts_on_actions(ctx, name, since))
    on_disk = ctx.library.on_disk(name)
    commits = _commits_by_version(ctx, name)
    current = on_disk.routine.digest if on_disk and on_disk.routine else ""
    rows = []
    for totals in ctx.store.past.totals_by_version(ctx.project.id, name, since):
        commit, subject = commits.get(totals.version or "", (None, None))
        row = Version(
            **asdict(totals),
            success_rate=totals.succeeded / totals.runs,
            mean_cost_usd=None if totals.cost_usd is None else totals.cost_usd / totals.runs,
            accepted=verdicts[totals.version, Review.ACCEPTED],
            rejected=verdicts[totals.version, Review.REJECTED],
            current=totals.version == current,
            commit=commit,
            commit_subject=subject,
        )
        rows.append(row)
    return rows


def _verdicts_on_actions(ctx: Context, name: str, since: datetime) -> Iterator[tuple[Run, Review]]:
    """Yield each verdict of a person's on a request, with the run that asked."""
    project = ctx.project.id
    askers = {each.channel: each.run for each in ctx.store.messages.closed_errands(project, name)}
    for key in ctx.store.closed_keys.verdicts(project, since):
        if key.routine == name and (run := ctx.store.runs.get(askers.get(key.label, ""))):
            yield run, _REVIEWS[key.state]


def edited_before(runs: Sequence[Run]) -> list[int]:
    """Return the places of the runs that followed another definition than the run before."""
    known = [(place, run.digest) for place, run in enumerate(runs) if run.digest]
    return [place for (_, old), (place, new) in pairwise(known) if old != new]


def _commits_by_version(ctx: Context, name: str) -> dict[str, tuple[str, str]]:
    """Return the first commit at which the routine had each definition, with its subject."""
    project = ctx.project
    on_disk = ctx.library.on_disk(name)
    if not (project.git_dir and on_disk and ctx.library.disk.routine_files(name)):
        return {}
    files = {on_disk.file, *(place.file for place in on_disk.places.values())}  # with its bases
    paths = (f":(literal){project.prefix}{file}" for file in files)
    query = ("rev-list", "--no-commit-header", "--format=%H %s", f"-{_COMMITS_SEARCHED}")
    found = {}
    for line in git_of(project)(*query, "--branches", "--remotes", "--", *paths).splitlines():
        commit, _, subject = line.partition(" ")
        definition = load(Committed(project, "", commit), name, ctx.settings)
        if definition and definition.routine:
            found[definition.routine.digest] = commit, subject
    return found
