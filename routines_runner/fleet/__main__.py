"""The coordinator's process, which the daemon starts and which ends with it."""

import asyncio
import os
import sys
import threading
import time

from routines_runner.fleet import NEEDS_EXTRA, is_installed
from routines_runner.models.fleet import Roster
from routines_runner.settings import load_settings
from routines_runner.store.key_values import StateKey
from routines_runner.store.state import Store
from routines_runner.system import clock, daemon_log


def _exit_with_the_daemon() -> None:
    sys.stdin.read()
    os._exit(0)  # whatever is in flight is picked up by the next


daemon_log.to_stderr()
threading.Thread(target=_exit_with_the_daemon, daemon=True).start()
store = Store()
fleet = load_settings().fleet
if fleet and is_installed():
    from routines_runner.fleet.coordinator import coordinate

    asyncio.run(coordinate(store, fleet))
while fleet:
    store.key_values.set(StateKey.ROSTER, Roster(clock.now(), trouble=NEEDS_EXTRA))
    time.sleep(10)
