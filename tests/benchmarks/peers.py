"""This runner beside Debian's cron, yacron and APScheduler."""

import re
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.benchmarks import bench, schedulers
from tests.benchmarks.schedulers import APScheduler, Routines
from tests.support.processes import supervisor_of
from tests.support.repo import Repo
from tests.support.waiting import eventually

_SHORT_CYCLE = 30
# Clear of the minute, which cron and yacron take in turns, and of each other's getting ready.
_SLOTS = {(Routines, 100): 12, (APScheduler, 100): 15, (Routines, 1): 25, (APScheduler, 1): 27}


@contextmanager
def running(crowd):
    with ExitStack() as stack:
        for scheduler in crowd:
            scheduler.start()
            stack.callback(scheduler.stop)
        yield


def due_times(kinds, tools, rounds):
    """Rows of delays. cron and yacron work by the minute, so they get one due time each."""
    with bench.sandbox() as folder:
        crowd = [
            kind(tools, folder / f"due-{count}", count, due=True, cycle=_SHORT_CYCLE, slot=slot)
            for (kind, count), slot in _SLOTS.items()
        ]
        by_the_minute = set(kinds) - {Routines, APScheduler}
        crowd += [kind(tools, folder / "due-100", 100, due=True) for kind in by_the_minute]
        with running(crowd):
            for scheduler in crowd:
                wanted = rounds if scheduler.cycle == _SHORT_CYCLE else 1
                while len(scheduler.delays()) < wanted:
                    assert time.time() < scheduler.started + 3 * schedulers.CYCLE, scheduler.name
                    time.sleep(1)
        rows = []
        for title, count, pick in (
            ("From a due time to the job's start", 1, min),
            ("100 jobs due at once, first start", 100, min),
            ("100 jobs due at once, last start", 100, max),
        ):
            cells = {
                type(each): bench.ms(*(pick(delays) * 1000 for delays in each.delays()))
                for each in crowd
                if each.count == count
            }
            rows.append([title, *(cells.get(kind, "") for kind in kinds)])
    return rows


def idle_cost(kinds, tools):
    with bench.sandbox() as folder:
        crowd = [kind(tools, folder, 1000, due=False) for kind in kinds]
        with running(crowd):
            return bench.idle_cost([scheduler.process.pid for scheduler in crowd])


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
    rows = due_times(kinds, tools, rounds)
    memory, cpu = idle_cost(kinds, tools)
    rows.append(["Idle memory, 1,000 enabled", *(f"{mib:.0f} MiB" for mib in memory)])
    rows.append(["Idle CPU a minute, 1,000 enabled", *(f"{s:.3f} s" for s in cpu)])
    for count in (10, 1000):
        rows.append([f"`list --json`, {count:,} routines", *list_times(kinds, tools, count)])
    rows.append(
        ["A supervisor's peak memory, 1 GB printed", supervisor_peak(), *[""] * (len(kinds) - 1)]
    )
    bench.print_table(["Measure", *(kind.name for kind in kinds)], rows)
