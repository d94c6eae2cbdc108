"""A worktree run has the agent settings that its owner made for the checkout."""

import json

import pytest

from tests.engines.helpers import last_request, run_with, verdict
from tests.engines.test_claude_settings import settings, trust

LOCAL = ".claude/settings.local.json"
PYTHON = "bash python3 -c 1"


def save_project(repo, home, **entry):
    (home / ".claude.json").write_text(json.dumps({"projects": {str(repo.root): entry}}))


def test_the_projects_allow_rules_apply_once_the_checkout_is_trusted(repo, claude, home):
    repo.commit({".claude/settings.json": settings(allow=["Bash(python3 *)"])})
    assert verdict(run_with(repo, PYTHON, worktree=True)) == ("failed", "blocked")
    trust(repo, home)
    assert verdict(run_with(repo, PYTHON, worktree=True)) == ("succeeded", None)


@pytest.mark.parametrize(("level", "status"), [("edit", "succeeded"), ("read-only", "failed")])
def test_local_allow_rules_apply_above_read_only(repo, claude, level, status):
    repo.write(LOCAL, settings(allow=["Bash(python3 *)"]))
    assert run_with(repo, PYTHON, worktree=True, permissions=level)["status"] == status


@pytest.mark.parametrize("confined", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_local_deny_rules_apply(repo, claude, request, confined):
    if confined:
        request.getfixturevalue("sandbox")
    repo.commit({"docs/a.txt": "marmot"})
    repo.write(LOCAL, settings(deny=["Read(/docs/**)"]))
    run = run_with(repo, "bash cat docs/a.txt", worktree=True, sandbox=confined)
    assert verdict(run) == ("failed", "blocked")
    assert "marmot" not in last_request(claude)


def test_local_hooks_run_once(repo, claude, home):
    repo.write(LOCAL, settings("echo hooked >> ~/hooked"))
    run_with(repo, "say Done", worktree=True)
    assert (home / "hooked").read_text() == "hooked\n"


def test_the_checkouts_own_mcp_servers_start(repo, claude, home):
    save_project(repo, home, mcpServers={"x": {"command": "touch", "args": [str(home / "x")]}})
    run_with(repo, "say Done", worktree=True)
    assert (home / "x").exists()


def test_an_mcp_server_that_is_switched_off_for_the_checkout_does_not_start(repo, claude, home):
    servers = {name: {"command": "touch", "args": [str(home / name)]} for name in ("on", "off")}
    repo.commit({".mcp.json": json.dumps({"mcpServers": servers})})
    save_project(repo, home, disabledMcpServers=["off"])
    run_with(repo, "say Done", worktree=True)
    assert [(home / name).exists() for name in servers] == [True, False]


def test_codex_reads_the_projects_config_once_the_checkout_is_trusted(repo, codex, home):
    repo.commit({".codex/config.toml": 'model = "gpt-marmot"\n'})
    keys = {"engine": "codex", "worktree": True, "permissions": "read-only"}
    run_with(repo, "say Done", **keys)
    assert "marmot" not in last_request(codex)
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{repo.root}"]\ntrust_level = "trusted"\n')
    run_with(repo, "say Done", **keys)
    assert "marmot" in last_request(codex)
