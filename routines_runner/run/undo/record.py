"""Copy a checkout's files before and after an attempt, to the state folder.

Before, only what git could not give back is copied. After, `before/` and `after/` keep just the
files that changed. A file that is in only one of the two was deleted or made.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.repo.git import GitError
from routines_runner.run.footprint import Footprint
from routines_runner.run.undo.files import (
    Stamp,
    are_alike,
    borrow_permissions,
    copy_file,
    flush,
    stamp_of,
)
from routines_runner.run.undo.pulse import start_pulse, time_of_death_ns
from routines_runner.run.undo.survey import Survey, Surveyor
from routines_runner.system import paths
from routines_runner.system.files import remove_tree, write_atomically

Stored = TypeVar("Stored")

LARGEST_COPY = 100_000_000
_MOST_BYTES = 1_000_000_000
_MOST_FILES = 20_000


class _Outset(Struct, frozen=True):
    survey: Survey
    stamps: dict[str, Stamp]  # of the uncommitted files that were there
    left_out: set[str]


class Changes(Struct, frozen=True):
    files: list[str] = []
    unkept: list[str] = []  # those of them that lack a copy, and so cannot be put back
    not_its_own: list[str] = []  # those that none of the agent's tools can have written
    unexplained: list[str] = []  # those that one of its commands has written, or else a person
    doubtful: list[str] = []  # changed after a crash, so perhaps not by the run; not in `files`
    removed_folders: list[str] = []  # ignored ones, of which there is no copy
    branch_left: str | None = None  # if the checkout was switched away from it

    @property
    def all_files(self) -> set[str]:
        return {*self.files, *self.doubtful}


class Record:
    """What one attempt found in the checkout, and what it changed there."""

    def __init__(self, run_id: str, attempt: int) -> None:
        self._folder = folder_of(run_id) / str(attempt)
        self.before = self._folder / "before"
        self.after = self._folder / "after"
        self._scratch = self._folder / "scratch"
        self._outset = self._scratch / "outset.json"
        self._pulse = self._scratch / "pulse"
        self._changes = self._folder / "changes.json"

    def begin(self, project: Project) -> list[str]:
        """Copy what is uncommitted, and return the files that are left out."""
        remove_tree(self._folder)
        paths.state_folder(self._folder.parents[1].name)
        self._scratch.mkdir(parents=True)
        survey = Surveyor(project, self._scratch).survey()
        stamps = _stamps(project.top, survey.uncommitted)
        left_out = _copy(project.top, stamps, self.before)
        start_pulse(self._pulse)
        _write(self._outset, _Outset(survey, stamps, left_out))
        return sorted(left_out)

    def finish(
        self,
        project: Project,
        footprint: Footprint | None = None,
        *,
        may_have_crashed: bool = False,
    ) -> Changes:
        """Work out what has changed since `begin`, if that was called. Safe to repeat."""
        if not self._changes.exists() and (outset := _read(self._outset, _Outset)):
            changes = self._compare(project, outset)
            if may_have_crashed and self._pulse.exists():
                changes = _until(time_of_death_ns(self._pulse), project.top, changes)
            if footprint:
                changes = _attributed(changes, project.top, footprint, may_have_crashed)
            _write(self._changes, changes)
        changes = self.changes()
        if changes.all_files:
            _keep_only(self.before, changes.all_files)
            remove_tree(self._scratch)
        else:
            remove_tree(self._folder)
            with suppress(OSError):  # an earlier attempt has changes
                self._folder.parent.rmdir()
        return changes

    def changes(self) -> Changes:
        return _read(self._changes, Changes) or Changes()

    def _compare(self, project: Project, outset: _Outset) -> Changes:
        surveyor = Surveyor(project, self._scratch)
        try:
            now = surveyor.survey()
        except GitError:  # the repository has been destroyed
            now = Survey()
        then = _after_switches(surveyor, outset.survey, now)
        suspects, lost = _suspects(surveyor, then, now)
        stamps = _stamps(project.top, suspects)
        committed = suspects - then.uncommitted
        touched = {path for path in then.uncommitted if stamps.get(path) != outset.stamps.get(path)}
        unknown = self._copy_committed(surveyor, then, committed) | (outset.left_out & touched)
        changed = {
            path
            for path in committed | touched
            if path in unknown or not are_alike(self.before, project.top, path)
        }
        remove_tree(self.after)
        present = {path: stamps[path] for path in changed & stamps.keys()}
        too_large = _copy(project.top, present, self.after)
        for path in committed & present.keys():
            borrow_permissions(self.before / path, present[path])
        flush(self.before, changed & committed)
        return Changes(
            files=sorted(changed | lost),
            unkept=sorted(unknown | too_large | lost),
            removed_folders=_removed_folders(project.top, then),
            branch_left=_branch_left(then, now),
        )

    def _copy_committed(self, surveyor: Surveyor, then: Survey, files: set[str]) -> set[str]:
        """Get the earlier content of those files from git. Return those that it no longer has."""
        by_repository = defaultdict[str, set[str]](set)
        for path in files:
            by_repository[then.folder_of_repository(path) or ""].add(path)
        unknown: set[str] = set()
        for folder, wanted in by_repository.items():
            try:
                surveyor.copy_committed(folder, then.repositories[folder], wanted, self.before)
            except GitError:
                unknown |= wanted
        return unknown


def records_of(run_id: str) -> list[Record]:
    """Return the records of the run's attempts that changed something, oldest first."""
    attempts = (int(file.parent.name) for file in folder_of(run_id).glob("*/changes.json"))
    return [Record(run_id, attempt) for attempt in sorted(attempts)]


