"""How long each command takes, and a job to start, with 1,000 routines and 100,000 runs."""

import subprocess
import time
from datetime import datetime

from routines_runner.store.state import Store
from tests.benchmarks import bench, schedulers
from tests.support.waiting import eventually

ROUTINES = 1_000
RUNS_EACH = 100
_REPEATS = 3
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
# In an order in which each has something to work on. `{n}` counts the repeats.
_COMMANDS = (
    "list",
    "list --json",
    "history",
    "inbox",
    "stats",
    "doctor",
    "check",
    "why job-7",
    "show job-7",
    "next job-7",
    "memory job-7",
    "new fresh-{n}",
    "trigger job-7",
    "try job-7",
    "logs job-7",
    "trigger edit",
    "diff edit",
    "disable job-1{n}",
    "enable job-1{n} --no-warmup",
    "rename job-2{n} renamed-{n}",
    "pause",
    "resume",
    "gc",
    "daemon status",
)


def add_history(runs_each):
    database = Store().database
    database.value("PRAGMA cache_size = -1000000")  # KiB; the usual one would spill for minutes
    database.execute(_FILL, runs_each, time.time())
    database.close()


def command_time(repo, line):
    """The median, in milliseconds. `doctor` exits 1 here, as no agent is installed."""
    times = []
    for repeat in range(_REPEATS):
        argv = bench.command_in(repo, *line.format(n=repeat).split())
        times.append(bench.milliseconds(argv, 1, check=line != "doctor"))
    return bench.ms(*times)


def start_delays(repo):
    """From each due time to the start of the job, in milliseconds."""
    starts = repo.root.parent / "starts"
    repo.routine("tick", command=f"echo $ROUTINE_DUE_AT $(date +%s.%N) >> {starts}", frequency="2s")
    repo.routines("enable", "tick", "--no-warmup")
    eventually(lambda: starts.exists() and starts.read_text().count("\n") >= 11)
    repo.routines("disable", "tick")
    for line in starts.read_text().splitlines():
        due, started = line.split()
        yield (float(started) - datetime.fromisoformat(due).timestamp()) * 1000


def rows(folder):
    keys = {"frequency": schedulers.YEARLY, "command": "true"}
    repo = bench.project_with(folder / "project", ROUTINES, **keys)
    repo.routine("edit", command="echo $ROUTINE_RUN_ID >> README.md", worktree=True)
    add_history(RUNS_EACH)
    subprocess.run(bench.command_in(repo, "daemon", "start"), **bench.QUIETLY)
    yield "From a due time to the job's start", bench.ms(*start_delays(repo))
    for line in _COMMANDS:
        yield f"`{line.format(n=0)}`", command_time(repo, line)


def main():
    with bench.sandbox() as folder:
        heading = f"{ROUTINES:,} routines, {ROUTINES * RUNS_EACH:,} runs"
        bench.print_table([heading, "Time"], rows(folder))
