"""Compose the runner's commit messages."""

import re
import textwrap

from routines_runner.system.hiding import hidden
from routines_runner.system.text import abridged, clean, whole_words

LONGEST_SUBJECT = 72
_WIDTH = 72
_LONGEST_TEXT = 4000  # in bytes
_LIST_MARK = re.compile(r" *([-*+]|\d+[.)]) +| *")
_RULE = re.compile(r"-{3,}\s*")  # which would end the message for `git am`
_RUN_TRAILER = re.compile(r"^Routine-Run: ([^\r\n]+)", re.MULTILINE)


def trailers(routine: str, run_id: str) -> str:
    return f"Routine: {routine}\nRoutine-Run: {run_id}\n"


def runs_named_in(message: str) -> list[str]:
    """Return the ids in a message's `trailers`. One that a person has squashed may have several."""
    return _RUN_TRAILER.findall(message)


def commit_message(
    summary: str,
    routine: str,
    run_id: str,
    subject: str | None = None,
    *,
    only: str = "",
    body: str = "",
) -> str:
    """Return the summary, the body and the runner's trailers. `only` names a part that was taken.

    The body must have passed `as_body`.
    """
    summary = hidden(summary)  # before the subject is cut from it
    subject = subject or whole_words(summary, LONGEST_SUBJECT)
    paragraphs = [subject]
    if subject != summary and not _starts_with(body, summary):
        paragraphs.append(summary)
    if body and body != subject:
        paragraphs.append(body.removeprefix(f"{subject}\n\n"))
    part = f"Routine-Only: {only}\n" if only else ""
    return "\n\n".join([*paragraphs, part + trailers(routine, run_id)])


def as_body(text: str) -> str:
    """Return Markdown cut to size, with its prose wrapped. Code and tables keep their lines."""
    lines = []
    is_in_code = False
    for line in abridged(clean(hidden(text)).strip(), _LONGEST_TEXT).split("\n"):
        if line.lstrip().startswith(("```", "~~~")):
            is_in_code = not is_in_code
        if is_in_code or line.startswith(("    ", "\t", "|")):
            lines.append(line)
        elif not _RULE.fullmatch(line):
            lines.append(_wrapped(line))
    return "\n".join(lines)


def _wrapped(line: str) -> str:
    mark = _LIST_MARK.match(line)
    assert mark
    indent = " " * len(mark[0])
    return textwrap.fill(
        line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _starts_with(body: str, summary: str) -> bool:
    return " ".join(body.split()).startswith(summary.removesuffix("…"))
