"""One attempt on the real Claude Code: what goes in, and what is recorded."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from routines_runner.system import paths
from tests.engines.helpers import footer, run_with, script, shown, verdict
from tests.support.repo import log_of, warnings_of

MCP_SERVER = """
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "zoo", "version": "1"}},
    "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "3 marmots"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
pytestmark = pytest.mark.usefixtures("claude")


def user_texts(stub):
    contents = [m["content"] for m in stub.requests[0]["body"]["messages"] if m["role"] == "user"]
    blocks = [b for c in contents for b in ([{"text": c}] if isinstance(c, str) else c)]
    return [block["text"] for block in blocks]


def test_the_body_starts_the_prompt_and_the_log_follows_the_run(repo, claude):
    body = "--help is not a flag, nor `$HOME` é.\n" + script("bash cat README.md", "say Fine.")
    repo.routine("job", body, effort="low")
    run = repo.trigger("job")

    [prompt] = [text for text in user_texts(claude) if text.startswith(body)]
    assert "Routine-Status: ok | quiet | failed" in prompt
    assert claude.requests[0]["body"]["output_config"]["effort"] == "low"
    assert shown(run, "tool") == ["Bash cat README.md"]
    assert shown(run, "result") == ["A project."]
    assert (*verdict(run), run["summary"], run["exit_code"]) == ("succeeded", None, "Fine.", 0)
    assert re.search(r"This is Claude Code \d+\.\d+\.\d+\.$", log_of(run), re.M)
    assert footer(run)["model"] == claude.requests[0]["body"]["model"]
    assert footer(run)["tokens"] == "220"
    assert list(Path.home().glob(f".claude/projects/*/{footer(run)['session']}.jsonl"))


def test_half_a_character_does_not_hide_an_event(repo):
    run = run_with(repo, r'tool WebSearch {"query": "cut \ud83d"}')
    assert shown(run, "tool")[0].startswith('WebSearch {"query": "cut ')
    assert verdict(run) == ("failed", "blocked")


def test_a_body_may_start_with_a_skill(repo, claude):
    repo.commit({".claude/skills/greet/SKILL.md": "---\ndescription: x\n---\n@stub say Hello."})
    repo.routine("job", "/greet")
    assert repo.trigger("job")["summary"] == "Hello."


def test_a_skill_that_fails_is_no_success(repo):
    repo.commit({".claude/skills/bad/SKILL.md": "---\ndescription: x\n---\n!`cat missing.txt`"})
    repo.routine("job", "/bad")
    run = repo.trigger("job")
    assert verdict(run) == ("failed", "error")
    assert "missing.txt: No such file" in run["summary"]


def test_an_unknown_skill_and_another_model_are_warned_of(repo):
    repo.routine("job", "/nosuchskill now", model="claude-opus-4-1")  # which it has retired
    run = repo.trigger("job")
    assert "there is no skill /nosuchskill" in warnings_of(run)
    assert f"it ran on {run['model']}, not on claude-opus-4-1" in warnings_of(run)


def test_a_prompt_that_never_reaches_the_model_is_no_success(repo):
    repo.routine("job", "/clear the cache")
    run = repo.trigger("job")
    assert verdict(run) == ("failed", "error")
    assert "change its first word" in run["summary"]


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("ok", ("succeeded", None)),
        ("quiet", ("succeeded", "quiet")),
        ("failed", ("failed", "reported")),
    ],
)
def test_the_trailer_decides(repo, status, expected):
    assert verdict(run_with(repo, f"say Routine-Status: {status}")) == expected


@pytest.mark.parametrize(
    ("level", "made"),
    [("read-only", set()), ("edit", {"a.txt"}), ("full", {"a.txt", "b.txt"})],
)
def test_each_level_allows_what_it_says(repo, level, made):
    turns = ["write a.txt hello", "bash git config -f b.txt a.b c", "bash git log --format=%s"]
    run = run_with(repo, *turns, permissions=level)
    assert {file.name for file in repo.root.glob("*.txt")} == made
    assert "Change some files" in shown(run, "result")


@pytest.mark.parametrize(
    ("level", "commands", "rules"),
    [
        (
            "edit",
            ["git tag v1", "cd . && git config a.b 'c > d' 2>&1 | tail -1; A=1 sh -c true"],
            "WebSearch, Bash(git tag *), Bash(git config *), Bash(A=1 sh -c true *)",
        ),
        (
            "edit",
            ["for v in 1 2; do git tag v$v; done"],
            "WebSearch, Bash(for v in 1 2; do git tag v$v; done)",
        ),
        (
            "read-only",
            ["git tag v1", "cat /etc/passwd", "touch a"],
            "WebSearch, Bash(git tag *), Read(//etc/passwd), Bash(touch *)",
        ),
    ],
)
def test_the_line_in_a_blocked_runs_warning_unblocks_it(repo, level, commands, rules):
    turns = [f"bash {command}" for command in commands]
    run = run_with(repo, *turns, permissions=level, allowed_tools=["WebSearch"])
    assert verdict(run) == ("failed", "blocked")
    line = re.search(r"`(allowed_tools: .*?)`", warnings_of(run))[1]
    assert line == f"allowed_tools: {rules}"

    mended = f"---\npermissions: {level}\n{line}\n---\n{script(*turns)}"
    repo.write(".claude/routines/job.md", mended)
    assert verdict(repo.trigger("job")) == ("succeeded", None)
    assert "v1" in repo.git("tag")


