"""Commands that tests can hold open, and the processes of a run."""

from routines_runner.store.state import Store
from routines_runner.system.processes import marked
from tests.support.waiting import eventually

# A command that runs until the test creates the file `go` in its home.
HOLD = "touch ~/started; while [ ! -e ~/go ]; do sleep 0.05; done"


def processes_of(run_id):
    """Those that a sweep would find. `home` notices any that it would not."""
    return list(marked(Store().runs.get(run_id).mark))


def supervisor_of(run_id):
    """It carries the mark first, and starts all the others."""
    return min(eventually(lambda: processes_of(run_id)), key=lambda p: (p.create_time(), p.pid))
