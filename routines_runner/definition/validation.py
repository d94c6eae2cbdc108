"""Check a file's keys against each other, and make a `Routine` of them."""

import hashlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from routines_runner.cadence import cron
from routines_runner.cadence.model import Cadence
from routines_runner.cadence.parse import parse_frequency
from routines_runner.definition import actions, fallback, sharing
from routines_runner.definition.keys import KEYS, FileKeys, Needs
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
_TRUE_OR_FALSE = (Needs.WORKTREE, Needs.SANDBOX)
_LONG_AGO = datetime(1971, 1, 1, tzinfo=UTC)
_ANY_TIME = datetime(2027, 1, 1, tzinfo=UTC)


def build_routine(
    name: str, file: str, written: FileKeys, settings: Settings
) -> tuple[Routine | None, list[Problem]]:
    """Return the routine and the file's problems. There is no routine if one is an error."""
    problems = list(written.problems)

    def place_of(key: str) -> Place:
        return written.places.get(key, Place(file))

    try:
        cadence = _cadence(written.values)
    except ValueError as error:
        return None, [*problems, place_of("frequency").error(str(error))]
    if any(problem.level is Level.ERROR for problem in problems):
        return None, problems
    routine = _assemble(name, written, cadence, settings)
    errors = [place_of(key).error(text) for key, text in _errors(routine, written.values)]
    problems += errors
    problems += [place_of(key).warning(text) for key, text in _warnings(routine, settings)]
    if errors:
        return None, problems
    return routine, problems


def cadence_objection(cadence: Cadence, *, is_agent: bool) -> tuple[str, str] | None:
    """Return the key to blame and the reason, if the cadence is too fast or is never due."""
    shortest = cadence.pace[0] if cadence.pace else cadence.every
    if is_agent and shortest and shortest < _SHORTEST_FOR_AN_AGENT:
        return "frequency", f"'{cadence.text}' is too often for an agent; the least is 1m"
    if cadence.on_demand or not cadence.active:
        return None
    start = _LONG_AGO if cadence.once else _ANY_TIME
    if cadence.next_after(start) is None:
        message = f"'{cadence.text}' never falls within {cadence.active}; change one of them"
        return "active_hours", message
    return None


def _cadence(values: dict[str, Any]) -> Cadence:
    zone = values.get("timezone")
    if values.get("shared") and not sharing.names_a_zone(values):
        zone = "UTC"  # so that every member has the same
    cadence = parse_frequency(values.get("frequency") or ["on-demand"], zone)
    return replace(cadence, active=values.get("active_hours"), jitter=values.get("jitter", 0))


def _assemble(name: str, written: FileKeys, cadence: Cadence, settings: Settings) -> Routine:
    values = implied_by(written.values, settings) | written.values
    if values.get("shared"):
        values["follow"] = Follow.REMOTE
        cadence = replace(cadence, team_seed=name)
    if "fallback" in values:
        values["fallback"] = fallback.with_own_engine_left_out(values["fallback"], values["engine"])
    if "on" in values:
        followed = values.get("after", ())
        values["after"] = tuple(After(after.routine, values["on"]) for after in followed)

    def fields_of(model: type[msgspec.Struct]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in model.__struct_fields__}

    return Routine(
        name=name,
        body=written.body,
        digest=_digest(written),
        triggers=Triggers(cadence, **fields_of(Triggers)),
        **fields_of(Routine),
    )


