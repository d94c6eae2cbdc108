"""`watch`: queue a run when the content of files has changed."""

import hashlib
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.models.project import Project
from routines_runner.models.runs import Request
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.store.context import Context
from routines_runner.store.tables import Mark
from routines_runner.system.text import one_line
from routines_runner.triggers.authorship import Blame, attribute, may_write
from routines_runner.triggers.polling import POLL_SECONDS, Poller, is_turned_away, may_catch_up
from routines_runner.triggers.watched_files import Stamp, WatchedFiles

_MOST_LOOKS_UNSETTLED = 30  # a file that never rests must not hide the others
_LISTED_PATHS = 1000
_NEXT_TICK = 0.1  # seconds; a look that has nothing to look at costs next to nothing


class Seen(Struct, frozen=True):
    hashes: dict[str, str]
    doubted: tuple[str, ...] = ()  # they fired it, though its own run may have changed them
    owed: tuple[str, ...] = ()  # their event got no run, so the next one lists them too


class FilePoller(Poller):
    key, trigger, mark = "watch", Trigger.WATCH, Mark.WATCHED_FILES

    def __init__(self) -> None:
        self._files = WatchedFiles()
        self._hashes: dict[tuple[str, Stamp], str] = {}
        self._unsettled = 0
        self._dirty = True

    def baseline(self, ctx: Context, switch: Switch) -> Seen:
        self._files.look(ctx.project, switch.armed.watch)
        return Seen(self._hash_all(ctx.project))

    def poll(self, ctx: Context, switch: Switch) -> None:
        """Changes count once two looks in a row agree, so that a burst fires once."""
        if self._files.look(ctx.project, switch.armed.watch):
            self._dirty, self._unsettled = True, self._unsettled + 1
            if self._unsettled < _MOST_LOOKS_UNSETTLED:
                return
        if self._dirty and not _is_editing(ctx, switch):
            seen = self._compare(ctx, switch, Seen(self._hash_all(ctx.project)))
            self._dirty, self._unsettled = bool(seen.owed), 0

    def rest_after(self, seconds: float) -> float:
        if not self._files.will_listen or (self._dirty and not self._unsettled):
            return super().rest_after(seconds)
        return POLL_SECONDS if self._unsettled else _NEXT_TICK

    def _compare(self, ctx: Context, switch: Switch, now: Seen) -> Seen:
        """Queue a run for what has changed, and return the new mark."""
        then = ctx.store.marks.get(self.mark, Seen, switch)
        if then is None:
            self.advance(ctx, switch, now, None)
            return now
        changed = sorted({path for path, _ in then.hashes.items() ^ now.hashes.items()})
        if changed:
            blame = attribute(ctx, switch.routine, changed, then.doubted)
        elif then.owed and may_catch_up(ctx, switch):
            blame = Blame(list(then.owed))
        else:
            return then
        fired = sorted({*blame.fires, *then.owed}) if blame.fires else []
        now = replace(now, doubted=tuple(blame.doubted), owed=then.owed)
        if fired:
            owed = fired[:_LISTED_PATHS] if is_turned_away(ctx, switch, blame.depth) else ()
            now = replace(now, owed=tuple(owed))
        request = Request(payload=_listing(fired), depth=blame.depth) if fired else None
        self.advance(ctx, switch, now, request)
        with ctx.store.transaction():
            _note_own_edits(ctx, blame.own)
        return now

    def _hash_all(self, project: Project) -> dict[str, str]:
        known, self._hashes = self._hashes, {}
        for path, stamp in self._files.stamps.items():
            with suppress(OSError):
                self._hashes[path, stamp] = known.get((path, stamp)) or _hash(project.root / path)
        return {path: digest for (path, _), digest in self._hashes.items()}


def _is_editing(ctx: Context, switch: Switch) -> bool:
    """Whether a run of the routine is at work in the checkout, so that changes must wait."""
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    if not any(run.attempts for run in unfinished):
        return False
    definition = ctx.library.automatic(switch.routine)
    return bool(definition and definition.routine and may_write(definition.routine))


def _note_own_edits(ctx: Context, own: dict[str, list[str]]) -> None:
    """Say in each run's summary which changes were put down to it."""
    for run_id, paths in own.items():
        if run := ctx.store.runs.get(run_id):
            note = f"(Taken as its own edits, which fire nothing: {one_line(', '.join(paths))})"
            ctx.store.runs.update(run, summary=f"{run.summary} {note}".lstrip())


def _listing(paths: list[str]) -> str:
    more = len(paths) - _LISTED_PATHS
    return "\n".join(paths[:_LISTED_PATHS] + ([f"(and {more:,} more)"] if more > 0 else []))


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
