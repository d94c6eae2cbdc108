"""What keeps routines from running, whichever project they are in. Each is a banner."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from routines_runner.daemon import health
from routines_runner.errors import UsageError
from routines_runner.models.steps import Action, Step, without_advice
from routines_runner.repo.project import absence
from routines_runner.scheduling.allocate import about_pause
from routines_runner.scheduling.budget import budget_for_all
from routines_runner.settings import Settings, load_settings
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_ipc
from routines_runner.system.text import dollars
from routines_runner.views.notices import PAUSE

_DAEMON = "the daemon"


class Trouble(Struct, frozen=True):
    subject: str
    message: str  # it names no command for the remedy, which is a button
    remedy: Action | None = None


def troubles(store: Store, settings: Settings, now: datetime) -> Iterator[Trouble]:
    if trouble := daemon_trouble(store, now):
        yield trouble
    if trouble := _settings_trouble():
        yield trouble
    if pause := about_pause(store):
        remedy = pause.action if isinstance(pause, Step) else None
        yield Trouble(PAUSE, without_advice(pause), remedy)
    budget = budget_for_all(store, settings, now)
    if budget and budget.is_spent:
        message = (
            f"The `daily_budget` in config.toml is spent: {budget.spent} of "
            f"{dollars(budget.limit)}. No agent runs until {clock.stamp(budget.renews_at)}, "
            "unless you raise it."
        )
        yield Trouble("the budget", message)
    for hold in store.holds.active(now).values():
        yield Trouble(hold.subject, hold.situation, Action.LIFT_HOLD)
    for project in store.projects.all():
        if gone := absence(project):
            yield Trouble(project.id, gone)


def daemon_trouble(store: Store, now: datetime) -> Trouble | None:
    """Say so if there is work for a daemon, and none does it."""
    if daemon_ipc.daemon_runs():
        cause = health.trouble() or health.lateness(store, now)
        return Trouble(_DAEMON, f"The daemon is there, but {cause}.") if cause else None
    if store.needs_daemon():
        message = "The daemon is not running, so nothing starts by itself."
        return Trouble(_DAEMON, message, Action.START_DAEMON)
    return None


def _settings_trouble() -> Trouble | None:
    """Say so if `config.toml` has an error, since a limit that was just set in it does not hold."""
    try:
        load_settings()
    except UsageError as error:
        return Trouble("the settings", f"{error}. No edit of that file counts until you fix this.")
    return None
