"""Enable and disable routines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.actions.trigger import note_targets
from routines_runner.cadence.model import Cadence
from routines_runner.cadence.parse import parse_frequency
from routines_runner.daemon import control
from routines_runner.daemon.trigger_poller import pollers_of
from routines_runner.debts.paying import pay_now
from routines_runner.definition.grants import completed, grant_for, with_defaults
from routines_runner.definition.loading import Definition
from routines_runner.definition.sources import folded
from routines_runner.definition.validation import cadence_objection
from routines_runner.errors import UsageError, command
from routines_runner.models.lifespan import Lifespan
from routines_runner.models.outcomes import Status
from routines_runner.models.routine import Routine, Triggers
from routines_runner.models.runs import Run
from routines_runner.models.steps import UsageStepError
from routines_runner.models.switch import Loop, OffReason, Switch
from routines_runner.operations import alerts, projects
from routines_runner.operations.authority import UNSEEN, Consent, require_a_person, require_consent
from routines_runner.operations.projects import registered
from routines_runner.operations.renaming import namesakes
from routines_runner.repo.default_branch import ask_the_remote, default_branch
from routines_runner.scheduling import breaker, lifespan
from routines_runner.scheduling.end import switch_off
from routines_runner.scheduling.queue import place_again
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.environment import lasting_path
from routines_runner.system.text import counted
from routines_runner.team import membership, team_of_routine
from routines_runner.team.membership import definition_to_enable
from routines_runner.triggers.schedule import queue_warmup
from routines_runner.views import checks, disclosure
from routines_runner.views.disclosure import Enabled
from routines_runner.views.lookup import require_file, routine_name
from routines_runner.views.readiness import Readiness
from routines_runner.views.report import Action, Line, Report, Step
from routines_runner.views.switches import Options, growth, has_nothing_to_enable, last_options

WARMUP_SECONDS = 60.0


class EnableOptions(Struct, frozen=True):
    """What a person asks of `enable`."""

    stored: Options = Options()  # those that stay with the switch
    warmup: float | None = WARMUP_SECONDS  # how soon the warmup run starts, if there is one
    keep_last: bool = False  # for each stored one that is not given now


_USUAL = EnableOptions()


def enable(
    ctx: Context, name: str, consent: Consent = UNSEEN, asked: EnableOptions = _USUAL
) -> Report[Enabled]:
    """Switch a routine on, and say what it may now do."""
    enabled = switch_on(ctx, name, consent, asked)
    ctx = registered(ctx).at(clock.now())
    report = disclosure.disclose(ctx, enabled)
    if about_alerts := alerts.try_desktop_once(ctx.store, ctx.settings, ctx.now):
        report = replace(report, facts={**report.facts, "Alerts": [*about_alerts]})
    return replace(report, warnings=[*report.warnings, *pay_now(ctx, enabled.switch.routine)])


def switch_on(
    ctx: Context, name: str, consent: Consent = UNSEEN, asked: EnableOptions = _USUAL
) -> Enabled:
    """Switch a routine on, if the consent covers what its file now says."""
    require_a_person(ctx.store, "enable a routine")
    if not daemon_ipc.daemon_runs():  # which has checked it
        ctx.store.database.check_integrity()
    if ctx.project.git_dir:
        ask_the_remote(ctx.project)
    definition = _definition_to_arm(ctx, name)
    routine = definition.valid()
    loop = _loop_to_resume(ctx, routine.name)
    if fault := checks.chain_fault_when_armed(ctx, routine):
        raise UsageError(f"{definition.file}: {fault}")
    options = asked.stored
    omitted = last_options(ctx, routine).without(options)
    if asked.keep_last:
        options = options.completed_by(omitted)
    membership.check_options(routine, options.frequency, options.standby)
    triggers = _triggers_to_arm(ctx, routine, options.frequency)
    lifespan.refuse_if_past(routine, triggers, ctx.now)
    ctx = registered(ctx)
    require_consent(ctx, routine, consent)
    default = default_branch(ctx.project) if ctx.project.git_dir else None  # which records it
    earlier = ctx.switch(routine.name)
    held_back = []
    if earlier and earlier.runaway:
        held_back = ctx.store.runs.unfinished(ctx.project.id, routine.name)
    set_aside = namesakes.make_way(ctx, routine)
    namesakes.note_use(ctx, routine)
    control.start()
    ctx = ctx.at(clock.now())  # the daemon's start took a moment, which is no part of a cadence
    switch, changed = arm(
        ctx, routine, triggers, pin=options.pin, loop=loop, standby=options.standby or 0
    )
    cadence = triggers.cadence
    warmup = None
    if changed and asked.warmup is not None and not (loop or cadence.once or cadence.on_demand):
        warmup = queue_warmup(ctx, routine.name, asked.warmup)
    on_disk = ctx.library.on_disk(name)
    return Enabled(
        definition=definition,
        default_branch=switch.upstream or (default.name if default else None),
        switch=switch,
        changed=changed,
        newly_allowed=list(_differences(earlier, switch, routine)) if earlier else [],
        set_aside=set_aside,
        kept=str(omitted) if asked.keep_last else "",
        dropped="" if asked.keep_last else str(omitted),
        differs_on_disk=on_disk is None or on_disk.routine != routine,
        warmup=warmup,
        released=sum(run.status is Status.WAITING for run in held_back),
    )


def arm(
    ctx: Context,
    routine: Routine,
    triggers: Triggers,
    *,
    pin: bool,
    loop: Loop | None = None,
    standby: float = 0,
) -> tuple[Switch, bool]:
    """Write the switch. Also says whether that changed when it fires or what it may do.

    Only `switch_on` may call it for a file. A new loop has none: its powers are those just typed.
    """
    ctx = ctx.in_checkout(None)
    start = ctx.now.replace(microsecond=0)
    cadence = triggers.cadence.started(start, ctx.project.seed_for(routine.name))
    switch = Switch(
        project=ctx.project.id,
        routine=routine.name,
        enabled_at=ctx.now,
        next_due=start if loop else cadence.next_after(start),
        armed=replace(triggers, cadence=cadence),
        declared=routine.triggers,
        allowed=grant_for(routine, pin=pin),
        search_path=lasting_path(),
        loop=loop,
        upstream=membership.upstream(ctx) if routine.follow else None,
        standby=standby,
    )
    baselines = {poller: poller().baseline(ctx, switch) for poller in pollers_of(switch)}
    membership.join_or_leave(ctx, switch)
    with ctx.store.transaction():
        earlier = ctx.enabled_switch(routine.name)
        if earlier and _as_written(earlier.armed.cadence) == triggers.cadence:
            armed = replace(triggers, cadence=earlier.armed.cadence)  # which keeps its rhythm
            switch = replace(switch, armed=armed, next_due=earlier.next_due, loop=earlier.loop)
        changed = not earlier or _terms(earlier, routine) != _terms(switch, routine)
        if earlier and not changed:
            switch = replace(switch, enabled_at=earlier.enabled_at)
        if earlier and earlier.runaway:
            breaker.release(ctx, switch)
        switch = replace(switch, runs_made=lifespan.runs_to_keep(ctx, routine))
        ctx.store.switches.put(switch)
        note_targets(ctx, switch, routine)
        place_again(ctx, routine)
        ctx.store.projects.save_path(ctx.project, switch.search_path)
        ctx.store.key_values.set(StateKey.REFUSED, None, switch)
        ctx.store.key_values.set(StateKey.SHOWN, None, switch)
        for poller, baseline in baselines.items():
            if not earlier or getattr(earlier.armed, poller.key) != getattr(triggers, poller.key):
                ctx.store.key_values.set(poller.state_key, baseline, switch)
    return switch, changed


def disable(ctx: Context, name: str) -> Report[None]:
    """Switch a routine off. Its queued automatic runs are cancelled, and a running one finishes."""
    name = routine_name(ctx, name)
    cancelled = None
    with ctx.store.transaction():
        switch = ctx.switch(name)
        if switch and switch.reason in (OffReason.TOO_MANY_FAILURES, OffReason.MOVED):
            cancelled = switch_off(ctx, switch, OffReason.DISABLED) or None  # no notice is due now
        if switch and switch.enabled:
            cancelled = switch_off(ctx, switch, OffReason.DISABLED)
    team_of_routine(ctx, name).sync(ctx)  # only now, so that a slow remote delays no switching off
    if cancelled is None:
        return Report(None, [f"{name} is off.", *_one_offs(ctx, name)])
    return Report(None, [*_describe_disabled(ctx, name, cancelled), *_one_offs(ctx, name)])


def _one_offs(ctx: Context, name: str) -> Iterator[Step]:
    """Tell of the runs that a person has set for later, which no switch takes back."""
    unfinished = ctx.store.runs.unfinished(ctx.project.id, name)
    planned = [run for run in unfinished if run.traits.planned and run.status is Status.QUEUED]
    if len(planned) == 1:
        stays = f"Its one-off run on {clock.stamp(planned[0].not_before)} stays set"
        yield Step(stays, "{} takes that back", Action.CANCEL, planned[0].id)
    elif planned:
        stay = f"Its {len(planned)} one-off runs stay set"
        yield Step(stay, "{} takes them back", Action.DROP_THE_QUEUE, name=name)


def _describe_disabled(ctx: Context, name: str, cancelled: list[Run]) -> Iterator[Line]:
    if cancelled:
        yield f"{name} is now off; {counted(len(cancelled), 'queued run')} cancelled."
    else:
        yield f"{name} is now off."
    last = ctx.store.runs.last(ctx.project.id, name)
    if last and last.status is Status.RUNNING:
        yield Step(f"Run {last.id} is left to finish", "{} stops it", Action.CANCEL, last.id)


def _definition_to_arm(ctx: Context, name: str) -> Definition:
    if definition := membership.definition_to_enable(ctx, name):
        lacks = Readiness(ctx.in_checkout(None)).problems_to_enable(definition)
        definition = replace(definition, problems=[*definition.problems, *lacks])
        return replace(definition, routine=None) if definition.errors else definition
    file = ctx.library.require(name).file
    if ctx.project.checkout:
        raise UsageError(
            f"{file} is only in this worktree; automatic runs follow the default branch, "
            "so merge it there first"
        )
    raise UsageError(f"{file} was removed from the default branch, which automatic runs follow")


def _loop_to_resume(ctx: Context, name: str) -> Loop | None:
    """Return a loop's session and limits, or None for a routine with a file of its own."""
    if ctx.library.disk.routine_files(name) or not ctx.library.generated.routine_files(name):
        return None
    switch = ctx.switch(name)
    if not (switch and switch.loop) or switch.is_spent(ctx.now):
        raise UsageError(f"'{name}' is a reminder, or a loop that is over; start a new one")
    return switch.loop


