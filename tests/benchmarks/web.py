"""How fast the web view is with 1,000 routines, 100,000 runs and a log of 50 MB.

Run it from the repository's root: python -m tests.benchmarks.web [--unread N]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from routines_runner.models.runs import Run, Status, Trigger
from routines_runner.operations import switching
from routines_runner.system import clock
from routines_runner.web.links import routine_url
from tests.support.repo import Repo
from tests.support.world import World
from tests.web.serving import CHROMIUM_FLAGS, Client

ROUTINES, RUNS, LOG_BYTES, REQUESTS = 1000, 100_000, 50_000_000, 20
CADENCES = ["hourly", "daily:02:00", "weekdays:09:00", "30m", "*/15 * * * *", "weekly"]
LONGEST_TASK = """new Promise(done => {
    const tasks = new PerformanceObserver(() => {});
    tasks.observe({type: "longtask", buffered: true});
    done(Math.max(0, ...tasks.takeRecords().map(task => task.duration)));
})"""


def populate(world, unread):
    """Every routine is on. Returns the run that has the long log."""
    names = [f"job-{number:04}" for number in range(ROUTINES)]
    for number, name in enumerate(names):
        text = f"---\nfrequency: '{CADENCES[number % len(CADENCES)]}'\n---\nDo the job.\n"
        world.repo.write(f".claude/routines/{name}.md", text)
    ctx = world.ctx
    with world.store.transaction():
        for routine in (ctx.library.require(name).valid() for name in names):
            switching.arm(ctx, routine, routine.triggers, pin=False)
        for number in range(RUNS):
            at = world.now - timedelta(seconds=6 * (RUNS - number))
            run = Run(
                project=world.project.id,
                routine=names[number % ROUTINES],
                trigger=Trigger.SCHEDULE,
                occurrence=str(number),
                status=Status.SUCCEEDED if number % 13 else Status.FAILED,
                summary="Nothing risky in nine commits.",
                answer="Nothing **risky** in nine commits.\n\n" * 10,
                due_at=at,
                not_before=at,
                started_at=at,
                finished_at=at + timedelta(seconds=5),
                cost_usd=0.12,
                unread=RUNS - number <= unread,
            )
            world.store.runs.add(run)
    call = "12:00:00 tool   Bash pytest -q\n" + "12:00:01 result 318 passed in 4.20s\n" * 3
    log = world.repo.write("documents/routine_logs/long.log", call * (LOG_BYTES // len(call)))
    return world.store.runs.update(run, log=str(log))


def time_page(user, server, label, url):
    """The server's CPU time is the figure that a busy machine does not change much."""
    used, times = sum(server.cpu_times()[:2]), []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        assert user.get(url).status == 200
        times.append(1000 * (time.perf_counter() - started))
    cpu = 1000 * (sum(server.cpu_times()[:2]) - used) / REQUESTS
    median = statistics.median(times)
    print(f"{label:<10} median {median:4.0f} ms, slowest {max(times):4.0f} ms, CPU {cpu:4.0f} ms")


def time_long_log(client, run):
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.goto(client.link())
        started = time.perf_counter()
        page.goto(f"{client.address}/runs/{run.id}")
        page.locator(".block").last.wait_for()
        opened = 1000 * (time.perf_counter() - started)
        page.wait_for_timeout(2000)  # long enough for the page's first refresh to count too
        print(f"The 50 MB log opens in {opened:.0f} ms;", end=" ")
        print(f"the browser's longest task takes {page.evaluate(LONGEST_TASK):.0f} ms")


def main(folder, unread):
    os.environ["ROUTINES_HOME"] = str(folder / "state")
    world = World(Repo.create(folder / "project"), clock.now())
    run = populate(world, unread)
    routine = routine_url(world.project.id, run.routine)
    pages = {"Routines": "/", "Routine": routine, "Editor": f"{routine}/edit", "Week": "/week"}
    pages |= {"Inbox": "/inbox", "Run": f"/runs/{run.id}"}
    with world.repo.spawn("web", "--port", "0", "--no-open", stderr=subprocess.STDOUT) as web:
        try:
            client = Client(web.stdout.readline().split()[2])
            user = client.logged_in()
            for label, url in pages.items():
                time_page(user, psutil.Process(web.pid), label, url)
            time_long_log(client, run)
        finally:
            web.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unread", type=int, default=1000, help="how many runs are unread")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args().unread)