def implied_by(values: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return the defaults that depend on the file's other keys, or on config.toml."""
    implied: dict[str, Any]
    if "command" in values:
        implied = {"engine": "command", "permissions": Permissions.FULL}
    else:
        implied = {"engine": settings.engine, "idle_timeout": _AGENT_IDLE_TIMEOUT}
    if _needs_worktree(values):
        implied["worktree"] = True
    if settings.sandbox:
        implied["sandbox"] = SandboxOptions()
    return implied


def _digest(written: FileKeys) -> str:
    """Hash what the file means, so that saving it another way is no change."""
    meaning = msgspec.json.encode([written.values, written.body.strip()], order="sorted")
    return hashlib.sha256(meaning).hexdigest()[:12]


def _needs_worktree(values: dict[str, Any]) -> str | None:
    """Name what in the file implies `worktree: true`, if anything does."""
    if "runs_on" in values:
        return "`runs_on`"
    if "github" in values and Topic.PULL_REQUEST in values["github"].topics:
        return "a pull request's run"
    if actions.needs_worktree(values):
        return "a run that may write the files which its actions run"
    return None


def _errors(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key that does not fit the others, with the reason."""
    engine = ENGINES.get(routine.engine)
    if engine is None:
        hint = did_you_mean(routine.engine, ENGINES) or f"; use one of {', '.join(ENGINES)}"
        yield "engine", f"'{routine.engine}' is not an engine{hint}"
        return
    yield from _nothing_to_run(routine)
    yield from _worktree_errors(routine, values)
    yield from _unmet_needs(routine, values, engine)
    yield from _conversation_errors(routine, values)
    yield from sharing.errors(routine, values)
    yield from actions.errors(routine)
    endings = {after.on for after in values.get("after", ())}
    if "on" in values and endings - {Ending.SUCCEEDED}:
        yield "on", "`after` has an `on` of its own; keep one of them"
    if objection := cadence_objection(routine.triggers.cadence, is_agent=routine.is_agent):
        yield objection
    yield from engine.objections(routine)
    for message in dict.fromkeys(fallback.errors(routine)):
        yield "fallback", message


def _nothing_to_run(routine: Routine) -> Iterator[tuple[str, str]]:
    if routine.is_agent and routine.engine == "command":
        yield "engine", "the engine `command` has nothing to run; add `command:`"
    elif not routine.is_agent and routine.engine != "command":
        yield "engine", f"`command` takes the place of an agent; remove `engine: {routine.engine}`"
    elif routine.is_agent and not routine.body.strip():
        yield "", "there is no prompt; write it below the frontmatter, or add `command:`"


def _worktree_errors(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    cause = _needs_worktree(values)
    if cause and not routine.worktree:
        yield "worktree", f"{cause} needs a worktree; remove `worktree: false`"
    if routine.runs_on and routine.copy:
        yield "copy", "ignored files do not reach a fleet worker; remove `copy` or `runs_on`"


def _conversation_errors(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key in ("pull_request", "follow_up"):
        if key in values and routine.worktree and routine.deliver is not Deliver.PR:
            yield key, f"`{key}` does nothing without `deliver: pr`; add that or remove this"
    if routine.session is Session.CONTINUE and routine.concurrency > 1:
        yield "session", "runs that share a session must take turns; remove `concurrency`"


def _unmet_needs(
    routine: Routine, values: dict[str, Any], engine: Engine
) -> Iterator[tuple[str, str]]:
    in_effect = {key for key, value in values.items() if value}
    if _needs_worktree(values):
        in_effect.add("worktree")
    if routine.sandbox:  # which config.toml may have given it
        in_effect.add("sandbox")
    for key in values:
        needs = KEYS[key].needs
        if needs is Needs.ENGINE_SUPPORT:
            if key not in engine.keys:
                yield key, f"the engine `{engine.name}` cannot honour `{key}`; remove the key"
        elif needs and needs.name.lower() not in in_effect:
            other = needs.name.lower()
            if needs in _TRUE_OR_FALSE:
                other += ": true"
            yield key, f"`{key}` does nothing without `{other}`; add that or remove this"


def _warnings(routine: Routine, settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield each key that may not do what its writer meant, with the reason."""
    for expression in routine.triggers.cadence.crons:
        for message in cron.oversized_steps(expression):
            yield "frequency", message
    for message in fallback.warnings(routine):
        yield "fallback", message
    for channel in routine.notify:
        if not settings.has_channel(channel):
            yield "notify", f"there is no channel '{channel}'; add it to [channels] in config.toml"
    yield from _sandbox_warnings(routine, settings)
    if routine.runs_on and settings.fleet is None:
        yield "runs_on", "there is no fleet to run it; add [fleet] to config.toml"


def _sandbox_warnings(routine: Routine, settings: Settings) -> Iterator[tuple[str, str]]:
    if settings.sandbox and not routine.sandbox:
        yield "sandbox", "this switches off the sandbox that config.toml gives every routine"
    if routine.worktree or not routine.sandbox:
        return
    if routine.edits_checkout or routine.setup or routine.verify:
        risk = "runs outside the sandbox, and a run can edit the files that it executes"
        for key in ("gate", "for_each"):
            if getattr(routine, key):
                yield key, f"`{key}` {risk}; add `worktree: true`"
