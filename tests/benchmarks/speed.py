"""Seven measures, each beside what it is compared with, in about five minutes."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from routines_runner.system import daemon_ipc
from tests.benchmarks import bench, scale, schedulers
from tests.benchmarks.schedulers import APScheduler, Routines
from tests.support import agent_clis, isolation
from tests.support.model_stub import ModelStub
from tests.support.repo import Repo
from tests.support.waiting import eventually

_FILES_IN_A_FOLDER = 25
_IDLE_SECONDS = 60
_SHORT_CYCLE = 30
# Clear of the minute, which cron and yacron take in turns, and of each other's getting ready.
_SLOTS = {(Routines, 100): 12, (APScheduler, 100): 15, (Routines, 1): 25, (APScheduler, 1): 27}
_LIBRARIES = "frontmatter, msgspec, platformdirs, psutil, sqlite3, typer, tzlocal"
_ONLY_THE_LIBRARIES = [sys.executable, "-c", f"import os, {_LIBRARIES}; os._exit(0)"]
_COMMANDS = (
    *("list --json", "history --json", "why job-7", "show job-7", "stats --json", "inbox"),
    "trigger job-7",
)


def ms(*samples):
    spread = f" ({min(samples):,.0f}-{max(samples):,.0f})" if samples[1:] else ""
    return f"{statistics.median(samples):,.0f} ms{spread}"


def in_turns(rounds, *commands, **options):
    """The times of each command. The first round, which fills the caches, is left out."""
    times = [[bench.milliseconds(c, 1, **options) for c in commands] for _ in range(rounds + 1)]
    return list(zip(*times[1:], strict=True))


def start_up(folder):
    repo = bench.project_with(folder / "small", 10, frequency=schedulers.YEARLY, command="true")
    lines = (["list", "--json"], ["--version"], ["--help"])
    listing, *others = in_turns(9, *(bench.command_in(repo, *line) for line in lines))
    for [option], times in zip(lines[1:], others, strict=True):
        yield f"`{option}`", ms(*times), f"`list --json`: {ms(*listing)}"


def trigger_beside_claude(folder):
    repo, prompt = Repo.create(folder / "agent"), "@stub say Done."
    repo.routine("job", prompt)
    with ModelStub() as stub:
        agent_clis.aim_claude_at(stub, folder / "agents")
        bare = [folder / "agents/claude", "-p", prompt]
        trigger = bench.command_in(repo, "trigger", "job")
        ours, theirs, floor = in_turns(7, trigger, bare, _ONLY_THE_LIBRARIES, cwd=repo.root)
    added = (one - other for one, other in zip(ours, theirs, strict=True))
    beside = f"`claude -p` alone: {ms(*theirs)}; Python and the libraries alone: {ms(*floor)}"
    yield "What `trigger` adds to `claude -p`", ms(*added), beside


def large_repository(root, files):
    repo = Repo.create(root)
    stream = ["commit refs/heads/main", "committer Tester <tester@example.com> 0 +0000", "data 0"]
    stream.append("from refs/heads/main^0")
    for number in range(files):
        folder, text = number // _FILES_IN_A_FOLDER, f"line {number}\n" * 40
        stream.append(
            f"M 644 inline src/{folder // 100}/{folder}/{number}\ndata {len(text)}\n{text}"
        )
    argv = ["git", "-C", root, "fast-import", "--quiet"]
    subprocess.run(argv, input="\n".join(stream), text=True, check=True)
    repo.git("reset", "-q", "--hard")
    return repo


def worktree_run(repo, files):
    repo.routine("edit", command="echo $ROUTINE_RUN_ID >> src/0/0/0", worktree=True)
    run, script = (
        bench.command_in(repo, "trigger", "edit"),
        "git worktree add -d $0 && git worktree remove $0",
    )
    plain = ["sh", "-c", script, repo.root.parent / "plain"]
    first = bench.milliseconds(run, 1)
    os.sync()  # or the later runs would pay for its writes
    ours = [bench.milliseconds(run, 1) for _ in range(3)]
    # Once only: a second one, right after so many deletions, was seen to take eight times as long.
    gits = bench.milliseconds(plain, 1, cwd=repo.root)
    assert repo.git("diff", "--numstat", "main", "routines/edit") == "4\t0\tsrc/0/0/0"
    beside = f"`git worktree add` and `remove`: {ms(gits)}"
    yield f"A worktree run among {files:,} files, the first", ms(first), beside
    yield "The same, from the second run", ms(*ours), beside


def watching(repo, files, meanwhile):
    """The minute in which it is idle is used for `meanwhile`, which is not timed."""
    starts = repo.root.parent / "starts"
    repo.routine("look", command=f"date +%s.%N >> {starts}", watch=["**"])
    subprocess.run(bench.command_in(repo, "enable", "look", "--no-warmup"), **bench.QUIETLY)

    def save_to_start(number):
        starts.write_text("")
        saved = time.time()
        repo.write("src/0/0/1", f"Edit {number}")
        start = float(eventually(starts.read_text, patience=120))
        time.sleep(1.1 + number / 10)  # so that each save meets another moment of the daemon's tick
        return (start - saved) * 1000

    save_to_start(0)  # by then it has read every file
    delays = [save_to_start(number) for number in range(1, 6)]
    yield f'`watch: "**"` among {files:,} files, save to start', ms(*delays), ""
    pid, since = daemon_ipc.daemon_pid(), time.monotonic()
    before = bench.own_cpu_seconds(pid)
    meanwhile()
    time.sleep(max(_IDLE_SECONDS - (time.monotonic() - since), 0))
    cpu = (bench.own_cpu_seconds(pid) - before) * 60 / (time.monotonic() - since)
    yield "The same, idle CPU a minute", f"{cpu:.2f} s", ""
    isolation.stop_daemon()


def many_routines(repo, count):
    for line in _COMMANDS:  # `trigger` comes last, as its registry is written in the background
        [times] = in_turns(2, bench.command_in(repo, *line.split()))
        yield f"`{line}`, {count:,} routines, {100 * count:,} runs", ms(*times), ""


def due_times(folder, tools, rounds):
    crowd = [
        kind(tools, folder / f"due-{count}", count, due=True, cycle=_SHORT_CYCLE, slot=slot)
        for (kind, count), slot in _SLOTS.items()
    ]
    by_the_minute = set(schedulers.install(tools)) - {Routines, APScheduler}
    crowd += [kind(tools, folder / "due-100", 100, due=True) for kind in by_the_minute]
    with ExitStack() as stack:
        for scheduler in crowd:
            scheduler.start()
            stack.callback(scheduler.stop)
        for scheduler in crowd:
            wanted = rounds if scheduler.cycle == _SHORT_CYCLE else 1
            while len(scheduler.delays()) < wanted:
                assert time.time() < scheduler.started + 3 * schedulers.CYCLE, scheduler.name
                time.sleep(1)
    for title, count, pick in (
        ("100 jobs due at once, last start", 100, max),
        ("The same, first start", 100, min),
        ("Due time to start", 1, min),
    ):
        times = {
            each.name: ms(*(pick(delays) * 1000 for delays in each.delays()))
            for each in crowd
            if each.count == count
        }
        yield title, times.pop(Routines.name), "; ".join(f"{n}: {t}" for n, t in times.items())


def rows(folder, tools, rounds, shrink):
    files, count, crowded = 50_000 // shrink, 10_000 // shrink, folder / "crowded"

    def fill():
        with bench.own_state(folder / "crowded-state"):
            scale.project_with_history(crowded, count)

    yield from start_up(folder)
    yield from trigger_beside_claude(folder)
    with bench.own_state(folder / "large-state"):
        repo = large_repository(folder / "large", files)
        yield from worktree_run(repo, files)
        yield from watching(repo, files, meanwhile=fill)
    with bench.own_state(folder / "crowded-state"):
        yield from many_routines(Repo(crowded), count)
    os.sync()
    yield from due_times(folder, tools, rounds)


def main(tools, rounds, shrink):
    schedulers.install(tools)
    with bench.sandbox() as folder:
        bench.print_table(["Measure", "routines", "Beside it"], rows(folder, tools, rounds, shrink))
