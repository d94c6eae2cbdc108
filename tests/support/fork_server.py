"""Saves most tests' runs the start of an interpreter, which would be half of the suite's time.

The daemon's own fork server keeps the environment that it began with. This one serves many tests,
so each request brings its own. A real daemon, and `Repo.spawn`, still launch as the product does.
"""

import gc
import json
import os
import socket
import subprocess
import sys
import time
import traceback
from datetime import datetime
from pathlib import Path

from routines_runner.supervisor.pipeline import supervise
from routines_runner.system import clock, paths

_LONGEST_REQUEST = 200_000


class ForkServer:
    def __init__(self):
        self._line, theirs = socket.socketpair()
        with theirs:
            argv = [sys.executable, "-P", Path(__file__), str(theirs.fileno())]
            env = {"GIT_PYTHON_REFRESH": "quiet"}
            self._process = subprocess.Popen(argv, env=env, cwd="/", pass_fds=[theirs.fileno()])

    def launch(self, run, lock, now=None):
        """With `now`, the supervisor's clock stands still at that time."""
        with paths.daemon_log().open("ab") as log:
            request = json.dumps([run.id, dict(os.environ), now and now.isoformat()]).encode()
            socket.send_fds(self._line, [request], [lock.fileno(), log.fileno()])
        self._line.recv(1)

    def stop(self):
        self._line.close()
        self._process.wait()


def _serve(line):
    import psutil  # noqa: F401  (once, and not in each supervisor)

    gc.freeze()
    while True:
        request, descriptors, *_ = socket.recv_fds(line, _LONGEST_REQUEST, 2)
        if not request:
            return
        lock, log = descriptors
        # Forked twice, so that the test adopts it and notices what it leaves running.
        if (child := os.fork()) == 0:
            if os.fork() == 0:
                line.close()
                _supervise(*json.loads(request), log)
            os._exit(0)
        os.waitpid(child, 0)
        os.close(lock)
        os.close(log)
        line.send(b".")


def _supervise(run_id, environment, now, log):
    if now:
        clock.now = lambda: datetime.fromisoformat(now)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.setsid()
    try:
        supervise(run_id)
    except BaseException:
        traceback.print_exc()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
