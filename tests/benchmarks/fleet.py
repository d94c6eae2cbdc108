"""The fleet's dispatch delay and throughput, with every process on this one machine."""

import statistics
import subprocess
import time
from datetime import datetime

from tests.benchmarks import bench
from tests.support.fleet import Fleet
from tests.support.repo import Repo

RUNS = 40


def delay(fleet, starts):
    """From the due time to the job's start on a worker, in milliseconds."""
    fleet.routine(
        "tick", command=f"echo $ROUTINE_DUE_AT $(date +%s.%N) >> {starts}", frequency="3s"
    )
    fleet.repo.routines("enable", "tick", "--no-warmup")
    fleet.repo.ended("tick", 9)
    fleet.repo.routines("disable", "tick")
    pairs = map(str.split, starts.read_text().splitlines())
    delays = (float(at) - datetime.fromisoformat(due).timestamp() for due, at in pairs)
    return statistics.median(delays) * 1000


def runs_a_minute(fleet, name, command):
    fleet.routine(name, for_each=f"seq {RUNS}", command=command, concurrency=RUNS)
    started = time.perf_counter()
    runs = fleet.repo.trigger(name)["runs"]
    assert [run["status"] for run in runs] == ["succeeded"] * RUNS
    return RUNS * 60 / (time.perf_counter() - started)


def measure(workers):
    with bench.sandbox() as folder, Fleet(Repo.create(folder / "project"), folder) as fleet:
        fleet.stderr = subprocess.DEVNULL
        fleet.server.start()
        for number in range(workers):
            fleet.add_worker(f"worker-{number}", slots=2)
        fleet.assemble()
        rates = (runs_a_minute(fleet, *job) for job in (("empty", "true"), ("slow", "sleep 3")))
        return [workers, f"{delay(fleet, folder / 'starts'):.0f} ms", *(f"{r:.0f}" for r in rates)]


def main():
    headings = [
        "Workers, 2 slots each",
        "Dispatch delay",
        "Empty runs a minute",
        "3 s runs a minute",
    ]
    bench.print_table(headings, list(map(measure, (1, 2, 4))))
