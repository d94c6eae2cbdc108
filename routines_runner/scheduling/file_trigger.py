"""`watch`: firing when the content of files has changed."""

import hashlib
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath

from msgspec import Struct

from routines_runner.models.project import LOGS_FOLDER, REPORTS_FOLDER, Project
from routines_runner.models.runs import Request, Run, Status, Trigger, new_run_id
from routines_runner.models.switch import Switch
from routines_runner.run import log
from routines_runner.scheduling.context import Context
from routines_runner.scheduling.queueing import queue_event
from routines_runner.store.tables import Mark
from routines_runner.system import globs
from routines_runner.system.text import clean

Stamp = tuple[int, int]  # the time of the last change, in nanoseconds, and the size

_UNWATCHED = (f"{LOGS_FOLDER}/", f"{REPORTS_FOLDER}/", ".git/")
_MOST_LOOKS_UNSETTLED = 30  # a file that never rests must not hide the others
_ACTIONS = re.compile(r"^(?:command: |\d\d:\d\d:\d\d tool ).*", re.MULTILINE)
_LOG_BYTES = 4_000_000


class Seen(Struct, frozen=True):
    at: datetime
    hashes: dict[str, str]


class FileListener:
    def __init__(self) -> None:
        self._stamps: dict[str, Stamp] = {}
        self._hashes: dict[tuple[str, Stamp], str] = {}
        self._unsettled = 0
        self._dirty = True

    def baseline(self, ctx: Context, switch: Switch) -> Seen:
        self._stamps = _stamps(ctx.project, switch.armed.watch)
        return Seen(ctx.now, self._hash_all(ctx.project))

    def look(self, ctx: Context, switch: Switch) -> None:
        """Changes count once two looks in a row agree, so that a burst fires once."""
        before, self._stamps = self._stamps, _stamps(ctx.project, switch.armed.watch)
        if before != self._stamps:
            self._dirty, self._unsettled = True, self._unsettled + 1
            if self._unsettled < _MOST_LOOKS_UNSETTLED:
                return
        if self._dirty and not _is_editing(ctx, switch):
            self._compare(ctx, switch, Seen(ctx.now, self._hash_all(ctx.project)))
            self._dirty, self._unsettled = False, 0

    def _compare(self, ctx: Context, switch: Switch, now: Seen) -> None:
        marks = ctx.store.marks
        then = marks.get(Mark.WATCHED_FILES, Seen, switch) or now
        changed = sorted({path for path, _ in then.hashes.items() ^ now.hashes.items()})
        depth = 0
        for run in _own_runs(ctx, switch, then.at) if changed else ():
            during = [path for path in changed if _changed_during(ctx.project.root / path, run)]
            own = _own_edits(run, during, self._stamps)
            changed = [path for path in changed if path not in own]
            if len(own) < len(during):  # it may be the run's doing after all, so bound the chain
                depth = max(depth, run.request.depth + 1)
        with ctx.store.transaction():
            current = ctx.enabled_switch(switch.routine)
            if current and current.enabled_at == switch.enabled_at:
                marks.set(Mark.WATCHED_FILES, now, switch)
                if changed:
                    request = Request(payload="\n".join(changed), depth=depth)
                    queue_event(ctx, switch, Trigger.WATCH, new_run_id(), request)

    def _hash_all(self, project: Project) -> dict[str, str]:
        known, self._hashes = self._hashes, {}
        for path, stamp in self._stamps.items():
            with suppress(OSError):
                self._hashes[path, stamp] = known.get((path, stamp)) or _hash(project.root / path)
        return {path: digest for (path, _), digest in self._hashes.items()}


def _own_runs(ctx: Context, switch: Switch, since: datetime) -> list[Run]:
    """The routine's runs that could have changed the checkout since then."""
    if not switch.allowed.edits_checkout:
        return []
    return ctx.store.runs.ran_since(switch.project, switch.routine, since)


def _is_editing(ctx: Context, switch: Switch) -> bool:
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    under_way = any(run.status is Status.RUNNING or run.attempts for run in unfinished)
    return under_way and switch.allowed.edits_checkout


def _changed_during(file: Path, run: Run) -> bool:
    assert run.started_at and run.finished_at
    # The time at which a file was deleted is on its folder.
    changed_at = next(p for p in (file, *file.parents) if p.exists()).stat().st_ctime
    return run.started_at.timestamp() <= changed_at <= run.finished_at.timestamp()


def _own_edits(run: Run, paths: list[str], present: dict[str, Stamp]) -> set[str]:
    """The system does not say who wrote a file, so go by what the run was given and did."""
    actions = "\n".join(_ACTIONS.findall(log.read_end(run, _LOG_BYTES))) if paths else ""
    repeated = (run.request.payload or "").split("\n") if run.request.depth else []
    return {
        path
        for path in paths
        if path not in present or path in repeated or PurePosixPath(path).name in actions
    }


def _stamps(project: Project, patterns: tuple[str, ...]) -> dict[str, Stamp]:
    stamps = {}
    for path in globs.find_files(project.root, patterns):
        file = project.root / path
        with suppress(OSError):
            if not path.startswith(_UNWATCHED) and clean(path) == path and file.is_file():
                status = file.stat()
                stamps[path] = status.st_ctime_ns, status.st_size
    return stamps


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
