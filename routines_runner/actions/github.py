"""`issue`, `comment` and `label`, through `gh`. A hidden marker makes each safe to repeat."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from routines_runner.actions.job import Job
from routines_runner.errors import SilenceError
from routines_runner.messages.failures import InDoubtError, RefusedError
from routines_runner.models.actions import Comment, FileIssue, Label
from routines_runner.repo.forge import Forge, body_of
from routines_runner.repo.gh_errors import OutageError, RateLimitError
from routines_runner.repo.issues import Issues

_CLOCKS_MAY_DIFFER = timedelta(days=1)


def file_issue(action: FileIssue, job: Job) -> str:
    fields = {"title": job.title, "body": _signed(job), "labels": job.request.labels}
    return _post_once(job, "", fields)


def comment(action: Comment, job: Job) -> str:
    return _post_once(
        job, f"/{job.request.number(job.run.item_id)}/comments", {"body": _signed(job)}
    )


def label(action: Label, job: Job) -> str:
    with _issues(job) as issues:
        issues.post(
            f"/{job.request.number(job.run.item_id)}/labels", {"labels": job.request.labels}
        )
    return ""


def _post_once(job: Job, path: str, fields: Mapping[str, object]) -> str:
    """Post it, unless an earlier try has. Return its address."""
    message = job.message
    with _issues(job) as issues:
        if message.action.doubts > 1:  # this try is one of them
            since = message.created_at - _CLOCKS_MAY_DIFFER
            if found := issues.find(path, _marker(job), since):
                return found
        return issues.post(path, fields)


def _marker(job: Job) -> str:
    """Nobody can post this beforehand, since it has the run's random id."""
    return f"<!-- Routine-Action: {job.message.incident} -->"


def _signed(job: Job) -> str:
    run = job.run
    return body_of(
        job.text, f"{_marker(job)}\nRoutine: {run.routine}\n<!-- Routine-Run: {run.id} -->"
    )


@contextmanager
def _issues(job: Job) -> Iterator[Issues]:
    try:
        yield Issues(Forge(job.ctx.project, job.environment()))
    except (OutageError, SilenceError) as error:
        raise InDoubtError(str(error)) from None
    except RateLimitError as error:
        raise RefusedError(str(error)) from None
