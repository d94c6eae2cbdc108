"""Move the routines that name no `timezone` when the machine's zone changes."""

import logging
from datetime import datetime

from msgspec.structs import replace

from routines_runner.cadence.parse import machine_zone
from routines_runner.models.routine import Triggers
from routines_runner.models.switch import Switch
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system.files import identity

ZONE_FILE = "/etc/localtime"

_log = logging.getLogger(__name__)


def fingerprint() -> object:
    """Return a value that changes with the zone, which a process reads only once."""
    return identity(ZONE_FILE, dated=True)


def follow(store: Store, settings: Settings, now: datetime) -> None:
    """Compare the zone with the one that a daemon last saw, and re-arm what was in that one."""
    old = store.key_values.get(StateKey.ZONE, str)
    try:
        new = machine_zone()
    except ValueError:  # each routine that needs the zone reports this
        return
    if old == new:
        return
    if old:
        _log.info("the time zone has changed from %s to %s", old, new)
        for project in store.projects.all():
            _move_project(Context.of(store, project, settings, now), old, new)
    store.key_values.set(StateKey.ZONE, new)


def _move_project(ctx: Context, old: str, new: str) -> None:
    for switch in ctx.store.switches.of_project(ctx.project.id):
        if not (switch.enabled and switch.declared.cadence.zone == old):
            continue
        routine = ctx.library.automatic_routine(switch.routine)
        if routine and routine.triggers.cadence.zone == new:  # so its file names no zone
            with ctx.store.transaction():
                if current := ctx.enabled_switch(switch.routine):
                    ctx.store.switches.put(_moved(current, new, ctx.now))


def _moved(switch: Switch, zone: str, now: datetime) -> Switch:
    switch = replace(switch, declared=_in_zone(switch.declared, zone))
    if "TZ=" in switch.armed.cadence.text.upper():  # `--frequency` gave it a zone of its own
        return switch
    armed = _in_zone(switch.armed, zone)
    due = switch.next_due
    # A time that has passed is still owed its run.
    if due and due > now and (armed.cadence.crons or armed.cadence.every):
        due = armed.cadence.next_after(now)
    return replace(switch, armed=armed, next_due=due)


def _in_zone(triggers: Triggers, zone: str) -> Triggers:
    return replace(triggers, cadence=replace(triggers.cadence, zone=zone))
