"""What every page shows around its content."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.models.runs import Cost, Run
from routines_runner.repo.project import absence
from routines_runner.settings import Settings
from routines_runner.store.state import Store
from routines_runner.system import clock, paths
from routines_runner.views import inbox
from routines_runner.views.pages.dashboard import COST_PERIOD
from routines_runner.views.pages.troubles import Trouble, troubles


class Frame(Struct, frozen=True):
    projects: list[Project]  # those whose folder is there
    troubles: list[Trouble]
    running: list[Run]
    awaiting: int  # the inbox's entries


def frame(store: Store, settings: Settings, now: datetime) -> Frame:
    projects = [project for project in store.projects.all() if not absence(project)]
    return Frame(
        projects=projects,
        troubles=list(troubles(store, settings, now)),
        running=store.runs.running(),
        awaiting=sum(inbox.count(store, project) for project in projects),
    )


def spending(store: Store, now: datetime, project: str | None) -> tuple[Cost, Cost]:
    """Return what one project or all have spent today, and in the period that the list covers."""
    midnight = clock.end_of_day(now)
    today = store.spending.between(clock.start_of_day(now), midnight, project)
    return today, store.spending.between(now - COST_PERIOD, midnight, project)


def revision(store: Store, settings: Settings, now: datetime) -> str:
    """Return a cheap value that changes with a run, a switch, a file, the inbox or a banner."""
    banners = list(troubles(store, settings, now))
    folders = [paths.personal_routines(), *(each.routines for each in store.projects.all())]
    files = [_last_change(folder) for folder in folders]
    return repr((store.projects.revisions(), store.activity.outstanding(), banners, files))


def _last_change(folder: Path) -> int:
    """Return when a file in the folder last came, went or was written to."""
    times = [0]
    for parent, _, files in os.walk(folder):
        for name in (".", *files):
            with suppress(OSError):  # it has just gone
                times.append(Path(parent, name).stat().st_ctime_ns)
    return max(times)
