"""What `shared` and `follow: remote` ask of a routine's file."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from routines_runner.models.grant import Grant
from routines_runner.models.routine import Deliver, Routine, Session
from routines_runner.system.text import hashed

_SHELL_KEYS = ("command", "gate", "for_each", "setup", "verify")
_ON_ONE_MACHINE = {
    "watch": "`watch` sees the files of one machine",
    "github": "`github` sends an event to each machine that listens",
    "max_runs": "each machine counts `max_runs` for itself",
}


def errors(routine: Routine, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key that keeps a shared routine from being shared, with the reason."""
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
    if not names_a_zone(values):
        message = "members may be in different time zones; add `timezone`, such as Europe/Berlin"
        if cadence.crons or cadence.once:
            yield "frequency", message
        elif cadence.active:
            yield "active_hours", message
    if routine.worktree and routine.deliver is Deliver.BRANCH:
        yield "worktree", "the team must see its proposal; add `deliver: push` or `deliver: pr`"
    for key, branch in branches_of(routine):
        if "/" not in branch:  # of the others, only git can tell
            yield key, describe_local_branch(key, branch)


def branches_of(routine: Routine) -> Iterator[tuple[str, str]]:
    """Yield each key that names a branch, with the branch."""
    if routine.triggers.on_commit:
        yield "on_commit", routine.triggers.on_commit.branch
    if routine.base:
        yield "base", routine.base


def names_a_zone(values: dict[str, Any]) -> bool:
    """Whether the file has a `timezone`, or a zone in every form of its `frequency`."""
    if "timezone" in values:
        return True
    forms = values.get("frequency", ())
    return bool(forms) and all("TZ=" in form.upper() for form in forms)


def describe_local_branch(key: str, branch: str) -> str:
    return f"each member has a {branch} of their own; write `{key}: origin/{branch}`"


def fixes_the_text(grant: Grant) -> bool:
    """Whether a push can change what the routine is told only if this member agrees."""
    return bool(grant.pin) or _text_of("command") in grant.terms


def _text_of(key: str) -> str:
    return f"the text of {key}"


def fixed_terms(routine: Routine) -> dict[str, str]:
    """Return hashes of what a push to the remote must not change unless each member agrees."""
    if not routine.follow:
        return {}
    terms = {_text_of(key): getattr(routine, key) for key in _SHELL_KEYS}
    if routine.inputs and any(terms.values()):  # they get these as variables, as they do `env`
        terms["a default in inputs"] = json.encode(routine.inputs, order="sorted").decode()
    if routine.command:  # which may run it, as `sh` would
        terms["the body that command reads"] = routine.body.strip()
    if routine.shared:  # or members would run on two schedules at once
        terms["when it runs"] = json.encode(routine.triggers).decode()
    return {words: hashed(text)[:16] for words, text in terms.items() if text}
