"""Guidance as paragraphs, by which two members' are joined within the size of the record."""

from collections.abc import Iterable

from routines_runner.repo import notes

_BETWEEN_PARAGRAPHS = "\n\n"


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
