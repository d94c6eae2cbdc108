"""Checking a file's keys against each other, and making a `Routine` of them."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from routines_runner.cadence import cron
from routines_runner.cadence.model import Cadence
from routines_runner.cadence.parse import parse_frequency
from routines_runner.definition import fallback, sharing
from routines_runner.definition.keys import KEYS, Needs, Written
from routines_runner.definition.problems import Level, Place, Problem
from routines_runner.engines import ENGINES
from routines_runner.engines.base import Engine
from routines_runner.errors import did_you_mean
from routines_runner.models.github import Topic
from routines_runner.models.routine import (
    After,
    Deliver,
    Ending,
    Follow,
    Permissions,
    Routine,
    SandboxOptions,
    Session,
    Triggers,
)
from routines_runner.settings import Settings

_AGENT_IDLE_TIMEOUT = 600
_SHORTEST_FOR_AN_AGENT = 60
_SWITCHES = (Needs.WORKTREE, Needs.SANDBOX)
_LONG_AGO = datetime(1971, 1, 1, tzinfo=UTC)
_ANY_TIME = datetime(2027, 1, 1, tzinfo=UTC)


def build_routine(
    name: str, file: str, written: Written, settings: Settings
) -> tuple[Routine | None, list[Problem]]:
    """The routine, unless one of the problems is an error."""
    values, problems = written.values, list(written.problems)

    def at(*keys: str) -> Place:
        return next((written.places[k] for k in keys if k in written.places), Place(file))

    try:
        cadence = _cadence(values)
    except ValueError as error:
        cadence = Cadence("on-demand", "UTC")
        problems.append(at("frequency").error(str(error)))
    if any(problem.level is Level.ERROR for problem in problems):
        return None, problems
    routine = _assemble(name, written, cadence, settings)
    values = {**values, "sandbox": routine.sandbox} if routine.sandbox else values
    errors = [at(key).error(message) for key, message in _conflicts(routine, values)]
    warnings = [at(key).warning(message) for key, message in _doubts(routine, settings)]
    return None if errors else routine, problems + errors + warnings


def cadence_objection(cadence: Cadence, *, is_agent: bool) -> tuple[str, str] | None:
    shortest = cadence.pace[0] if cadence.pace else cadence.every
    if is_agent and shortest and shortest < _SHORTEST_FOR_AN_AGENT:
        return "frequency", f"'{cadence.text}' is too often for an agent; the least is 1m"
    start = _LONG_AGO if cadence.once else _ANY_TIME
    if cadence.active and not cadence.on_demand and not cadence.next_after(start):
        message = f"'{cadence.text}' never falls within {cadence.active}; change one of them"
        return "active_hours", message
    return None


def _cadence(values: dict[str, Any]) -> Cadence:
    is_zoneless = values.get("shared") and not sharing.names_a_zone(values)
    zone = "UTC" if is_zoneless else values.get("timezone")
    cadence = parse_frequency(values.get("frequency") or ["on-demand"], zone)
    return replace(cadence, active=values.get("active_hours"), jitter=values.get("jitter", 0))


def _assemble(name: str, written: Written, cadence: Cadence, settings: Settings) -> Routine:
    values: dict[str, Any] = dict(written.values)
    if "command" in values:
        values = {"engine": "command", "permissions": Permissions.FULL, **values}
    else:
        values = {"engine": settings.engine, "idle_timeout": _AGENT_IDLE_TIMEOUT, **values}
    if _needs_worktree(values):
        values = {"worktree": True, **values}
    if values.get("shared"):
        values["follow"], cadence = Follow.REMOTE, replace(cadence, team_seed=name)
    if settings.sandbox:
        values = {"sandbox": SandboxOptions(), **values}
    if "fallback" in values:
        values["fallback"] = fallback.with_own_engine_left_out(values["fallback"], values["engine"])
    if "on" in values:
        values["after"] = tuple(After(a.routine, values["on"]) for a in values.get("after", ()))

    def fields_of(model: type[msgspec.Struct]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in model.__struct_fields__}

    # Of what the file means, so that saving it another way is no change.
    meaning = msgspec.json.encode([written.values, written.body.strip()], order="sorted")
    return Routine(
        name=name,
        body=written.body,
        digest=hashlib.sha256(meaning).hexdigest()[:12],
        triggers=Triggers(cadence, **fields_of(Triggers)),
        **fields_of(Routine),
    )


def _needs_worktree(values: dict[str, Any]) -> str | None:
    """What in the file implies `worktree: true`."""
    if "runs_on" in values:
        return "`runs_on`"
    if "github" in values and Topic.PULL_REQUEST in values["github"].topics:
        return "a pull request's run"
    return None


def _conflicts(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    engine = ENGINES.get(routine.engine)
    if engine is None:
        hint = did_you_mean(routine.engine, ENGINES) or f"; use one of {', '.join(ENGINES)}"
        yield "engine", f"'{routine.engine}' is not an engine{hint}"
        return
    if routine.is_agent and engine.name == "command":
        yield "engine", "the engine `command` has nothing to run; add `command:`"
    elif not routine.is_agent and engine.name != "command":
        yield "engine", f"`command` takes the place of an agent; remove `engine: {engine.name}`"
    elif routine.is_agent and not routine.body.strip():
        yield "", "there is no prompt; write it below the frontmatter, or add `command:`"
    if not routine.worktree and (cause := _needs_worktree(values)):
        yield "worktree", f"{cause} needs a worktree; remove `worktree: false`"
    if routine.runs_on and routine.copy:
        yield "copy", "ignored files do not reach a fleet worker; remove `copy` or `runs_on`"
    yield from _unmet_needs(values, engine)
    yield from _conversation_conflicts(routine, values)
    yield from sharing.conflicts(routine, values)
    if "on" in values and any(a.on is not Ending.SUCCEEDED for a in values.get("after", ())):
        yield "on", "`after` has an `on` of its own; keep one of them"
    if objection := cadence_objection(routine.triggers.cadence, is_agent=routine.is_agent):
        yield objection
    yield from engine.objections(routine)
    yield from (("fallback", message) for message in dict.fromkeys(fallback.conflicts(routine)))


def _conversation_conflicts(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in ("pull_request", "follow_up"):
        if key in values and routine.worktree and routine.deliver is not Deliver.PR:
            yield key, f"`{key}` does nothing without `deliver: pr`; add that or remove this"
    if routine.session is Session.CONTINUE and routine.concurrency > 1:
        yield "session", "runs that share a session must take turns; remove `concurrency`"


def _unmet_needs(values: dict[str, Any], engine: Engine) -> Iterator[tuple[str, str]]:
    if _needs_worktree(values):
        values = {**values, "worktree": True}
    for key in values:
        needs = KEYS[key].needs
        if needs is Needs.ENGINE_SUPPORT:
            if key not in engine.keys:
                yield key, f"the engine `{engine.name}` cannot honour `{key}`; remove the key"
        elif needs and not values.get(needs.name.lower()):
            other = needs.name.lower() + (": true" if needs in _SWITCHES else "")
            yield key, f"`{key}` does nothing without `{other}`; add that or remove this"


def _doubts(routine: Routine, settings: Settings) -> Iterator[tuple[str, str]]:
    for expression in routine.triggers.cadence.crons:
        for message in cron.oversized_steps(expression):
            yield "frequency", message
    yield from (("fallback", message) for message in fallback.doubts(routine))
    for channel in routine.notify:
        if not settings.has_channel(channel):
            yield "notify", f"there is no channel '{channel}'; add it to [channels] in config.toml"
    if settings.sandbox and not routine.sandbox:
        yield "sandbox", "this switches off the sandbox that config.toml gives every routine"
    if routine.sandbox and (routine.edits_checkout or routine.setup or routine.verify):
        for key in ("gate", "for_each") if not routine.worktree else ():
            if getattr(routine, key):
                risk = "runs outside the sandbox, and a run can edit the files that it executes"
                yield key, f"`{key}` {risk}; add `worktree: true`"
    if routine.runs_on and settings.fleet is None:
        yield "runs_on", "there is no fleet to run it; add [fleet] to config.toml"
