"""Checks, tokens, rules and rate limits, as they are on GitHub."""

import pytest

from routines_runner.repo.pull_request import PullRequest
from tests.support.github import each_gh
from tests.support.repo import warnings_of
from tests.support.world import World

pytestmark = pytest.mark.slow

OUT_OF_TIME = "The job has exceeded the maximum execution time of 15m0s"


def test_a_job_that_ran_out_of_time_has_failed_and_one_that_a_person_cancelled_has_not(pull, forge):
    pull.open()
    forge.check("docs", "cancelled", note="The run was canceled by @ann.")
    assert pull.look() is None
    forge.check("tests", "cancelled", "test_hangs", note=OUT_OF_TIME)
    assert pull.look().check_logs == "## tests\ntest_hangs"


def test_a_fine_grained_token_gets_the_failed_jobs_from_actions(pull, forge):
    pull.open()
    forge.forbidden = ["check-runs"]
    forge.check("3.12", "cancelled")
    forge.check("3.13", "failure", "It broke.")
    assert pull.look().check_logs == "## 3.13\nIt broke."


def test_comments_count_though_the_checks_cannot_be_read(pull, repo, forge):
    pull.open()
    forge.forbidden = ["check-runs", "actions"]
    forge.comment("ann", "Rename this.")
    assert pull.look().text == "ann:\n> Rename this."
    assert "Resource not accessible" in warnings_of(repo.json("inbox")[0])


@each_gh
def test_a_look_at_an_unchanged_pull_request_costs_none_of_the_rate_limit(pull, forge):
    pull.open()
    forge.check("tests", "success")
    for _ in range(100):  # a full page
        forge.comment("coverage[bot]", "It is the same.")
    pull.look()
    counted = forge.counted
    assert (pull.look(), forge.counted) == (None, counted)
    forge.comment("ann", "On the second page.")
    assert pull.look().text == "ann:\n> On the second page."


@pytest.mark.parametrize(
    ("rules", "is_protected_as_linear", "method"),
    [
        ([{"type": "deletion"}], False, "MERGE"),
        ([], True, "SQUASH"),
        ([{"type": "required_linear_history"}], False, "SQUASH"),
        (
            [{"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}}],
            False,
            "REBASE",
        ),
    ],
)
def test_auto_merge_uses_a_method_that_the_base_allows(
    repo, forge, rules, is_protected_as_linear, method
):
    forge.settings |= {"allow_merge_commit": True, "allow_rebase_merge": True}
    forge.rules, forge.is_protected_as_linear = rules, is_protected_as_linear
    opened = forge.open_pull("topic")
    PullRequest(World(repo).ctx.forge(), opened["url"]).enable_auto_merge()
    assert opened["auto_merge"] == method
