"""Reading a final answer: its trailers, its notes, and the outcome that they come to."""

import re
from collections.abc import Sequence

from msgspec import Struct

from routines_runner.models.routine import Routine
from routines_runner.models.runs import Outcome, Reason, Status, failed
from routines_runner.system.text import clean, last_line, one_line

# Models like to dress these lines in Markdown.
_TRAILER = re.compile(r"[\s*_`-]{0,8}routine-(status|summary|next)[*_`]*:[*_]*\s*(.*)", re.I)
_DECORATION = re.compile(r"\s*(```\w*|-{3,})?\s*")
_OPEN_NOTES, _CLOSE_NOTES = "<routine-notes>", "</routine-notes>"
_FAILURE_WORDS = ("failed", "fail", "failure", "error")


class Answer(Struct, frozen=True):
    text: str
    status: str | None = None
    summary: str | None = None
    next: str | None = None
    notes: str | None = None


def read_answer(raw: str, *, with_notes: bool) -> Answer:
    text, notes = clean(raw), None
    before, closed, after = text.rpartition(_CLOSE_NOTES)
    if with_notes and closed and _OPEN_NOTES in before:
        before, _, notes = before.rpartition(_OPEN_NOTES)
        text, notes = before + after, notes.strip()
    lines, trailers = text.split("\n"), dict[str, str]()
    kept = len(lines)
    for index in reversed(range(len(lines))):
        if trailer := _TRAILER.fullmatch(lines[index]):
            trailers.setdefault(trailer[1].lower(), trailer[2].strip())
            kept = index
        elif not _DECORATION.fullmatch(lines[index]):
            break
    text = "\n".join(lines[:kept]).rstrip().lstrip("\n")
    if trailers and text.count("```") % 2:  # the fence that they stood in
        text = re.sub(r"```\w*$", "", text).rstrip()
    status = re.search(r"[a-z]+", trailers.get("status", "").lower())
    wish = trailers.get("next", "").strip("*_`. ").lower()
    return Answer(text, status and status[0], trailers.get("summary"), wish or None, notes)


def judge(routine: Routine, answer: Answer, denied: Sequence[str]) -> Outcome:
    """The outcome of a process that exited cleanly."""
    first_line = answer.text.strip().partition("\n")[0].lstrip("# ")
    fallback = first_line if routine.is_agent else last_line(answer.text)
    summary = one_line(answer.summary or fallback or "Finished with nothing to say.")
    if denied:
        rules = ", ".join(dict.fromkeys([*routine.allowed_tools, *denied]))
        fix = f"to allow them, write `allowed_tools: {one_line(rules, 600)}`"
        if answer.status == "ok":
            return Outcome(Status.SUCCEEDED, None, f"{summary} Warning: tools were denied; {fix}")
        return failed(Reason.BLOCKED, f"Tools that it asked for were denied; {fix}")
    if routine.is_agent and answer.status in _FAILURE_WORDS:
        return failed(Reason.REPORTED, summary)
    return Outcome(Status.SUCCEEDED, Reason.QUIET if answer.status == "quiet" else None, summary)
