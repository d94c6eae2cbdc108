"""Whether cost grows faster than the work: the same measures at a tenth of the size and in full."""

import statistics
import subprocess
import time
from datetime import datetime

from routines_runner.store.state import Store
from routines_runner.system import daemon_ipc
from tests.benchmarks import bench, schedulers
from tests.support.repo import Repo
from tests.support.waiting import eventually

# Routines, projects and rows of history.
SIZES = ((1_000, 5, 100_000), (10_000, 50, 1_000_000), (10_000, 1, 1_000_000))
_FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
INSERT INTO runs (
    id, project, routine, trigger, occurrence, status, summary, due_at, due_count, not_before,
    started_at, finished_at, attempts, retries_used, engine, concurrency, cancelling, unread, turns,
    request, answer
)
SELECT lower(hex(randomblob(8))), project, routine, 'schedule', i, 'succeeded', 'Done.', t, 1, t,
    t, t + 9, 1, 0, 'command', 1, 0, 0, 0, '{}', ''
FROM (SELECT i, ?2 - (?1 - i + 1) * 3600 AS t FROM n) CROSS JOIN switches
"""


def add_history(runs_each):
    database = Store().database
    database.value("PRAGMA cache_size = -1000000")  # KiB; the usual one would spill for minutes
    database.execute(_FILL, runs_each, time.time())
    database.close()


def project_with_history(root, routines):
    bench.project_with(root, routines, frequency=schedulers.YEARLY, command="true")
    add_history(100)


def start_delay(folder):
    """Of one routine among all the others, in milliseconds."""
    starts = folder / "starts"
    repo = Repo.create(folder / "ticking")
    repo.routine("tick", command=f"echo $ROUTINE_DUE_AT $(date +%s.%N) >> {starts}", frequency="2s")
    repo.routines("enable", "tick", "--no-warmup")
    eventually(lambda: starts.exists() and starts.read_text().count("\n") >= 11)
    repo.routines("disable", "tick")
    pairs = map(str.split, starts.read_text().splitlines())
    return (
        statistics.median(float(at) - datetime.fromisoformat(due).timestamp() for due, at in pairs)
        * 1000
    )


def measure(routines, projects, rows):
    with bench.sandbox() as folder:
        keys = {"frequency": schedulers.YEARLY, "command": "true"}
        repos = [
            bench.project_with(folder / f"project-{number}", routines // projects, **keys)
            for number in range(projects)
        ]
        add_history(rows // routines)
        commands = (
            ["list", "--json"],
            ["history", "--json"],
            ["why", "job-7"],
            ["stats", "--json"],
        )
        times = [bench.milliseconds(bench.command_in(repos[0], *words), 3) for words in commands]
        subprocess.run(
            bench.command_in(repos[0], "daemon", "start"), check=True, capture_output=True
        )
        [memory], [cpu] = bench.idle_cost([daemon_ipc.daemon_pid()])
        times.append(start_delay(folder))
    return [*(f"{ms:,.0f} ms" for ms in times), f"{memory:.0f} MiB", f"{cpu:.3f} s"]


def main():
    names = [
        "`list --json`",
        "`history --json`",
        "`why`",
        "`stats --json`",
        "Due time to job start",
    ]
    names += ["Idle memory", "Idle CPU a minute"]
    headings = [f"{r:,} routines in {p}, {n:,} runs" for r, p, n in SIZES]
    bench.print_table(
        ["Measure", *headings], zip(names, *(measure(*s) for s in SIZES), strict=True)
    )
