"""The fork server, which saves each run the start of an interpreter.

It has one thread and never opens the store, which makes it safe to fork.
"""

import gc
import os
import signal
import socket
import sys
import traceback
from typing import NoReturn

import msgspec

from routines_runner.models.plan import RunPlan
from routines_runner.models.runs import new_run_id
from routines_runner.supervisor.pipeline import supervise

_ID_BYTES = len(new_run_id())


def serve(line: socket.socket) -> None:
    """Start a supervisor for each run that is sent with its lock, until the line is closed."""
    _load_libraries()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    gc.freeze()  # or each child's collector would copy every shared page
    while True:
        run_id, locks, *_ = socket.recv_fds(line, _ID_BYTES, 1)
        if not run_id:
            return
        if os.fork() == 0:
            line.close()
            _become_supervisor(run_id.decode())
        os.close(locks[0])


def _load_libraries() -> None:
    """Load what every supervisor would otherwise load for itself."""
    import psutil  # noqa: F401

    msgspec.json.Decoder(RunPlan)  # msgspec works out a struct's types at their first use


def _become_supervisor(run_id: str) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        supervise(run_id)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)  # a forked child must not return to the server's loop


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
