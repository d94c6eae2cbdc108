"""The files that `watch` matches, and when each last changed.

A few files are all looked at each time. Of many, only those that the system reports are, with a
scan of all now and then for what it does not report: a network disk, or the far end of a link.
"""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from routines_runner.models.project import LOGS_FOLDER, REPORTS_FOLDER, Project
from routines_runner.repo.git import GitError, git_of
from routines_runner.system import globs
from routines_runner.system.file_events import FileEvents
from routines_runner.system.text import clean

Stamp = tuple[int, int]  # the time of the last change, in nanoseconds, and the size

# Matched in any case, since on macOS the logs go into an existing `Documents/`.
_UNWATCHED = (f"{LOGS_FOLDER}/", f"{REPORTS_FOLDER}/", ".git/")
SLOW_SCAN = 0.05  # seconds of processor time
MOST_FOLDERS = 5000  # inotify's limit is for all of a user's programs, and can be 8,192
# The wait for the next scan, as a multiple of what the last one took.
_REST = 50
_REST_AFTER_A_NEW_FOLDER = 2


class WatchedFiles:
    def __init__(self) -> None:
        self.stamps: dict[str, Stamp] = {}
        self._scan_seconds = 0.0  # of processor time
        self._scanned_at = 0.0
        self._events: FileEvents | None = None
        self._folders: set[str] = set()
        self._folders_changed = False

    @property
    def will_listen(self) -> bool:
        """Whether the next look goes by what the system reports, or sets that up."""
        return self._events is not None or (self._scan_seconds > SLOW_SCAN and not self._folders)

    def look(self, project: Project, patterns: tuple[str, ...]) -> bool:
        """Bring the stamps up to date. Return whether anything has changed, or may yet show."""
        changed = self._look_at_reported(project.root, patterns)
        rest = _REST_AFTER_A_NEW_FOLDER if self._folders_changed else _REST
        if self._events and time.monotonic() < self._scanned_at + rest * self._scan_seconds:
            return changed or self._folders_changed
        started, before = time.thread_time(), self.stamps
        if self._events or self._scan_seconds > SLOW_SCAN:
            self._listen(project, patterns)  # first, so that nothing falls between the two
        self.stamps = _stamps(project.root, globs.find_files(project.root, patterns))
        self._scan_seconds, self._scanned_at = time.thread_time() - started, time.monotonic()
        return changed or before != self.stamps

    def _look_at_reported(self, root: Path, patterns: tuple[str, ...]) -> bool:
        try:
            paths = set(filter(_counts, self._events.take())) if self._events else set()
        except OSError:
            self._events = None
            return False
        if not paths:
            return False
        self._folders_changed |= any(
            (path in self._folders or (root / path).is_dir()) and _counts(f"{path}/")
            for path in paths
        )
        before = {path: self.stamps.pop(path) for path in paths & self.stamps.keys()}
        now = _stamps(root, globs.among_files(root, patterns, paths))
        self.stamps |= now
        return now != before

    def _listen(self, project: Project, patterns: tuple[str, ...]) -> None:
        found = globs.find_folders(project.root, patterns)
        folders = {folder for folder in found if _counts(f"{folder}/")}
        if self._events and folders == self._folders and not self._folders_changed:
            return
        self._events, self._folders, self._folders_changed = None, folders, False
        with suppress(OSError):  # it is left to the scans
            self._events = FileEvents(project.root, _most_wanted(project, folders))


def _most_wanted(project: Project, folders: set[str]) -> Iterable[str]:
    """Of too many, those that git ignores, such as node_modules, come last, and deep ones next."""
    if len(folders) <= MOST_FOLDERS:
        return folders
    ignored: set[PurePosixPath] = set()
    with suppress(GitError):
        git, which = git_of(project).within(project.root), ("--ignored", "--exclude-standard")
        ignored = set(map(PurePosixPath, git.names("ls-files", "--others", "--directory", *which)))

    def rank(folder: str) -> tuple[bool, int]:
        path = PurePosixPath(folder)
        return not ignored.isdisjoint([path, *path.parents]), len(path.parts)

    return sorted(folders, key=rank)[:MOST_FOLDERS]


def _counts(path: str) -> bool:
    fits_a_line = clean(path) == path and "\n" not in path
    return fits_a_line and not path.lower().startswith(_UNWATCHED)


def _stamps(root: Path, paths: Iterable[str]) -> dict[str, Stamp]:
    stamps = {}
    for path in filter(_counts, paths):
        with suppress(OSError):
            status = os.stat(f"{root}/{path}")  # noqa: PTH116  (a Path for each costs more)
            if stat.S_ISREG(status.st_mode):
                stamps[path] = status.st_ctime_ns, status.st_size
    return stamps
