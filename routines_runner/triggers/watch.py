"""`watch`: queue a run when the content of files has changed."""

import hashlib
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.models.runs import Request
from routines_runner.models.switch import Switch
from routines_runner.models.triggers import Trigger
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.system.text import one_line
from routines_runner.triggers.authorship import Blame, attribute, may_write
from routines_runner.triggers.polling import POLL_SECONDS, Poller, is_turned_away, may_catch_up
from routines_runner.triggers.watched_files import Stamp, WatchedFiles

_MOST_LOOKS_UNSETTLED = 30  # a file that never rests must not hide the others
_LISTED_PATHS = 1000
_NEXT_TICK = 0.1  # seconds; a look that has nothing to look at costs next to nothing


class Seen(Struct, frozen=True):
    """The stored mark: the hash of each watched file when it was last dealt with."""

    hashes: dict[str, str]
    doubted: tuple[str, ...] = ()  # they fired it, though its own run may have changed them
    owed: tuple[str, ...] = ()  # their event got no run, so the next one lists them too


class FilePoller(Poller):
    key = "watch"
    trigger = Trigger.WATCH
    state_key = StateKey.WATCHED_FILES

    def __init__(self) -> None:
        self._files = WatchedFiles()
        self._hashes: dict[tuple[str, Stamp], str] = {}
        self._unsettled_looks = 0
        self._must_compare = True

    def baseline(self, ctx: Context, switch: Switch) -> Seen:
        self._files.look(ctx.project, switch.armed.watch)
        return Seen(self._hash_all(ctx.project))

    def poll(self, ctx: Context, switch: Switch) -> None:
        """Queue a run for changes once two looks in a row agree, so that a burst fires once."""
        if self._files.look(ctx.project, switch.armed.watch):
            self._must_compare = True
            self._unsettled_looks += 1
            if self._unsettled_looks < _MOST_LOOKS_UNSETTLED:
                return
        if self._must_compare and not _is_editing(ctx, switch):
            seen = self._compare(ctx, switch, self._hash_all(ctx.project))
            self._must_compare = bool(seen.owed)
            self._unsettled_looks = 0

    def rest_after(self, seconds: float) -> float:
        if not self._files.will_listen:
            return super().rest_after(seconds)
        if self._unsettled_looks:
            return POLL_SECONDS
        if self._must_compare:
            return super().rest_after(seconds)
        return _NEXT_TICK

    def _compare(self, ctx: Context, switch: Switch, hashes: dict[str, str]) -> Seen:
        """Queue a run for what has changed, and return the new mark."""
        before = ctx.store.key_values.get(self.state_key, Seen, switch)
        if before is None:
            seen = Seen(hashes)
            self.advance(ctx, switch, seen, None)
            return seen
        changed = sorted({path for path, _ in before.hashes.items() ^ hashes.items()})
        if changed:
            blame = attribute(ctx, switch.routine, changed, before.doubted)
        elif before.owed and may_catch_up(ctx, switch):
            blame = Blame(list(before.owed))
        else:
            return before
        request = None
        owed = before.owed
        if blame.fires:
            paths = sorted({*blame.fires, *before.owed})
            request = _request_for(paths, blame.depth)
            owed = ()
            if is_turned_away(ctx, switch, blame.depth):
                owed = tuple(paths)
        seen = Seen(hashes, tuple(blame.doubted), owed)
        self.advance(ctx, switch, seen, request)
        with ctx.store.transaction():
            _note_own_edits(ctx, blame.own)
        return seen

    def _hash_all(self, project: Project) -> dict[str, str]:
        """Return each file's hash. Only the files whose stamps have changed are read."""
        known = self._hashes
        self._hashes = {}
        for path, stamp in self._files.stamps.items():
            with suppress(OSError):
                self._hashes[path, stamp] = known.get((path, stamp)) or _hash(project.root / path)
        return {path: digest for (path, _), digest in self._hashes.items()}


def _is_editing(ctx: Context, switch: Switch) -> bool:
    """Whether a run of the routine is at work in the checkout, so that changes must wait."""
    unfinished = ctx.store.runs.unfinished(switch.project, switch.routine)
    if not any(run.attempts for run in unfinished):
        return False
    routine = ctx.library.automatic_routine(switch.routine)
    if routine is None:
        return False
    return may_write(routine)


def _note_own_edits(ctx: Context, own: dict[str, list[str]]) -> None:
    """Say in each run's warnings which changes were put down to it."""
    for run_id, paths in own.items():
        if run := ctx.store.runs.get(run_id):
            edits = one_line(", ".join(paths))
            warning = f"these were taken as its own edits, which fire nothing: {edits}."
            ctx.store.runs.update(run, warnings=(*run.warnings, warning))


def _request_for(paths: list[str], depth: int) -> Request:
    cuts: tuple[str, ...] = ()
    if len(paths) > _LISTED_PATHS:
        cuts = (f"only {_LISTED_PATHS:,} of the {len(paths):,} changed files are listed",)
    return Request(payload="\n".join(paths[:_LISTED_PATHS]), cuts=cuts, depth=depth)


def _hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
