import json
import os
import signal

import pytest
from msgspec.structs import replace

from routines_runner.operations import tries
from routines_runner.operations.projects import open_project
from routines_runner.supervisor.caller import is_over
from routines_runner.system import paths, processes
from routines_runner.views import comparisons, replays
from tests.proposals.job import worktrees
from tests.support.agent_clis import sent_to_the_model
from tests.support.waiting import eventually
from tests.support.world import configure


def test_the_model_gets_the_old_inputs_with_the_new_prompt_on_the_old_commit(repo, claude, home):
    def define(prompt):
        script = (
            "@stub bash cp state seen\n@stub say Done <routine-notes>later notes</routine-notes>"
        )
        keys = {"inputs": {"area": "all"}, "gate": "cat ~/news; echo >> ~/gates", "memory": True}
        body = f"{prompt} {{{{ inputs.area }}}}\n{script}"
        repo.routine("job", body, worktree=True, permissions="full", **keys)

    define("Old words about")
    repo.commit({"state": "monday\n"})
    (home / "news").write_text("monday's news")
    then = repo.trigger("job", "--input", "area=billing", "--text", "monday's payload")
    repo.routines("reject", "job", "--reason", "Hindsight")
    repo.commit({"state": "friday\n"})
    (home / "news").write_text("friday's news")
    define("New words about")

    shown = repo.routines("try", "job", "--like", then["id"], "--model", "claude-haiku-4-5").out
    sent = sent_to_the_model(claude)
    for given in ("New words about billing", "monday's news", "monday's payload", then["due_at"]):
        assert given in sent
    assert json.loads(sent)["model"] == "claude-haiku-4-5"
    assert not any(
        later in sent for later in ("Old words", "friday", "Hindsight", "<earlier-notes")
    )
    assert (home / "gates").read_text() == "\n"
    for said in ("The original cost $", "+monday", "same as rejected", "proves little"):
        assert said in shown
    [now] = repo.json("history", "job", "--tries")
    assert now["cost_usd"] > 0


def test_a_replay_starts_from_the_proposal_as_it_was_even_after_git_gc(repo):
    repo.routine("job", command="echo one > made", worktree=True)
    repo.trigger("job")
    repo.commit({"other": "two\n"})
    repo.routine("job", command="cat made other", worktree=True)
    rebased = repo.trigger("job")
    repo.routines("reject", "job")
    repo.git("gc", "-q", "--prune=now")
    [replay] = repo.json("try", "job", "--like", rebased["id"])
    assert replay["now"]["answer"].split() == ["one", "two"]


def test_what_is_not_known_or_is_gone_is_said(repo):
    repo.routine("job", command="cat state", inputs={"area": "all"})
    commit = repo.commit({"state": "then\n"})
    old = repo.trigger("job", "--input", "area=billing")
    repo.git("switch", "-qc", "side")
    repo.commit({"state": "dropped\n"})
    repo.trigger("job")
    repo.git("switch", "-q", "main")
    repo.git("branch", "-qD", "side")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    database = open_project(repo.root).store.database  # as 0.1.0 left its runs
    database.execute("DELETE FROM situations WHERE run = ?", old["id"])
    database.execute("UPDATE runs SET digest = NULL, seen_commit = NULL WHERE id = ?", old["id"])
    os.environ["GIT_COMMITTER_DATE"] = "2040-01-01T00:00:00Z"
    repo.routine("job", command="echo $(cat state) $ROUTINE_COMMIT")
    repo.commit({"state": "now\n"})

    pieced, gone = repo.json("try", "job", "--last", 2)
    assert (pieced["now"]["summary"], pieced["then"]["files"]) == (f"then {commit}", None)
    for remark in ("no longer has: area", "before runs were recorded", "commit is not known"):
        assert remark in " ".join(pieced["remarks"])
    assert (gone["now"]["status"], gone["regressed"]) == ("skipped", False)
    assert "no longer in the repository" in repo.routines("try", "job", "--last", 1, code=1).out


