"""Only a person arms or approves. This guards against surprise; it is not a sandbox."""

import os

from routines_runner.engines import ENGINES
from routines_runner.errors import UsageError
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.store.state import Store
from routines_runner.system.processes import mark_of


def enclosing_run(store: Store) -> Run | None:
    """Return the run that this process is part of."""
    if named := store.runs.get(os.environ.get("ROUTINE_RUN_ID", "")):
        return named
    mark = mark_of(os.getpid())
    return next((run for run in store.runs.running() if run.mark == mark), None)


def inside_a_run(store: Store) -> bool:
    return bool(os.environ.get("ROUTINE_RUN_ID") or enclosing_run(store))


def require_a_person(store: Store, action: str) -> None:
    if inside_a_run(store):
        raise UsageError(f"only a person can {action}, and this is inside a run")


def speaker_in_this_shell() -> Speaker:
    """Say who is typing. An agent that the owner chats with can run `routines` too."""
    marks = (engine.shell_variable for engine in ENGINES.values() if engine.shell_variable)
    return Speaker.AGENT if any(map(os.environ.get, marks)) else Speaker.OWNER


def require_the_owner(store: Store, speaker: Speaker, action: str) -> None:
    require_a_person(store, action)
    if speaker is not Speaker.OWNER:
        raise UsageError(f"only the owner can {action}, and this is an agent's shell; use your own")
