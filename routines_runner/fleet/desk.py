"""The files of an attempt on a worker."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from routines_runner.fleet.protocol import LIVE_LOG_BYTES, LOG_PIECE_BYTES, Assignment, LogPiece
from routines_runner.repo import exchange
from routines_runner.run.folder import AttemptFolder
from routines_runner.settings import Settings
from routines_runner.system import paths
from routines_runner.system.files import write_atomically

AREA = "assignments"  # not `attempts`, since a coordinator may share this state folder
_ASSIGNMENT, _LOG = "assignment.json", "attempt.log"


def folder_of(assignment: Assignment) -> AttemptFolder:
    return AttemptFolder(assignment.plan.run, AREA)


def made_local(assignment: Assignment, url: str, settings: Settings) -> Assignment:
    """With this machine's clone, log and settings in place of the coordinator's."""
    run = replace(assignment.plan.run, log=str(folder_of(assignment).path / _LOG))
    plan = replace(assignment.plan, run=run, project=exchange.cached_clone(url), settings=settings)
    return replace(assignment, plan=plan, url=url)


def write_assignment(assignment: Assignment) -> None:
    file = folder_of(assignment).path / _ASSIGNMENT
    write_atomically(file, msgspec.json.encode(assignment), durable=True)


def read_assignment(folder: Path) -> Assignment | None:
    file = folder / _ASSIGNMENT
    return msgspec.json.decode(file.read_bytes(), type=Assignment) if file.exists() else None


def read_log(attempt: str, offset: int | None = None) -> LogPiece:
    """A piece from the offset on, or without one the log's end."""
    try:
        with (paths.state_folder(AREA) / Path(attempt).name / _LOG).open("rb") as file:
            if offset is None:
                start = file.seek(max(file.seek(0, os.SEEK_END) - LIVE_LOG_BYTES, 0))
                return LogPiece(start, file.read(LIVE_LOG_BYTES))
            return LogPiece(file.seek(offset), file.read(LOG_PIECE_BYTES))
    except FileNotFoundError:
        return LogPiece(offset or 0)
