"""The ways in which an edit to a key can let a routine do more. Each key names one."""

from collections.abc import Callable, Iterable
from enum import Enum, StrEnum, auto
from typing import Any

from msgspec import Struct, json


class Cannot(Enum):
    """Why no edit to a key needs a new `enable`."""

    HARMLESS = auto()  # it gives no more than an edit to the prompt does
    ARMED = auto()  # `enable` copies it into the switch, so an edit waits for a person anyway
    INDIRECT = auto()  # it only sets other keys, which are compared


def _as_stored(value: object) -> Any:
    return value if type(value) in (str, bool, int) else json.decode(json.encode(value))


class Rule(Struct, frozen=True):
    """`more` takes the key, its old value and its new one, and words the difference if it is more.

    The two values differ, and are as `recorded` gives them: fit for JSON.
    """

    more: Callable[[str, Any, Any], str | None]
    recorded: Callable[[Any], Any] = _as_stored


def changed(unset: str = "none") -> Rule:
    """Any other value is more. `unset` is what to call the lack of one."""
    return Rule(lambda key, old, new: _from_to(key, old, new, unset))


def higher(levels: type[StrEnum]) -> Rule:
    """For a choice whose members are listed from least to most."""
    rank = [*levels].index
    return Rule(lambda key, old, new: _from_to(key, old, new) if rank(new) > rank(old) else None)


def leaves(safest: object) -> Rule:
    """It is more to give up that value."""
    return Rule(lambda key, old, new: _from_to(key, old, new) if old == safest else None)


def limit(shown: Callable[[Any], str] = str) -> Rule:
    """It is more to raise the number or to remove it."""

    def more(key: str, old: float | None, new: float | None) -> str | None:
        if old is None or (new is not None and new < old):
            return None
        return _from_to(key, shown(old), None if new is None else shown(new))

    return Rule(more)


def _from_to(key: str, old: object, new: object, unset: str = "none") -> str:
    def word(value: object) -> str:
        return str(value).lower() if isinstance(value, bool) else str(value or unset)

    return f"{key}: {word(old)} → {word(new)}"


def _listed(label: str, names: Iterable[str]) -> str | None:
    listing = ", ".join(sorted(names))
    return f"{label} {listing}" if listing else None


def _other_variables(key: str, old: dict[str, str], new: dict[str, str]) -> str | None:
    """Dropping one counts too, as it may have been `DRY_RUN=1`. Values are never shown."""
    return _listed(f"{key} changes", {name for name, _ in old.items() ^ new.items()})


def _wider_patterns(key: str, old: list[str], new: list[str]) -> str | None:
    """With no pattern, every file is allowed. One inside a folder that was allowed is no more."""
    if not (old and new):
        return _from_to(key, ", ".join(old), "any") if old else None
    folders = tuple(f"{pattern.removesuffix('/**').rstrip('/')}/" for pattern in old)
    return _listed(f"{key} adds", {p for p in new if p not in old and not p.startswith(folders)})


def _wider_sandbox(key: str, old: dict[str, Any] | None, new: dict[str, Any] | None) -> str | None:
    """`config.toml` may have given a sandbox since to a routine that was enabled without one."""
    off = {"on": False}
    if old == off:
        return None
    if new is None or new == off:
        return f"{key}: {'not set' if old is None else 'true'} → {'false' if new else 'not set'}"
    old = old or {}
    added = {f"write {path}" for path in new.get("write", ()) if path not in old.get("write", ())}
    could_read = [*old.get("read", ()), *old.get("write", ())]
    added |= {f"read {path}" for path in new.get("read", ()) if path not in could_read}
    return _listed(f"{key} adds", added | ({"unix_sockets"} & (new.keys() - old.keys())))


CHANGED = changed()
DIFFERS = Rule(lambda key, _old, _new: f"{key} changes")
ADDS = Rule(lambda key, old, new: _listed(f"{key} adds", {*new} - {*old}), sorted)
OTHER_ENGINES = Rule(ADDS.more, lambda choices: sorted({c.engine for c in choices if c.engine}))
DROPS = Rule(lambda key, old, new: _listed(f"{key} drops", {*old} - {*new}), sorted)
NEW_COMMAND = Rule(lambda key, _, new: f"a new shell command in {key}" if new else None, bool)
OTHER_VARIABLES = Rule(_other_variables)
WIDER_SANDBOX = Rule(_wider_sandbox)
WIDER_PATTERNS = Rule(_wider_patterns, sorted)
