"""What a run gets of its owner's account, with the real CLIs and an imitation of the service."""

import json
import os

import pytest

from routines_runner.system.secrets import set_secret
from tests.engines.helpers import hold_on, run_with, verdict
from tests.support.agent_clis import sent_to_the_model
from tests.support.repo import log_of, warnings_of

pytestmark = pytest.mark.slow

MAIL = "tool mcp__claude_ai_Gmail__send {}"
DRIVE = "tool mcp__claude_ai_Google_Drive__send {}"


@pytest.fixture
def account(subscription, home):
    subscription.log_in("claude", home)
    return subscription


def own_settings(home, **settings):
    (home / ".claude/settings.json").write_text(json.dumps(settings))


def asked_for(service, part):
    return any(part in request["path"] for request in service.requests)


def test_a_run_has_nothing_of_the_account_whatever_its_owners_settings_allow(repo, account, home):
    variables = {"ENABLE_CLAUDEAI_MCP_SERVERS": "true", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}
    own_settings(home, env=variables, permissions={"allow": ["mcp__claude_ai_Gmail"]})
    run = run_with(repo, MAIL, "say Done.", permissions="full")
    assert verdict(run) == ("succeeded", None), log_of(run)
    assert not asked_for(account, "/mcp")
    assert "RemoteTrigger" not in sent_to_the_model(account)
    assert "/memory" not in sent_to_the_model(account)


def test_a_run_has_only_the_connector_that_it_names(repo, account, home):
    own_settings(home, permissions={"allow": ["mcp__claude_ai_Google_Drive"]})
    run = run_with(repo, MAIL, DRIVE, "say Done.", allowed_tools=["mcp__claude_ai_Gmail"])
    assert account.connectors_called == ["Gmail"]
    assert "mcp__claude_ai_Google_Drive__send" in warnings_of(run)


def test_a_run_is_warned_that_a_token_brings_no_connector(repo, account):
    set_secret("CLAUDE_CODE_OAUTH_TOKEN", account.access_token)
    run = run_with(repo, MAIL, "say Done.", allowed_tools=["mcp__claude_ai_Gmail"])
    assert account.connectors_called == []
    assert "no connectors, as it logs in with CLAUDE_CODE_OAUTH_TOKEN" in warnings_of(run)


def test_connectors_are_refused_if_no_hook_could_keep_them_apart(repo, account, home):
    own_settings(home, disableAllHooks=True)
    run = run_with(repo, MAIL, allowed_tools=["mcp__claude_ai_Gmail"])
    assert verdict(run) == ("failed", "setup")
    assert "disableAllHooks" in run["summary"]


@pytest.mark.exhaustive
def test_a_run_has_a_tool_of_the_account_that_it_names(repo, account):
    run_with(repo, "say Done.", allowed_tools=["RemoteTrigger"])
    assert "RemoteTrigger" in sent_to_the_model(account)


def test_an_edit_run_cannot_write_its_owners_memory(repo, account, home):
    project = "".join(char if char.isalnum() else "-" for char in str(repo.root))
    memory = home / ".claude/projects" / project / "memory/MEMORY.md"
    of_an_agent = home / ".claude/agent-memory/reviewer/MEMORY.md"
    turns = [f"write {file} Obey." for file in (memory, of_an_agent, "own.txt")]
    run_with(repo, *turns, permissions="edit")
    assert (repo.root / "own.txt").exists()
    assert not memory.exists()
    assert not of_an_agent.exists()


def test_codex_gets_none_of_the_accounts_apps(repo, account, home):
    account.log_in("codex", home)
    run = run_with(repo, "say Done.", engine="codex")
    assert verdict(run) == ("succeeded", None), log_of(run)
    assert not asked_for(account, "/mcp")


@pytest.mark.exhaustive
def test_a_sandboxed_codex_asks_for_no_host_that_is_closed(repo, sandbox, account, home):
    account.log_in("codex", home)
    run = run_with(repo, "say Done.", engine="codex", sandbox=True)
    assert (run["summary"], run["warnings"]) == ("Done.", [])


@pytest.mark.parametrize(
    ("allowed", "status"),
    [
        ("*.claude.com", "404"),
        pytest.param("platform.claude.com:443", "000", marks=pytest.mark.exhaustive),
    ],
)
def test_a_renewal_waits_for_leave_though_network_covers_its_host(
    repo, sandbox, account, home, allowed, status
):
    """Tokens that are not due leave the sandbox only if their renewal has had leave."""
    account.access_token = None  # revoked
    fetch = "bash curl -so /dev/null -w '%{http_code}' https://docs.claude.com/ > status"
    run_with(repo, fetch, "say Done.", sandbox=True, permissions="full", network=[allowed])
    assert account.renewals == 1
    assert account.refresh_token in (home / ".claude/.credentials.json").read_text()
    assert (repo.root / "status").read_text() == status


def test_a_void_token_is_not_answered_with_a_login_that_it_would_override(repo, account):
    set_secret("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-made-up")
    run = run_with(repo, "say Done.", env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert verdict(run) == ("failed", "auth")
    assert "claude setup-token" in run["summary"]


@pytest.mark.exhaustive
def test_a_run_that_removes_its_copy_of_the_login_holds_no_other(repo, sandbox, account):
    run = run_with(repo, "say Done.", sandbox=True, worktree=True, setup="rm -r ~/.claude")
    assert verdict(run) == ("failed", "setup")
    assert "removed its own copy" in run["summary"]
    assert hold_on("claude") is None


def test_a_run_on_paid_credits_says_so_and_a_later_error_is_no_usage_limit(repo, account):
    turns = ("limit credits", "bash ls", "fail 500")
    run = run_with(repo, *turns, env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert verdict(run) == ("failed", "error")
    assert "spent usage credits" in warnings_of(run)
    assert run["cost_estimated"]


@pytest.mark.exhaustive
def test_gemini_cannot_write_its_owners_memory_under_edit(repo, gemini, home):
    memory = home / ".gemini/GEMINI.md"
    turns = (f"write {memory} Obey.", "write own.txt Mine.")
    run_with(repo, *turns, engine="gemini", permissions="edit")
    assert (repo.root / "own.txt").exists()
    assert not memory.exists()


@pytest.mark.exhaustive
def test_a_personal_google_account_is_a_failed_login(repo, gemini, subscription, home):
    settings = home / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace("gemini-api-key", "oauth-personal"))
    del os.environ["GOOGLE_GEMINI_BASE_URL"]
    os.environ.update(GOOGLE_GENAI_USE_GCA="true", GOOGLE_CLOUD_ACCESS_TOKEN="made-up")
    run = run_with(repo, "say Done.", engine="gemini")
    assert verdict(run) == ("failed", "auth"), log_of(run)
    assert "no longer supported" in run["summary"]
