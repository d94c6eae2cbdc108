"""Store an attempt's assignment and read its log, on a worker."""

import os
from pathlib import Path

from msgspec.structs import replace

from routines_runner.fleet.protocol import LIVE_LOG_BYTES, LOG_PIECE_BYTES, Assignment, LogPiece
from routines_runner.models.outcomes import Outcome
from routines_runner.models.routine import SandboxOptions
from routines_runner.repo import transfer
from routines_runner.repo.environment import with_variables
from routines_runner.run import tool_calls, workspace
from routines_runner.run.folder import AttemptFolder, JsonFile
from routines_runner.settings import Settings
from routines_runner.system import paths

AREA = "assignments"  # not `attempts`, since a coordinator may share this state folder
_LOG = "attempt.log"


def folder_of(assignment: Assignment) -> AttemptFolder:
    return AttemptFolder(assignment.plan.run, AREA)


def for_this_machine(assignment: Assignment, url: str, settings: Settings) -> Assignment:
    """Return the assignment with this machine's clone, log and settings."""
    run = replace(assignment.plan.run, log=str(folder_of(assignment).path / _LOG))
    clone = transfer.cached_clone(url, assignment.plan.project.prefix)
    project = with_variables(clone, settings.env, assignment.plan.routine.env)
    plan = replace(assignment.plan, run=run, project=project, settings=settings)
    if settings.sandbox and not plan.routine.sandbox:  # nobody here has agreed to `sandbox: false`
        plan = replace(plan, routine=replace(plan.routine, sandbox=SandboxOptions()))
    if workspace.worktree_of(plan).exists():  # an earlier run's, with work that was not saved
        plan = workspace.in_own_folder(plan)
    return replace(assignment, plan=plan, url=url)


def assignment_file(folder: Path) -> JsonFile[Assignment]:
    return JsonFile(folder / "assignment.json", Assignment)


def out_of_budget_file(folder: AttemptFolder) -> JsonFile[Outcome]:
    """Return where the worker leaves the coordinator's word that the attempt must spend no more."""
    return JsonFile(folder.path / "out-of-budget.json", Outcome)


def progress(assignment: Assignment) -> LogPiece:
    """Return the log's end, with the usage and the latest tool calls."""
    folder = folder_of(assignment)
    calls = tool_calls.latest(assignment.plan.run)
    return replace(read_log(folder.name), usage=folder.usage.read(), calls=calls)


def read_log(attempt: str, offset: int | None = None) -> LogPiece:
    """Return a piece from the offset on, or without one the log's end."""
    try:
        with (paths.state_folder(AREA) / Path(attempt).name / _LOG).open("rb") as file:
            if offset is None:
                start = file.seek(max(file.seek(0, os.SEEK_END) - LIVE_LOG_BYTES, 0))
                return LogPiece(start, file.read(LIVE_LOG_BYTES))
            return LogPiece(file.seek(offset), file.read(LOG_PIECE_BYTES))
    except FileNotFoundError:
        return LogPiece(offset or 0)
