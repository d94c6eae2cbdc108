"""Running a worker, and seeing the fleet."""

import hashlib
import re
import socket
from collections.abc import Sequence

from routines_runner.errors import RoutinesError, UsageError
from routines_runner.executors.workers import current_roster
from routines_runner.fleet import NEEDS_EXTRA, is_installed
from routines_runner.models.fleet import PROTOCOL, Worker
from routines_runner.operations.authority import require_a_person
from routines_runner.settings import load_settings
from routines_runner.store.state import Store
from routines_runner.system import clock, locks, paths

_WORD = re.compile(r"[a-z0-9._-]{1,64}")


def workers(store: Store) -> tuple[Worker, ...]:
    roster = current_roster(store, load_settings(), clock.now())
    if roster.trouble:
        raise RoutinesError(roster.trouble)
    return roster.workers


def describe_worker(name: str | None, labels: Sequence[str], slots: int) -> Worker:
    """Describe this worker. By default it is named after its machine and state folder."""
    host = re.sub(r"[^a-z0-9_-]", "-", socket.gethostname().partition(".")[0].lower())[:40]
    name = name or f"{host}-{hashlib.sha256(bytes(paths.state_dir())).hexdigest()[:4]}"
    labels = [label.strip().lower() for given in labels for label in given.split(",")]
    for word in (name.lower(), *labels):
        if not _WORD.fullmatch(word):
            raise UsageError(f"'{word}' cannot be a name or label; use letters, digits, - _ and .")
    return Worker(name.lower(), tuple(dict.fromkeys(labels)), slots, protocol=PROTOCOL)


def run_worker(store: Store, about: Worker) -> None:
    import asyncio

    require_a_person(store, "start a worker")
    settings = load_settings()
    if settings.fleet is None or not settings.fleet.remotes:
        raise UsageError(
            f"a worker needs [fleet] in {paths.config_file()}, with `address` and the "
            "`remotes` whose routines it may run"
        )
    if not is_installed():
        raise RoutinesError(NEEDS_EXTRA)
    lock = locks.try_lock(paths.state_folder() / f"worker-{about.name}.lock")
    if lock is None:
        raise UsageError(f"the worker {about.name} is running already; give this one a --name")
    from routines_runner.fleet.worker import work

    with lock:
        asyncio.run(work(settings, settings.fleet, about))
