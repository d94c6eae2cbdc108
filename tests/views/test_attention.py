"""What comes first in a list of routines, and in a history."""

from datetime import timedelta

import pytest

from routines_runner.models.project import Project
from routines_runner.models.runs import Request
from routines_runner.operations import manual_runs
from routines_runner.triggers.later import queue_later
from routines_runner.views import status
from routines_runner.views.attention import Need, need_of, urgency
from routines_runner.views.lookup import project_label
from routines_runner.views.pages import dashboard


def test_what_needs_a_person_comes_first(world):
    world.arm("z-failing", retries=0)
    for _ in range(3):
        world.run_once("error", "z-failing")
    world.arm("a-fine")
    world.arm("waiting", approval="required")
    world.advance(hours=1)
    for name in ("gone", "invalid", "wider", "other-cadence"):
        world.arm(name, permissions="read-only")
    (world.project.routines / "gone.md").unlink()
    world.write("invalid", timeout=5)
    world.write("wider", permissions="full")
    world.write("other-cadence", permissions="read-only", frequency="2h")
    listed = sorted(status.list_routines(world.ctx), key=urgency)
    assert [(overview.name, need_of(overview)) for overview in listed] == [
        ("z-failing", Need.FAILING),
        ("gone", Need.MISSING),
        ("invalid", Need.INVALID),
        ("wider", Need.CHANGED),
        ("waiting", Need.APPROVAL),
        ("other-cadence", Need.DRIFT),
        ("a-fine", None),
    ]
    assert [row.overview for row in dashboard.rows_of([world.ctx])] == listed

    for number in range(dashboard.PAGE_SIZE):
        world.repo.write(f".claude/routines/off-{number}.md", "Go.")
    assert dashboard.rows_of([world.ctx])[0].overview.name == "z-failing"


def test_the_page_orders_history_by_start_and_the_terminal_by_queueing(world):
    routine = world.arm() and world.ctx.library.require("job").valid()
    called_off, later = (
        queue_later(world.ctx, routine, Request(), world.now + timedelta(minutes=minutes))
        for minutes in (9000, 90)
    )
    manual_runs.cancel(world.ctx, called_off.id)
    on_time = world.run_once()
    world.advance(minutes=30)
    runs = dashboard.history_page(world.ctx, "job", 1).things
    assert [run.id for run in runs] == [later.id, on_time.id, called_off.id]
    assert [run.at for run in runs] == sorted((run.at for run in runs), reverse=True)
    assert [run["id"] for run in world.repo.history()] == [called_off.id, later.id, on_time.id]
    strip = world.store.activity.latest(world.project.id, "job", 10)
    assert [dot.run for dot in strip] == [run.id for run in reversed(runs)]


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["/a/app", "/a/site"], ["app", "site"]),
        (["/u/work/app", "/u/home/app", "/u/site"], ["work/app", "home/app", "site"]),
        (["/a/src/app", "/b/src/app", "/src/app"], ["a/src/app", "b/src/app", "/src/app"]),
        (["/a/app", "/a/app"], ["app", "app"]),
    ],
)
def test_a_projects_label_is_the_shortest_that_tells_it_apart(paths, labels):
    projects = [Project(path) for path in paths]
    assert [project_label(project, projects) for project in projects] == labels
