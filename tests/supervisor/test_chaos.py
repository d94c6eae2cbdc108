"""Kill the real daemon and supervisors at random moments. `--kills 500` does more of it."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest

from routines_runner.system import daemon_ipc, paths
from routines_runner.system.processes import mark_of
from tests.support.isolation import descendants
from tests.support.waiting import eventually
from tests.support.world import World, configure

NAMES = ("plain", "tree-a", "tree-b")
# The edit is noted only once it is made, so each noted one must be found on a ref.
WORK = """
flock -n ~/$ROUTINE_NAME.lock true || echo $ROUTINE_RUN_ID >> ~/overlaps
exec 9> ~/$ROUTINE_NAME.lock; flock 9
echo $ROUTINE_RUN_ID >> ~/starts
setsid sleep 600 &
if [ $ROUTINE_NAME != plain ]; then
  echo $ROUTINE_RUN_ID > $ROUTINE_NAME.txt && echo $ROUTINE_RUN_ID >> ~/edits
fi
sleep 0.4
"""


def supervisors():
    parents = {}
    for process in descendants():
        with suppress(psutil.Error):
            arguments = process.cmdline()
            is_fresh = "routines_runner.supervisor" in arguments
            marked = mark_of(process.pid) != mark_of(os.getpid())  # unlike the fork server itself
            if is_fresh or (marked and "routines_runner.supervisor.forks" in arguments):
                parents[process] = process.ppid()
    # Until it has started its own program, a supervisor's child looks just like it.
    pids = {process.pid for process in parents}
    return [process for process, parent in parents.items() if parent not in pids]


def reap_orphans():
    """This process adopts them, and thousands of zombies would slow every search for a process."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def kill_something(repo, dice):
    if dice.random() < 0.3:
        os.kill(daemon_ipc.daemon_pid(), signal.SIGKILL)
        eventually(lambda: not daemon_ipc.daemon_runs())
        repo.routines("daemon", "start")
        return "daemon"
    victim = dice.choice(eventually(supervisors))
    time.sleep(dice.uniform(0, 0.3))  # the random moment
    try:
        victim.kill()
    except psutil.NoSuchProcess:
        return None
    return "supervisor"


@pytest.mark.slow
@pytest.mark.whole_program
@pytest.mark.linux("flock and setsid")
def test_no_run_is_doubled_and_no_row_edit_or_process_is_lost(repo, home, request):
    configure("[retention]\nlogs = 100000")
    for name in NAMES:
        repo.routine(name, command=WORK, frequency="1s", worktree=name != "plain")
        repo.routines("enable", name, "--no-warmup")
    world = World(repo)
    dice = random.Random(request.config.getoption("--first-seed"))
    kills = Counter()
    while kills["daemon"] + kills["supervisor"] < request.config.getoption("--kills"):
        time.sleep(dice.uniform(0, 0.8))
        kills[kill_something(repo, dice)] += 1
        reap_orphans()
    switches = {name: world.switch(name) for name in NAMES}
    for name in NAMES:
        repo.routines("disable", name)
    eventually(lambda: not world.store.runs.running() and not supervisors())

    runs = {run.id: run for name in NAMES for run in world.runs(name)}
    starts = (home / "starts").read_text().split()
    assert len(starts) == len(set(starts))
    assert set(starts) <= runs.keys()
    assert not (home / "overlaps").exists()
    for name, switch in switches.items():
        due = switch.armed.cadence.anchor + timedelta(seconds=1)
        for run in world.runs(name):
            assert run.due_at == due
            due += timedelta(seconds=run.due_count)
        assert due >= switch.next_due
    for run_id in (home / "edits").read_text().split():
        file = f"refs/routine-runs/{run_id}/1:{runs[run_id].routine}.txt"
        assert repo.git("show", file) == run_id
    verdicts = Counter(run.verdict for run in runs.values())
    assert {v for v in verdicts if v.startswith("failed")} == {"failed (interrupted)"}
    assert [run.warnings for run in runs.values() if run.warnings] == []
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert list(paths.state_folder("worktrees").iterdir()) == []
    assert repo.git("status", "--porcelain") == ""
    print(dict(kills), dict(verdicts))
