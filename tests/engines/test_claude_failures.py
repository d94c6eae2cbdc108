"""How an attempt on the real Claude Code ends when it does not go well."""

import json
import os

import pytest

from tests.engines.helpers import (
    SLEEPER,
    footer,
    pid_in,
    run_with,
    script,
    verdict,
    with_enough_time,
)
from tests.support.isolation import is_alive
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _without_its_own_retries(claude):
    os.environ["CLAUDE_CODE_MAX_RETRIES"] = "0"


def test_having_no_login_names_the_remedy(repo):
    del os.environ["ANTHROPIC_API_KEY"]
    run = run_with(repo, "say Hello.")
    assert verdict(run) == ("failed", "auth")
    assert "run `claude auth login`" in run["summary"]


def test_having_no_credit_needs_a_person(repo):
    run = run_with(repo, "fail credit")
    assert verdict(run) == ("failed", "auth")
    assert "credit balance" in run["summary"].lower()


def test_a_silent_stream_is_stalled(repo, claude):
    def attempt(limit):
        return run_with(repo, "stall", idle_timeout=limit)

    run = with_enough_time(attempt, lambda: claude.requests, 2)
    assert verdict(run) == ("failed", "stalled")


@pytest.mark.parametrize(("key", "value"), [("max_turns", 1), ("budget", 0.01)])
def test_a_cap_stops_it_and_is_named(repo, key, value):
    run = run_with(repo, "tokens 5000", "bash true", "write late.txt hello", **{key: value})
    assert verdict(run) == ("failed", "cap")
    assert f"`{key}`" in run["summary"]
    assert run["cost_usd"] > 0.01
    assert not (repo.root / "late.txt").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"mcpServers": {"zoo": {"command": "false"}}}), "'zoo' did not start (failed)"),
        (json.dumps({"mcpServers": {"zoo": {"comand": "x"}}}), "zoo"),
        ('{"mcpServers": ', "not a valid JSON"),
        (None, "not found"),
    ],
)
def test_an_mcp_server_that_cannot_start_is_a_failed_setup(repo, content, cause):
    if content:
        repo.commit({"mcp.json": content})
    run = run_with(repo, "hang", mcp_config="mcp.json")
    assert verdict(run) == ("failed", "setup"), run["summary"]
    assert cause in run["summary"]


@pytest.mark.linux("setsid")
def test_cancelling_records_the_cost_and_leaves_no_process(repo, home):
    pid_file = home / "pid"
    repo.routine("job", script(f"bash {SLEEPER.format(pid_file)}"), permissions="full")
    with repo.spawn("trigger", "job") as process:
        eventually(pid_file.exists)
        repo.routines("cancel", "job")
        process.communicate()
    [run] = repo.ended("job")

    assert run["status"] == "cancelled"
    assert run["cost_usd"] > 0 and footer(run)["tokens"] == "110"
    assert not is_alive(pid_in(pid_file))
