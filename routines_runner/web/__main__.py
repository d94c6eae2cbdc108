"""The web view as the daemon keeps it: it lives for as long as its stdin is open."""

import logging
import os
import signal
import sys
import threading
import time

from routines_runner.errors import RoutinesError
from routines_runner.operations import web_access
from routines_runner.settings import load_settings
from routines_runner.store.state import Store
from routines_runner.system import daemon_log
from routines_runner.web import server

_log = logging.getLogger("routines_runner.web")


def _stop_with_stdin() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    daemon_log.to_stderr()
    threading.Thread(target=_stop_with_stdin, daemon=True).start()
    while web_access.running_at():  # in a terminal; this takes over when that one stops
        time.sleep(1)
    try:
        settings = load_settings()
        with server.listening(settings.web) as listener:
            _log.info("the web view is at %s", listener.address)
            server.serve(listener, Store(), settings)
    except RoutinesError as error:
        _log.error("the web view cannot run: %s", error)
        sys.exit(error.exit_code)


main()
