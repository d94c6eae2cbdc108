"""Notice that proposals were merged or closed elsewhere, while `max_pending` lets no run look."""

from collections import Counter
from datetime import datetime

from routines_runner.models.routine import Routine
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.branch import refresh_proposals
from routines_runner.repo.project import absence
from routines_runner.scheduling.routine_file import read_routine
from routines_runner.settings import Settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store

POLL_SECONDS = 600


def poll(store: Store, settings: Settings, now: datetime) -> None:
    for project in store.projects.all():
        waiting = Counter(each.routine for each in store.proposals.pending(project.id) if each.item)
        if not waiting or absence(project):
            continue
        ctx = Context.of(store, project, settings, now)
        for name, count in waiting.items():
            if _is_at_its_limit(ctx, name, count):
                refresh_proposals(ctx, name)


def _is_at_its_limit(ctx: Context, name: str, waiting: int) -> bool:
    routine = read_routine(ctx, name, Trigger.SCHEDULE)
    if not isinstance(routine, Routine) or routine.max_pending is None:
        return False
    return waiting >= routine.max_pending
