"""What the benchmarks share: a home of their own, many routines, and ways to measure."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import psutil
import pytest

from routines_runner.operations import switches
from routines_runner.operations.projects import open_project, registered
from routines_runner.system import clock
from routines_runner.system.text import one_line
from tests.support import isolation
from tests.support.repo import ROUTINES, Repo

MIB = 2**20
_FILES_IN_A_FOLDER = 25
OUTSIDE = dict(os.environ)  # for installing
QUIETLY = {**dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL), "check": True}


def need_from_debian(program):
    """Skip the part without a program that `.ci/install` does not install."""
    if not shutil.which(program):
        pytest.skip(f"{program} is missing, and `apt-get install {program}` installs it")


def fetch(argv, folder):
    """Run an installer with the person's own settings. Skip the part if that fails."""
    done = subprocess.run(argv, env=OUTSIDE, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        command = " ".join(map(str, argv))
        pytest.skip(f"`{one_line(command, 100)}` failed: {one_line(done.stderr or done.stdout)}")


@contextmanager
def sandbox():
    """A folder, with a home in it and a PATH without agents."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="routines-bench-") as name:
        folder = Path(name)
        for made in ("home", "bin"):
            (folder / made).mkdir()
        path = isolation.programs_without_agents(folder / "bin")
        os.environ.clear()
        os.environ.update(
            HOME=f"{name}/home", ROUTINES_HOME=f"{name}/home/routines", PATH=str(path)
        )
        os.environ.update(TZ="UTC", LANG="C.UTF-8")
        others = isolation.descendants()
        try:
            yield folder
        finally:
            isolation.stop_daemon()
            isolation.kill_survivors(others)
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def own_state(folder):
    """Another state folder, and so another daemon."""
    before, os.environ["ROUTINES_HOME"] = os.environ["ROUTINES_HOME"], str(folder)
    try:
        yield
    except BaseException:
        isolation.stop_daemon()
        raise
    finally:
        os.environ["ROUTINES_HOME"] = before


def project_with(root, count, now=None, **keys):
    """A repository with that many routines, all enabled at one moment."""
    repo = Repo.create(root)
    text = "".join(f"{key}: {value}\n" for key, value in keys.items())
    for number in range(count):
        repo.write(f".claude/routines/job-{number}.md", f"---\n{text}---\n")
    repo.git("add", "-A"), repo.git("commit", "-qm", "Add routines")
    ctx = registered(open_project(repo.root)).at(now or clock.now())
    with ctx.store.transaction():
        for name in ctx.library.names():
            routine = ctx.library.require(name).valid()
            switches.arm(ctx, routine, routine.triggers, pin=False)
    ctx.store.database.close()
    return repo


def repository_of(root, files):
    repo = Repo.create(root)
    stream = ["commit refs/heads/main", "committer Tester <tester@example.com> 0 +0000", "data 0"]
    stream.append("from refs/heads/main^0")
    for number in range(files):
        folder = number // _FILES_IN_A_FOLDER
        text = f"line {number}\n" * 40
        stream.append(f"M 644 inline src/{folder // 100}/{folder}/{number}")
        stream.append(f"data {len(text)}\n{text}")
    argv = ["git", "-C", root, "fast-import", "--quiet"]
    subprocess.run(argv, input="\n".join(stream), text=True, check=True)
    repo.git("reset", "-q", "--hard")
    os.sync()  # or the first measure would pay for these writes
    return repo


def command_in(repo, *arguments):
    return [*ROUTINES, "-C", repo.root, *arguments]


def milliseconds(argv, repeats=9, **options):
    """The median wall time of a command."""
    took = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(argv, **QUIETLY | options)
        took.append(time.perf_counter() - started)
    return statistics.median(took) * 1000


def ms(*samples):
    """The median of some times in milliseconds, with their range if there are several."""
    text = f"{statistics.median(samples):,.0f} ms"
    if len(samples) > 1:
        text += f" ({min(samples):,.0f}-{max(samples):,.0f})"
    return text


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def resident_mib(pid):
    return sum(process.memory_info().rss for process in family(pid)) / MIB


def own_cpu_seconds(pid):
    """Of all threads, from the scheduler's own count, which is finer than clock ticks."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def cpu_seconds(pid):
    return sum(own_cpu_seconds(process.pid) for process in family(pid))


def idle_cost(pids, settle=20, minutes=1):
    """Memory in MiB and CPU seconds a minute, for each process with its children."""
    time.sleep(settle)
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(60 * minutes)
    cpu = [(cpu_seconds(pid) - start) / minutes for pid, start in zip(pids, before, strict=True)]
    return list(map(resident_mib, pids)), cpu


def print_table(headings, rows):
    for row in chain([headings, ["---"] * len(headings)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print(flush=True)
