"""Compose the runner's commit messages."""

from routines_runner.system.hiding import hidden
from routines_runner.system.text import one_line

_LONGEST_SUBJECT = 72


def trailers(routine: str, run_id: str) -> str:
    return f"Routine: {routine}\nRoutine-Run: {run_id}\n"


def commit_message(summary: str, routine: str, run_id: str, subject: str | None = None) -> str:
    summary = hidden(summary)  # before the subject is cut from it
    subject = subject or one_line(summary, _LONGEST_SUBJECT)
    body = "" if subject == summary else f"{summary}\n\n"
    return f"{subject}\n\n{body}{trailers(routine, run_id)}"
