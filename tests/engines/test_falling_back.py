"""`fallback`, through the real CLIs. The stub answers 529 for a model with `busy` in its name."""

import pytest

from tests.engines.helpers import TWO_IN_CI, footer, last_request, run_with, verdict
from tests.support.repo import log_of

AT_ONCE = {"CLAUDE_CODE_MAX_RETRIES": "0"}


def test_an_overload_in_mid_run_hands_the_work_to_another_engine_which_keeps_the_thread(
    repo, claude, codex, tmp_path
):
    # Claude Code finds the second turn overloaded. Codex then starts the script again.
    turns = ("bash echo step >> notes", "flaky 529 1 after 1", "say Done.")
    keys = {"worktree": True, "permissions": "full", "effort": "low", "retries": 0}
    run = run_with(repo, *turns, model="sonnet", fallback="codex:gpt-5.5", env=AT_ONCE, **keys)
    said = "It fell back to codex gpt-5.5, as claude sonnet was overloaded."
    assert (verdict(run), run["summary"]) == (("succeeded", None), "Done."), log_of(run)
    assert "it fell back to codex gpt-5.5, as claude sonnet was overloaded." in run["warnings"]
    assert (run["engine"], run["fallback"], run["attempts"]) == ("codex", said, 2)
    assert said in log_of(run).partition("--- attempt 2 ---")[2]
    assert footer(run)["fallback"] == "codex gpt-5.5"
    assert "of the last one are in your working directory" in last_request(codex)
    assert repo.git("show", "routines/job:notes") == "step\nstep"
    assert repo.git("log", "--format=%s", "main..routines/job") == "Done."
    reply = repo.json("reply", run["id"], "Thanks.")
    assert (reply["engine"], reply["session_id"]) == ("codex", run["session_id"])


@pytest.mark.parametrize("engine", TWO_IN_CI)
def test_a_retired_model_gives_way_to_the_fallback(repo, request, engine):
    request.getfixturevalue(engine)
    provider = "anthropic/" if engine == "opencode" else ""
    keys = {"model": f"{provider}missing", "fallback": f"{provider}unpriced"}
    run = run_with(repo, "say Done.", engine=engine, **keys)
    assert verdict(run) == ("succeeded", None), log_of(run)
    assert run["fallback"].endswith("missing was unavailable.")


def test_a_service_that_does_not_answer_gives_way_to_the_fallback(repo, claude, codex):
    run = run_with(repo, "flaky 408 1", "say Done.", engine="codex", fallback="claude")
    assert run["fallback"] == "It fell back to claude, as codex was unreachable.", log_of(run)


def test_a_run_passes_over_an_engine_that_is_not_installed(repo, claude, crank):
    keys = {"model": "claude-busy", "fallback": ["gemini", "haiku"], "env": AT_ONCE}
    enabled = " ".join(crank.enable("job", "@stub say Done.", frequency="1d", **keys).out.split())
    assert "If claude claude-busy is unavailable, a run takes gemini, then claude" in enabled
    assert "gemini: It will be passed over: `gemini` is not on the PATH" in enabled
    run = repo.trigger("job")
    assert verdict(run) == ("succeeded", None) and "haiku" in run["model"]
    assert "(on claude haiku) Done." in repo.routines("history").out
    assert run["fallback"].endswith("claude-busy was overloaded and gemini was not installed.")