def test_the_rules_suggested_for_other_calls_unblock_them(repo, home):
    (home / "in.txt").write_text("marmot")
    commit = "git -c user.name=A -c user.email=a@b commit --allow-empty -m "
    commit += "\"$(cat <<'EOF'\nA; b\nEOF\n)\""
    turns = [
        f"tool Read {json.dumps({'file_path': f'{home}/in.txt'})}",
        f"write {home}/out.txt hello",
        f"tool Bash {json.dumps({'command': commit})}",
    ]
    rules = re.search(r"`allowed_tools: (.*?)`", warnings_of(run_with(repo, *turns)))[1]
    assert rules.startswith(f"Read(/{home}/in.txt), Edit(/{home}/out.txt), Bash(git -c ")
    assert rules.endswith(" commit *)")
    assert verdict(run_with(repo, *turns, allowed_tools=rules)) == ("succeeded", None)


def test_the_sandbox_is_advised_where_no_narrow_rule_would_do(repo):
    run = run_with(repo, "bash git tag $(echo v1)", "say No tag. Routine-Status: failed")
    assert (verdict(run), run["summary"]) == (("failed", "blocked"), "No tag.")
    assert run["warnings"] == [
        "tools were denied; no narrow rule allows `git tag $(echo v1)`, so it needs "
        "`permissions: full`, best with `sandbox: true`"
    ]


def test_a_stop_hook_does_not_hide_a_failure(repo):
    once = "test -e asked || { touch asked; cat feedback >&2; exit 2; }"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": once}]}]}
    settings = json.dumps({"hooks": hooks})
    repo.commit({".claude/settings.json": settings, "feedback": script("remark Linted.")})
    run = run_with(repo, "say No database. Routine-Status: failed")
    assert shown(run, "text")[-1] == "Linted."
    assert (verdict(run), run["summary"]) == (("failed", "reported"), "No database.")


def test_ok_with_denied_tools_is_a_success_with_a_warning(repo):
    run = run_with(repo, "bash git tag v1", "say Routine-Status: ok")
    assert verdict(run) == ("succeeded", None)
    assert warnings_of(run).endswith(
        "tools were denied; to allow them, write `allowed_tools: Bash(git tag *)`"
    )


def test_allowed_tools_is_not_offered_where_it_would_not_help(repo):
    turns = ["bash git tag v1", "write .claude/notes.md hello"]
    run = run_with(repo, *turns, disallowed_tools=["Bash(git tag *)"])
    assert verdict(run) == ("failed", "blocked")
    assert "`disallowed_tools`" in warnings_of(run) and "protected path" in warnings_of(run)
    assert "`allowed_tools" not in warnings_of(run)


def test_full_permissions_reach_the_tools_of_an_mcp_server(repo):
    server = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    repo.commit({"mcp.json": json.dumps({"mcpServers": {"zoo": server}})})
    run = run_with(repo, "tool mcp__zoo__count {}", mcp_config="mcp.json", permissions="full")
    assert (verdict(run), shown(run, "result")) == (("succeeded", None), ["3 marmots"])


def test_a_slow_mcp_server_is_waited_for_and_a_mute_one_fails_the_run(repo):
    slow = {"command": sys.executable, "args": ["-c", f"import time; time.sleep(3){MCP_SERVER}"]}
    mute = {"command": "sleep", "args": ["1000"]}
    for name, server in (("slow", slow), ("mute", mute)):
        repo.commit({f"{name}.json": json.dumps({"mcpServers": {name: server}})})
    assert verdict(run_with(repo, "say Hi.", mcp_config="slow.json")) == ("succeeded", None)
    run = run_with(repo, "say Hi.", mcp_config="mute.json", env={"MCP_TIMEOUT": "500"})
    assert verdict(run) == ("failed", "setup")
    assert "The MCP server 'mute' did not" in run["summary"]


def test_the_api_key_is_in_no_log_stream_or_summary(repo):
    key = os.environ["ANTHROPIC_API_KEY"] = "sk-ant-dummy-0123456789"
    run = run_with(repo, "bash printenv ANTHROPIC_API_KEY", f"say It is {key}", permissions="full")
    assert (shown(run, "result"), run["summary"]) == (["[redacted]"], "It is [redacted]")
    raw = paths.stream_file(run["id"]).read_text()
    assert "[redacted]" in raw
    assert key not in raw + log_of(run)


def configure_executable(path):
    paths.state_folder()
    paths.config_file().write_text(f'[engines.claude]\nexecutable = "{path}"\n')


def test_an_agent_that_lingers_after_its_result_is_ended_and_the_result_stands(repo, home):
    lingering = "while echo still here >&2; do sleep 1; done"
    wrapper = home / "wrapper"
    wrapper.write_text(f'#!/bin/sh\n{shutil.which("claude")} "$@"\n{lingering}\n')
    wrapper.chmod(0o755)
    configure_executable("~/wrapper")
    run = run_with(repo, "say Finished.")

    assert (*verdict(run), run["summary"]) == ("succeeded", None, "Finished.")
    assert run["cost_usd"] > 0
    assert "did not exit" in shown(run, "note")[-1]


def test_a_configured_executable_that_is_missing_is_named(repo):
    configure_executable("/nowhere/claude")
    run = run_with(repo, "say Hello.")
    assert verdict(run) == ("failed", "engine-missing")
    assert run["summary"].startswith("/nowhere/claude is not a program")
