"""What a run in the checkout and a `watch` cost in a repository of 50,000 files."""

import subprocess
import time

from routines_runner.system import daemon_ipc
from tests.benchmarks import bench
from tests.support import agent_clis
from tests.support.model_stub import ModelStub
from tests.support.repo import Repo
from tests.support.waiting import eventually

FILES = 50_000


def checkout_run(repo, folder):
    small = Repo.create(folder / "small")
    times = []
    for project in (repo, small):
        project.routine("note", "@stub bash date +%N >> README.md")
        times.append(bench.milliseconds(bench.command_in(project, "trigger", "note"), 5))
    ours, beside = map(bench.ms, times)
    yield "An agent's run in the checkout", ours, f"In a repository of two files: {beside}"


def watching(repo):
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
    yield '`watch: "**"`, from a save to the start', bench.ms(*delays), ""
    _, [cpu] = bench.idle_cost([daemon_ipc.daemon_pid()], settle=0)
    yield "The same, idle CPU a minute", f"{cpu:.2f} s", ""


def rows(folder):
    repo = bench.repository_of(folder / "large", FILES)
    yield from checkout_run(repo, folder)
    yield from watching(repo)


def main():
    with bench.sandbox() as folder, ModelStub() as stub:
        agent_clis.aim_claude_at(stub, folder / "agents")
        bench.print_table([f"{FILES:,} files", "routines", "Beside it"], rows(folder))
