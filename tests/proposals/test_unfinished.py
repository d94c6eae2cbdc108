"""Work that a limit cuts off is handed to the routine's next run."""

import json

import pytest

from routines_runner.mcp.server import build_server
from routines_runner.store.state import Store
from tests.support.mcp_client import connect
from tests.support.repo import log_of, warnings_of

DAY = 86_400
NEXT_STEP = "touch step-$(ls | grep -c step)"


def event(**fields):
    return f"echo '{json.dumps(fields)}'"


SAYS = event(type="assistant", message={"content": [{"type": "text", "text": "Next is b.py."}]})
OUT_OF_TURNS = event(type="result", terminal_reason="max_turns", is_error=True, num_turns=1)
DONE = event(type="result", is_error=False, num_turns=1, result="Done\\nRoutine-Status: ok")
FAILS = event(type="result", is_error=False, num_turns=1, result="Routine-Status: failed")


@pytest.fixture
def agent(job, repo, program):
    """Sets what a stand-in for Claude Code does, and how it ends."""

    def script(work, ending):
        program("claude", f"cat > ~/prompt\n{work}\n{SAYS}\n{ending}")

    repo.routine("job", "Migrate.", worktree=True, max_turns=5)
    return script


def cut_off(repo, agent, work, *options):
    agent(work, OUT_OF_TURNS)
    run = repo.trigger("job", *options)
    assert (run["status"], run["reason"]) == ("failed", "cap")
    return run


def finish(repo, agent, *options):
    agent("touch last", DONE)
    assert repo.trigger("job", *options)["status"] == "succeeded"


def nights(repo, crank, count):
    for night in range(1, count + 1):
        crank.turn(night * DAY)
    return crank.ctx().switch("job")


def test_it_is_proposed_only_by_the_run_that_succeeds(job, repo, agent):
    first = cut_off(repo, agent, NEXT_STEP)
    assert "the next run carries on from them" in warnings_of(first)
    cut_off(repo, agent, NEXT_STEP)
    assert job.tip() == ""
    finish(repo, agent)
    assert set(job.files()) == {"step-0", "step-1", "last"}
    assert job.subjects() == ["Done"]


def test_the_next_run_hears_that_it_is_unfinished_and_the_last_words(repo, agent, home):
    cut_off(repo, agent, "touch a")
    finish(repo, agent)
    prompt = (home / "prompt").read_text()
    assert "which are unfinished" in prompt
    assert "Next is b.py." in prompt


def test_the_inbox_stops_offering_to_drop_what_a_later_run_has_taken_over(repo, agent):
    cut_off(repo, agent, "touch a")
    assert "carries on from them unless you reject it" in repo.routines("inbox").out
    finish(repo, agent)
    inbox = repo.routines("inbox").out
    assert "unless you reject it" not in inbox and "has taken over its unfinished job" in inbox


def test_it_is_handed_on_once(job, repo, agent):
    cut_off(repo, agent, "touch a")
    finish(repo, agent)
    repo.routines("reject", "job")
    agent("touch other", DONE)
    repo.trigger("job")
    assert set(job.files()) == {"other"}


@pytest.mark.slow
def test_it_outlasts_a_run_that_fails_and_a_try(job, repo, agent):
    cut_off(repo, agent, "touch a")
    agent("touch botched", FAILS)
    repo.trigger("job")
    agent("test -e a || exit", DONE)
    repo.routines("try", "job")
    finish(repo, agent)
    assert set(job.files()) == {"a", "last"}


def test_reject_drops_it(job, repo, agent):
    repo.routines("reject", cut_off(repo, agent, "touch a")["id"])
    finish(repo, agent)
    assert set(job.files()) == {"last"}


def test_a_run_with_another_task_does_not_get_it(job, repo, agent):
    repo.routine("job", "Fix {{ inputs.bug }}.", worktree=True, inputs={"bug": "1"})
    cut_off(repo, agent, "touch a")
    finish(repo, agent, "--input", "bug=2")
    assert set(job.files()) == {"last"}


@pytest.mark.slow
def test_a_reply_that_finishes_it_takes_it_from_the_next_run(job, repo, agent):
    cut_off(repo, agent, "touch a")
    agent("touch c", FAILS)
    repo.trigger("job")
    agent("rm a c; touch b", DONE)
    repo.routines("reply", "job", "Call it b.")
    finish(repo, agent)
    assert set(job.files()) == {"b", "last"}


@pytest.mark.slow
def test_a_commands_half_written_files_are_not_handed_on(job):
    job.define(timeout="1s")
    job.run("touch half; exec sleep 60", "failed")
    job.define()
    assert job.run("true")["commit"] is None


@pytest.mark.slow
def test_a_routine_that_gets_further_each_night_stays_on(repo, agent, crank):
    agent(NEXT_STEP, OUT_OF_TURNS)
    crank.enable("job", "Migrate.", worktree=True, frequency="daily")
    assert nights(repo, crank, 4).enabled
    assert len(repo.history("job")) == 4


@pytest.mark.slow
def test_one_that_only_redoes_the_same_lines_switches_itself_off(repo, agent, crank):
    agent("echo $ROUTINE_RUN_ID > a", OUT_OF_TURNS)
    crank.enable("job", "Migrate.", worktree=True, frequency="daily")
    assert nights(repo, crank, 3).reason == "too-many-failures"
    assert [run["reason"] for run in repo.history("job")] == ["cap"] * 3


@pytest.mark.exhaustive
def test_an_item_that_gets_further_each_time_is_not_set_aside(job, repo, agent):
    repo.routine("job", "Migrate.", worktree=True, for_each="echo big")
    for _ in range(3):
        cut_off(repo, agent, NEXT_STEP)
    finish(repo, agent)
    assert len(job.files("routines/job--big")) == 4


@pytest.mark.parametrize(
    ("keys", "then"),
    [
        ({"budget": 0.15}, "@stub tokens 5000\n@stub write b 2"),
        pytest.param({"timeout": "15s"}, "@stub hang", marks=pytest.mark.exhaustive),
    ],
    ids=["budget", "timeout"],
)
def test_claude_code_finds_it_in_the_next_run(job, repo, claude, keys, then):
    repo.routine("job", f"@stub write a 1\n{then}", worktree=True, **keys)
    assert repo.trigger("job")["status"] == "failed"
    repo.routine("job", "@stub bash git status --short", worktree=True)
    assert "A  a" in log_of(repo.trigger("job"))
    assert "a" in job.files()


def test_an_agent_can_drop_them_over_mcp(job, repo, agent):
    cut_off(repo, agent, "touch a")
    with connect(build_server(repo.root, Store())) as mcp:
        [entry] = mcp("read_inbox")["entries"]
        assert (entry["kind"], entry["about"]) == ("failure", "unfinished")
        assert mcp("reject_entry", id=entry["id"])["done"]
    finish(repo, agent)
    assert list(job.files()) == ["last"]


def test_the_runs_that_were_cut_off_are_part_of_the_proposals_evidence(repo, agent):
    for _ in range(2):
        cut_off(repo, agent, NEXT_STEP)
    finish(repo, agent)
    [proposal] = [entry for entry in repo.json("inbox") if entry["kind"] == "proposal"]
    assert [run["reason"] for run in proposal["runs"]] == ["cap", "cap", None]
