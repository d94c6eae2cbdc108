"""`REGISTRY.md`: a project's routines at a glance."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from routines_runner.models.project import Project
from routines_runner.repo.project import absence
from routines_runner.scheduling.overview import Overview, Overviews, State
from routines_runner.store.context import Context
from routines_runner.system import clock, locks, paths
from routines_runner.system.files import make_ignored_folder, write_atomically
from routines_runner.system.text import one_line

_HEAD = """\
# Routines

Written by `routines`; edits here are lost. Times are local.

| Routine | Cadence | Enabled | Last run | Outcome | Next run |
|---|---|---|---|---|---|
"""


def show_in_registry(ctx: Context) -> None:
    with suppress(OSError):  # runs and `doctor` report a folder that cannot be written
        refresh_registry(ctx)


def refresh_registry(ctx: Context) -> None:
    """Write it afresh. Raises OSError if it cannot be written."""
    if not absence(ctx.project):
        # Read under the lock, so that an older view never replaces a newer one.
        with locks.locked(paths.state_folder("registries") / ctx.project.id):
            _write(ctx.project, Overviews(ctx.in_checkout(None).at(ctx.now)).all())


def _write(project: Project, routines: Sequence[Overview]) -> None:
    rows = "".join(f"| {' | '.join(_cells(project, routine))} |\n" for routine in routines)
    notes = "".join(f"- {_text(r.name)}: {_text(p)}\n" for r in routines for p in r.problems)
    content = (_HEAD + rows + (f"\n## Problems\n\n{notes}" if notes else "")).encode()
    file = project.logs / "REGISTRY.md"
    if not (file.exists() and file.read_bytes() == content):
        make_ignored_folder(project.logs)
        write_atomically(file, content)


def _cells(project: Project, routine: Overview) -> list[str]:
    run, last = routine.last_run, "never"
    if run:
        last = clock.stamp(run.started_at or run.due_at)
        if run.log:
            last = f"[{last}]({quote(os.path.relpath(run.log, project.logs))})"
    enabled = "yes" if routine.enabled else "no"
    if remark := (State.INVALID if routine.state is State.INVALID else routine.reason):
        enabled += f" ({remark})"
    outcome = _text(f"{run.verdict}: {one_line(run.summary, 100)}".rstrip(": ")) if run else ""
    next_run = clock.stamp(routine.next_run) if routine.next_run else ""
    return [_text(routine.name), _text(routine.cadence_text), enabled, last, outcome, next_run]


def _text(text: str) -> str:
    """Escapes what Markdown would act on. A star between spaces, as in cron, is safe as it is."""
    special = r"[\\`|<>\[\]&~]|(?<![^\W_])_|_(?![^\W_])|(?<=\S)\*|\*(?=[^\s/])"
    return re.sub(special, r"\\\g<0>", one_line(text, 600))
