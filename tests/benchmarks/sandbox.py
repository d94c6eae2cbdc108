"""What the sandbox adds to a run, in wall time and in the CPU time of all its processes."""

import os
import statistics
from contextlib import suppress

from routines_runner.system import paths
from tests.benchmarks import bench
from tests.support import isolation
from tests.support.repo import Repo
from tests.support.sandbox import lend_runtime

RUNS = {
    "One step, in the checkout": {},
    "One step, in a worktree": {"worktree": True},
    "Three steps, in a worktree": {"worktree": True, "setup": "true", "verify": "true"},
}


def once(repo, name):
    """Wall and CPU time, in milliseconds."""
    before = os.times()
    wall = bench.milliseconds(bench.command_in(repo, "trigger", name), 1)
    with suppress(ChildProcessError):
        while True:
            os.wait()  # for the supervisor, which outlives the command
    return wall, (sum(os.times()[2:4]) - sum(before[2:4])) * 1000


def main(repeats=5):
    rows = []
    isolation.adopt_orphans()
    with bench.sandbox() as folder:
        lend_runtime(paths.state_folder())
        repo = Repo.create(folder / "project")
        for name, keys in RUNS.items():
            repo.routine("plain", command="true", **keys)
            repo.routine("confined", command="true", sandbox=True, **keys)
            pairs = [(once(repo, "plain"), once(repo, "confined")) for _ in range(repeats)]
            steps = 3 if "setup" in keys else 1
            added = (statistics.median(b[n] - a[n] for a, b in pairs) / steps for n in (0, 1))
            rows.append([name, *(f"{ms:,.0f} ms" for ms in added)])
    bench.print_table(["Added for each step", "Wall time", "CPU time"], rows)
