"""Start the daemon, install its service, store secrets, pause and resume."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

from routines_runner.daemon import control, environment, health, service
from routines_runner.models.holds import Hold
from routines_runner.models.outcomes import Reason
from routines_runner.operations.authority import require_a_person
from routines_runner.settings import load_settings
from routines_runner.store.conversion import Conversion, OlderDaemonError
from routines_runner.store.database import StoreError
from routines_runner.store.state import Store
from routines_runner.store.tables import Mark
from routines_runner.system import clock, secrets, service_file
from routines_runner.views.notices import PAUSE


def may_start_daemon(store: Store) -> None:
    """Raises what would keep the daemon from starting, here where a person can read it."""
    require_a_person(store, "start the daemon")
    store.database.check_integrity()
    load_settings()


def start_daemon(store: Store) -> int:
    may_start_daemon(store)
    return control.start()


def _may_take_over() -> None:
    """An older daemon may still be using the state file, so converting it is left to the new."""
    store = Store(Conversion.NEVER)
    with closing(store.database):
        may_start_daemon(store)


def restart_daemon() -> int:
    """Start this installation's daemon in place of whichever runs, in the service too."""
    if service_file.other_installation():
        install_service()
        return control.start()
    _may_take_over()
    if service.is_installed():
        environment.save()
    control.stop()
    return control.start()


def daemon_problem() -> str | None:
    """Why the running daemon is unwell, with the fix."""
    try:
        with closing((store := Store()).database):
            return health.problem(store, clock.now())
    except (StoreError, OlderDaemonError) as error:
        return str(error)


def install_service() -> Path:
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
    return service.service_file()


def uninstall_service() -> None:
    service.uninstall()
    environment.saved_file().unlink(missing_ok=True)


def set_secret(store: Store, name: str, value: str, *, in_keychain: bool) -> str | None:
    """Returns a warning, if there is one. Runs that wait for the keychain get another try."""
    require_a_person(store, "set a secret")
    warning = secrets.set_secret(name, value, in_keychain=in_keychain)
    store.seal_new_secrets()
    store.holds.remove_for(Reason.KEYCHAIN)
    return warning


def remove_secret(store: Store, name: str) -> str | None:
    require_a_person(store, "remove a secret")
    warning = secrets.remove_secret(name)
    store.holds.remove_for(Reason.KEYCHAIN)
    return warning


def pause(store: Store) -> None:
    store.marks.set(Mark.PAUSED, True)


def resume(store: Store, now: datetime, only: str | None = None) -> tuple[bool, list[Hold]]:
    """Whether this ended a pause, and the holds that it lifted. `only` is `PAUSE` or a subject."""
    require_a_person(store, "resume automatic runs")
    with store.transaction():
        paused = only in (None, PAUSE) and store.marks.get(Mark.PAUSED, bool)
        if paused:
            store.marks.set(Mark.PAUSED, None)
        active = store.holds.active(now)
        lifted = [hold for hold in store.holds.all() if only in (None, hold.subject)]
        for hold in lifted:
            store.holds.remove(hold)
    return bool(paused), [hold for hold in lifted if hold.subject in active]


def describe_resumption(paused: bool, holds: list[Hold]) -> list[str]:
    lines = [f"The hold on {hold.subject} ({hold.reason}) is lifted." for hold in holds]
    lines += ["The pause is over."] if paused else []
    return lines or ["There was no pause, and no hold on an engine or the machine."]
