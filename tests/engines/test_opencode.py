"""What is particular to opencode."""

import pytest

from tests.engines.helpers import run_with, verdict


@pytest.mark.exhaustive
def test_opencode_explains_a_model_that_it_does_not_have(repo, opencode):
    run = run_with(repo, "say Hello.", engine="opencode", model="nobody/nothing")
    assert verdict(run) == ("failed", "error")
    assert "no such model, or no login" in run["summary"]


@pytest.mark.exhaustive
def test_opencode_is_stopped_when_a_captive_portal_answers(repo, opencode):
    run = run_with(repo, "fail portal", engine="opencode")
    assert verdict(run) == ("failed", "error") and "sign-in page" in run["summary"]
