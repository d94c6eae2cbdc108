"""Wake the daemon when a project's routine files change.

The system reports nothing more of a folder that is deleted and made again, as a checkout does. So
an event only prompts a scan of the files and a fresh watch, and a slow timer does the same.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.system import daemon_ipc, paths
from routines_runner.system.file_events import FileEvents

# In seconds.
_BETWEEN_LOOKS = 0.5
_AFTER_A_FAILURE = 1
_BETWEEN_SCANS = 300


class RoutineWatcher(threading.Thread):
    """Keeps a fingerprint of each project's files, and wakes the daemon when one changes."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.projects: list[Project] = []
        self.fingerprints: dict[str, int] = {}

    def run(self) -> None:
        while True:
            projects = self.projects
            try:
                self._watch(projects)
            except OSError:  # a folder went just now, or no watch is left
                self._scan(projects)
                time.sleep(_AFTER_A_FAILURE)

    def _watch(self, projects: list[Project]) -> None:
        """Scan these projects, and return when it is time for another scan."""
        routines = [paths.personal_routines(), *(project.routines for project in projects)]
        folders = _folders_to_watch(projects, routines)
        events = FileEvents(folders, may_poll=True) if folders else None
        self._scan(projects)  # only now, so that nothing falls between the two
        deadline = time.monotonic() + _BETWEEN_SCANS
        while time.monotonic() < deadline:
            time.sleep(_BETWEEN_LOOKS)
            if events is None or projects is not self.projects:
                return
            if any(_concerns(Path(path), routines) for path in events.take()):
                return

    def _scan(self, projects: list[Project]) -> None:
        before = self.fingerprints
        personal = _fingerprint(paths.personal_routines())
        self.fingerprints = {
            project.id: hash((_fingerprint(project.routines), personal)) for project in projects
        }
        if self.fingerprints != before:
            daemon_ipc.wake()


def _folders_to_watch(projects: list[Project], routines: list[Path]) -> list[str]:
    """List the routines' folders, and those above them, to see them come and go."""
    above = [project.root for project in projects] + [folder.parent for folder in routines]
    folders = [str(folder) for folder in above if folder.is_dir()]
    for top in routines:
        folders += [folder for folder, _, _ in os.walk(top)]
    return folders


def _concerns(path: Path, routines: list[Path]) -> bool:
    return any(path == folder.parent or path.is_relative_to(folder) for folder in routines)


def _fingerprint(folder: Path) -> int:
    stamps = []
    for parent, _, names in os.walk(folder):
        for name in names:
            file = Path(parent, name)
            with suppress(OSError):
                status = file.stat()
                stamps.append((file, status.st_ctime_ns, status.st_size))
    return hash(frozenset(stamps))
