"""What a claim costs, and how large a remote is after many runs. The remote is on this disk."""

import os
import statistics
import subprocess
import time
from datetime import timedelta

from msgspec.structs import replace

from routines_runner.models.outcomes import Status
from routines_runner.models.runs import new_run_id
from routines_runner.team import claims
from routines_runner.team.exchange import exchange
from routines_runner.team.record import EMPTY, TeamRun, encode, trimmed
from tests.benchmarks import bench
from tests.support.team import REF, Team

RUNS = 10_000
_SAMPLES = 20
_HOUR = timedelta(hours=1).total_seconds()


def bid_for(number):
    due = 1_800_000_000 + number * _HOUR
    team_run = TeamRun(
        run=new_run_id(),
        member="Somebody on their-laptop",
        trigger="schedule",
        occurrence=f"{due:.3f}",
        due_at=due,
        started_at=due,
        expires_at=due + 1800,
    )
    return claims.Bid(team_run, due_time=due)


def claimed(record, bid):
    return claims.with_claim(record, bid, bid.due_time)


def ended(record):
    summary = f"Updated {len(record.runs)} packages, as of {os.urandom(8).hex()}; the tests pass."
    ending = {"expires_at": 0, "summary": summary, "seen_commit": os.urandom(20).hex()}
    last = replace(record.runs[-1], status=Status.SUCCEEDED, **ending)
    return replace(record, runs=(*record.runs[:-1], last))


def timed(member, change):
    """The wall and CPU time of one exchange, in milliseconds."""
    with member.ctx() as ctx:
        switch, wall, cpu = ctx.switch("job"), time.perf_counter(), sum(os.times()[:4])
        exchange(ctx, switch, change)
        return 1000 * (time.perf_counter() - wall), 1000 * (sum(os.times()[:4]) - cpu)


def kib(repo):
    counts = dict(line.split(": ") for line in repo.git("count-objects", "-v").splitlines())
    return int(counts["size"]) + int(counts["size-pack"])


def fill(remote):
    """Leave the loose objects that two pushes for each run would, in one process for 20,000."""
    argv = ["git", "-C", remote.root, "-c", "fastimport.unpackLimit=1000000", "fast-import"]
    with subprocess.Popen([*argv, "--quiet", "--force"], stdin=subprocess.PIPE, text=True) as git:
        record = EMPTY
        for number in range(2 * RUNS):
            record = ended(record) if number % 2 else trimmed(claimed(record, bid_for(number // 2)))
            data, message = encode(record), f"The team's record ({os.urandom(8).hex()})"
            git.stdin.write(
                f"reset {REF}\ncommit {REF}\ncommitter routines <routines@localhost> 0 +0000\n"
                f"data {len(message)}\n{message}\n"
                f"M 100644 inline record.json\ndata {len(data)}\n{data}\n"
            )
    assert git.returncode == 0


def measure(team, ann, bob):
    fill(team.remote)
    size = int(team.remote.git("cat-file", "-s", f"{REF}:record.json"))
    sizes = [RUNS, f"{size / 1024:.0f} KiB", f"{kib(team.remote):,} KiB"]
    team.remote.git("gc", "-q", "--prune=now")
    bench.print_table(
        ["Runs", "The record", "The remote, never collected", "Once collected"],
        [[*sizes, f"{kib(team.remote):,} KiB"]],
    )
    collected = kib(team.remote)
    took = {"Win a claim": [], "Find it taken": [], "Poll, with no news": []}
    for bid in map(bid_for, range(RUNS, RUNS + _SAMPLES)):
        took["Win a claim"].append(timed(ann, lambda record, bid=bid: claimed(record, bid)))
        took["Find it taken"].append(timed(bob, lambda record: record))
        took["Poll, with no news"].append(timed(bob, lambda record: record))
        timed(bob, ended)
    medians = {step: map(statistics.median, zip(*t, strict=True)) for step, t in took.items()}
    rows = [[step, *(f"{ms:.0f} ms" for ms in pair)] for step, pair in medians.items()]
    bench.print_table(["With a full record", "Wall", "CPU"], rows)
    added = (kib(team.remote) - collected) / _SAMPLES
    print(f"With real pushes, a run adds {added:.0f} KiB to the remote.")


def main():
    with bench.sandbox() as folder:
        team = Team(folder)
        measure(team, *team.of_two(command="true"))