def test_a_secret_in_the_gates_output_or_the_notes_is_not_recorded(repo):
    paths.state_folder()
    paths.secrets_file().touch(mode=0o600)
    paths.secrets_file().write_text("TOKEN=hunter2hunter2\n")
    command = 'echo "<routine-notes>$TOKEN $(seq 300)</routine-notes> $ROUTINE_GATE_OUTPUT"'
    repo.routine("job", command=command, gate="echo $TOKEN", secrets=["TOKEN"], memory=True)
    repo.trigger("job"), repo.trigger("job")
    store = open_project(repo.root).store
    assert store.situations.get(repo.history()[1]["id"]).memory.notes.endswith("\n300")
    assert not any(
        rb"\n300" in row[0] for row in store.database.rows("SELECT situation FROM situations")
    )
    files = [file for file in paths.state_dir().rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == [paths.secrets_file()]


def test_unsaved_text_is_tried_and_a_crash_loses_neither_its_work_nor_its_worktree(repo, latch):
    repo.routine("job", command="true")
    ctx = open_project(repo.root)
    saved = ctx.library.require("job")
    unsaved = replace(
        saved, routine=replace(saved.routine, command=f"echo > made; {latch.command}")
    )
    run = tries.try_detached(ctx, unsaved, tries.TryOptions())
    latch.wait()
    processes.signal_marked(run.mark, signal.SIGKILL)
    eventually(lambda: is_over(ctx.store.runs.fresh(run)))
    [tried] = comparisons.compare(open_project(repo.root), [ctx.store.runs.fresh(run)])
    assert (tried.now.run.verdict, tried.now.files) == ("failed (interrupted)", ["made"])
    assert (worktrees(), repo.json("inbox")) == ([], [])


def test_ctrl_c_cancels_the_tries_that_run_and_those_that_wait(repo, latch):
    configure("max_parallel = 1")
    repo.routine("job", command=latch.command)
    process = repo.spawn("try", "job", "--repeat", "2", "--json")
    latch.wait()
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=60)
    assert [tried["now"]["status"] for tried in json.loads(out)] == ["cancelled"] * 2
    assert (process.returncode, worktrees()) == (130, [])


def test_sandbox_keeps_a_try_out_of_the_checkout(repo, sandbox):
    repo.routine("job", command=f"echo > made; echo > {repo.root}/escaped")
    [tried] = repo.json("try", "job", "--sandbox")
    assert (tried["now"]["files"], (repo.root / "escaped").exists()) == (["made"], False)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--last 3", "job has no past run to replay"),
        ("--failed --rejected", "no rejected or failed run"),
        ("--like nothing", "there is no run 'nothing'"),
        ("--like a --last 2", "--like names its runs"),
        ("--engine claud", "did you mean 'claude'?"),
        ("--engine codex", "`codex` cannot honour `max_turns`"),
        ("--item x", "has no `for_each`"),
        ("--input a=b", "has no input 'a'"),
        ("--budget nan", "--budget: "),
        ("--repeat 101", "over 100 tries"),
        ("--copy ../secret", "--copy: "),
    ],
)
def test_a_wrong_wish_is_refused_before_anything_runs(repo, options, complaint):
    repo.routine("job", "Do it.", max_turns=3)
    assert complaint in repo.routines("try", "job", *options.split(), code=2).err
    assert repo.json("history", "--tries") == []


def test_failed_picks_the_failures_and_one_that_fails_again_is_no_regression(repo):
    repo.routine("job", command='test "$ROUTINE_PAYLOAD" = good', worktree=True)
    for text in ("bad", "good", "worse"):
        repo.routines("trigger", "job", "--text", text, code=None)
    repo.routine("job", command='test "$ROUTINE_PAYLOAD" != worse', worktree=True)
    compared = repo.json("try", "job", "--failed")
    assert [(c["then"]["status"], c["now"]["status"]) for c in compared] == [
        ("failed", "succeeded"),
        ("failed", "failed"),
    ]


def test_an_older_runs_unreviewed_settings_stay_hidden_with_its_proposal_checked_out(repo):
    repo.routine("job", command="echo {} > .mcp.json", worktree=True)
    base = repo.git("rev-parse", "HEAD")
    repo.trigger("job")
    ctx = open_project(repo.root)
    run = ctx.store.runs.get(repo.trigger("job")["id"])
    ctx.store.database.execute("DELETE FROM situations")  # as 0.1.0 left its runs
    repo.git("switch", "-q", "--detach", run.base_commit)
    start = replays.replay_of(ctx, run, ctx.library.require("job").valid()).situation.start
    assert (start.base_commit, start.on_base) == (run.base_commit, base) != (base, base)
