"""The clock loop. It only reads the store and hands out jobs, so nothing slow can block it."""

import logging
import time
from datetime import datetime, timedelta
from functools import partial
from io import FileIO

from routines_runner.daemon import backlogs, housekeeping
from routines_runner.daemon.child_process import ChildProcess
from routines_runner.daemon.jobs import Jobs
from routines_runner.daemon.registries import Registries
from routines_runner.daemon.trigger_poller import PollSchedule
from routines_runner.debts import paying, sending
from routines_runner.errors import UsageError
from routines_runner.messages import channels
from routines_runner.models.outcomes import Reason
from routines_runner.scheduling import retention
from routines_runner.scheduling.belongings import unite_peers
from routines_runner.scheduling.claim import ready_runs, start_ready
from routines_runner.scheduling.holds import lift_if_keychain_is_open
from routines_runner.settings import Settings, load_settings
from routines_runner.store.context import Context
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.supervisor import recovery
from routines_runner.supervisor.launch import WarmLauncher
from routines_runner.system import clock, daemon_ipc, keychain, platform, power
from routines_runner.system.environment import automatic_runs_disabled
from routines_runner.team import membership
from routines_runner.triggers import follow_up
from routines_runner.triggers.schedule import fire_due

# In seconds.
_LONGEST_WAIT = 5  # the wall clock can jump, and a supervisor can die, without waking it
_SHORTEST_TURN = 0.02  # so that a rush of commits does not get a turn for each
_BETWEEN_CHORES = 0.2  # in such a rush
_WARM_AHEAD = _LONGEST_WAIT + 2
_SLEEP_SHOWS_AS = 10
_AFTER_WAKING = 30
_AFTER_A_FAILURE = 1
_FOR_A_MESSAGE = 10  # launchd gives a job 20 to exit
_HEARTBEAT = 60
_HOUSEKEEPING = 3600

