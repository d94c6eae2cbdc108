"""Read how a commit's checks on GitHub have ended."""

from datetime import datetime

from msgspec import Struct

from routines_runner.repo.gh_errors import AccessError
from routines_runner.repo.rest import Rest

_FAILED = ("failure", "timed_out")
_OUT_OF_TIME = "exceeded the maximum execution time"


class Check(Struct, frozen=True):
    name: str
    failed: bool
    ended_at: datetime | None
    report: str
    job: int | None = None  # on GitHub Actions, which has its log


class _App(Struct, frozen=True):
    slug: str = ""


class _Output(Struct, frozen=True):
    summary: str | None = None
    text: str | None = None


class _CheckRun(Struct, frozen=True):
    """A job of GitHub Actions is one too, with the same id."""

    id: int
    name: str
    conclusion: str | None = None
    completed_at: datetime | None = None
    app: _App | None = None
    output: _Output = _Output()


class _WorkflowRun(Struct, frozen=True):
    id: int
    workflow_id: int


class _Annotation(Struct, frozen=True):
    message: str | None = None


class _CommitStatus(Struct, frozen=True):
    context: str
    state: str
    updated_at: datetime
    description: str | None = None


class Checks:
    def __init__(self, rest: Rest, repository: str) -> None:
        self._rest = rest
        self._repository = repository

    def of(self, commit: str) -> list[Check]:
        """Return the commit's check runs, and the statuses that older services report."""
        try:
            runs = self._check_runs(commit)
        except AccessError:  # no fine-grained token may read those
            runs = self._jobs(commit)
        return runs + self._statuses(commit)

    def log(self, job: int) -> str:
        return self._rest.text(f"{self._repository}/actions/jobs/{job}/logs")

    def _check_runs(self, commit: str) -> list[Check]:
        path = f"{self._repository}/commits/{commit}/check-runs"
        return [
            Check(
                run.name,
                failed=run.conclusion in _FAILED or self._ran_out_of_time(run),
                ended_at=run.completed_at,
                report="\n".join(filter(None, [run.output.summary, run.output.text])),
                job=run.id if run.app == _App("github-actions") else None,
            )
            for run in self._rest.every(_CheckRun, path, "check_runs")
        ]

    def _ran_out_of_time(self, run: _CheckRun) -> bool:
        """Whether it passed `timeout-minutes`. Only a note tells that from being cancelled."""
        if run.conclusion != "cancelled":
            return False
        notes = self._rest.every(_Annotation, f"{self._repository}/check-runs/{run.id}/annotations")
        return any(_OUT_OF_TIME in (note.message or "") for note in notes)

    def _jobs(self, commit: str) -> list[Check]:
        """Return the jobs of each workflow's latest run."""
        path = f"{self._repository}/actions/runs"
        runs = self._rest.every(_WorkflowRun, f"{path}?head_sha={commit}", "workflow_runs")
        latest = {run.workflow_id: run.id for run in sorted(runs, key=lambda run: run.id)}
        checks = []
        for run_id in latest.values():
            jobs = self._rest.every(_CheckRun, f"{path}/{run_id}/jobs", "jobs")
            failing: tuple[str, ...] = _FAILED
            if not any(job.conclusion in _FAILED for job in jobs):
                failing = ("cancelled",)  # by no failure and no later run, so it may have hung
            for job in jobs:
                failed = job.conclusion in failing
                checks.append(Check(job.name, failed, job.completed_at, report="", job=job.id))
        return checks

    def _statuses(self, commit: str) -> list[Check]:
        path = f"{self._repository}/commits/{commit}/status"
        return [
            Check(
                status.context,
                failed=status.state in ("failure", "error"),
                ended_at=None if status.state == "pending" else status.updated_at,
                report=status.description or "",
            )
            for status in self._rest.every(_CommitStatus, path, "statuses")
        ]
