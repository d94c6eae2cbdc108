"""Commands that tests can hold open, and the processes of a run."""

import psutil

from routines_runner.store.state import Store
from routines_runner.system.processes import mark_of
from tests.support.isolation import is_alive
from tests.support.waiting import eventually

# A command that runs until the test creates the file `go` in its home.
HOLD = "touch ~/started; while [ ! -e ~/go ]; do sleep 0.05; done"


def processes_of(run_id):
    mark = Store().runs.get(run_id).mark
    return [psutil.Process(pid) for pid in psutil.pids() if mark_of(pid) == mark and is_alive(pid)]


def supervisor_of(run_id):
    """It carries the mark first, and starts all the others."""
    return min(eventually(lambda: processes_of(run_id)), key=lambda p: (p.create_time(), p.pid))
