"""Only a person switches on or approves, and only what they were shown.

This guards against surprise; it is not a sandbox.
"""

import os
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.grants import excess, grant_for
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.models.grant import Grant
from routines_runner.models.outcomes import Reason
from routines_runner.models.replies import Speaker
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.models.steps import Action, Step, StepError
from routines_runner.scheduling.overview import Overview
from routines_runner.store.context import Context
from routines_runner.store.database import StoreUnavailableError
from routines_runner.store.key_values import RoutineKey, StateKey
from routines_runner.store.state import Store
from routines_runner.system.processes import mark_of
from routines_runner.views.switches import growth, version_of


def enclosing_run(store: Store) -> Run | None:
    """Return the run that this process is part of."""
    if named := store.runs.get(os.environ.get("ROUTINE_RUN_ID", "")):
        return named
    mark = mark_of(os.getpid())
    return next((run for run in store.runs.running() if run.mark == mark), None)


def inside_a_run(store: Store) -> bool:
    return bool(os.environ.get("ROUTINE_RUN_ID") or enclosing_run(store))


def require_a_person(store: Store, action: str) -> None:
    if inside_a_run(store):
        raise UsageError(f"only a person can {action}, and this is inside a run")


def speaker_in_this_shell() -> Speaker:
    """Say who is typing. An agent that the owner chats with can run `routines` too."""
    marks = (engine.shell_variable for engine in ENGINES.values() if engine.shell_variable)
    return Speaker.AGENT if any(map(os.environ.get, marks)) else Speaker.OWNER


def require_the_owner(store: Store, speaker: Speaker, action: str) -> None:
    require_a_person(store, action)
    if speaker is not Speaker.OWNER:
        raise UsageError(f"only the owner can {action}, and this is an agent's shell; use your own")


class Unseen(Struct, frozen=True):
    """Asked for in bulk or from a list, where nothing says what it may do. It may gain nothing."""


class ByName(Struct, frozen=True):
    """Asked for by a command that names it. It may gain no more than was last shown, if any was."""


class Seen(Struct, frozen=True):
    """Asked for on a page that showed this version. Only that version is switched on."""

    version: str


Consent = Unseen | ByName | Seen
UNSEEN = Unseen()


class NotShownError(StepError):
    """Nothing was switched on, since the person has not seen what they would approve."""

    def __init__(self, routine: str, cause: Step) -> None:
        refusal = f"{routine} is left as it was: {cause.situation}"
        super().__init__(replace(cause, situation=refusal))
        self.cause = cause.clause


def note_shown(ctx: Context, routine: Routine) -> None:
    """Record that a person is being shown this version, as the one that `ByName` then means."""
    if inside_a_run(ctx.store) or ctx.store.projects.get(ctx.project.id) is None:
        return
    switch = ctx.switch(routine.name)
    every_word_counts = bool(switch and (switch.allowed.pin or switch.allowed.agent_edit))
    shown = grant_for(routine, pin=every_word_counts)
    if shown != _last_shown(ctx, routine):
        with suppress(StoreUnavailableError):  # looking must work on a full disk
            ctx.store.key_values.set(
                StateKey.SHOWN, shown, RoutineKey(ctx.project.id, routine.name)
            )


def note_held(ctx: Context, overview: Overview) -> None:
    """Record the version of a routine whose unapproved changes a person is being told of."""
    if overview.routine and overview.reason == Reason.CHANGED:
        note_shown(ctx, overview.routine)


def require_consent(ctx: Context, routine: Routine, consent: Consent) -> None:
    """Raise unless the consent covers this very version of the routine."""
    if cause := _objection(ctx, routine, consent):
        note_shown(ctx, routine)  # by the message
        raise NotShownError(routine.name, cause)


def _objection(ctx: Context, routine: Routine, consent: Consent) -> Step | None:
    switch = ctx.switch(routine.name)
    grown = growth(switch, routine)
    agree = "if you agree, run {}"
    enable = Step("", agree, Action.ENABLE, name=routine.name, project=ctx.project.id)
    if switch:
        enable = switch.enabling("", agree)
    match consent:
        case Seen(version) if version != version_of(routine):
            since = f" ({'; '.join(grown)})" if grown else ""
            cause = f"its file has changed since it was shown{since}"
            return replace(enable, situation=cause, advice="look at it again")
        case Unseen() if grown:
            cause = f"the file has changes that you have not approved ({'; '.join(grown)})"
            return replace(enable, situation=cause)
        case ByName() if grown or switch is None:
            shown = _last_shown(ctx, routine)
            if shown and excess(shown, routine):
                changes = "; ".join(grown or excess(shown, routine))
                cause = f"its file has changed since it was shown ({changes})"
                return replace(enable, situation=cause)
    return None


def _last_shown(ctx: Context, routine: Routine) -> Grant | None:
    return ctx.store.key_values.get(StateKey.SHOWN, Grant, RoutineKey(ctx.project.id, routine.name))
