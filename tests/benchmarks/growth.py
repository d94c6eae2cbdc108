"""What ten times as many items, proposals and runs cost, in time and in peak memory."""

import shlex
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from routines_runner.models.records import ItemRecord, ItemState
from routines_runner.operations.projects import open_project, registered
from tests.benchmarks import bench, inbox, scale, schedulers
from tests.support.repo import Repo

_REPEATS = 3
_ROUTINES = 10


def new_items(root, count):
    """Each `trigger` finds that many, and runs them all."""
    repo = Repo.create(root)
    repo.routine("job", command="true", for_each=f"seq -f $ROUTINE_RUN_ID-%g {count}")
    return repo


def done_items(root, count):
    """Each `trigger` lists that many which are done, and one new one."""
    repo = Repo.create(root)
    repo.routine("job", command="true", for_each=f"seq {count}; echo $ROUTINE_RUN_ID")
    ctx = registered(open_project(repo.root))
    with ctx.store.transaction():
        for item in map(str, range(1, count + 1)):
            key = {"project": ctx.project.id, "routine": "job", "item": item}
            ctx.store.items.put(ItemRecord(**key, state=ItemState.DONE))
    ctx.store.database.close()
    return repo


def proposals(root, count):
    repo = inbox.project_with_proposals(root, count, nights=1)
    inbox.move_the_base(repo, commits=1, conflicts=count // 5)
    return repo


def runs(root, count):
    repo = bench.project_with(root, _ROUTINES, frequency=schedulers.YEARLY, command="true")
    scale.add_history(count // _ROUTINES)
    return repo


class Growth(NamedTuple):
    things: str
    count: int  # and then ten times as many
    project_with: Callable[[Path, int], Repo]
    lines: tuple[str, ...]


GROWTHS = (
    Growth("new items", 10, new_items, ("trigger job",)),
    Growth("items that are done", 1_000, done_items, ("trigger job", "items job")),
    Growth("proposals", 50, proposals, ("inbox", "list")),
    Growth("runs", 10_000, runs, ("inbox", "list", "stats", "history --grep no", "trigger job-1")),
)


class Cost(NamedTuple):
    milliseconds: float
    mib: float  # of the command, or of the largest process that it has waited for


def cost(repo, line):
    """GNU time starts it, as a child of this large process would inherit its peak."""
    peaks = repo.root.parent / "peaks"
    peaks.write_text("")
    argv = ["time", "-f", "%M", "-a", "-o", peaks, *bench.command_in(repo, *shlex.split(line))]
    took = bench.milliseconds(argv, _REPEATS)
    return Cost(took, statistics.median(map(int, peaks.read_text().split())) / 1024)


def costs(growth, count):
    with bench.sandbox() as folder:
        repo = growth.project_with(folder / "project", count)
        return [cost(repo, line) for line in growth.lines]


def rows():
    for growth in GROWTHS:
        few = costs(growth, growth.count)
        many = costs(growth, growth.count * 10)
        for line, before, after in zip(growth.lines, few, many, strict=True):
            yield (
                f"`{line}`, {growth.count:,} and {growth.count * 10:,} {growth.things}",
                f"{before.milliseconds:,.0f} and {after.milliseconds:,.0f} ms",
                f"{after.milliseconds / before.milliseconds:.1f}",
                f"{before.mib:.0f} and {after.mib:.0f} MiB",
                f"{after.mib / before.mib:.1f}",
            )


def main():
    bench.need_from_debian("time")
    bench.print_table(["Ten times as many", "Time", "Ratio", "Peak memory", "Ratio"], rows())
