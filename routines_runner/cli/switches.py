"""enable, disable, pause, resume."""

from collections.abc import Iterator
from typing import Annotated

import typer

from routines_runner.cadence.durations import parse_duration
from routines_runner.cli.common import AsJson, Name, invocation, project
from routines_runner.cli.live import LiveView
from routines_runner.cli.output import fail_if, print_fields, print_json, relative, say, warn
from routines_runner.context import Context
from routines_runner.daemon import service
from routines_runner.errors import UsageError, command
from routines_runner.models.runs import Status
from routines_runner.operations import (
    administration,
    descriptions,
    queries,
    run_logs,
    switches,
    teams,
    timer_environment,
)
from routines_runner.operations.json_views import routine_json
from routines_runner.operations.projects import show_in_registry
from routines_runner.reports.overview import describe_pause
from routines_runner.system import clock
from routines_runner.system.text import counted


def enable(
    cli: typer.Context,
    name: Name,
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
    """Switch a routine on. This starts the daemon, and a warmup run in a minute."""
    delay = None if no_warmup else _seconds("--warmup", warmup)
    lag = None if standby is None else _seconds("--standby", standby)
    enabled = switches.enable(
        project(cli), name, frequency=frequency, warmup=delay, pin=pin, standby=lag
    )
    ctx = invocation(cli).refreshed()
    for problem in enabled.definition.problems:
        warn(str(problem))
    if as_json:
        print_json(routine_json(ctx.store, queries.show(ctx, name)))
    else:
        state = "is on" if enabled.changed else "was on already"
        say(f"{enabled.definition.name} {state}: {descriptions.when(enabled.switch.armed)}.")
        print_fields(_report(ctx, enabled))
    if wait and enabled.warmup:
        view = LiveView(ctx, silent=as_json)
        for run in run_logs.follow(ctx, enabled.warmup):
            view.update([run])
        show_in_registry(ctx)
        fail_if(run.status is Status.FAILED)


def disable(cli: typer.Context, name: Name) -> None:
    """Switch a routine off. Its queued runs are cancelled; a running one finishes."""
    dropped = switches.disable(project(cli), name)
    if dropped is None:
        say(f"{name} is off.")
        return
    say(
        f"{name} is now off"
        + (f"; {counted(len(dropped), 'queued run')} cancelled." if dropped else ".")
    )
    last = queries.show(project(cli), name).last_run
    if last and last.status is Status.RUNNING:
        say(f"Run {last.id} is left to finish; {command('cancel', last.id)} stops it.")


def pause(cli: typer.Context) -> None:
    """Stop all automatic runs, in every project, until `resume`."""
    administration.pause(invocation(cli).store)
    invocation(cli).wants_notice = False
    say("Automatic runs are paused until `routines resume`. Running ones finish.")


def resume(cli: typer.Context) -> None:
    """End a pause, and lift the holds on engines and on the machine."""
    store = invocation(cli).store
    paused, holds = administration.resume(store, clock.now())
    lines = [f"The hold on {hold.subject} ({hold.reason}) is lifted." for hold in holds]
    if paused:
        lines.append("The pause is over.")
    say(
        *(lines or ["There was no pause, and no hold on an engine or the machine."]),
        *filter(None, [describe_pause(store)]),
    )


def _seconds(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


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
        drop = f"To go by the file alone, run {command('enable', routine.name)} once more."
        yield "  Kept", f"{' '.join(enabled.kept)}, from the last time. {drop}"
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
        yield "" if number else "  Fallback", sentence
    if run := enabled.warmup:
        follow = command("logs", routine.name, "-f")
        yield "  Warmup", f"A real run starts {relative(run.due_at, ctx.now)}; see {follow}."
    if not service.is_installed():
        yield "  Daemon", "It stops at a reboot until you run `routines daemon install`."
