"""What `enable` tells a person. The terminal, the pages and MCP all show these facts."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.cadence.durations import format_duration
from routines_runner.daemon import service
from routines_runner.definition.loading import Definition
from routines_runner.errors import RoutinesError
from routines_runner.models.decisions import End, NeedsApproval
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Reason
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.switch import Switch
from routines_runner.scheduling.overview import Overviews, State, about_unapproved_guidance
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import counted
from routines_runner.views import descriptions, teams, timer_environment
from routines_runner.views.engine_access import tls_trouble
from routines_runner.views.report import Action, Facts, Line, Report, Step

DAEMON = "Daemon"  # the label of a fact that is about the machine, and not about the routine
WARMUP = "Warmup"


class Enabled(Struct, frozen=True, kw_only=True):
    """What switching a routine on has done."""

    definition: Definition
    default_branch: str | None
    switch: Switch
    changed: bool
    newly_allowed: list[str]
    set_aside: str | None  # what became of a personal routine that had its name
    # Of the options that it had the last time, and that were not given now:
    kept: str
    dropped: str
    differs_on_disk: bool
    warmup: Run | None
    released: int  # the runs that had waited since it fired too often

    @property
    def next_times(self) -> list[datetime]:
        after_warmup = replace(self.lifespan, runs_made=self.switch.runs_made + bool(self.warmup))
        return list(islice(after_warmup.due_times(self.switch), 3))

    @property
    def lifespan(self) -> Lifespan:
        return Lifespan.of(self.definition.routine, self.switch)


def disclose(ctx: Context, enabled: Enabled) -> Report[Enabled]:
    state = "is on" if enabled.changed else "was on already"
    headline = f"{enabled.definition.name} {state}: {descriptions.when(enabled.switch.armed)}."
    facts: Facts = {}
    for label, line in _facts(ctx, enabled):
        if line:
            facts.setdefault(label, []).append(line)
    warnings = [str(problem) for problem in enabled.definition.problems]
    return Report(enabled, [headline], facts, warnings)


def _facts(ctx: Context, enabled: Enabled) -> Iterator[tuple[str, Line]]:
    routine = enabled.definition.valid()
    yield "Next", ", ".join(clock.stamps(enabled.next_times))
    yield "End", enabled.lifespan.describe()
    yield from _or_why_not("Missing", timer_environment.missing_variables(routine, ctx.settings))
    for step in about_unapproved_guidance(ctx, enabled.switch):
        yield "Guidance", step
    if not enabled.changed:
        return
    if upstream := enabled.switch.upstream:
        yield "Branch", f"Automatic runs read its file from {upstream}, so push each edit."
    elif not (routine.personal or enabled.switch.loop):  # whose files are on no branch
        yield "Branch", descriptions.what_it_follows(ctx.project, enabled.default_branch)
    yield "Team", " ".join(teams.describe(ctx, routine.name))
    yield from _since_the_last_time(enabled)
    if enabled.differs_on_disk:
        yield "File", f"The file on disk differs. Automatic runs use {enabled.definition.origin}."
    for sentence in descriptions.powers(ctx.project, routine):
        yield "Powers", sentence
    search_path = enabled.switch.search_path
    yield from _or_why_not("TLS", _tls(ctx, routine, search_path))
    yield from _or_why_not("Cost", _cost(ctx, routine, search_path))
    fallback = descriptions.about_fallback(routine, ctx.settings, search_path)
    yield from _or_why_not("Backup", fallback)
    if enabled.warmup:
        yield WARMUP, _warmup(ctx, enabled.warmup)
    if not service.is_installed():
        yield DAEMON, "It stops at a reboot until you run `routines daemon install`."


def _or_why_not(label: str, sentences: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Label the sentences. The routine is on by now, so an unreadable secret must hide no power."""
    try:
        for sentence in sentences:
            yield label, sentence
    except RoutinesError as error:
        yield label, f"This cannot be told, as {error}."


def _tls(ctx: Context, routine: Routine, search_path: str) -> Iterator[str]:
    if trouble := tls_trouble(routine, ctx.settings, search_path):
        yield f"Runs may fail: {trouble}."


def _cost(ctx: Context, routine: Routine, search_path: str) -> Iterator[str]:
    if routine.is_agent or routine.runs_on:
        yield descriptions.who_pays(routine, ctx.settings, search_path)
        yield descriptions.about_the_price(routine, ctx.settings)


def _since_the_last_time(enabled: Enabled) -> Iterator[tuple[str, Line]]:
    name = enabled.definition.name
    yield "Changes", "; ".join(enabled.newly_allowed)
    yield "Personal", enabled.set_aside or ""
    if enabled.kept:
        kept = f"{enabled.kept}, from the last time"
        yield "Kept", Step(kept, "To go by the file alone, run {}", Action.ENABLE, name=name)
    if enabled.dropped:
        yield "Dropped", f"{enabled.dropped}, from the last time. Options last only if repeated."
    if enabled.released:
        waited = f"{counted(enabled.released, 'run')} had waited"
        yield "Queue", Step(waited, "{} drops them", Action.DROP_THE_QUEUE, name=name)


def _warmup(ctx: Context, run: Run) -> Line:
    """Say when the warmup starts, or why it does not."""
    overview = Overviews(ctx).one(run.routine)
    for obstacle in overview.obstacles:
        if isinstance(obstacle, End) and obstacle.reason is Reason.PAUSED:
            return f"No run starts for now. {obstacle.outcome.summary}"
    if overview.state is not State.ON:
        return f"No run starts while it is {overview.state} ({overview.reason})."
    if overview.skip:
        return f"No run starts. {overview.skip.outcome.summary}"
    switch = overview.switch
    if switch and switch.next_due and switch.next_due <= run.due_at:
        return "It is due so soon that its first run takes the warmup's place."
    when = _how_soon((run.due_at - ctx.now).total_seconds())
    if NeedsApproval() in overview.obstacles:
        return f"A real run asks for your approval {when}."
    condition = ", if it finds work" if overview.is_gated else ""
    starts = f"A real run starts {when}{condition}"
    return Step(starts, "see {}", Action.FOLLOW, run.id, run.routine)


def _how_soon(seconds: float) -> str:
    if seconds < 1:
        return "now"
    if 50 < seconds <= 60:  # the usual delay, less the time that `enable` took
        return "in a minute"
    return f"in {format_duration(round(seconds))}"
