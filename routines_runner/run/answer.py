"""Take a final answer apart into its text, its trailers, its notes and its requests."""

import re
from collections.abc import Sequence

from msgspec import Struct

from routines_runner.models.routine import Routine
from routines_runner.run.action_tags import Written, split_off_blocks
from routines_runner.run.trailers import split_off_trailers
from routines_runner.system.text import clean

_OPEN_NOTES = "<routine-notes>"
_CLOSE_NOTES = "</routine-notes>"
_ASIDE = re.compile(r"[(,;:–—-]|\.\s")


class Answer(Struct, frozen=True):
    text: str
    status: str | None = None  # as it was written
    summary: str | None = None
    next: str | None = None
    notes: str | None = None
    blocks: tuple[Written, ...] = ()


def read_answer(routine: Routine, raw: str, earlier: Sequence[str] = ()) -> Answer:
    """Read the last answer. If it has no status, the latest of the `earlier` ones may have.

    A hook that will not let an agent stop makes it answer again, often with a mere remark.
    """
    last = _read(routine, raw)
    if last.status:
        return last
    for answer in (_read(routine, text) for text in reversed(earlier)):
        if answer.status:
            return Answer(
                text=f"{answer.text}\n\n{last.text}".strip(),
                status=answer.status,
                summary=last.summary or answer.summary,
                next=last.next or answer.next,
                notes=answer.notes if last.notes is None else last.notes,
                blocks=answer.blocks + last.blocks,
            )
    return last


def _read(routine: Routine, raw: str) -> Answer:
    text = clean(raw)
    notes = None
    before, closed, after = text.rpartition(_CLOSE_NOTES)
    if routine.memory and closed and _OPEN_NOTES in before:
        before, _, notes = before.rpartition(_OPEN_NOTES)
        text = before + after
        notes = notes.strip()
    blocks: list[Written] = []
    if routine.actions:
        text, blocks = split_off_blocks(text)
    # A command is never untidy, and may print anything.
    text, trailers = split_off_trailers(text, only_at_the_end=not routine.is_agent)
    return Answer(
        text=text,
        status=trailers.get("status") or None,
        summary=trailers.get("summary") or None,
        next=_without_remarks(trailers.get("next", "")) or None,
        notes=notes,
        blocks=tuple(blocks),
    )


def _without_remarks(wish: str) -> str:
    """Strip the words that an agent puts around a wait, as in `in 5m (the build is slow)`."""
    wish = wish.strip("*_`. ").lower().removeprefix("in ")
    return _ASIDE.split(wish)[0].strip("*_` ")
