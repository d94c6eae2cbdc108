"""Three real daemons and one remote, under abuse. `--due-times 250` does more of it."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import cycle

import psutil
import pytest

from routines_runner.system import clock, daemon_ipc
from routines_runner.system.processes import signal_marked
from tests.support import isolation
from tests.support.team import Team
from tests.support.waiting import eventually

SECONDS = 2
WORK = """
exec 9> ~/lock; flock -n 9 || echo $ROUTINE_RUN_ID >> ~/overlaps
echo $ROUTINE_DUE_AT $ROUTINE_RUN_ID >> ~/starts
sleep 0.3
"""


def daemon_of(member):
    with member.machine():
        return daemon_ipc.daemon_pid()


def running(member):
    return [run for run in member.runs() if run.status == "running"]


def kill_the_daemon(team, member, dice):
    os.kill(daemon_of(member), signal.SIGKILL)
    eventually(lambda: not daemon_of(member))
    member.routines("daemon", "start")


def kill_a_supervisor(team, member, dice):
    """Before its claim, in the middle of the push, during the work or after it."""
    [run, *_] = eventually(lambda: running(member))
    time.sleep(dice.uniform(0, 0.5))
    for process in isolation.descendants():
        with suppress(psutil.Error):
            holds_it = any(f"/{run.id}-" in file.path for file in process.open_files())
            if holds_it and "routines_runner.supervisor" in " ".join(process.cmdline()):
                process.kill()


def take_the_remote_away(team, member, dice):
    with team.offline():
        time.sleep(dice.uniform(1, 2) * SECONDS)


def sleep(team, member, dice):
    pid, runs = daemon_of(member), running(member)
    os.kill(pid, signal.SIGSTOP)
    for run in runs:
        signal_marked(run.mark, signal.SIGSTOP)
    try:
        time.sleep(dice.uniform(1, 3) * SECONDS)
    finally:  # not by the marks, since a supervisor drops its own when its run ends
        os.kill(pid, signal.SIGCONT)
        for process in isolation.descendants():
            with suppress(psutil.Error):
                process.resume()


@pytest.fixture
def members(tmp_path):
    team = Team(tmp_path)
    members = [team.member(name) for name in ("ann", "bob", "cy")]
    yield members
    for member in members:
        with member.machine():
            isolation.stop_daemon()


@pytest.mark.slow
@pytest.mark.linux("flock")
def test_no_due_time_runs_twice_and_each_is_accounted_for(members, home, request):
    team, dice, done = members[0].team, random.Random(7), Counter()
    members[0].push(command=WORK, frequency=f"{SECONDS}s")
    for member in members:
        member.routines("enable", "job", "--no-warmup")
    end = time.monotonic() + SECONDS * request.config.getoption("--due-times")
    for abuse in cycle([kill_a_supervisor, sleep, kill_the_daemon, take_the_remote_away]):
        abuse(team, dice.choice(members), dice)
        done[abuse.__name__] += 1
        if time.monotonic() > end and len(done) == 4:
            break
        time.sleep(dice.uniform(0, 3) * SECONDS if done.total() > 4 else 0)
    recovered = clock.now()
    eventually(lambda: any(r.succeeded and r.due_at > recovered for m in members for r in m.runs()))
    for member in members:
        member.routines("disable", "job")
    eventually(lambda: all(run.ended for member in members for run in member.runs()))
    for member in members:
        member.routines("memory", "job")  # which tells the team whatever is left to tell

    starts = [line.split() for line in (home / "starts").read_text().splitlines()]
    assert len({due for due, _ in starts}) == len(starts)
    assert not (home / "overlaps").exists()
    rows = {member.name: [run for run in member.runs() if run.due_count] for member in members}
    own = {(name, run.id): run for name in rows for run in rows[name] if not run.elsewhere}
    made = {run.id: clock.iso(run.due_at) for run in own.values() if run.attempts}
    assert all(made[id] == due for due, id in starts)
    assert {run.id for run in own.values() if run.succeeded} <= {id for _, id in starts}
    for history in rows.values():
        due = history[0].due_at
        for run in history:
            assert (run.due_at, run.due_at.timestamp() % SECONDS) == (due, 0)
            assert not run.elsewhere or own[run.elsewhere.member, run.elsewhere.run].due_at == due
            due += timedelta(seconds=SECONDS * run.due_count)
        assert due > recovered
    assert all("status" in line for line in team.record()["lines"])  # no claim is left open
    verdicts = Counter(run.verdict for history in rows.values() for run in history)
    assert {v for v in verdicts if v.startswith("failed")} <= {"failed (interrupted)"}
    assert verdicts["skipped (elsewhere)"]
    due_times = max(sum(run.due_count for run in history) for history in rows.values())
    by_member = Counter(name for (name, _), run in own.items() if run.succeeded)
    print(f"{due_times} due times, {len(starts)} starts", done, verdicts, by_member, sep="\n")
