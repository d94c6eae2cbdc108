"""This runner beside Debian's cron, yacron and APScheduler."""

import re
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import bench, schedulers
from tests.support.processes import supervisor_of
from tests.support.repo import Repo
from tests.support.waiting import eventually


@contextmanager
def side_by_side(kinds, tools, count, *, due):
    with bench.sandbox() as folder:
        if due:  # begin between two slots, so that none is half met
            time.sleep((100 - time.time()) % schedulers.CYCLE)
        running = [kind(tools, folder, count, due=due) for kind in kinds]
        for scheduler in running:
            scheduler.start()
        try:
            yield running
        finally:
            for scheduler in running:
                scheduler.stop()


def last_starts(kinds, tools, count, rounds):
    with side_by_side(kinds, tools, count, due=True) as running:
        time.sleep(rounds * schedulers.CYCLE - 3)
        lasts = [[max(delays) * 1000 for delays in each.delays()] for each in running]
    return [f"{statistics.median(ms):,.0f} ms ({min(ms):,.0f}-{max(ms):,.0f})" for ms in lasts]


def list_times(kinds, tools, count):
    with bench.sandbox() as folder:
        listers = [
            kind(tools, folder, count, due=False).lister() if hasattr(kind, "lister") else None
            for kind in kinds
        ]
        return [f"{bench.milliseconds(argv):.0f} ms" if argv else "" for argv in listers]


def supervisor_peak():
    with bench.sandbox() as folder:
        repo, home = Repo.create(folder / "project"), folder / "home"
        loud = "yes $(printf %099d 0) | head -c 1000000000; touch ~/printed; sleep 600"
        repo.routine("loud", command=loud)
        run = repo.json("trigger", "loud", "--detach")
        eventually((home / "printed").exists, patience=600)
        status = Path(f"/proc/{supervisor_of(run['id']).pid}/status").read_text()
        repo.routines("cancel", "loud")
    return f"{int(re.search(r'VmHWM:.*?([0-9]+)', status)[1]) / 1024:.0f} MiB"


def main(tools, rounds):
    kinds = schedulers.install(tools)
    rows = [
        ["Due time to job start", *last_starts(kinds, tools, 1, rounds)],
        ["100 jobs due at once, last start", *last_starts(kinds, tools, 100, rounds)],
    ]
    with side_by_side(kinds, tools, 1000, due=False) as running:
        memory, cpu = bench.idle_cost([scheduler.process.pid for scheduler in running])
    rows.append(["Idle memory, 1,000 enabled", *(f"{mib:.0f} MiB" for mib in memory)])
    rows.append(["Idle CPU a minute, 1,000 enabled", *(f"{s:.3f} s" for s in cpu)])
    for count in (10, 1000):
        rows.append([f"`list --json`, {count:,} routines", *list_times(kinds, tools, count)])
    rows.append(
        ["A supervisor's peak memory, 1 GB printed", supervisor_peak(), *[""] * (len(kinds) - 1)]
    )
    bench.print_table(["Measure", *(kind.name for kind in kinds)], rows)
