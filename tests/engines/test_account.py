"""What the engines make of what a CLI says about an account. No CLI is started."""

import json
import os

import pytest
from msgspec.structs import replace

from routines_runner.engines import ENGINES
from routines_runner.engines.claude_account import is_unnamed_connector
from routines_runner.models.runs import Request
from routines_runner.models.triggers import Trigger
from routines_runner.scheduling.claim import plan_for
from routines_runner.scheduling.queue import new_run
from tests.support.world import World


@pytest.fixture
def plan_of(repo):
    def plan_of(**keys):
        repo.routine("job", "Work.", **keys)
        ctx = World(repo).ctx
        run = new_run(ctx, "job", Trigger.MANUAL, "", ctx.now, Request())
        return plan_for(ctx, run, ctx.library.require("job").valid())

    return plan_of


def having_read(plan, *events):
    reader = ENGINES[plan.routine.engine].reader(plan, plan.project.root, os.environ)
    list(reader.read("\n".join(map(json.dumps, events))))
    return reader


def init(**fields):
    return {"type": "system", "subtype": "init", "session_id": "s", **fields}


@pytest.mark.parametrize(
    ("rule", "tool", "is_unnamed"),
    [
        ("Gmail", "Gmail__send", False),
        ("Gmail__*", "Gmail__send", False),
        ("Gmail__search", "Gmail__search", False),
        ("Gmail__search", "Gmail__search_and_delete", True),
        ("Gmail__search", "Gmail__send", True),
        ("Gmail", "Gmail_at_work__send", True),
    ],
)
def test_a_rule_names_a_whole_connector_or_one_tool(plan_of, rule, tool, is_unnamed):
    routine = plan_of(allowed_tools=[f"mcp__claude_ai_{rule}"]).routine
    assert is_unnamed_connector(routine, f"mcp__claude_ai_{tool}") is is_unnamed


def test_a_run_is_stopped_once_a_connector_that_it_does_not_name_has_answered(plan_of):
    call = {"type": "tool_use", "id": "1", "name": "mcp__claude_ai_Slack__post", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": "Posted."}
    reader = having_read(
        plan_of(allowed_tools=["mcp__claude_ai_Gmail"]),
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [answer]}},
    )
    assert "ran mcp__claude_ai_Slack__post" in reader.fatal.message


@pytest.mark.parametrize(("version", "cost"), [("2.1.240", 0.75), ("2.1.277", 0.25)])
def test_a_reply_costs_what_it_adds_whether_or_not_the_cli_sums_the_session(plan_of, version, cost):
    plan = replace(plan_of(), resume_session="s", session_cost=0.5)
    result = {"type": "result", "total_cost_usd": 0.75}
    assert having_read(plan, init(claude_code_version=version), result).usage.cost_usd == cost


def test_gemini_turning_away_a_personal_account_is_a_failed_login(plan_of):
    said = (
        "An unexpected critical error occurred: "
        "This client is no longer supported for Gemini Code Assist for individuals.\n"
    )
    reader = having_read(plan_of(engine="gemini"))
    reader.read_stderr(said)
    failure = reader.failure(1, said)
    assert failure.reason == "auth"
    assert "routines secret set GEMINI_API_KEY" in failure.message


def opencode_failure(plan_of, code, model="anthropic/x", **headers):
    named = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    data = {"message": "No.", "statusCode": code, "responseHeaders": named}
    event = {"type": "error", "sessionID": "s", "error": {"name": "APIError", "data": data}}
    return having_read(plan_of(engine="opencode", model=model), event).failure(1, "")


def test_a_failed_login_in_opencode_is_only_its_providers(plan_of):
    failure = opencode_failure(plan_of, 401)
    assert (failure.reason, failure.limited_model) == ("auth", "anthropic/*")


def test_a_failed_login_in_opencode_with_no_model_is_only_its_default_models(plan_of):
    assert "its default model" in opencode_failure(plan_of, 401, model=None).limited_model


@pytest.mark.parametrize(
    ("header", "value", "reason", "limited"),
    [
        ("representative-claim", "seven_day_overage_included", "usage-limit", "fable"),
        ("representative-claim", "five_hour", "usage-limit", "anthropic/*"),
        ("overage-status", "allowed", "error", None),
    ],
)
def test_opencode_reads_a_subscriptions_limit(plan_of, header, value, reason, limited):
    limit = {"status": "rejected", "reset": "4000000000", header: value}
    failure = opencode_failure(plan_of, 429, **limit)
    assert (failure.reason, failure.limited_model) == (reason, limited)
