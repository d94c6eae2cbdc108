"""Look after the machine: the daemon and its service, the secrets, the pause, and a worker."""

import hashlib
import re
import socket
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from routines_runner.daemon import control, environment, service
from routines_runner.errors import RoutinesError, UsageError
from routines_runner.executors.workers import current_roster
from routines_runner.fleet import NEEDS_EXTRA, is_installed
from routines_runner.models.fleet import PROTOCOL, Worker
from routines_runner.models.outcomes import Reason
from routines_runner.operations.authority import require_a_person
from routines_runner.scheduling.allocate import describe_pause
from routines_runner.settings import Settings, load_settings, reload_settings
from routines_runner.store.conversion import Conversion
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock, locks, paths, secrets, service_file
from routines_runner.system.redactor import SHORTEST_SECRET
from routines_runner.views.addresses import running_at
from routines_runner.views.notices import PAUSE
from routines_runner.views.report import Report

_NAME_OR_LABEL = re.compile(r"[a-z0-9._-]{1,64}")


def may_start_daemon(store: Store) -> None:
    """Raise what would keep the daemon from starting, here where a person can read it."""
    require_a_person(store, "start the daemon")
    store.database.check_integrity()
    load_settings()


def start_daemon(store: Store) -> Report[int]:
    may_start_daemon(store)
    return _running(control.start())


def stop_daemon() -> Report[None]:
    if control.stop():
        lines = ["The daemon has stopped; running runs finish."]
    else:
        lines = ["It was not running."]
    return Report(None, lines + _about_the_web_view())


def restart_daemon() -> Report[int]:
    """Start this installation's daemon in place of whichever runs, in the service too."""
    if service_file.other_installation():
        install_service()
        return _running(control.start())
    _may_take_over()
    if service.is_installed():
        environment.save()
    control.stop()
    return _running(control.start())


def preview_service() -> Report[str]:
    """Return the text of the service's file, and install nothing."""
    return Report(service.definition(), warnings=_about_saved_variables())


def install_service() -> Report[None]:
    _may_take_over()
    was_running = control.stop()  # the service's own takes its place
    environment.save()
    try:
        service.install()
    finally:
        if not service.is_installed():
            environment.saved_file().unlink()
        if was_running or service.is_installed():
            control.start()
    lines = [
        f"Installed {service.service_file()}, which now runs.",
        *_about_saved_variables(),
        "After you change a login or a proxy in your shell, run `routines daemon restart`.",
        *service.hints(),
    ]
    return Report(None, lines)


def uninstall_service() -> Report[None]:
    if not service.is_installed():
        return Report(None, ["The service is not installed."])
    service.uninstall()
    environment.saved_file().unlink(missing_ok=True)
    removed = f"Removed {service.service_file()}. Nothing fires until `routines daemon start`."
    return Report(None, [removed, *_about_the_web_view()])


def set_secret(store: Store, name: str, value: str, *, in_keychain: bool) -> Report[None]:
    """Store a secret. Runs that wait for the keychain get another try."""
    require_a_person(store, "set a secret")
    warnings = []
    if warning := secrets.set_secret(name, value, in_keychain=in_keychain):
        warnings.append(warning)
    if len(value) < SHORTEST_SECRET:
        warnings.append(f"A value of under {SHORTEST_SECRET} characters is not redacted from logs.")
    store.seal_new_secrets()
    store.holds.remove_for(Reason.KEYCHAIN)
    place = "the keychain" if in_keychain else paths.secrets_file()
    return Report(None, [f"Stored {name} in {place}."], warnings=warnings)


def remove_secret(store: Store, name: str) -> Report[None]:
    require_a_person(store, "remove a secret")
    warning = secrets.remove_secret(name)
    store.holds.remove_for(Reason.KEYCHAIN)
    return Report(None, [f"Removed {name}."], warnings=[warning] if warning else [])


def pause(store: Store) -> Report[None]:
    store.key_values.set(StateKey.PAUSED, True)
    return Report(None, ["Automatic runs are paused until `routines resume`. Running ones finish."])


def resume(store: Store, now: datetime, only: str | None = None) -> Report[None]:
    """End the pause and lift every hold. `only` limits that to `PAUSE` or to one hold's subject."""
    require_a_person(store, "resume automatic runs")
    lines = []
    with store.transaction():
        active = store.holds.active(now)
        for hold in store.holds.all():
            if only in (None, hold.subject):
                store.holds.remove(hold)
                if hold.subject in active:
                    lines.append(f"The hold on {hold.name} ({hold.reason}) is lifted.")
        if only in (None, PAUSE) and store.key_values.get(StateKey.PAUSED, bool):
            store.key_values.set(StateKey.PAUSED, None)
            lines.append("The pause is over.")
    if not lines:
        lines.append("There was no pause, and no hold on an engine or the machine.")
    if only is None and (still_paused := describe_pause(store)):
        lines.append(still_paused)
    return Report(None, lines)


def _running(pid: int) -> Report[int]:
    return Report(pid, [f"The daemon is running (pid {pid})."])


def _may_take_over() -> None:
    """Check as `may_start_daemon` does, but convert no state file: an older daemon may need it."""
    store = Store(Conversion.NEVER)
    with closing(store.database):
        may_start_daemon(store)


def _about_saved_variables() -> list[str]:
    names = ", ".join(environment.worth_saving())
    if not names:
        return []
    file = environment.saved_file()
    return [f"It gets this shell's {names} from {file}, which only you can read."]


def _about_the_web_view() -> list[str]:
    if reload_settings(Settings()).web.enabled and (address := running_at()):
        return [f"The web view stays at {address} until you set `enabled = false` under [web]."]
    return []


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
        if not _NAME_OR_LABEL.fullmatch(word):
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
