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
REST_FACTOR = 50
_REST_FACTOR_AFTER_A_NEW_FOLDER = 2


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
        if self._events:
            return True
        has_tried = bool(self._folders)
        return self._scan_seconds > SLOW_SCAN and not has_tried

    def look(self, project: Project, patterns: tuple[str, ...]) -> bool:
        """Bring the stamps up to date. Return whether anything has changed, or may yet show."""
        changed = self._look_at_reported(project.root, patterns)
        rest = _REST_FACTOR_AFTER_A_NEW_FOLDER if self._folders_changed else REST_FACTOR
        if self._events and time.monotonic() < self._scanned_at + rest * self._scan_seconds:
            return changed or self._folders_changed
        before = self.stamps
        self._scan(project, patterns)
        return changed or before != self.stamps

    def _scan(self, project: Project, patterns: tuple[str, ...]) -> None:
        started = time.thread_time()
        if self._events or self._scan_seconds > SLOW_SCAN:
            self._listen(project, patterns)  # first, so that nothing falls between the two
        self.stamps = _stamps(project.root, globs.find_files(project.root, patterns))
        self._scan_seconds = time.thread_time() - started
        self._scanned_at = time.monotonic()

    def _look_at_reported(self, root: Path, patterns: tuple[str, ...]) -> bool:
        """Renew the stamps of the files that the system reports. Return whether any differs."""
        paths = self._reported(root)
        if not paths:
            return False
        if any(self._is_folder(root, path) for path in paths):
            self._folders_changed = True
        before = {path: self.stamps.pop(path) for path in paths & self.stamps.keys()}
        now = _stamps(root, globs.among_files(root, patterns, paths))
        self.stamps |= now
        return now != before

    def _reported(self, root: Path) -> set[str]:
        if self._events is None:
            return set()
        try:
            paths = [path.removeprefix(f"{root}/") for path in self._events.take()]
        except OSError:
            self._events = None
            return set()
        return set(filter(_may_be_watched, paths))

    def _is_folder(self, root: Path, path: str) -> bool:
        """Whether the path is, or was, a folder that may hold watched files."""
        if not _may_be_watched(f"{path}/"):
            return False
        return path in self._folders or (root / path).is_dir()

    def _listen(self, project: Project, patterns: tuple[str, ...]) -> None:
        found = globs.find_folders(project.root, patterns)
        folders = {folder for folder in found if _may_be_watched(f"{folder}/")}
        if self._events and folders == self._folders and not self._folders_changed:
            return
        self._events = None  # first, so that its watches are free again
        self._folders = folders
        self._folders_changed = False
        wanted = [f"{project.root}/{folder}" for folder in _most_wanted(project, folders)]
        with suppress(OSError):  # it is left to the scans
            self._events = FileEvents(wanted, within=project.root)


def _most_wanted(project: Project, folders: set[str]) -> Iterable[str]:
    """Return the folders to listen to.

    Of too many, the first to go are those that git ignores, such as node_modules, then deep ones.
    """
    if len(folders) <= MOST_FOLDERS:
        return folders
    ignored: set[PurePosixPath] = set()
    with suppress(GitError):
        git = git_of(project).within(project.root)
        names = git.names("ls-files", "--others", "--directory", "--ignored", "--exclude-standard")
        ignored = set(map(PurePosixPath, names))

    def rank(folder: str) -> tuple[bool, int]:
        path = PurePosixPath(folder)
        is_ignored = not ignored.isdisjoint([path, *path.parents])
        return is_ignored, len(path.parts)

    return sorted(folders, key=rank)[:MOST_FOLDERS]


def _may_be_watched(path: str) -> bool:
    fits_a_line = clean(path) == path and "\n" not in path
    return fits_a_line and not path.lower().startswith(_UNWATCHED)


def _stamps(root: Path, paths: Iterable[str]) -> dict[str, Stamp]:
    stamps = {}
    for path in filter(_may_be_watched, paths):
        with suppress(OSError):
            status = os.stat(f"{root}/{path}")  # noqa: PTH116  (a Path for each costs more)
            if stat.S_ISREG(status.st_mode):
                stamps[path] = status.st_ctime_ns, status.st_size
    return stamps
