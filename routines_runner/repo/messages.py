"""Compose the runner's commit messages."""

from routines_runner.system.hiding import hidden
from routines_runner.system.text import whole_words

LONGEST_SUBJECT = 72


def trailers(routine: str, run_id: str) -> str:
    return f"Routine: {routine}\nRoutine-Run: {run_id}\n"


def commit_message(
    summary: str, routine: str, run_id: str, subject: str | None = None, *, only: str = ""
) -> str:
    """Return the summary, and then the runner's trailers. `only` names a part that was taken."""
    summary = hidden(summary)  # before the subject is cut from it
    subject = subject or whole_words(summary, LONGEST_SUBJECT)
    body = "" if subject == summary else f"{summary}\n\n"
    part = f"Routine-Only: {only}\n" if only else ""
    return f"{subject}\n\n{body}{part}{trailers(routine, run_id)}"
