"""What every page shows around its content."""

from datetime import datetime

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.models.runs import Cost, Run
from routines_runner.repo.project import absence
from routines_runner.store.state import Store
from routines_runner.system import clock
from routines_runner.views import inbox
from routines_runner.views.pages.dashboard import COST_PERIOD, Trouble, troubles


class Frame(Struct, frozen=True):
    projects: list[Project]  # those whose folder is there
    troubles: list[Trouble]
    running: list[Run]
    awaiting: int  # the inbox's entries


def frame(store: Store, now: datetime) -> Frame:
    projects = [project for project in store.projects.all() if not absence(project)]
    return Frame(
        projects=projects,
        troubles=list(troubles(store, now)),
        running=store.runs.running(),
        awaiting=sum(inbox.count(store, project) for project in projects),
    )


def spending(store: Store, now: datetime) -> tuple[Cost, Cost]:
    """Return what all projects have spent today, and in the period that the list covers."""
    today = store.spending.on_day_of(now)
    return today, store.spending.between(now - COST_PERIOD, clock.end_of_day(now))