def _triggers_to_arm(ctx: Context, routine: Routine, frequency: str | None) -> Triggers:
    cadence = routine.triggers.cadence
    if frequency is not None:
        cadence = _override(cadence, frequency, is_agent=routine.is_agent)
    has_token = ctx.store.tokens.of_routine(ctx.project.id, routine.name) is not None
    triggers = replace(routine.triggers, cadence=cadence, api=has_token)
    if triggers.is_on_demand():
        with_cadence = command("enable", routine.name, "--frequency", "daily")
        cause = f"{routine.name} has no cadence or trigger"
        fix = f"give it one, as in {with_cadence}, or run it now with {{}}"
        raise UsageStepError(Step(cause, fix, Action.TRIGGER, name=routine.name))
    if cadence.once and cadence.once <= ctx.now:
        raise UsageError(f"'{cadence.text}' has passed; give a time that is still to come")
    return triggers


def _override(written: Cadence, frequency: str, *, is_agent: bool) -> Cadence:
    zone = None if "TZ=" in frequency.upper() else written.zone
    try:
        cadence = parse_frequency([frequency], zone)
    except ValueError as error:
        raise UsageError(f"--frequency: {error}") from None
    cadence = replace(cadence, active=written.active, jitter=written.jitter)
    if objection := cadence_objection(cadence, is_agent=is_agent):
        raise UsageError(f"--frequency: {objection[1]}")
    return cadence


