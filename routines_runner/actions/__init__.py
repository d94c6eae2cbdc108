"""Do what a run has asked for, outside any sandbox. Only the outbox calls this.

To add a way of doing it, give it a class in `models/actions.py`, and a function with a row here.
"""

from collections.abc import Callable
from typing import Any

from routines_runner.actions import command, github, trigger
from routines_runner.actions.job import Job, job_for
from routines_runner.models.actions import Comment, FileIssue, Label, RunCommand, StartRoutine
from routines_runner.models.records import Message
from routines_runner.models.runs import Run
from routines_runner.models.steps import Line
from routines_runner.store.context import Context

_WAYS: dict[type, Callable[[Any, Job], Line]] = {
    FileIssue: github.file_issue,
    Comment: github.comment,
    Label: github.label,
    RunCommand: command.run,
    StartRoutine: trigger.start,
}


def do(ctx: Context, run: Run, message: Message) -> Line:
    """Do it, and say what came of it. Raises `InDoubtError` if a failed try may have worked."""
    job = job_for(ctx, run, message)
    action = job.terms.action
    return _WAYS[type(action)](action, job)
