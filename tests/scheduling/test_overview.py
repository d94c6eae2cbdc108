"""What lists and pages say will happen next is what the claim then does."""

from datetime import timedelta

import pytest

from routines_runner.scheduling.overview import Overviews
from routines_runner.system import clock
from routines_runner.views.pages import dashboard
from routines_runner.views.why import why


@pytest.fixture
def spent(world):
    world.arm(daily_budget=1)
    world.run_once(cost=1)
    return world


def test_the_next_run_is_the_first_that_the_budget_lets_start(spent):
    promised = Overviews(spent.ctx).one("job").next_run
    while not spent.store.runs.running():
        spent.advance(hours=1)
    assert spent.store.runs.running()[0].due_at == promised


def test_a_spent_budget_leaves_the_routine_on(spent):
    overview = Overviews(spent.ctx).one("job")
    assert (overview.state, overview.reason, overview.problems) == ("on", None, [])


def test_why_says_until_when_runs_are_skipped(spent):
    midnight = clock.stamp(clock.end_of_day(spent.now))
    assert f"Its runs are skipped (budget) until {midnight}." in why(spent.ctx, "job").next


def test_the_page_puts_a_routine_that_is_out_of_budget_after_one_that_runs_sooner(spent):
    spent.arm("other", frequency="2h")
    rows = dashboard.rows_of([spent.ctx])
    assert [row.overview.name for row in rows] == ["other", "job"]


def test_a_failed_login_shows_as_held_even_when_it_is_about_to_be_tested(world):
    world.arm(frequency="1d")
    world.advance(days=1)
    world.finish("auth")
    world.now += timedelta(hours=2)
    overview = Overviews(world.ctx).one("job")
    assert (overview.state, overview.reason) == ("held", "auth")
