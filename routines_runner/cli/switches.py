"""The `enable`, `disable`, `pause` and `resume` commands, which control automatic runs."""

from typing import Annotated

import typer
from msgspec.structs import replace

from routines_runner.cadence.durations import parse_duration
from routines_runner.cli.common import AsJson, Names, invocation, project
from routines_runner.cli.live import LiveView
from routines_runner.cli.output import fail_if, present, print_json, say, warn
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.operations import administration, manual_runs, switches
from routines_runner.operations.authority import UNSEEN, ByName, NotShownError
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views import status
from routines_runner.views.disclosure import DAEMON, WARMUP, Enabled
from routines_runner.views.json_views import routine_json
from routines_runner.views.report import Report, Step
from routines_runner.views.runs import coming_warmup, in_place_of
from routines_runner.views.switches import Options


def enable(
    cli: typer.Context,
    names: Names = None,
    every: Annotated[
        bool, typer.Option("--all", help="Each of the project's that has a cadence or trigger.")
    ] = False,
    moved: Annotated[
        bool, typer.Option("--moved", help="Those that were on before the repository moved.")
    ] = False,
    frequency: Annotated[
        str | None, typer.Option(metavar="CADENCE", help="Use this in place of the file's.")
    ] = None,
    warmup: Annotated[
        str, typer.Option(metavar="TIME", help="How soon the warmup run starts.")
    ] = "60s",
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
    consent = ByName() if names else UNSEEN
    asked = switches.EnableOptions(
        Options(frequency, pin, None if standby is None else _seconds("--standby", standby)),
        warmup=None if no_warmup or moved else _seconds("--warmup", warmup),
        keep_last=not names,
    )
    is_single = len(names or ()) == 1
    done: list[Enabled] = []
    exit_code = 0
    for name in _choose(project(cli), names, moved=moved):
        try:
            report = switches.enable(invocation(cli).refreshed(), name, consent, asked)
        except RoutinesError as error:
            if is_single:
                raise
            exit_code = max(exit_code, _explain_refusal(name, error, was_named=bool(names)))
        else:
            _announce(report, earlier=done, as_json=as_json, waits=wait)
            done.append(report.result)
    ctx = invocation(cli).refreshed()
    if as_json:
        shown = [routine_json(ctx, status.show(ctx, each.switch.routine)) for each in done]
        print_json(shown[0] if is_single else shown)
    warmups = [_follow_warmup(ctx, each, silent=as_json) for each in done if wait]
    if exit_code:
        raise typer.Exit(exit_code)
    fail_if(any(run and run.status is Status.FAILED for run in warmups))


def disable(
    cli: typer.Context,
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Every routine of this project.")] = False,
) -> None:
    """Switch routines off. Their queued runs are cancelled; a running one finishes."""
    if bool(names) == every:
        raise UsageError("name the routines to disable, or give --all")
    ctx = project(cli)
    chosen = switches.named_to_disable(ctx, names) if names else switches.all_to_disable(ctx)
    for name in chosen:
        present(switches.disable(ctx, name))
    if not chosen:
        say(f"No routine is on in {ctx.project.path}.")


def pause(cli: typer.Context) -> None:
    """Stop all automatic runs, in every project, until `resume`."""
    invocation(cli).wants_notice = False
    present(administration.pause(invocation(cli).store))


def resume(cli: typer.Context) -> None:
    """End a pause, and lift the holds on engines and on the machine."""
    present(administration.resume(invocation(cli).store, clock.now()))


def _seconds(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def _choose(ctx: Context, names: list[str] | None, *, moved: bool) -> list[str]:
    if names:
        return switches.named_to_enable(ctx, names)
    if moved:
        chosen = switches.on_before_the_move(ctx)
        if_none = "No routine here was switched off by a move of the repository."
    else:
        chosen = switches.all_to_enable(ctx)
        folder = ctx.project.routines
        if_none = f"There are no routines in {folder}; `routines new NAME` writes one."
    for name, cause in chosen.left_out.items():
        warn(f"{name} is left out: {cause}.")
    if not (chosen.names or chosen.left_out):
        warn(if_none)
    return chosen.names


def _explain_refusal(name: str, error: RoutinesError, *, was_named: bool) -> int:
    """Say why one of several routines was not enabled, and return the exit code for that."""
    if isinstance(error, NotShownError) and not was_named:
        warn(f"{name} is left out: {error.cause}.")
        return 0
    warn(f"{name} was not enabled: {error}")
    return error.exit_code


def _announce(
    report: Report[Enabled], earlier: list[Enabled], *, as_json: bool, waits: bool
) -> None:
    if as_json:
        warn(*report.warnings)
        if report.result.set_aside:
            warn(report.result.set_aside)
        return
    facts = dict(report.facts)
    if any(other.changed for other in earlier):  # whose report has told of the daemon
        facts.pop(DAEMON, None)
    match facts.get(WARMUP):
        case [Step(situation)] if waits:  # so it needs no word on how to follow it
            facts[WARMUP] = [f"{situation}."]
    present(replace(report, facts=facts))


def _follow_warmup(ctx: Context, enabled: Enabled, *, silent: bool) -> Run | None:
    """Show the warmup of this `enable`, or else one that an earlier has left to come."""
    name = enabled.switch.routine
    warmup = enabled.warmup or coming_warmup(ctx, name)
    if warmup is None:
        warn(f"{name} has no warmup to wait for; {command('trigger', name)} runs it now.")
        return None
    return _follow(ctx, warmup, silent=silent)


def _follow(ctx: Context, warmup: Run, *, silent: bool) -> Run:
    """Show the run until it is over, and then the scheduled one if that took its place."""
    view = LiveView(ctx, silent=silent)
    for run in manual_runs.follow(ctx, warmup):
        view.update([run])
    if successor := in_place_of(ctx, run):
        return _follow(ctx, successor, silent=silent)
    return run
