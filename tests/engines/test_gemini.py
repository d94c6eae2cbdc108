"""What is particular to Gemini CLI."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from routines_runner.engines import ENGINES
from routines_runner.models.routine import Permissions
from tests.engines.helpers import last_request, run_with, script


@pytest.mark.exhaustive
def test_a_gemini_session_can_be_opened_after_its_worktree_has_gone(repo, gemini):
    run_with(repo, "say The marmot sleeps.", engine="gemini", worktree=True)
    with repo.spawn("open", "job", stdin=subprocess.PIPE) as process:
        out, err = process.communicate(script("say Awake."))
    assert "Awake." in out, err
    assert "The marmot sleeps." in last_request(gemini)


def gemini_reader(*events):
    """Return a reader and its entries, after events that the stub cannot bring about."""
    routine = SimpleNamespace(permissions=Permissions.READ_ONLY, verify=None)
    reader = ENGINES["gemini"].reader(SimpleNamespace(routine=routine), None, {})
    return reader, [entry for event in events for entry in reader.read(json.dumps(event))]


def test_gemini_text_is_shown_in_whole_lines_so_that_secrets_can_be_found():
    pieces = ["The key is sk-", "123.\nRoutine-", "Status: ok"]
    events = [{"type": "message", "role": "assistant", "content": piece} for piece in pieces]
    reader, entries = gemini_reader(*events, {"type": "result", "status": "success"})
    assert [text for _, text in entries] == ["The key is sk-123.\n", "Routine-Status: ok"]
    assert reader.answer == "".join(pieces)


def test_gemini_is_stopped_if_it_ignores_the_runners_policy():
    reader, _ = gemini_reader(
        {"type": "tool_use", "tool_id": "1", "tool_name": "enter_plan_mode", "parameters": {}},
        {"type": "tool_result", "tool_id": "1", "status": "success"},
    )
    assert "ran enter_plan_mode" in reader.fatal.message
