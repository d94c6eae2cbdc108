"""Photograph the web view with sample data.

`python -m tests.web.pictures` renews the pictures in docs/images. Given a folder, it puts every
page there instead, for a desktop and a phone, in light and dark.
"""

import random
import sys
from datetime import timedelta
from itertools import product
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from routines_runner.daemon import control
from routines_runner.models.outcomes import Status
from routines_runner.models.plan import Usage
from routines_runner.models.runs import Request, Run
from routines_runner.models.triggers import Trigger
from routines_runner.operations import administration, later
from routines_runner.system import clock, daemon_ipc
from routines_runner.web.site import proposal_url, routine_url, run_url
from tests.benchmarks import bench
from tests.support.listener import Listener
from tests.support.repo import Repo
from tests.support.world import World, configure
from tests.web import sample_proposal
from tests.web.serving import launch_chromium, serving

IMAGES = Path(__file__).parents[2] / "docs/images"
SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}
ROUTINES = {
    "triage-issues": ("2h", "Label new issues, and ask for what is missing", 0.14),
    "review-commits": ("daily:02:00", "Look over yesterday's commits for risky changes", 0.42),
    "standup-notes": ("weekdays:08:30", "Sum up what was merged, for the team's channel", 0.08),
    "flaky-tests": ("6h", "Find tests that pass on a second try", 0.31),
    "docs-drift": ("daily:04:00", "Check that the README still matches the code", 0.22),
}
NOTES = (
    "**Merged yesterday**\n\n- Checkout keeps the basket after a failed payment (#412)\n"
    "- Search ignores accents (#415)\n\n**Open**\n\n- `refunds` still waits for a review (#409)"
)
UPGRADE = "sed -i s/2.31.0/2.32.3/ requirements.txt; echo Raised requests to 2.32.3"


def add_history(world, name, cost, dice):
    cadence = world.switch(name).armed.cadence
    step = timedelta(seconds=cadence.every or 86_400)
    last = world.switch(name).next_due - step
    for at in (last - step * n for n in range(40, -1, -1) if last - step * n < world.now):
        status = dice.choices([Status.SUCCEEDED, Status.FAILED, Status.SKIPPED], [12, 1, 2])[0]
        summary = {"failed": "It ran out of time.", "skipped": "There was no work."}
        ran, seconds = status is not Status.SKIPPED, dice.uniform(40, 260)
        run = Run(
            project=world.project.id,
            routine=name,
            trigger=Trigger.SCHEDULE,
            occurrence=str(at),
            status=status,
            summary=summary.get(status, f"Looked at {dice.randint(2, 19)} changes; none is risky."),
            due_at=at,
            not_before=at,
            started_at=at if ran else None,
            finished_at=at + timedelta(seconds=seconds * ran),
            engine="claude",
            attempts=ran,
            cost_usd=cost * seconds / 150 if ran else None,
        )
        world.store.runs.add(run)
        if ran:
            world.store.spending.book(run, at, Usage(cost_usd=run.cost_usd))


def ended(world, name, summary, reason=None, **fields):
    """A run of a routine that is on, which is due now and ends so."""
    world.store.switches.update(world.switch(name), next_due=world.now)
    world.advance(seconds=1)
    return world.store.runs.update(world.finish(reason, name, cost=0.18, **fields), summary=summary)


def populate(folder):
    """Returns the addresses of the pages."""
    shop = World(Repo.create(folder / "shop"), clock.now() - timedelta(minutes=9))
    site, dice = World(Repo.create(folder / "website"), shop.now), random.Random(7)
    for name, (frequency, description, cost) in ROUTINES.items():
        world = site if name == "docs-drift" else shop
        keys = {"notify": "team", "send": "review"} if name == "standup-notes" else {}
        if name == "triage-issues":
            keys["daily_budget"] = 0.1
        world.arm(name, frequency=frequency, description=description, retries=0, **keys)
        add_history(world, name, cost, dice)
    draft = ended(shop, "standup-notes", "Two changes were merged.", answer=NOTES)
    ended(shop, "review-commits", "One commit needs a second look.", answer=NOTES)
    for _ in range(3):
        ended(shop, "flaky-tests", "The test database did not start.", "error")
    shop.repo.commit({"requirements.txt": "django==5.1.4\nrequests==2.31.0\nstripe==11.4.1\n"})
    about = "Propose the safe upgrades"
    shop.arm("upgrade-deps", frequency="weekly", command=UPGRADE, worktree=True, description=about)
    upgrade = shop.repo.trigger("upgrade-deps")
    shop.write("release-notes", frequency="on-demand", description="Draft the notes of a release")
    site.write("broken-links", frequency="weekly", description="Report links that lead nowhere")
    links = site.ctx.library.require("broken-links").valid()
    later.trigger_later(site.ctx, links, Request(), site.now + timedelta(hours=30))
    site.store.switches.update(site.switch("docs-drift"), next_due=site.now)
    site.advance(minutes=7)
    return shop, {
        "routines": "/",
        "routine": routine_url(shop.project.id, "flaky-tests"),
        "editor": routine_url(shop.project.id, "standup-notes") + "/edit",
        "new": "/new",
        "delete": routine_url(shop.project.id, "upgrade-deps") + "/delete",
        "week": "/week",
        "inbox": "/inbox",
        "proposal": proposal_url(shop.store.proposals.all()[0]),
        "run": run_url(upgrade["id"]),
        "draft": run_url(draft.id),
    }


def photograph_a_review(page, address, folder):
    world = World(Repo.create(folder / "storefront"), clock.now())
    proposal = sample_proposal.propose(world, folder)
    page.set_viewport_size({"width": 1280, "height": 1390})
    page.goto(address + proposal_url(proposal))
    page.locator("summary", has_text="docs/prices.md").click()
    page.locator(".added", has_text="discount: Decimal").locator("th").last.click()
    page.keyboard.type("Refuse a discount above 1, or the total turns negative.")
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0)")
    page.screenshot(path=IMAGES / "proposal.png")


def main(folder=None):
    with (
        bench.sandbox() as sandbox,
        patch.object(control, "start"),
        patch.object(daemon_ipc, "daemon_runs", lambda: True),
        patch.object(daemon_ipc, "daemon_pid", lambda: None),
        Listener() as listener,
        sync_playwright() as playwright,
    ):
        configure(f'alerts = []\n[channels]\nteam = "json://{listener.address}/team"')
        world, pages = populate(sandbox)
        browser = launch_chromium(playwright)
        with serving() as client:
            page = browser.new_page(viewport={"width": 1280, "height": 600})
            page.set_default_timeout(120_000)
            page.goto(client.link())
            if folder is None:
                page.screenshot(path=IMAGES / "routines.png", full_page=True)
                photograph_a_review(page, client.address, sandbox)
                return
            administration.pause(world.store)  # for its banner
            for (name, url), screen in product(pages.items(), SCREENS):
                page.set_viewport_size(SCREENS[screen])
                page.goto(client.address + url)
                for scheme in ("light", "dark"):
                    page.emulate_media(color_scheme=scheme)
                    page.screenshot(path=f"{folder}/{name}-{screen}-{scheme}.png", full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
