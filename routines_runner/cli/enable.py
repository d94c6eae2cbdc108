"""enable."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

from routines_runner.cadence.durations import parse_duration
from routines_runner.cli.common import AsJson, Names, invocation, project
from routines_runner.cli.live import LiveView
from routines_runner.cli.output import fail_if, print_fields, print_json, relative, say, warn
from routines_runner.context import Context
from routines_runner.daemon import service
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.operations import (
    choosing,
    descriptions,
    queries,
    run_logs,
    switches,
    teams,
    timer_environment,
)
from routines_runner.operations.json_views import routine_json
from routines_runner.operations.warmup import describe_warmup
from routines_runner.reports.registry import show_in_registry
from routines_runner.system import clock
from routines_runner.system.text import counted


def enable(
    cli: typer.Context,
    names: Names = None,
    every: Annotated[
        bool, typer.Option("--all", help="Each of the project's that has a cadence or trigger.")
    ] = False,
    moved: Annotated[
        bool, typer.Option("--moved", help="Those that were on before the repository moved.")
    ] = False,
    frequency: Annotated[str | None, typer.Option(help="Use this in place of the file's.")] = None,
    warmup: Annotated[str, typer.Option(help="How soon the warmup run starts.")] = "60s",
    no_warmup: Annotated[bool, typer.Option("--no-warmup", help="Have no warmup run.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the warmup run.")] = False,
    pin: Annotated[
        bool, typer.Option("--pin", help="Hold it after any edit, until it is enabled again.")
    ] = False,
    standby: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="If it is shared, run it only if nobody has by then."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Switch routines on. This starts the daemon, and a warmup run of each in a minute."""
    if [bool(names), every, moved].count(True) != 1:
        raise UsageError("name the routines to enable, or give one of --all and --moved")
    if not names and (frequency, standby) != (None, None):
        raise UsageError("--frequency and --standby are for routines that you name")
    switch_on = partial(
        switches.enable,
        frequency=frequency,
        warmup=None if no_warmup or moved else _seconds("--warmup", warmup),
        pin=pin,
        standby=None if standby is None else _seconds("--standby", standby),
        keep_options=not names,
    )
    chosen = _choose(project(cli), names, moved=moved)
    is_single, done, errors = len(names or ()) == 1, list[switches.Enabled](), []
    for name in chosen:
        try:
            enabled = switch_on(invocation(cli).refreshed(), name)
        except RoutinesError as error:
            if is_single:
                raise
            warn(f"{name} was not enabled: {error}")
            errors.append(error.exit_code)
            continue
        for problem in enabled.definition.problems:
            warn(str(problem))
        if not as_json:
            _announce(invocation(cli).refreshed(), enabled, earlier=done)
        done.append(enabled)
    ctx = invocation(cli).refreshed()
    if as_json:
        shown = [routine_json(ctx.store, queries.show(ctx, e.switch.routine)) for e in done]
        print_json(shown[0] if is_single else shown)
    warmups = [_watch(ctx, e.warmup, silent=as_json) for e in done if wait and e.warmup]
    if errors:
        raise typer.Exit(max(errors))
    fail_if(any(run.status is Status.FAILED for run in warmups))


def _seconds(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def _choose(ctx: Context, names: list[str] | None, *, moved: bool) -> list[str]:
    if names:
        return choosing.named_to_enable(ctx, names)
    chosen, left_out = choosing.on_before_the_move(ctx) if moved else choosing.all_to_enable(ctx)
    for name, cause in left_out.items():
        warn(f"{name} is left out: {cause}.")
    if not (chosen or left_out):
        warn(
            "No routine here was switched off by a move of the repository."
            if moved
            else f"There are no routines in {ctx.project.routines}; `routines new NAME` writes one."
        )
    return chosen


def _announce(ctx: Context, enabled: switches.Enabled, earlier: list[switches.Enabled]) -> None:
    state = "is on" if enabled.changed else "was on already"
    say(f"{enabled.definition.name} {state}: {descriptions.when(enabled.switch.armed)}.")
    fields = list(_report(ctx, enabled))
    if enabled.changed and not (any(other.changed for other in earlier) or service.is_installed()):
        fields.append(("  Daemon", "It stops at a reboot until you run `routines daemon install`."))
    print_fields(fields)


def _watch(ctx: Context, warmup: Run, *, silent: bool) -> Run:
    view = LiveView(ctx, silent=silent)
    for run in run_logs.follow(ctx, warmup):
        view.update([run])
    show_in_registry(ctx)
    return run


def _report(ctx: Context, enabled: switches.Enabled) -> Iterator[tuple[str, str]]:
    routine = enabled.definition.valid()
    yield "  Next", ", ".join(clock.stamps(enabled.next_times))
    yield "  End", enabled.lifespan.describe()
    for sentence in timer_environment.missing_variables(routine, ctx.settings):
        yield "  Missing", sentence
    if not enabled.changed:
        return
    yield "  Branch", descriptions.what_it_follows(ctx.project, enabled.default_branch)
    yield "  Team", " ".join(teams.describe(ctx, routine.name))
    yield "  Changes", "; ".join(enabled.newly_allowed)
    if enabled.kept:
        drop = f"To go by the file alone, run {command('enable', routine.name)}."
        yield "  Kept", f"{enabled.kept}, from the last time. {drop}"
    if enabled.dropped:
        yield "  Dropped", f"{enabled.dropped}, from the last time. Options last only if repeated."
    if enabled.released:
        fix = command("cancel", routine.name)
        yield "  Queue", f"{counted(enabled.released, 'run')} had waited; {fix} drops them."
    if enabled.differs_on_disk:
        yield "  File", f"The file on disk differs. Automatic runs use {enabled.definition.origin}."
    for number, sentence in enumerate(descriptions.powers(ctx.project, routine)):
        yield "" if number else "  Powers", sentence
    if routine.is_agent or routine.runs_on:
        yield "  Cost", descriptions.who_pays(routine, ctx.settings, enabled.switch.search_path)
        yield "", descriptions.about_the_price(routine, ctx.settings)
    fallback = descriptions.about_fallback(routine, ctx.settings, enabled.switch.search_path)
    for number, sentence in enumerate(fallback):
        yield "" if number else "  Backup", sentence
    if run := enabled.warmup:
        follow = f"; see {command('logs', routine.name, '-f')}"
        yield (
            "  Warmup",
            describe_warmup(ctx, run, relative(max(run.due_at, ctx.now), ctx.now), follow),
        )
