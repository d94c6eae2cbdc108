"""How many git processes one run starts, from `trigger` until its supervisor has gone."""

import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.benchmarks import bench
from tests.support import isolation
from tests.support.repo import Repo

ADD_A_LINE = "echo more >> lines.txt"
RUNS = {
    "A `command` in the checkout": {"command": "true"},
    "A `command` that adds to a proposal": {"command": ADD_A_LINE, "worktree": True},
    "The same, and pushes it": {"command": ADD_A_LINE, "worktree": True, "deliver": "push"},
}


def record_calls(folder):
    """Put a `git` first on the PATH that notes each call. Return the file with the notes."""
    notes = folder / "calls"
    wrapper = folder / "wrapper/git"
    wrapper.parent.mkdir()
    note = f"printf '%s\\0' \"$*\" >> {shlex.quote(str(notes))}"
    wrapper.write_text(f'#!/bin/sh\n{note}\nexec {shlex.quote(shutil.which("git"))} "$@"\n')
    wrapper.chmod(0o755)
    os.environ["PATH"] = f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"
    return notes


def add_remote(repo, folder):
    repo.git("clone", "-q", "--bare", ".", str(folder))
    repo.git("remote", "add", "origin", str(folder))
    repo.git("fetch", "-q", "origin")
    repo.git("branch", "--set-upstream-to=origin/main")
    repo.git("remote", "set-head", "origin", "main")


def calls_of_a_run(repo, notes: Path):
    notes.write_text("")
    subprocess.run(bench.command_in(repo, "trigger", "job"), **bench.QUIETLY)
    with suppress(ChildProcessError):
        while True:
            os.wait()  # for the supervisor, which outlives the command
    return notes.read_text().split("\0")[:-1]


def calls_of_the_third_run(keys, *, with_remote):
    with bench.sandbox() as folder:
        repo = Repo.create(folder / "project")
        repo.routine("job", **keys)
        if with_remote:
            add_remote(repo, folder / "remote.git")
        notes = record_calls(folder)
        for _ in range(2):
            calls_of_a_run(repo, notes)
        return calls_of_a_run(repo, notes)


def main():
    isolation.adopt_orphans()
    rows = []
    for name, keys in RUNS.items():
        alone = ""
        if "deliver" not in keys:
            alone = len(calls_of_the_third_run(keys, with_remote=False))
        rows.append([name, alone, len(calls_of_the_third_run(keys, with_remote=True))])
    bench.print_table(["git processes", "No remote", "With a remote"], rows)
