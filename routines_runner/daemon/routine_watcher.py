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
from routines_runner.system import daemon_ipc, paths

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
        before, personal = self.fingerprints, _fingerprint(paths.personal_routines())
        self.fingerprints = {p.id: hash((_fingerprint(p.routines), personal)) for p in projects}
        if self.fingerprints != before:
            daemon_ipc.wake()


def _events(projects: list[Project]) -> Generator[bool, None, None]:
    """Yield, about once a second, whether anything changed."""
    with suppress(OSError, RuntimeError):  # a folder went just now, or no watch is left
        folders = [project.root for project in projects if project.root.is_dir()]
        for routines in (paths.personal_routines(), *(project.routines for project in projects)):
            folders += _folders_of(routines)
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


def _folders_of(routines: Path) -> list[Path]:
    """Return the routine folders and their parent, to see them come and go."""
    above = [routines.parent] if routines.parent.is_dir() else []
    return above + [Path(folder) for folder, _, _ in os.walk(routines)]


def _fingerprint(folder: Path) -> int:
    stamps = []
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116  (a thousand Path objects cost more)
                stamps.append((path, status.st_ctime_ns, status.st_size))
    return hash(frozenset(stamps))
