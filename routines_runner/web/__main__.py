"""The web view as the daemon starts it. It outlasts a daemon that stops, to say that it has."""

import logging
import os
import signal
import sys
import threading
import time

from routines_runner.errors import RoutinesError
from routines_runner.operations import access
from routines_runner.settings import Settings, load_settings
from routines_runner.store.state import Store
from routines_runner.system import daemon_log
from routines_runner.views import addresses
from routines_runner.web import server

_POLL_SECONDS = 0.5

_log = logging.getLogger("routines_runner.web")


def _stop_when_unwanted(store: Store, settings: Settings) -> None:
    """End this process once it is unwanted. Its stdin closes when the daemon drops it or dies."""
    is_wanted = access.watch_for_successor(store, settings)
    while os.read(sys.stdin.fileno(), 4096):
        pass
    try:
        time.sleep(_POLL_SECONDS)  # a dying daemon may hold its lock a moment longer
        while is_wanted():
            time.sleep(_POLL_SECONDS)
    finally:  # after an error too, as nothing else would ever stop it
        os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    daemon_log.to_stderr()
    try:
        store = Store()
        settings = load_settings()
        threading.Thread(target=_stop_when_unwanted, args=[store, settings], daemon=True).start()
        while addresses.running_at():  # in a terminal, or from the last daemon
            time.sleep(_POLL_SECONDS)
        settings = load_settings()
        with server.listening(settings.web) as listener:
            _log.info("the web view is at %s", listener.address)
            server.serve(listener, store, settings)
    except RoutinesError as error:
        _log.error("the web view cannot run: %s", error)
        sys.exit(error.exit_code)


main()
