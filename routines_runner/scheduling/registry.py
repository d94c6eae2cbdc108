"""`REGISTRY.md`: a project's routines at a glance.

No operation writes it. Whatever has just served a person calls `catch_up`, so that they find it
current. Otherwise the daemon rewrites it, or with no daemon the supervisor that ends a run.
"""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from urllib.parse import quote

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Reason
from routines_runner.models.project import Project
from routines_runner.models.runs import Run
from routines_runner.repo.project import absence
from routines_runner.scheduling.overview import Overview, Overviews, State
from routines_runner.settings import load_settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_ipc, locks, paths, reader
from routines_runner.system.files import make_ignored_folder, write_atomically
from routines_runner.system.text import counted, one_line

_TOO_MANY_TO_WAIT_FOR = 200  # routines; the daemon reads them a moment later
_HEAD = """\
# Routines

Written by `routines`; edits here are lost. Times are local.

| Routine | Cadence | Enabled | Last run | Outcome | Next run |
|---|---|---|---|---|---|
"""
# A star between spaces, as in cron, is safe as it is.
_MARKUP = re.compile(r"[\\`|<>\[\]&~]|(?<![^\W_])_|_(?![^\W_])|(?<=\S)\*|\*(?=[^\s/])")


def catch_up(store: Store) -> dict[str, Context]:
    """Rewrite the registries that are out of date. Return those projects as read, by their ids."""
    read = {}
    with suppress(RoutinesError, OSError):  # the work before this has reported the state file
        for project in store.projects.all():
            with suppress(RoutinesError, OSError):  # runs and `doctor` report a project's faults
                if ctx := _catch_up_on(store, project):
                    read[project.id] = ctx
    return read


def refresh(ctx: Context) -> None:
    """Write it afresh. Raises OSError if it cannot be written."""
    if not absence(ctx.project):
        with _locked(ctx.project):
            _rewrite(ctx.at(ctx.now))


def _catch_up_on(store: Store, project: Project) -> Context | None:
    if not is_out_of_date(store, project) or absence(project):
        return None
    if _is_left_to_the_daemon(store, project):
        return None
    with _locked(project):
        if not is_out_of_date(store, project):  # whoever had the lock has written it
            return None
        ctx = Context.of(store, project, load_settings(), clock.now())
        _rewrite(ctx)
        return ctx


def _is_left_to_the_daemon(store: Store, project: Project) -> bool:
    return store.switches.count(project.id) >= _TOO_MANY_TO_WAIT_FOR and daemon_ipc.daemon_runs()


def changed_as_last_read(store: Store, project: Project) -> list[str] | None:
    """Return the routines that await an `enable`, in a project that the daemon keeps reading."""
    if _is_left_to_the_daemon(store, project):
        with suppress(FileNotFoundError):
            return _changed_file(project).read_text(encoding="utf-8").splitlines()
    return None


def _locked(project: Project) -> AbstractContextManager[object]:
    """Return the lock to read and write under, so that an older view never replaces a newer."""
    return locks.locked(paths.state_folder("registries") / project.id)


@reader.in_zone(None)  # a browser may be the cause, but is not who reads it
def _rewrite(ctx: Context) -> None:
    # First, so that a change from now on is noticed, and a fault is not met by every command.
    _version_file(ctx.project).write_text(_version(ctx.store, ctx.project))
    routines = Overviews(ctx).all()
    changed = (routine.name for routine in routines if routine.reason == Reason.CHANGED)
    write_atomically(_changed_file(ctx.project), "\n".join(changed).encode())
    _write(ctx.project, routines)


def is_out_of_date(store: Store, project: Project) -> bool:
    """Whether a run, a switch or the set of files has changed since it was written."""
    with suppress(FileNotFoundError):
        return _version_file(project).read_text() != _version(store, project)
    # A project that has only had tries gets none, since a try leaves no trace.
    return bool(store.runs.history(project.id, None, 1) or store.switches.of_project(project.id))


def _version(store: Store, project: Project) -> str:
    """Return a cheap value that changes with a run, a switch, or a file that comes or goes."""
    folders = (project.routines, paths.personal_routines())
    times = [folder.stat().st_mtime_ns for folder in folders if folder.is_dir()]
    return repr((store.projects.revisions().get(project.id), times))


def _version_file(project: Project) -> Path:
    return paths.state_dir() / "registries" / f"{project.id}.version"


def _changed_file(project: Project) -> Path:
    return _version_file(project).with_suffix(".changed")


def _write(project: Project, routines: Sequence[Overview]) -> None:
    text = _HEAD
    for routine in routines:
        text += f"| {' | '.join(_cells(project, routine))} |\n"
    problems = [
        f"- {_text(routine.name)}: {_text(problem)}\n"
        for routine in routines
        for problem in routine.problems
    ]
    if problems:
        text += f"\n## Problems\n\n{''.join(problems)}"
    file = project.logs / "REGISTRY.md"
    if not (file.exists() and file.read_bytes() == text.encode()):
        make_ignored_folder(project.logs)
        write_atomically(file, text.encode())


def _cells(project: Project, routine: Overview) -> list[str]:
    run = routine.last_run
    return [
        _text(routine.name),
        _text(routine.cadence_text),
        _enabled(routine),
        _time_with_link(project, run) if run else "never",
        _text(_result(run.as_shown)) if run else "",
        clock.stamp(routine.next_run) if routine.next_run else "",
    ]


def _result(run: Run) -> str:
    result = f"{run.verdict}: {one_line(run.summary, 100)}".rstrip(": ")
    if run.warnings:
        result += f" ({counted(len(run.warnings), 'warning')})"
    return result


def _enabled(routine: Overview) -> str:
    answer = "yes" if routine.enabled else "no"
    remark = State.INVALID if routine.state is State.INVALID else routine.reason
    return f"{answer} ({remark})" if remark else answer


def _time_with_link(project: Project, run: Run) -> str:
    time = clock.stamp(run.started_at or run.due_at)
    if run.log is None:
        return time
    return f"[{time}]({quote(os.path.relpath(run.log, project.logs))})"


def _text(text: str) -> str:
    """Escape what Markdown would act on."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, 600))
