"""Find the text in a record. Every string is text, unless its field is listed here as a name.

A name is something that the runner looks things up by, so it must stay as it is even when a secret
such as `admin` happens to be part of it.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec import Struct, structs

Value = TypeVar("Value")
Change = Callable[[str], str]

_NAMES = """
    id project routine run runs to thread proposal item occurrence trigger incident channel subject
    name title session member caller worker runs_on mark secret secrets hidden_secrets hash token
    engine own_logins model wanted_model limited_model session_id resume_session lost_session
    path git_dir prefix search_path checkout worktree folder kept_folder log copied origin gate
    branch base renamed_to branch_ending upstream remote url pull_request start_ref start_base
    commit commits bases base_commit seen_commit start_commit gate_commit last_commit commit_range
    tip proposal_tip pushed carried made_on unfinished unfinished_run handed_over after_setup
    digest shown fingerprint news handled older_items followers next_wish
    tree given_to_verify left_by_setup left_by_verify unmerged withheld_refs dropped_runs
    key label
"""
_NAME_FIELDS = frozenset(_NAMES.split())
# These hold what the owner's own files say, or names by the dozen.
_DEFINITIONS = frozenset(
    ["routine", "project", "settings", "armed", "declared", "allowed", "digests", "masked", "terms"]
)


def with_prose(value: Value, change: Change) -> Value:
    """Return the value with each text in it changed, at any depth."""
    changed: Value = _changed(value, change)
    return changed


def with_prose_in(fields: Mapping[str, Any], change: Change) -> dict[str, Any]:
    """Return some fields of a record, with each text in them changed."""
    changed = dict(fields)
    for field, value in fields.items():
        if value and not _is_a_name(field, value):
            changed[field] = _changed(value, change)
    return changed


def names_something(field: str) -> bool:
    """Return whether a string in that field is a name, and no text."""
    return field in _NAME_FIELDS or field in _DEFINITIONS


def _is_a_name(field: str, value: object) -> bool:
    if field in _DEFINITIONS:
        return True
    if field not in _NAME_FIELDS:
        return False
    if isinstance(value, tuple | list):
        return all(isinstance(part, str) for part in value)
    return isinstance(value, str)


def _changed(value: Any, change: Change) -> Any:
    if type(value) is str:  # and not an enum
        return change(value) if value else value
    if isinstance(value, Struct):
        return structs.replace(value, **with_prose_in(structs.asdict(value), change))
    if isinstance(value, dict):
        return {key: _changed(part, change) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_changed(part, change) for part in value)
    return value
