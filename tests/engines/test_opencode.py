"""What is particular to opencode."""

import pytest

from tests.engines.helpers import run_with, verdict
from tests.support.repo import log_of
from tests.support.world import configure


@pytest.mark.exhaustive
def test_opencode_explains_a_model_that_it_does_not_have(repo, opencode):
    run = run_with(repo, "say Hello.", engine="opencode", model="nobody/nothing")
    assert verdict(run) == ("failed", "error")
    assert "no such model, or no login" in run["summary"]


@pytest.mark.exhaustive
def test_opencode_is_stopped_when_a_captive_portal_answers(repo, opencode):
    run = run_with(repo, "fail portal", engine="opencode")
    assert verdict(run) == ("failed", "error") and "sign-in page" in run["summary"]


@pytest.mark.exhaustive
def test_under_a_budget_the_model_that_it_picks_needs_a_price(repo, opencode):
    stopped = run_with(repo, "bash echo 1", "hang", engine="opencode", budget=1, timeout="3m")
    assert verdict(stopped) == ("failed", "unpriced"), log_of(stopped)
    assert "level=INFO" not in log_of(stopped)
    configure("[prices]\n" + stopped["summary"].split("`")[1])
    free = run_with(repo, "say hi", engine="opencode", budget=1)
    assert (free["status"], free["cost_usd"]) == ("succeeded", 0)
