"""What `enable` tells a person. The terminal, the pages and MCP all show these facts."""

from collections.abc import Iterator

from routines_runner.errors import RoutinesError, command
from routines_runner.models.routine import Routine
from routines_runner.operations.switches import Enabled
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.system.text import counted
from routines_runner.views import descriptions, timer_environment
from routines_runner.views.teams import describe
from routines_runner.views.warmup import describe_warmup

Facts = dict[str, list[str]]  # the sentences under each label


def headline(enabled: Enabled) -> str:
    state = "is on" if enabled.changed else "was on already"
    return f"{enabled.definition.name} {state}: {descriptions.when(enabled.switch.armed)}."


def disclose(ctx: Context, enabled: Enabled, how_to_follow: str = "") -> Facts:
    """Return the facts in order. `how_to_follow` ends the sentence about a warmup that will run."""
    facts: Facts = {}
    for label, sentence in _facts(ctx, enabled, how_to_follow):
        if sentence:
            facts.setdefault(label, []).append(sentence)
    return facts


def _facts(ctx: Context, enabled: Enabled, how_to_follow: str) -> Iterator[tuple[str, str]]:
    routine = enabled.definition.valid()
    yield "Next", ", ".join(clock.stamps(enabled.next_times))
    yield "End", enabled.lifespan.describe()
    yield from _or_why_not("Missing", timer_environment.missing_variables(routine, ctx.settings))
    if not enabled.changed:
        return
    if not (routine.personal or enabled.switch.loop):  # whose files are on no branch
        yield "Branch", descriptions.what_it_follows(ctx.project, enabled.default_branch)
    yield "Team", " ".join(describe(ctx, routine.name))
    yield from _since_the_last_time(enabled)
    if enabled.differs_on_disk:
        yield "File", f"The file on disk differs. Automatic runs use {enabled.definition.origin}."
    for sentence in descriptions.powers(ctx.project, routine):
        yield "Powers", sentence
    search_path = enabled.switch.search_path
    yield from _or_why_not("Cost", _cost(ctx, routine, search_path))
    yield from _or_why_not(
        "Backup", descriptions.about_fallback(routine, ctx.settings, search_path)
    )
    if enabled.warmup:
        yield "Warmup", describe_warmup(ctx, enabled.warmup, how_to_follow)


def _or_why_not(label: str, sentences: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Label the sentences. The routine is on by now, so an unreadable secret must hide no power."""
    try:
        for sentence in sentences:
            yield label, sentence
    except RoutinesError as error:
        yield label, f"This cannot be told, as {error}."


def _cost(ctx: Context, routine: Routine, search_path: str) -> Iterator[str]:
    if routine.is_agent or routine.runs_on:
        yield descriptions.who_pays(routine, ctx.settings, search_path)
        yield descriptions.about_the_price(routine, ctx.settings)


def _since_the_last_time(enabled: Enabled) -> Iterator[tuple[str, str]]:
    name = enabled.definition.name
    yield "Changes", "; ".join(enabled.newly_allowed)
    yield "Personal", enabled.set_aside or ""
    if enabled.kept:
        drop = f"To go by the file alone, run {command('enable', name)}."
        yield "Kept", f"{enabled.kept}, from the last time. {drop}"
    if enabled.dropped:
        yield "Dropped", f"{enabled.dropped}, from the last time. Options last only if repeated."
    if enabled.released:
        fix = command("cancel", name)
        yield "Queue", f"{counted(enabled.released, 'run')} had waited; {fix} drops them."
