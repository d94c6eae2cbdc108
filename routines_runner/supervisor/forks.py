"""The fork server. It has one thread and never opens the store, which makes it safe to fork."""

import gc
import os
import signal
import socket
import sys
import traceback

import msgspec
import psutil  # noqa: F401  (every supervisor needs it, so it is loaded before the fork)

from routines_runner.models.holds import Hold
from routines_runner.models.plan import RunPlan, RunResult, Usage
from routines_runner.models.records import Message
from routines_runner.models.runs import new_run_id
from routines_runner.models.switch import Switch
from routines_runner.supervisor.supervise import supervise

_STORED = tuple[RunPlan, RunResult, Switch, Hold, Message, Usage]


def serve(line: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps them
    msgspec.json.Decoder(_STORED)  # reads the models' annotations, once for all
    gc.freeze()  # or each child's collector would copy every shared page
    while True:
        run_id, locks, *_ = socket.recv_fds(line, len(new_run_id()), 1)
        if not run_id:
            return
        if os.fork() == 0:
            line.close()
            become_supervisor(run_id.decode())
        os.close(locks[0])


def become_supervisor(run_id: str) -> None:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        supervise(run_id)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
