"""The environment of a run's processes. Values reach shell commands this way and no other."""

import os
from collections.abc import Mapping

from routines_runner.definition.values import input_variable
from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.models.actions import secrets_of
from routines_runner.models.plan import RunPlan
from routines_runner.models.routine import Routine
from routines_runner.run import conversation
from routines_runner.run.secrets import secrets_for
from routines_runner.sandbox import toolchains
from routines_runner.settings import Settings
from routines_runner.system import clock, known_secrets
from routines_runner.system.environment import ACCESS, CREDENTIALS, cloud_variables, matches_any
from routines_runner.system.hiding import revealed
from routines_runner.system.redactor import Redactor
from routines_runner.system.secrets import describe_unset
from routines_runner.system.text import describe_cut, first_lines

_LONGEST_VALUE = 100_000  # Linux refuses to start a process with one over 128 KiB


def access_variables(env: Mapping[str, str]) -> list[str]:
    """Return patterns for the variables that hold logins, mirrors and ways into the network.

    A cloud's variables count only if an agent uses that cloud.
    """
    logins = [pattern for engine in ENGINES.values() for pattern in engine.login_variables]
    return [*ACCESS, *logins, *cloud_variables(env), *toolchains.variable_patterns()]


def engine_environment(
    engine: str, settings: Settings, inherited: Mapping[str, str], secrets: Mapping[str, str]
) -> dict[str, str]:
    """Return what every run on an engine gets."""
    unwanted = ["ROUTINE_*"]
    for known in ENGINES.values():
        unwanted += known.unwanted_variables
    patterns = ENGINES[engine].login_variables
    logins = {name: value for name, value in secrets.items() if matches_any(name, patterns)}
    kept = {name: value for name, value in inherited.items() if not matches_any(name, unwanted)}
    return kept | settings.env | logins


def run_environment(plan: RunPlan, *, with_login: bool = True) -> tuple[dict[str, str], Redactor]:
    """Return the variables, and what finds the secret ones and every other secret that is known."""
    routine = plan.routine
    secrets = secrets_for(plan.routine, with_login=with_login)
    inherited = dict(os.environ)
    if plan.search_path:
        inherited["PATH"] = plan.search_path
    env = engine_environment(routine.engine, plan.settings, inherited, secrets)
    env = without_actions_secrets(env, routine) | routine.env
    env |= _own_secrets(routine, secrets)
    env |= _about_the_run(revealed(plan))
    logins = access_variables(env)
    keys = {
        name: value
        for name, value in env.items()
        if matches_any(name, CREDENTIALS) and matches_any(name, logins)
    }
    known_secrets.learn(secrets)
    known_secrets.learn(keys)
    return env, known_secrets.redactor()


def without_actions_secrets(env: Mapping[str, str], routine: Routine) -> dict[str, str]:
    """Leave them out even if the owner's shell or config.toml has a variable of that name."""
    withheld = secrets_of(routine.actions)
    return {name: value for name, value in env.items() if name not in withheld}


def _own_secrets(routine: Routine, secrets: Mapping[str, str]) -> dict[str, str]:
    for name in routine.secrets:
        if name not in secrets:
            raise UsageError(describe_unset(name))
    return {name: secrets[name] for name in routine.secrets}


def cuts_of(plan: RunPlan) -> list[str]:
    """Say which of the texts that the run is given are not whole."""
    _, cuts = _values_and_cuts(plan)
    return cuts


def _about_the_run(plan: RunPlan) -> dict[str, str]:
    values, cuts = _values_and_cuts(plan)
    if cuts:
        values["ROUTINE_CUT"] = "\n".join(cuts)
    return values


def _values_and_cuts(plan: RunPlan) -> tuple[dict[str, str], list[str]]:
    values = {}
    cuts = list(plan.run.request.cuts)
    for name, whole in _whole_values(plan).items():
        values[name] = first_lines(whole, _LONGEST_VALUE)
        if values[name] != whole:
            cuts.append(describe_cut(name, values[name], "100 KB"))
    return values, cuts


def _whole_values(plan: RunPlan) -> dict[str, str]:
    run = plan.run
    request = plan.run.request
    inputs = plan.routine.inputs | request.inputs
    item_id = None
    if request.item:
        item_id = request.item.real_id or request.item.id
    values = {
        "ROUTINE_NAME": run.routine,
        "ROUTINE_RUN_ID": run.id,
        "ROUTINE_TRIGGER": str(run.trigger),
        "ROUTINE_ATTEMPT": str(run.attempts),
        "ROUTINE_DUE_AT": clock.iso(run.occasion.due_at),
        "ROUTINE_LAST_RUN_AT": clock.iso(plan.last_success_at) if plan.last_success_at else "",
        "ROUTINE_COMMIT": plan.memory.commit or "",
        "ROUTINE_LAST_COMMIT": plan.memory.last_commit or "",
        "ROUTINE_PAYLOAD": request.payload,
        "ROUTINE_GATE_OUTPUT": request.gate_output,
        "ROUTINE_ITEM": request.item.text if request.item else None,
        "ROUTINE_ITEM_ID": item_id or None,
        "ROUTINE_NOTES": plan.memory.notes,
        "ROUTINE_ACTION_KEYS": "\n".join(plan.memory.action_keys) or None,
        "ROUTINE_ACTION_REASONS": "\n".join(plan.memory.action_reasons) or None,
        "ROUTINE_GUIDANCE": plan.memory.guidance,
        "ROUTINE_APPROVAL_NOTE": request.note,
        **conversation.variables(plan),
        **{input_variable(name): value for name, value in inputs.items()},
    }
    return {name: value.replace("\0", "") for name, value in values.items() if value is not None}