_log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.stopping = False
        self._wake_pipe = daemon_ipc.WakePipe()
        self._launcher = WarmLauncher()
        # Apart, so that a slow network or disk never keeps a due run waiting.
        self._urgent = Jobs(threads=4)
        self._chores = Jobs(threads=4)
        self._triggers = PollSchedule(store, self._context, Jobs(threads=4))
        self._registries = Registries(store, self._context, Jobs(threads=1))
        self._web = ChildProcess("routines_runner.web")
        self._fleet = ChildProcess("routines_runner.fleet")
        self._skew = time.time() - time.monotonic()
        self._done_at: dict[str, float] = {}
        self._last_busy = float("-inf")
        self._wait: float = 0
        self._outbox_lock: FileIO | None = None
        store.key_values.set(StateKey.DAEMON_DISABLED, automatic_runs_disabled() or None)
        retention.read_clock(store, clock.now())

    def turn(self) -> None:
        """Hand out what is due, and wait until there may be more."""
        self._wait = _AFTER_A_FAILURE  # unless the tick gets far enough to set it
        self._urgent.guarded("settings", self._reload_settings)
        self._urgent.guarded("tick", lambda: self._tick(clock.now()))
        pause = min(max(self._wait, 0), _SHORTEST_TURN)
        time.sleep(pause)
        self._wake_pipe.wait(self._wait - pause)

    def rest(self) -> None:
        """Wait as a turn does, but hand nothing out."""
        self._wake_pipe.wait(_LONGEST_WAIT)

    def stop(self) -> None:
        self.stopping = True
        daemon_ipc.wake()

    def finish_sending(self) -> None:
        """Let a message arrive, and start no other. One that is cut short is never sent again."""
        self._outbox_lock = sending.halt(_FOR_A_MESSAGE)

    def _tick(self, now: datetime) -> None:
        self._notice_jump(now)
        ready = ready_runs(self.store, self.settings, now)
        projects = {run.project for run in ready if not run.caller}
        for project in projects | self.store.switches.projects_due(now):
            self._last_busy = time.monotonic()
            self._urgent.submit(project, partial(self._fire_and_start, project))
        ahead = self._seconds_to_next(now)
        self._keep_processes(ahead)
        next_poll = self._triggers.poll()
        next_registry = self._registries.poll(now)
        self._wait = min(_LONGEST_WAIT, ahead, next_poll, next_registry)
        if self._is_time_for("chores", _BETWEEN_CHORES):
            self._hand_out_chores(now)
        else:
            self._wait = min(self._wait, _BETWEEN_CHORES)

    def _notice_jump(self, now: datetime) -> None:
        """React if the wall clock has jumped. A sleep looks like a clock that was set ahead."""
        seconds = self._seconds_asleep()
        note_sleep(self.store, seconds, now)
        if abs(seconds) > _SLEEP_SHOWS_AS:
            retention.read_clock(self.store, now)
        if seconds < -_SLEEP_SHOWS_AS:
            self._done_at.pop("housekeeping", None)  # which brings the due times back

    def _hand_out_chores(self, now: datetime) -> None:
        store = self.store
        settings = self.settings
        submit = self._chores.submit
        if platform.current().has_dark_wakes and self._is_time_for("dozing", _LONGEST_WAIT - 1):
            # The chores' threads may all be waiting for the network just now.
            self._urgent.submit("dozing", partial(wait_out_dark_wake, store, now))
        running = store.runs.running()
        for run in recovery.orphans(store, running):
            submit(run.id, partial(recovery.recover, store, settings, run))
        if running and self._is_time_for("wake", _LONGEST_WAIT - 1):
            submit("wake", partial(recovery.wake_overdue, store, running, now))
        if paying.is_anything_owed(store):
            submit("debts", lambda: paying.pay_due(store, settings, clock.now()))
        is_keychain_locked = store.holds.any_for(Reason.KEYCHAIN)
        if is_keychain_locked and self._is_time_for("keychain", keychain.RECHECK_SECONDS):
            submit("keychain", partial(lift_if_keychain_is_open, store))
        url = settings.heartbeat_url
        if url and self._healthy(now) and self._is_time_for("heartbeat", _HEARTBEAT):
            submit("heartbeat", partial(channels.ping, url))
        if self._is_time_for("follow-up", follow_up.POLL_SECONDS):
            submit("follow-up", partial(follow_up.poll, store, settings, now))
        if self._is_time_for("backlogs", backlogs.POLL_SECONDS):
            submit("backlogs", partial(backlogs.poll, store, settings, now))
        if self._is_time_for("team", membership.POLL_SECONDS):
            submit("team", partial(membership.poll, store, settings, now))
        if self._is_time_for("housekeeping", _HOUSEKEEPING):
            submit("housekeeping", lambda: housekeeping.tidy(store, settings, clock.now()))

    def _keep_processes(self, seconds_to_next: float) -> None:
        """Start or stop the web view, the fleet's coordinator and the fork server."""
        web = self.settings.web
        self._web.keep(web if web.enabled else None)
        self._fleet.keep(self.settings.fleet)
        if seconds_to_next < _WARM_AHEAD:
            self._launcher.warm()
        elif time.monotonic() - self._last_busy > _WARM_AHEAD:
            self._launcher.rest()

    def _fire_and_start(self, project: str) -> None:
        ctx = self._context(project)
        if ctx and unite_peers(self.store, ctx.project):
            ctx = self._context(project)  # None if it has moved to another worktree
        if ctx:
            fire_due(ctx)
            start_ready(ctx, self._launcher)

    def _context(self, project_id: str) -> Context | None:
        return Context.by_id(self.store, project_id, self.settings, clock.now())

    def _seconds_to_next(self, after: datetime) -> float:
        times = (self.store.switches.next_due(after), self.store.runs.next_ready(after))
        return min(filter(None, times), default=float("inf")) - time.time()

    def _seconds_asleep(self) -> float:
        """Return how far the wall clock has jumped since the last call.

        It is compared with the monotonic clock, which stands still in sleep.
        """
        before = self._skew
        self._skew = time.time() - time.monotonic()
        return self._skew - before

    def _healthy(self, now: datetime) -> bool:
        """Whether nothing is overdue. A daemon that cannot fire must not say that all is well."""
        return not self.store.switches.projects_due(now - timedelta(seconds=_HEARTBEAT))

    def _is_time_for(self, chore: str, every: float) -> bool:
        """Whether the chore is due. If it is, it counts as done from now."""
        done_at = self._done_at.get(chore)
        if done_at is not None and time.monotonic() - done_at < every:
            return False
        self._done_at[chore] = time.monotonic()
        return True

    def _reload_settings(self) -> None:
        try:
            self.settings = load_settings()
        except UsageError as error:
            raise UsageError(f"{error}; the last good settings stay in force") from error


def note_sleep(store: Store, seconds: float, now: datetime) -> None:
    """Have agents wait for the network, if the machine has slept for that many seconds."""
    if seconds > _SLEEP_SHOWS_AS:
        store.key_values.set(StateKey.AGENTS_FROM, now + timedelta(seconds=_AFTER_WAKING))
        _log.info("woke after %.0f seconds; agents wait for the network", seconds)
    elif seconds < -_SLEEP_SHOWS_AS:  # the clock was set back
        store.key_values.set(StateKey.AGENTS_FROM, None)


def wait_out_dark_wake(store: Store, now: datetime) -> None:
    """Have agents that wait after a wake go on waiting, if the machine is about to sleep again."""
    agents_from = store.key_values.get(StateKey.AGENTS_FROM, datetime)
    if agents_from and now < agents_from and power.is_dozing():
        store.key_values.set(StateKey.AGENTS_FROM, now + timedelta(seconds=_AFTER_WAKING))
