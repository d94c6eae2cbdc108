"""What `shared` and `follow: remote` ask of a routine's file."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from routines_runner.models.routine import Deliver, Routine, Session
from routines_runner.system.text import hashed

_SHELL_KEYS = ("command", "gate", "for_each", "setup", "verify")
_ON_ONE_MACHINE = {
    "watch": "`watch` sees the files of one machine",
    "github": "`github` sends an event to each machine that listens",
    "max_runs": "each machine counts `max_runs` for itself",
}


def conflicts(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key that keeps it from being shared, and why."""
    if not routine.shared:
        return
    cadence = routine.triggers.cadence
    unshareable = {key: cause for key, cause in _ON_ONE_MACHINE.items() if key in values}
    if cadence.pace:
        unshareable["frequency"] = "with `auto`, each machine would pick its own times"
    if routine.session is Session.CONTINUE:
        unshareable["session"] = "a session stays on the machine that began it"
    for key, cause in unshareable.items():
        yield key, f"{cause}, so it cannot be shared; change `{key}` or remove `shared`"
    if (cadence.crons or cadence.once or cadence.active) and not names_a_zone(values):
        key = "frequency" if cadence.crons or cadence.once else "active_hours"
        yield key, "members may be in different time zones; add `timezone`, such as Europe/Berlin"
    if routine.worktree and routine.deliver is Deliver.BRANCH:
        yield "worktree", "the team must see its proposal; add `deliver: push` or `deliver: pr`"
    for key, branch in branches_of(routine):
        if "/" not in branch:  # of the others, only git can tell
            yield key, describe_local_branch(key, branch)


def branches_of(routine: Routine) -> list[tuple[str, str]]:
    on_commit = routine.triggers.on_commit
    named = {"on_commit": on_commit.branch if on_commit else None, "base": routine.base}
    return [(key, branch) for key, branch in named.items() if branch]


def names_a_zone(values: dict[str, Any]) -> bool:
    forms = values.get("frequency") or [""]
    return "timezone" in values or all("TZ=" in form.upper() for form in forms)


def describe_local_branch(key: str, branch: str) -> str:
    return f"each member has a {branch} of their own; write `{key}: origin/{branch}`"


def fixed_terms(routine: Routine) -> dict[str, str]:
    """Hashes of what a push to the remote must not change unless each member agrees."""
    if not routine.follow:
        return {}
    terms = {f"the text of {key}": getattr(routine, key) for key in _SHELL_KEYS}
    if routine.inputs and any(terms.values()):  # they get these as variables, as they do `env`
        terms["a default in inputs"] = json.encode(routine.inputs, order="sorted").decode()
    if routine.command:  # which may run it, as `sh` would
        terms["the body that command reads"] = routine.body.strip()
    if routine.shared:  # or members would run on two schedules at once
        terms["when it runs"] = json.encode(routine.triggers).decode()
    return {words: hashed(text)[:16] for words, text in terms.items() if text}
