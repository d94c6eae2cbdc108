"""Each engine's keys, program and login, and which of its failures can pass."""

import os
import shutil

import pytest

from routines_runner.engines import ENGINES
from tests.engines.helpers import run_with, script, verdict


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
        assert login_of(engine) == "your Gemini API key, if Gemini CLI has stored one"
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
    [permanent] = repo.ended("e400")
    [transient] = repo.ended("e529")

    assert verdict(permanent) == verdict(transient) == ("failed", "error")
    assert (permanent["attempts"], transient["attempts"]) == (1, 2)


def test_neither_the_engine_nor_its_interpreter_comes_from_the_routines_path(repo, codex, home):
    for name in ("codex", "node"):
        repo.write(f"bin/{name}", f"#!/bin/sh\ntouch {home}/ran\n").chmod(0o755)
    path = f"{repo.root}/bin:{os.environ['PATH']}"
    run = run_with(repo, "say Hello.", engine="codex", env={"PATH": path})
    assert run["summary"] == "Hello." and not (home / "ran").exists()
