"""Wake the daemon when a project's routine files change.

watchfiles goes deaf when a folder is deleted and made again, as a checkout does. So an event only
prompts a scan of the files and a fresh watch, and a slow timer does the same.
"""

import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import watchfiles

from routines_runner.models.project import Project
from routines_runner.system import daemon_ipc

_STEP_MILLISECONDS = 500
_RESCAN_SECONDS = 300


class RoutineWatcher(threading.Thread):
    """Keeps a fingerprint of each project's files, and wakes the daemon when one changes."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.projects: list[Project] = []
        self.fingerprints: dict[str, int] = {}

    def run(self) -> None:
        while True:
            self._watch(self.projects)
            time.sleep(0.1)

    def _watch(self, projects: list[Project]) -> None:
        """Watch these projects, and return when other folders may need watching."""
        self._scan(projects)
        deadline = time.monotonic() + _RESCAN_SECONDS
        with closing(_events(projects)) as events:
            for number, changed in enumerate(events):
                if changed or projects is not self.projects or time.monotonic() > deadline:
                    return
                if number == 0:  # what changed before the watch began made no event
                    self._scan(projects)

    def _scan(self, projects: list[Project]) -> None:
        before = self.fingerprints
        self.fingerprints = {project.id: _fingerprint(project.routines) for project in projects}
        if self.fingerprints != before:
            daemon_ipc.wake()


def _events(projects: list[Project]) -> Generator[bool, None, None]:
    """Yield, about once a second, whether anything changed."""
    with suppress(OSError, RuntimeError):  # a folder went just now, or no watch is left
        folders = [folder for project in projects for folder in _folders_of(project)]
        for changes in _changes(folders) if folders else ():
            yield any(
                path.endswith("/.claude") or "/.claude/routines" in path for _, path in changes
            )
    time.sleep(1)
    yield True


def _changes(folders: list[Path]) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    return watchfiles.watch(
        *folders,
        watch_filter=None,  # it would hold back the timeouts while other files change
        recursive=False,
        step=_STEP_MILLISECONDS,
        debounce=_STEP_MILLISECONDS,
        rust_timeout=2 * _STEP_MILLISECONDS - 1,
        yield_on_timeout=True,
    )


def _folders_of(project: Project) -> list[Path]:
    """Return the routine folders and their parents, to see them come and go."""
    above = [folder for folder in (project.root, project.routines.parent) if folder.is_dir()]
    return above + [Path(folder) for folder, _, _ in os.walk(project.routines)]


def _fingerprint(folder: Path) -> int:
    stamps = []
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116  (a thousand Path objects cost more)
                stamps.append((path, status.st_ctime_ns, status.st_size))
    return hash(frozenset(stamps))
