"""A routine's guidance: what runs get, what awaits approval, and how two members' are joined."""

from collections.abc import Iterable

from routines_runner.repo import notes
from routines_runner.store.key_values import StateKey, Subject
from routines_runner.store.state import Store
from routines_runner.system.text import clean

_BETWEEN_PARAGRAPHS = "\n\n"


def approved(store: Store, routine: Subject) -> str:
    """Return what the routine's runs on this machine get."""
    return store.key_values.get(StateKey.GUIDANCE, str, routine) or ""


def unapproved(store: Store, routine: Subject) -> str | None:
    """Return the team's version, if it waits for a person. It is empty if they have cleared it."""
    return store.key_values.get(StateKey.UNAPPROVED_GUIDANCE, str, routine)


def latest(store: Store, routine: Subject) -> str:
    waiting = unapproved(store, routine)
    return approved(store, routine) if waiting is None else waiting


def approve(store: Store, routine: Subject, text: str) -> None:
    """Give runs this text, in place of any that waits too."""
    with store.transaction():
        store.key_values.set(StateKey.GUIDANCE, text or None, routine)
        store.key_values.set(StateKey.UNAPPROVED_GUIDANCE, None, routine)


def set_aside(store: Store, routine: Subject, text: str) -> None:
    """Keep the team's version until a person approves it. Runs go on with what they had."""
    is_new = clean(text) != clean(approved(store, routine))
    store.key_values.set(StateKey.UNAPPROVED_GUIDANCE, text if is_new else None, routine)


def paragraphs(text: str) -> list[str]:
    return text.split(_BETWEEN_PARAGRAPHS) if text else []


def text_of(paragraphs: Iterable[str]) -> str:
    return _BETWEEN_PARAGRAPHS.join(paragraphs)


def joined(first: str, second: str, agreed: str = "") -> str:
    """Add what is new in the second, as far as it fits."""
    known = {*paragraphs(first), *paragraphs(agreed)}
    added = [paragraph for paragraph in paragraphs(second) if paragraph not in known]
    return fitting(text_of([first, *added]))


def fitting(text: str) -> str:
    """Return as many of its first paragraphs as the record has room for."""
    while len(text.encode()) > notes.LIMIT:
        text = text.rpartition(_BETWEEN_PARAGRAPHS)[0]
    return text
