"""The web view as the daemon starts it. It outlasts a daemon that stops, to say that it has."""

import logging
import os
import signal
import sys
import threading
import time

from routines_runner.daemon import installation
from routines_runner.errors import RoutinesError
from routines_runner.operations import web_access
from routines_runner.settings import Settings, load_settings, reload_settings
from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc, daemon_log
from routines_runner.web import server

_POLL_SECONDS = 0.5

_log = logging.getLogger("routines_runner.web")


def _stop_when_unwanted(settings: Settings) -> None:
    """Its stdin closes when the daemon drops it or dies. The next daemon starts a view afresh."""
    installed = installation.fingerprint()
    while os.read(sys.stdin.fileno(), 4096):
        pass
    is_wanted = True
    while is_wanted:
        time.sleep(_POLL_SECONDS)  # first, as a daemon that dies may hold its lock a moment longer
        is_wanted = (
            not daemon_ipc.daemon_runs()
            and installation.fingerprint() == installed
            and reload_settings(settings).web.enabled
        )
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    daemon_log.to_stderr()
    try:
        threading.Thread(target=_stop_when_unwanted, args=[load_settings()], daemon=True).start()
        while web_access.running_at():  # in a terminal, or from the last daemon
            time.sleep(_POLL_SECONDS)
        settings = load_settings()
        with server.listening(settings.web) as listener:
            _log.info("the web view is at %s", listener.address)
            server.serve(listener, Store(), settings)
    except RoutinesError as error:
        _log.error("the web view cannot run: %s", error)
        sys.exit(error.exit_code)


main()
