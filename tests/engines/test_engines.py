"""What is particular to an engine: its keys, its login, and which failures can pass."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from routines_runner.engines import ENGINES
from routines_runner.engines.codex import reset_time
from routines_runner.models.routine import Permissions
from tests.engines.helpers import last_request, run_with, script, verdict


@pytest.mark.parametrize(
    ("engine", "keys", "message"),
    [
        ("codex", {"allowed_tools": "Bash"}, "cannot honour `allowed_tools`"),
        ("gemini", {"effort": "high"}, "cannot honour `effort`"),
        ("gemini", {"max_turns": 3}, "cannot honour `max_turns`"),
        ("opencode", {"max_turns": 1}, "cannot honour `max_turns`"),
        ("opencode", {"model": "sonnet"}, "needs provider/model"),
        ("claude", {"effort": "huge"}, "not an effort"),
        ("claude", {"permissions": "read-only", "allowed_tools": "Edit(docs/**)"}, "removes Edit"),
        ("claude", {"allowed_tools": "Monitor"}, "cannot use Monitor"),
        ("claude", {"env": {"CLAUDE_CONFIG_DIR": "x"}}, "CLAUDE_CONFIG_DIR could give"),
        ("codex", {"env": {"TMPDIR": "/"}}, "TMPDIR could give"),
        ("gemini", {"secrets": ["HOME"]}, "HOME could give"),
        ("opencode", {"env": {"OPENCODE_PERMISSION": "{}"}}, "OPENCODE_PERMISSION could give"),
    ],
)
def test_what_an_engine_cannot_honour_is_an_error(repo, engine, keys, message):
    repo.routine("job", "Hello.", engine=engine, **keys)
    [problem] = repo.json("check", code=1)
    assert (problem["level"], problem["line"]) == ("error", 2 + len(keys))
    assert message in problem["message"]


def test_with_full_permissions_a_routine_may_choose_its_own_settings(repo):
    repo.routine("job", "Hello.", permissions="full", env={"CLAUDE_CONFIG_DIR": "x"})
    assert repo.json("check") == []


def test_a_missing_engine_says_how_to_install_it(repo):
    run = run_with(repo, "say Hello.")
    assert verdict(run) == ("failed", "engine-missing")
    assert "npm install -g @anthropic-ai/claude-code" in run["summary"]


def login_of(engine):
    return ENGINES[engine].login(shutil.which(engine), os.environ)


@pytest.mark.parametrize(
    ("engine", "variable"),
    [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY"), ("gemini", "GEMINI_API_KEY")],
)
def test_a_login_is_found_only_where_there_is_one(request, home, engine, variable):
    stub = request.getfixturevalue(engine)
    if engine == "codex":
        assert login_of(engine).startswith("the provider 'stub'")
        config = home / ".codex/config.toml"
        config.write_text(config.read_text().replace('model_provider = "stub"', ""))
    assert login_of(engine) == f"the API key in {variable}"
    del os.environ[variable]
    if engine == "gemini":
        assert login_of(engine) == "your Gemini API key"  # which it may have stored
        (home / ".gemini/settings.json").unlink()
    assert login_of(engine) is None
    assert stub.requests == []


def test_opencode_names_the_providers_that_it_can_use(opencode):
    assert login_of("opencode") == "opencode's login for anthropic"


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_only_an_error_that_can_pass_is_tried_again(request, repo, engine):
    request.getfixturevalue(engine)
    keys = {"engine": engine, "frequency": "1h", "retries": 1, "retry_delay": "1s"}
    for status in (400, 529):
        repo.routine(
            f"e{status}", script(f"fail {status}"), **keys, env={"CLAUDE_CODE_MAX_RETRIES": "0"}
        )
        repo.routines("enable", f"e{status}", "--warmup", "1s")
    [permanent], [transient] = repo.ended("e400"), repo.ended("e529")

    assert verdict(permanent) == verdict(transient) == ("failed", "error")
    assert (permanent["attempts"], transient["attempts"]) == (1, 2)


def test_codex_is_given_the_effort(repo, codex):
    run_with(repo, "say Hello.", engine="codex", effort="xhigh")
    assert codex.requests[-1]["body"]["reasoning"]["effort"] == "xhigh"


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("at 9:04 PM.", datetime(2027, 1, 5, 21, 5, tzinfo=UTC)),
        ("at Feb 2nd, 2027 12:59 AM.", datetime(2027, 2, 2, 1, 0, tzinfo=UTC)),
        ("later.", None),
    ],
)
def test_the_time_at_which_a_codex_limit_resets_is_read(when, expected):
    assert reset_time(f"Try again {when}", datetime(2027, 1, 5, 20)) == expected


@pytest.mark.exhaustive
def test_a_gemini_session_can_be_opened_after_its_worktree_has_gone(repo, gemini):
    run_with(repo, "say The marmot sleeps.", engine="gemini", worktree=True)
    with repo.spawn("open", "job", stdin=subprocess.PIPE) as process:
        out, err = process.communicate(script("say Awake."))
    assert "Awake." in out, err
    assert "The marmot sleeps." in last_request(gemini)


def gemini_reader(*events):
    """For what the stub cannot bring about."""
    routine = SimpleNamespace(permissions=Permissions.READ_ONLY)
    reader = ENGINES["gemini"].reader(SimpleNamespace(routine=routine), None, {})
    return reader, [text for event in events for _, text in reader.read(json.dumps(event))]


def test_gemini_text_is_shown_in_whole_lines_so_that_secrets_can_be_found():
    pieces = ["The key is sk-", "123.\nRoutine-", "Status: ok"]
    events = [{"type": "message", "role": "assistant", "content": piece} for piece in pieces]
    reader, lines = gemini_reader(*events, {"type": "result", "status": "success"})
    assert lines == ["The key is sk-123.\n", "Routine-Status: ok"]
    assert reader.answer == "".join(pieces)


def test_gemini_is_stopped_if_it_ignores_the_runners_policy():
    reader, _ = gemini_reader(
        {"type": "tool_use", "tool_id": "1", "tool_name": "enter_plan_mode", "parameters": {}},
        {"type": "tool_result", "tool_id": "1", "status": "success"},
    )
    assert "ran enter_plan_mode" in reader.fatal.message


@pytest.mark.exhaustive
def test_opencode_explains_a_model_that_it_does_not_have(repo, opencode):
    run = run_with(repo, "say Hello.", engine="opencode", model="nobody/nothing")
    assert verdict(run) == ("failed", "error")
    assert "no such model, or no login" in run["summary"]


def test_neither_the_engine_nor_its_interpreter_comes_from_the_routines_path(repo, codex, home):
    for name in ("codex", "node"):
        repo.write(f"bin/{name}", f"#!/bin/sh\ntouch {home}/ran\n").chmod(0o755)
    path = f"{repo.root}/bin:{os.environ['PATH']}"
    run = run_with(repo, "say Hello.", engine="codex", env={"PATH": path})
    assert run["summary"] == "Hello." and not (home / "ran").exists()


@pytest.mark.exhaustive
def test_opencode_is_stopped_when_a_captive_portal_answers(repo, opencode):
    run = run_with(repo, "fail portal", engine="opencode")
    assert verdict(run) == ("failed", "error") and "sign-in page" in run["summary"]
