"""How fast the web view is with 1,000 routines, 100,000 runs and a log of 50 MB."""

import statistics
import subprocess
import time
from datetime import timedelta

from playwright.sync_api import sync_playwright

from routines_runner.models.outcomes import Status
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.operations import switches
from routines_runner.system import clock
from routines_runner.web.site import routine_url
from tests.benchmarks import bench
from tests.support.missing import need
from tests.support.repo import Repo
from tests.support.world import World
from tests.web.serving import CHROMIUM, Client, launch_chromium

ROUTINES, RUNS, LOG_BYTES, REQUESTS = 1000, 100_000, 50_000_000, 20
CADENCES = ["hourly", "daily:02:00", "weekdays:09:00", "30m", "*/15 * * * *", "weekly"]
LONGEST_TASK = """new Promise(done => {
    const tasks = new PerformanceObserver(() => {});
    tasks.observe({type: "longtask", buffered: true});
    done(Math.max(0, ...tasks.takeRecords().map(task => task.duration)));
})"""


def populate(world):
    """Every routine is on, and every run unread. Returns the run that has the long log."""
    names = [f"job-{number:04}" for number in range(ROUTINES)]
    for number, name in enumerate(names):
        text = f"---\nfrequency: '{CADENCES[number % len(CADENCES)]}'\n---\nDo the job.\n"
        world.repo.write(f".claude/routines/{name}.md", text)
    ctx = world.ctx
    with world.store.transaction():
        for routine in (ctx.library.require(name).valid() for name in names):
            switches.arm(ctx, routine, routine.triggers, pin=False)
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
                unread=True,
            )
            world.store.runs.add(run)
    call = "12:00:00 tool   Bash pytest -q\n" + "12:00:01 result 318 passed in 4.20s\n" * 3
    log = world.repo.write("documents/routine_logs/long.log", call * (LOG_BYTES // len(call)))
    return world.store.runs.update(run, log=str(log))


def time_page(user, url):
    times = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        assert user.get(url).status == 200
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms"


def time_long_log(client, run):
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.goto(client.link())
        started = time.perf_counter()
        page.goto(f"{client.address}/runs/{run.id}")
        page.locator(".block").last.wait_for()
        opened = 1000 * (time.perf_counter() - started)
        page.wait_for_timeout(2000)  # long enough for the page's first refresh to count too
        print(f"The 50 MB log opens in {opened:.0f} ms;", end=" ")
        print(f"the browser's longest task takes {page.evaluate(LONGEST_TASK):.0f} ms")


def main():
    need(CHROMIUM or "chromium")
    with bench.sandbox() as folder:
        world = World(Repo.create(folder / "project"), clock.now())
        run = populate(world)
        routine = routine_url(world.project.id, run.routine)
        pages = {"Routines": "/", "Routine": routine, "Editor": f"{routine}/edit", "Week": "/week"}
        pages |= {"Inbox": "/inbox", "Run": f"/runs/{run.id}"}
        with world.repo.spawn("web", "--port", "0", "--no-open", stderr=subprocess.STDOUT) as web:
            try:
                client = Client(web.stdout.readline().split()[2])
                user = client.logged_in()
                rows = [[label, *time_page(user, url)] for label, url in pages.items()]
                bench.print_table(["Page", "Median", "Slowest"], rows)
                time_long_log(client, run)
            finally:
                web.terminate()