def _differences(earlier: Switch, switch: Switch, routine: Routine) -> Iterator[str]:
    yield from growth(earlier, routine)
    if (old := earlier.armed.cadence.text) != (new := switch.armed.cadence.text):
        yield f"frequency: {old} → {new}"


def _terms(switch: Switch, routine: Routine) -> tuple[object, ...]:
    """Return when it fires and what it may do."""
    grant = completed(switch.allowed, routine)
    when = switch.armed, switch.runaway, switch.standby
    return *when, grant.pin, grant.agent_edit, grant.terms, with_defaults(grant)


def _as_written(cadence: Cadence) -> Cadence:
    return replace(cadence, anchor=None, offset=0)


class Chosen(NamedTuple):
    names: list[str]
    left_out: dict[str, str]  # each with the reason


def named_to_enable(ctx: Context, names: Sequence[str]) -> list[str]:
    """Return the stored names. Raise if one is unknown, so that a typo changes nothing."""
    require_a_person(ctx.store, "enable a routine")
    found = (
        ctx.library.on_disk(name) or definition_to_enable(ctx, name) or require_file(ctx, name)
        for name in names
    )
    return list(dict.fromkeys(definition.name for definition in found))


def all_to_enable(ctx: Context) -> Chosen:
    """Choose among all of the project's own files."""
    require_a_person(ctx.store, "enable a routine")
    return _sort_out(ctx, sorted(ctx.library.disk.names(), key=folded))


def on_before_the_move(ctx: Context) -> Chosen:
    """Choose among those that a move of the repository switched off."""
    require_a_person(ctx.store, "enable a routine")
    projects.confirm_move(ctx)
    switches = ctx.store.switches.of_project(ctx.project.id)
    names = [switch.routine for switch in switches if switch.reason is OffReason.MOVED]
    return _sort_out(ctx.at(ctx.now), names)


def named_to_disable(ctx: Context, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(routine_name(ctx, name) for name in names))


def all_to_disable(ctx: Context) -> list[str]:
    """Return all that are on, and those that `enable --moved` would switch on."""
    switches = ctx.store.switches.of_project(ctx.project.id)
    return [s.routine for s in switches if s.is_wanted]


def _sort_out(ctx: Context, names: list[str]) -> Chosen:
    left = {name: cause for name in names if (cause := _why_not(ctx, name))}
    return Chosen([name for name in names if name not in left], left)


def _why_not(ctx: Context, name: str) -> str | None:
    switch = ctx.switch(name)
    routine = ctx.library.automatic_routine(name)
    if switch and switch.is_spent(ctx.now):
        return "it has completed"
    if routine is None:
        return None  # `enable` says what is wrong with it
    if not Lifespan.of(routine, switch).includes(ctx.now):
        return f"`until: {routine.until}` has passed"
    if has_nothing_to_enable(ctx, routine):
        return "it has no cadence or trigger"
    return None
