"""The ways in which an edit to a key can let a routine do more. Each key names one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, StrEnum, auto
from typing import Any

from msgspec import Struct, json
from msgspec.structs import asdict

from routines_runner.models.actions import Action, Send
from routines_runner.models.choices import Choice
from routines_runner.models.routine import SANDBOX_SWITCHES
from routines_runner.system.globs import split_exclusions


class Cannot(Enum):
    """Why no edit to a key needs a new `enable`."""

    HARMLESS = auto()  # it gives no more than an edit to the prompt does
    ARMED = auto()  # `enable` copies it into the switch, so an edit waits for a person anyway
    INDIRECT = auto()  # it only sets other keys, which are compared


def _as_stored(value: object) -> Any:
    return json.decode(json.encode(value))


class Rule(Struct, frozen=True):
    """How to tell whether an edit to a key lets a routine do more.

    `recorded` turns a value into what a grant stores. `more` takes the key and two such values,
    old and new, which differ. It words the difference, or returns None if the new one is no more.
    """

    more: Callable[[str, Any, Any], str | None]
    recorded: Callable[[Any], Any] = _as_stored


def changed(unset: str = "none") -> Rule:
    """Make a rule by which any other value is more. `unset` is what to call the lack of one."""
    return Rule(lambda key, old, new: _from_to(key, old, new, unset))


def higher(levels: type[StrEnum]) -> Rule:
    """Make a rule by which a later member of `levels` is more."""
    rank = list(levels).index

    def more(key: str, old: Any, new: Any) -> str | None:
        return _from_to(key, old, new) if rank(new) > rank(old) else None

    return Rule(more)


def leaves(safest: object) -> Rule:
    """Make a rule by which it is more to give up that value."""

    def more(key: str, old: object, new: object) -> str | None:
        return _from_to(key, old, new) if old == safest else None

    return Rule(more)


def limit(shown: Callable[[Any], str] = str) -> Rule:
    """Make a rule by which it is more to raise a limit or to remove it."""

    def more(key: str, old: float | None, new: float | None) -> str | None:
        if old is None:
            return None
        if new is None:
            return _from_to(key, shown(old), None)
        if new < old:
            return None
        return _from_to(key, shown(old), shown(new))

    return Rule(more)


def _from_to(key: str, old: object, new: object, unset: str = "none") -> str:
    def word(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return str(value or unset)

    return f"{key}: {word(old)} → {word(new)}"


def _listed(label: str, names: Iterable[str]) -> str | None:
    listing = ", ".join(sorted(names))
    return f"{label} {listing}" if listing else None


def _added(key: str, old: list[str], new: list[str]) -> str | None:
    return _listed(f"{key} adds", set(new) - set(old))


def _dropped(key: str, old: list[str], new: list[str]) -> str | None:
    return _listed(f"{key} drops", set(old) - set(new))


def _new_command(key: str, _had_one: bool, has_one: bool) -> str | None:
    return f"a new shell command in {key}" if has_one else None


def _engines_of(choices: Iterable[Choice]) -> list[str]:
    return sorted({choice.engine for choice in choices if choice.engine})


def _other_variables(key: str, old: dict[str, str], new: dict[str, str]) -> str | None:
    """Name the variables that differ. A dropped one counts, as it may have been `DRY_RUN=1`."""
    return _listed(f"{key} changes", {name for name, _ in old.items() ^ new.items()})


def _wider_patterns(key: str, old: list[str], new: list[str]) -> str | None:
    """Name the patterns that allow more files, and the exclusions that have gone."""
    was_included, was_excluded = split_exclusions(old)
    included, excluded = split_exclusions(new)
    dropped = [f"!{pattern}" for pattern in _beyond(was_excluded, excluded)]
    changes = [_more_files(key, was_included, included), _listed(f"{key} drops", dropped)]
    return "; ".join(filter(None, changes)) or None


def _more_files(key: str, old: list[str], new: list[str]) -> str | None:
    if not old:  # every file was allowed
        return None
    if not new:
        return _from_to(key, ", ".join(old), "any")
    return _listed(f"{key} adds", _beyond(new, old))


def _beyond(patterns: list[str], others: list[str]) -> set[str]:
    """Return the patterns that are not among the others, nor inside a folder that one names."""
    # `a/*` is no folder: it has the files in `a`, but not those further down.
    whole = [other for other in others if other.endswith("**") or not other.endswith("*")]
    folders = tuple(other.removesuffix("/**").rstrip("/") + "/" for other in whole)
    return {pattern for pattern in patterns if not pattern.startswith(folders)} - set(others)


def _wider_sandbox(key: str, old: dict[str, Any] | None, new: dict[str, Any] | None) -> str | None:
    """Say that the sandbox is gone, or name what more it reaches.

    An unset one counts as the strictest, since `config.toml` may have switched it on meanwhile.
    """
    off = {"on": False}
    if old == off:
        return None
    before = "not set" if old is None else "true"
    if new is None:
        return _from_to(key, before, "not set")
    if new == off:
        return _from_to(key, before, "false")
    old = old or {}
    could_write = old.get("write", [])
    could_read = [*old.get("read", []), *could_write]
    added = {f"write {path}" for path in new.get("write", ()) if path not in could_write}
    added |= {f"read {path}" for path in new.get("read", ()) if path not in could_read}
    added |= {name for name in SANDBOX_SWITCHES if new.get(name) and not old.get(name)}
    return _listed(f"{key} adds", added)


def _every_field(actions: Mapping[str, Action]) -> dict[str, dict[str, Any]]:
    """Return each action with its way and its defaults. `about` is only part of the prompt."""
    return {
        name: _as_stored(action) | _as_stored(asdict(action)) | {"about": ""}
        for name, action in actions.items()
    }


def _wider_actions(key: str, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    changes = [_listed(f"{key} adds", new.keys() - old.keys())]
    for name in sorted(new.keys() & old.keys()):
        changes += _wider_action(f"{key}.{name}", old[name], new[name])
    return "; ".join(filter(None, changes)) or None


def _wider_action(key: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str | None]:
    """Word each field that allows more. Any edit to a command or a pattern may."""
    rules = {"labels": ADDS, "secrets": ADDS, "max": limit(), "send": leaves(Send.REVIEW)}
    if old["way"] != new["way"]:
        yield f"{key} changes"
        return
    for field, value in new.items():
        if value != old[field]:
            yield rules.get(field, DIFFERS).more(f"{key}.{field}", old[field], value)


CHANGED = changed()
DIFFERS = Rule(lambda key, _old, _new: f"{key} changes")
ADDS = Rule(_added, sorted)
OTHER_ENGINES = Rule(_added, _engines_of)
DROPS = Rule(_dropped, sorted)
NEW_COMMAND = Rule(_new_command, bool)
OTHER_VARIABLES = Rule(_other_variables)
WIDER_SANDBOX = Rule(_wider_sandbox)
WIDER_PATTERNS = Rule(_wider_patterns, sorted)
WIDER_ACTIONS = Rule(_wider_actions, _every_field)
