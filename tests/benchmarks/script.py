"""A scheduled run that adds to a proposal, beside `nightly.sh`, which a user might write instead.

Both give the same prompt to the same Claude Code, whose scripted model writes one file.
"""

import os
import statistics
import subprocess
import time
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from routines_runner.operations import switches
from routines_runner.operations.projects import open_project, registered
from routines_runner.system import clock, paths
from tests.benchmarks import bench
from tests.support import agent_clis
from tests.support.model_stub import ModelStub
from tests.support.waiting import eventually

SCRIPT = Path(__file__).with_name("nightly.sh")
_KEYS = "frequency: 24h\nworktree: true\npermissions: edit\n"
_DAY = timedelta(days=1)
_NOTICE_SECONDS = 4  # in which the daemon gets ready, as it does ahead of any due time


class Size(NamedTuple):
    files: int
    nights: int  # after the first, which makes the branch and is not timed
    rest_seconds: int  # before each side's turn


SMALL = Size(300, nights=9, rest_seconds=_NOTICE_SECONDS)
# For a minute after many deletions, ext4 without a journal is several times slower to make files.
LARGE = Size(50_000, nights=3, rest_seconds=65)


class Times(NamedTuple):
    """Milliseconds from the start."""

    branch_moved: float
    cleared_away: float


def times_since(start, repo, branch):
    """Call it once the worktree has gone. The ref's file tells when git put it in place."""
    moved = (repo.root / ".git/refs/heads" / branch).stat().st_ctime
    assert moved > start, f"{branch} did not move"
    return Times((moved - start) * 1000, (time.time() - start) * 1000)


def night_of_the_script(repo, rest_seconds):
    """Its clock starts with its process, so it pays nothing for cron."""
    time.sleep(rest_seconds)
    start = time.time()
    subprocess.run([SCRIPT], cwd=repo.root, **bench.QUIETLY)
    return times_since(start, repo, "nightly")


def night_of_the_routine(repo, rest_seconds):
    """Its clock starts at the due time."""
    ctx = registered(open_project(repo.root))
    routine = ctx.library.require("nightly").valid()
    repo.routines("disable", "nightly")
    yesterday = clock.now() + timedelta(seconds=rest_seconds) - _DAY
    switch, _ = switches.arm(ctx.at(yesterday), routine, routine.triggers, pin=False)
    ctx.store.database.close()
    due = switch.next_due.timestamp()
    time.sleep(due - time.time())
    eventually(_has_a_worktree)
    eventually(lambda: not _has_a_worktree(), patience=600)
    times = times_since(due, repo, "routines/nightly")
    assert repo.history("nightly")[-1]["status"] == "succeeded"
    return times


def _has_a_worktree():
    state = paths.state_dir()
    return any(state.glob("worktrees/*")) or any(state.glob("trash/*"))


def nights(repo, size):
    """Yield both sides' times for each night. They take turns to go first."""
    sides = [night_of_the_routine, night_of_the_script]
    for night in range(size.nights + 1):
        prompt = f"@stub write notes/{night}.md Night {night}"
        repo.write("prompt.md", prompt)
        repo.write(".claude/routines/nightly.md", f"---\n{_KEYS}---\n{prompt}\n")
        times = {}
        for side in sides:
            os.sync()  # or it would pay for the other's writes
            times[side] = side(repo, size.rest_seconds if night else _NOTICE_SECONDS)
        yield times[night_of_the_routine], times[night_of_the_script]
        sides.reverse()


def rows(repo, size):
    repo.git("config", "user.name", "Tester")
    repo.git("config", "user.email", "tester@example.com")
    repo.routines("daemon", "start")
    _, *pairs = nights(repo, size)
    assert repo.git("diff", "nightly", "routines/nightly") == ""
    for index, label in enumerate(("Until the branch moves", "Until the worktree is deleted")):
        ours = [routine[index] for routine, _ in pairs]
        theirs = [script[index] for _, script in pairs]
        ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
        yield label, bench.ms(*ours), bench.ms(*theirs), f"{ratio:.2f}"


def main(size):
    with bench.sandbox() as folder, ModelStub() as stub:
        agent_clis.aim_claude_at(stub, folder / "agents")
        repo = bench.repository_of(folder / "project", size.files)
        headings = [f"{size.files:,} files", "routines", "The script", "Ratio"]
        bench.print_table(headings, rows(repo, size))
