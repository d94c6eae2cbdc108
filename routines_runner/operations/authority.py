"""Only a person arms or approves. This guards against surprise; it is not a sandbox."""

import os

from routines_runner.errors import UsageError
from routines_runner.store.state import Store
from routines_runner.system.processes import mark_of


def inside_a_run(store: Store) -> bool:
    if os.environ.get("ROUTINE_RUN_ID"):
        return True
    return mark_of(os.getpid()) in {run.mark for run in store.runs.running()}


def require_a_person(store: Store, action: str) -> None:
    if inside_a_run(store):
        raise UsageError(f"only a person can {action}, and this is inside a run")
