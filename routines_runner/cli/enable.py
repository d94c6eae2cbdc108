"""enable."""

from functools import partial
from typing import Annotated

import typer

from routines_runner.cadence.durations import parse_duration
from routines_runner.cli.common import AsJson, Names, invocation, project
from routines_runner.cli.live import LiveView
from routines_runner.cli.output import fail_if, print_fields, print_json, say, warn
from routines_runner.daemon import service
from routines_runner.errors import RoutinesError, UsageError, command
from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.operations import disclosure, manual_runs, switches
from routines_runner.operations.consent import UNSEEN, ByName, NotShownError
from routines_runner.store.context import Context
from routines_runner.views import status
from routines_runner.views.json_views import routine_json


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
        consent=ByName() if names else UNSEEN,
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
            if isinstance(error, NotShownError) and not names:
                warn(f"{name} is left out: {error.cause}.")
            else:
                warn(f"{name} was not enabled: {error}")
                errors.append(error.exit_code)
            continue
        for problem in enabled.definition.problems:
            warn(str(problem))
        if as_json and enabled.set_aside:
            warn(enabled.set_aside)
        if not as_json:
            _announce(invocation(cli).refreshed(), enabled, earlier=done)
        done.append(enabled)
    ctx = invocation(cli).refreshed()
    if as_json:
        shown = [routine_json(ctx.store, status.show(ctx, e.switch.routine)) for e in done]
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
        return switches.named_to_enable(ctx, names)
    chosen, left_out = switches.on_before_the_move(ctx) if moved else switches.all_to_enable(ctx)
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
    say(disclosure.headline(enabled))
    follow = f"; see {command('logs', enabled.definition.name, '-f')}"
    fields = [
        ("" if number else f"  {label}", sentence)
        for label, sentences in disclosure.disclose(ctx, enabled, follow).items()
        for number, sentence in enumerate(sentences)
    ]
    if enabled.changed and not (any(other.changed for other in earlier) or service.is_installed()):
        fields.append(("  Daemon", "It stops at a reboot until you run `routines daemon install`."))
    print_fields(fields)


def _watch(ctx: Context, warmup: Run, *, silent: bool) -> Run:
    view = LiveView(ctx, silent=silent)
    for run in manual_runs.follow(ctx, warmup):
        view.update([run])
    return run