def changed_files(run_id: str) -> set[str]:
    return {path for record in records_of(run_id) for path in record.changes().files}


def possibly_written(run_id: str) -> set[str]:
    """Return the changed files, less those that the run cannot have written."""
    recorded = (record.changes() for record in records_of(run_id))
    return {path for each in recorded for path in set(each.files).difference(each.not_its_own)}


def is_recording(run_id: str) -> bool:
    """Whether one of the run's attempts has begun a record, and not finished it."""
    return any(folder_of(run_id).glob("*/scratch"))


def remove(run_id: str) -> None:
    remove_tree(folder_of(run_id))


def folder_of(run_id: str) -> Path:
    return paths.state_dir() / "checkouts" / run_id


def _after_switches(surveyor: Surveyor, then: Survey, now: Survey) -> Survey:
    """Measure from the branch that was switched to, as its files are not the run's work."""
    repositories = dict(then.repositories)
    for folder, old in then.repositories.items():
        new = now.repositories.get(folder)
        if new and new.branch != old.branch:
            repositories[folder] = replace(old, head=surveyor.switched_to(folder, new).head)
    return replace(then, repositories=repositories)


def _branch_left(then: Survey, now: Survey) -> str | None:
    branch = then.repositories[""].branch
    if "" in now.repositories and now.repositories[""].branch != branch:
        return branch
    return None


def _removed_folders(top: Path, then: Survey) -> list[str]:
    gone = (folder for folder in then.ignored_folders if not (top / folder).exists())
    return sorted(folder for folder in gone if Path(folder).name != "__pycache__")


def _until(moment_ns: int, top: Path, changes: Changes) -> Changes:
    """Set apart the files that were written after that moment. A deletion is safe to undo."""
    stamps = _stamps(top, changes.files)
    later = {path for path, stamp in stamps.items() if stamp.changed_at_ns > moment_ns}
    return replace(
        changes,
        files=sorted(set(changes.files) - later),
        unkept=sorted(set(changes.unkept) - later),
        doubtful=sorted(later),
    )


def _attributed(changes: Changes, top: Path, footprint: Footprint, has_crashed: bool) -> Changes:
    """Mark the files that no tool call names. A crash may have lost the last calls."""
    unnamed = footprint.lacks(top, changes.files)
    if footprint.is_whole and not has_crashed:
        return replace(changes, not_its_own=unnamed)
    return replace(changes, unexplained=unnamed)


def _suspects(surveyor: Surveyor, then: Survey, now: Survey) -> tuple[set[str], set[str]]:
    """Return the files that may have changed, and the repositories that have been destroyed."""
    suspects = set(now.uncommitted)
    lost = set()
    for folder in then.repositories | now.repositories:
        old = then.repositories.get(folder)
        new = now.repositories.get(folder)
        try:
            suspects |= surveyor.files_between(folder, old, new)
        except GitError:
            lost.add(f"{folder}.git")
    # What an ignored folder held is not known, even if the run has made git show it.
    return then.uncommitted | {path for path in suspects if not then.ignores(path)}, lost


def _stamps(top: Path, files: Iterable[str]) -> dict[str, Stamp]:
    return {path: stamp for path in files if (stamp := stamp_of(top, path))}


def _copy(top: Path, files: dict[str, Stamp], target: Path) -> set[str]:
    """Copy the files, the smallest first, and return those that there was no room for."""
    left_out = set(files)
    room = _MOST_BYTES
    for path in sorted(files, key=lambda path: files[path].size)[:_MOST_FILES]:
        room -= files[path].size
        if room < 0 or files[path].size > LARGEST_COPY:
            break
        with suppress(FileNotFoundError, PermissionError, shutil.SpecialFileError):
            copy_file(top / path, target / path)
            left_out.remove(path)
    flush(target, files.keys() - left_out)
    return left_out


def _keep_only(folder: Path, files: set[str]) -> None:
    for parent, folders, names in os.walk(folder, topdown=False):
        for path in (Path(parent, name) for name in (*folders, *names)):
            if path.is_dir() and not path.is_symlink():
                with suppress(OSError):  # it holds one of them
                    path.rmdir()
            elif str(path.relative_to(folder)) not in files:
                path.unlink()


def _write(file: Path, content: Struct) -> None:
    """Unlike msgspec, `json` can write a file name that is not UTF-8."""
    write_atomically(file, json.dumps(msgspec.to_builtins(content)).encode(), durable=True)


def _read(file: Path, kind: type[Stored]) -> Stored | None:
    return msgspec.convert(json.loads(file.read_bytes()), kind) if file.exists() else None
