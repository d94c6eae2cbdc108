"""What each of the editor's rows comes to if it is left empty."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import fields

from routines_runner.cadence.durations import format_duration
from routines_runner.cadence.parse import machine_zone
from routines_runner.definition.loading import value_without
from routines_runner.engines import ENGINES
from routines_runner.models.routine import Routine
from routines_runner.system.text import dollars, script_on_one_line
from routines_runner.views.drafts import Checked

CHOICES = {
    "engine": {name: name for name in ENGINES} | {"command": "A shell command"},
    "permissions": {
        "read-only": "Only read",
        "edit": "Edit files",
        "full": "Edit and run anything",
    },
    "worktree": {"true": "A fresh worktree", "false": "Your live checkout"},
}
_WORDS: dict[str, Callable[[Any], str]] = {
    "frequency": ", ".join,
    "timezone": str,
    "command": script_on_one_line,
    "engine": lambda name: CHOICES["engine"].get(name, name),
    "model": str,
    "permissions": lambda level: CHOICES["permissions"][level],
    "worktree": lambda is_set: CHOICES["worktree"][str(is_set).lower()],
    "budget": dollars,
    "timeout": format_duration,
    "allowed_tools": ", ".join,
}
_BUILT_IN = {
    field.name: field.default
    for field in fields(Routine)
    if field.name in ("permissions", "worktree", "timeout")
}
_WITH_NO_VALUE = {"frequency": "on demand", "model": "the engine's choice", "budget": "no limit"}


def defaults(review: Checked) -> dict[str, str]:
    """Return each row's default in words, with what bases, other keys and config.toml give it."""
    library = review.ctx.library
    name = review.definition.name
    source = library.folder_of(name)
    found = dict(_WITH_NO_VALUE)
    with suppress(ValueError):
        routine = review.definition.routine
        found["timezone"] = routine.triggers.cadence.zone if routine else machine_zone()
    for key, words in _WORDS.items():
        value = value_without(source, name, key, library.settings)
        if value is None:
            value = _BUILT_IN.get(key)
        if value is not None:
            found[key] = words(value)
    return found
