"""`reply` and questions, on a proposal."""

import shlex
from pathlib import Path

import pytest

from routines_runner.system import paths
from tests.proposals.job import BRANCH, worktrees
from tests.support.repo import ROUTINES, warnings_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ASK = "echo 'Routine-Status: ask'; echo 'Routine-Summary: Which one?'"


def test_a_reply_updates_the_proposal_past_the_gate_and_when_pending(job, repo, home):
    job.define(when_pending="skip", gate="test ! -e ~/closed")
    first = job.run("echo fix > fix; echo dep > dep")
    (home / "closed").touch()
    reply = job.reply('rm dep; echo "$ROUTINE_TRIGGER from $ROUTINE_REPLY_FROM: $ROUTINE_REPLY"')
    assert (reply["summary"], reply["reply_to"]) == ("reply from owner: Change it.", first["id"])
    assert (job.files(), job.inbox(), worktrees()) == ({"fix": "fix"}, ["proposal"], [])
    turns = repo.json("thread", "job")
    assert [turn["changes"] for turn in turns] == [
        "2 files changed, 2 insertions(+)",
        "1 file changed, 1 deletion(-)",
    ]


def test_a_reply_is_held_to_verify_and_paths_and_the_next_mends_its_work(job):
    job.define(verify="test ! -e broken", paths=["a", "b", "broken"])
    job.run("echo a > a")
    assert job.reply("echo b > b; touch broken", status="failed")["reason"] == "verify"
    assert "which `paths" in job.reply("rm broken; touch c", status="failed")["summary"]
    assert job.files() == {"a": "a"}
    job.reply("rm c")
    assert job.files() == {"a": "a", "b": "b"}


def test_a_questions_work_is_delivered_only_with_the_answer(job, repo, remote):
    job.define(deliver="push", setup="true", verify="test ! -e ~/asking", paths=["a"])
    asked = job.run(f"echo a > a; touch ~/asking; {ASK}")
    assert (asked["reason"], job.inbox(), job.tip()) == ("question", ["question"], "")
    assert BRANCH not in remote.git("branch")
    job.reply("rm ~/asking; echo Kept as it was")
    assert (job.inbox(), job.files()) == (["proposal"], {"a": "a"})
    assert job.subjects() == ["Kept as it was"]
    assert remote.git("rev-parse", BRANCH) == job.tip()


def test_an_answer_brings_back_no_rejected_proposal_and_no_dropped_commit(job, repo):
    repo.commit({"leaked": "key"})
    job.run("echo unwanted > unwanted")
    job.run(f"echo a > a; {ASK}")
    repo.routines("reject", "job")
    repo.git("reset", "-q", "--hard", "HEAD^")
    job.reply("true")
    assert (job.files(), len(job.subjects())) == ({"a": "a"}, 1)


def test_a_commands_work_that_now_conflicts_is_left_out_and_stays_saved(job, repo):
    asked = job.run(f"echo mine > a; {ASK}")
    repo.commit({"a": "theirs"})
    reply = job.reply("cat a")
    assert (reply["summary"], job.tip()) == ("theirs", "")
    assert "changes to a conflict with main, and are left out" in warnings_of(reply)
    assert "+mine" in repo.routines("diff", asked["id"]).out


def test_the_owner_can_ask_for_a_rejected_change_after_all(job, repo):
    job.run("echo a > a")
    repo.routines("reject", "job")
    job.reply("echo a > a")
    assert job.files() == {"a": "a"}


def test_a_reply_waits_behind_a_running_run_whatever_the_concurrency(job, repo):
    job.define(concurrency=3, command='[ "$ROUTINE_REPLY" ] && cp a b || sh -e ~/job.sh')
    with job.running("echo a > a"):
        assert repo.json("reply", "job", "Copy it.", "--detach")["status"] == "queued"
    repo.ended("job", 2)
    assert job.files() == {"a": "a", "b": "a"}


def test_a_session_gets_its_old_folder_unless_that_holds_unsaved_work(job, repo, program):
    events = (
        '{\\"type\\":\\"system\\",\\"subtype\\":\\"init\\",\\"session_id\\":\\"s\\"}',
        '{\\"type\\":\\"result\\",\\"num_turns\\":1,\\"result\\":\\"$PWD\\"}',
    )
    # `gc` must not take the folder of the earlier run for a leftover.
    tidy = f'[ "$ROUTINE_REPLY" ] && (cd {repo.root}; routines gc --json > ~/gc.json)'
    program("claude", "; ".join([tidy, *(f'echo "{event}"' for event in events)]))
    program("routines", f'exec {shlex.join(ROUTINES)} "$@"')
    repo.routine("job", "Work.", worktree=True)
    folder = Path(repo.trigger("job")["summary"])
    assert repo.json("reply", "job", "Again.")["summary"] == str(folder)
    assert "worktrees" not in (job.home / "gc.json").read_text()
    folder.mkdir()
    (folder / "unsaved").touch()
    assert repo.json("reply", "job", "Again.")["summary"] != str(folder)
    assert list(paths.state_folder("worktrees").glob("*/*")) == [folder / "unsaved"]


@pytest.mark.slow
def test_settings_written_before_a_question_are_kept_but_hidden_from_the_answer(job, repo, claude):
    job.run(f"echo '{{}}' > .mcp.json; {ASK}")
    repo.routine("job", "Work.", worktree=True, setup="test ! -e .mcp.json")
    repo.routines("reply", "job", "Go on.")
    assert job.files() == {".mcp.json": "{}"}


def test_what_was_dismissed_or_cancelled_is_left_out_of_the_next_reply(job, repo, home):
    job.run("echo a > a")
    job.reply(f"touch dismissed; {ASK}")
    repo.routines("dismiss", "job")
    (home / "job.sh").write_text("touch cancelled ~/started; sleep 60")
    repo.routines("reply", "job", "Go on.", "--detach")
    eventually((home / "started").exists)
    repo.routines("cancel", "job")
    job.reply("echo b > b")
    assert job.files() == {"a": "a", "b": "b"}


def test_the_first_of_two_runs_that_ask_the_same_can_still_be_answered(job, repo):
    first, _ = job.run(f"echo 1 > a; {ASK}"), job.run(f"echo 2 > a; {ASK}")
    (job.home / "job.sh").write_text("true")
    repo.routines("reply", first["id"], "That one.")
    assert (job.inbox(), job.files()) == (["proposal"], {"a": "1"})


def test_a_reply_to_a_rejected_follower_starts_from_the_base(job, repo, crank):
    crank.enable("next", command="touch own-$ROUTINE_TRIGGER", worktree=True, after="job")
    job.run("touch lead")
    crank.turn()
    repo.routines("reject", "next")
    repo.routines("reply", "next", "Again.")
    assert set(job.files("routines/next")) == {"own-reply"}
