"""Join two members' guidance, paragraph by paragraph, within the size that the record allows."""

from routines_runner.repo import notes

BETWEEN_PARAGRAPHS = "\n\n"


def paragraphs(text: str) -> list[str]:
    return text.split(BETWEEN_PARAGRAPHS) if text else []


def joined(first: str, second: str, agreed: str = "") -> str:
    """Add what is new in the second, as far as it fits."""
    known = {*paragraphs(first), *paragraphs(agreed)}
    added = [paragraph for paragraph in paragraphs(second) if paragraph not in known]
    return fitting(BETWEEN_PARAGRAPHS.join([first, *added]))


def fitting(text: str) -> str:
    """Return as many of its first paragraphs as the record has room for."""
    while len(text.encode()) > notes.LIMIT:
        text = text.rpartition(BETWEEN_PARAGRAPHS)[0]
    return text
