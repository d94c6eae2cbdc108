import pytest

from tests.engines.helpers import script
from tests.scheduling.test_daily_budget import FORTY_CENTS, SONNET, responses
from tests.support.waiting import eventually
from tests.support.world import configure

ENDLESS = script(FORTY_CENTS, *["bash sleep 1.5"] * 30)


@pytest.mark.exhaustive
def test_runs_on_workers_share_the_coordinators_budget(fleet, repo, claude):
    configure(f"daily_budget = 3\n{fleet.config}")
    fleet.add_worker("one", slots=3)
    slow_turns = script(FORTY_CENTS, *["bash sleep 5"] * 30)  # a heartbeat fits in each
    fleet.routine("job", slow_turns, concurrency=3, **SONNET)
    fleet.assemble()
    for _ in range(3):
        repo.routines("trigger", "job", "--detach")
    runs = repo.ended("job", 3)
    assert [run["reason"] for run in runs] == ["budget"] * 3
    assert responses(claude) <= 8 + 3


@pytest.mark.exhaustive
def test_a_worker_keeps_to_the_budget_while_the_daemon_is_down(fleet, repo, claude):
    fleet.add_worker("one")
    fleet.routine("job", ENDLESS, daily_budget=1.5, **SONNET)
    fleet.assemble()
    repo.routines("trigger", "job", "--detach")
    eventually(lambda: responses(claude))
    repo.routines("daemon", "stop")
    eventually(lambda: list(fleet.home("one").glob("routines/assignments/*/result.json")))
    repo.routines("daemon", "start")
    assert (repo.ended("job")[0]["reason"], responses(claude)) == ("budget", 4)
