"""`watch`: queue a run when the content of files has changed."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from routines_runner.context import Context
from routines_runner.models.project import LOGS_FOLDER, REPORTS_FOLDER, Project
from routines_runner.models.runs import Request, Run, Status
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.store.tables import Mark
from routines_runner.system import globs
from routines_runner.system.text import clean, one_line
from routines_runner.triggers.footprint import Footprint
from routines_runner.triggers.polling import Poller

Stamp = tuple[int, int]  # the time of the last change, in nanoseconds, and the size

# Matched in any case, since on macOS the logs go into an existing `Documents/`.
_UNWATCHED = (f"{LOGS_FOLDER}/", f"{REPORTS_FOLDER}/", ".git/")
_MOST_LOOKS_UNSETTLED = 30  # a file that never rests must not hide the others
_LISTED_PATHS = 1000

_log = logging.getLogger(__name__)


class Seen(Struct, frozen=True):
    at: datetime
    hashes: dict[str, str]


class FilePoller(Poller):
    key, trigger, mark = "watch", Trigger.WATCH, Mark.WATCHED_FILES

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
        then = ctx.store.marks.get(self.mark, Seen, switch) or now
        changed = sorted({path for path, _ in then.hashes.items() ^ now.hashes.items()})
        changed, depth = _without_own_edits(ctx, switch, changed, then, now) if changed else ([], 0)
        request = Request(payload=_listing(changed), depth=depth) if changed else None
        self.advance(ctx, switch, now, request)

    def _hash_all(self, project: Project) -> dict[str, str]:
        known, self._hashes = self._hashes, {}
        for path, stamp in self._stamps.items():
            with suppress(OSError):
                self._hashes[path, stamp] = known.get((path, stamp)) or _hash(project.root / path)
        return {path: digest for (path, _), digest in self._hashes.items()}


def _without_own_edits(
    ctx: Context, switch: Switch, changed: list[str], then: Seen, now: Seen
) -> tuple[list[str], int]:
    """Return the changes that are not the routine's own, and the chain's depth."""
    depth = 0
    for run in _editing_runs(ctx, then.at):
        during = [path for path in changed if _changed_during(ctx, path, run)]
        if not during:
            continue
        definition = ctx.library.automatic(run.routine)
        footprint = Footprint(ctx.project.root, run, definition.routine if definition else None)
        written = {p for p in during if footprint.covers(p, is_new=p not in then.hashes)}
        is_cause = bool(written)
        if run.routine == switch.routine:
            if footprint.uncertain:
                written |= {p for p in during if p not in now.hashes or _came_back(p, run)}
            changed = [path for path in changed if path not in written]
            is_cause = footprint.uncertain and len(written) < len(during)
            if written:
                own = one_line(", ".join(sorted(written)))
                _log.info(
                    "%s: %s is not fired by its edits to %s", ctx.project.path, run.routine, own
                )
        if is_cause:
            depth = max(depth, run.request.depth + 1)
    return changed, depth


def _editing_runs(ctx: Context, since: datetime) -> Iterator[Run]:
    """The runs that could have changed the checkout since then."""
    runs = ctx.store.runs
    for switch in ctx.store.switches.of_project(ctx.project.id):
        if switch.allowed.edits_checkout:
            yield from runs.unfinished(switch.project, switch.routine)
            yield from runs.ran_since(switch.project, switch.routine, since)


def _came_back(path: str, run: Run) -> bool:
    """Whether the file changed during the run before this one too, and so fired this one."""
    return run.request.depth > 0 and path in (run.request.payload or "").split("\n")


def _is_editing(ctx: Context, switch: Switch) -> bool:
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    under_way = any(run.status is Status.RUNNING or run.attempts for run in unfinished)
    return under_way and switch.allowed.edits_checkout


def _changed_during(ctx: Context, path: str, run: Run) -> bool:
    if run.started_at is None:
        return False
    # The time at which a file was deleted is on its folder.
    file = ctx.project.root / path
    changed_at = next(p for p in (file, *file.parents) if p.exists()).stat().st_ctime
    return run.started_at.timestamp() <= changed_at <= (run.finished_at or ctx.now).timestamp()


def _listing(paths: list[str]) -> str:
    more = len(paths) - _LISTED_PATHS
    return "\n".join(paths[:_LISTED_PATHS] + ([f"(and {more:,} more)"] if more > 0 else []))


def _stamps(project: Project, patterns: tuple[str, ...]) -> dict[str, Stamp]:
    stamps = {}
    for path in globs.find_files(project.root, patterns):
        file = project.root / path
        with suppress(OSError):
            fits_a_line = clean(path) == path and "\n" not in path
            if fits_a_line and not path.lower().startswith(_UNWATCHED) and file.is_file():
                status = file.stat()
                stamps[path] = status.st_ctime_ns, status.st_size
    return stamps


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
