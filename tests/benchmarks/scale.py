"""How long each command takes, and a job to start, with 1,000 routines and 100,000 runs."""

import shlex
import subprocess
import time
from contextlib import closing
from datetime import datetime, timedelta
from typing import NamedTuple

from routines_runner.cli.commands import COMMANDS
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
    t, t + 9, 1, 0, 'command', 1, 0, 1, 0, '{}', ''
FROM (SELECT i, ?2 - (?1 - i + 1) * 3600 AS t FROM n) CROSS JOIN switches
"""


class Use(NamedTuple):
    """A command line. `{n}` in it counts the repeats, and `{run}` is the latest run's id."""

    line: str
    after: str | None = None  # a command that gives it something to work on, and is not timed
    waits_for_a_run: bool = False


_USES = (
    Use("--help"),
    Use("list"),
    Use("list --json"),
    Use("history"),
    Use("history --grep nowhere"),
    Use("inbox"),
    Use("stats"),
    Use("stats job-7 --by-version"),
    Use("doctor"),
    Use("check"),
    Use("why job-7"),
    Use("show job-7"),
    Use("next job-7"),
    Use("memory job-7"),
    Use("catalog"),
    Use("schema"),
    Use("init"),
    Use("new fresh-{n}"),
    Use("import"),
    Use("export job-7 --github-actions --force"),
    Use("trigger job-7", waits_for_a_run=True),
    Use("trigger job-7 --detach"),
    Use("trigger job-7 --dry-run"),
    Use("try job-7", waits_for_a_run=True),
    Use("logs job-7"),
    Use("items each", after="trigger each"),
    Use("trigger edit", waits_for_a_run=True),
    Use("diff edit"),
    Use("drop {run}", after="trigger edit"),
    Use("reject edit", after="trigger edit"),
    Use("accept edit", after="trigger edit"),
    Use("reply ask Yes", after="trigger ask", waits_for_a_run=True),
    Use("thread ask"),
    Use("dismiss ask", after="trigger ask"),
    Use("approve {run}", after="trigger job-8"),
    Use("deny {run}", after="trigger job-8"),
    Use("trigger job-7 --in 9h"),
    Use("cancel job-7", after="trigger job-7 --in 9h"),
    Use("disable job-1{n}"),
    Use("enable job-1{n} --no-warmup"),
    Use("rename job-20{n} renamed-{n}"),
    Use("pause", after="resume"),
    Use("resume", after="pause"),
    Use("gc"),
    Use("forget"),
    Use("daemon status"),
    Use("daemon install --print"),
    Use("daemon stop", after="daemon start"),
    Use("daemon start", after="daemon stop"),
    Use("remind 9h Look"),
    Use("loop 9h Look"),
    Use("token create job-7"),
    Use("token list"),
    Use("token revoke job-7", after="token create job-7"),
    Use("secret set KEY_{n}"),
    Use("secret list"),
    Use("secret remove KEY_{n}"),
)
# These go on until they are stopped, or their time is another program's.
_NOT_TIMED = {"web", "mcp", "worker", "review", "open", "sandbox", "fleet", "mail"}


def forgotten_commands():
    return COMMANDS.keys() - {use.line.split()[0] for use in _USES} - _NOT_TIMED


def add_history(runs_each):
    """Every run is unread, which is the most work for the inbox and for a review."""
    database = Store().database
    database.value("PRAGMA cache_size = -1000000")  # KiB; the usual one would spill for minutes
    database.execute(_FILL, runs_each, time.time())
    database.close()


def large_project(root):
    """Beside the many, it has a routine for each thing that a command may need to work on."""
    repo = bench.project_with(root, ROUTINES, frequency=schedulers.YEARLY, command="true")
    add_history(RUNS_EACH)
    repo.routine("edit", command="echo $ROUTINE_RUN_ID >> README.md", worktree=True)
    repo.routine("each", command="true", for_each="date +%N")
    repo.routine("ask", command="echo Shall I?; echo Routine-Status: ask")
    repo.routine("waits", command="true", approval="required", after="job-8")
    routines(repo, "enable waits --no-warmup")  # which starts the daemon
    return repo


def latest_run():
    store = Store()
    with closing(store.database):
        return store.runs.get(store.database.value("SELECT id FROM runs ORDER BY seq DESC LIMIT 1"))


def routines(repo, line, stdin=""):
    argv = bench.command_in(repo, *shlex.split(line))
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done


def milliseconds(repo, use, repeat):
    """From the start of its process to the end, and the same without a run that it waited for."""
    if use.after:
        routines(repo, use.after)
    line = use.line.format(n=repeat, run=latest_run().id)
    started = time.perf_counter()
    routines(repo, line, stdin=f"the value of secret {repeat}")  # which only `secret set` reads
    whole = (time.perf_counter() - started) * 1000
    if not use.waits_for_a_run:
        return whole, whole
    run = latest_run()
    return whole, whole - (run.finished_at - run.started_at) / timedelta(milliseconds=1)


def row(repo, use):
    whole, own = zip(*(milliseconds(repo, use, repeat) for repeat in range(_REPEATS)), strict=True)
    label = use.line.format(n="N", run="RUN")
    return f"`{label}`", bench.ms(*whole), bench.ms(*own) if use.waits_for_a_run else ""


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
    repo = large_project(folder / "project")
    yield "From a due time to the job's start", bench.ms(*start_delays(repo)), ""
    for use in _USES:
        yield row(repo, use)


def main():
    with bench.sandbox() as folder:
        heading = f"{ROUTINES:,} routines, {ROUTINES * RUNS_EACH:,} runs"
        bench.print_table([heading, "Time", "Without its run"], rows(folder))
