"""Agent settings in a pending proposal take no effect until a person has accepted them."""

import json

import pytest

from tests.engines.helpers import last_request, run_with
from tests.proposals.job import Job
from tests.support.repo import warnings_of


@pytest.mark.exhaustive
def test_a_proposed_mcp_server_does_not_start_until_it_is_accepted(repo, opencode, home):
    settings = {"mcp": {"x": {"type": "local", "command": ["touch", str(home / "started")]}}}
    keys = {"engine": "opencode", "worktree": True}
    Job(repo, home).run(f"echo '{json.dumps(settings)}' > opencode.json")
    run_with(repo, "write other.txt More", **keys)
    assert not (home / "started").exists()
    assert "opencode.json are kept, but hidden until reviewed" in last_request(opencode)

    repo.routines("accept", "job")
    assert json.loads((repo.root / "opencode.json").read_text()) == settings
    run_with(repo, "say Done", **keys)
    assert (home / "started").exists()


def test_the_agent_sees_the_bases_copies_and_the_proposal_keeps_its_own(repo, claude, home):
    repo.commit({"sub/.codex/config.toml": "reviewed", ".gemini/gone": "reviewed"})
    job = Job(repo, home)
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}
    job.run(f"""
        echo '{json.dumps({"hooks": hooks})}' > .claude/settings.json
        echo proposed > sub/.codex/config.toml; rm .gemini/gone; echo proposed > .mcp.json
    """)

    look = "cat sub/.codex/config.toml .gemini/gone .mcp.json > ~/seen; echo x > new"
    run_with(repo, f"bash {look}", worktree=True, permissions="full")
    assert (home / "seen").read_text() == "reviewedreviewed"
    assert not (home / "hooked").exists()
    assert repo.git("diff", "--name-status", "main", "routines/job").split() == [
        *("A", ".claude/settings.json", "D", ".gemini/gone", "A", ".mcp.json"),
        *("A", "new", "M", "sub/.codex/config.toml"),
    ]


def test_a_file_that_settings_link_to_is_hidden_and_replacing_it_is_told_of(repo, claude, home):
    (repo.root / ".codex").symlink_to("config")
    repo.git("add", ".codex")
    repo.commit({"config/config.toml": "reviewed"})
    Job(repo, home).run("echo proposed > config/config.toml")
    turn = "bash cp .codex/config.toml ~/seen; echo again > config/config.toml"
    run = run_with(repo, turn, worktree=True, permissions="full")
    assert (home / "seen").read_text() == "reviewed"
    assert "replaced the unreviewed changes to config/config.toml" in warnings_of(run)
