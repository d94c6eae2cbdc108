"""Each trigger with the real daemon, which is killed and started again halfway."""

from datetime import UTC, datetime

import pytest

from tests.support.waiting import eventually


def succeeded(repo, name):
    return [run for run in repo.history(name) if run["status"] == "succeeded"]


@pytest.mark.whole_program
def test_files_and_commits_that_change_while_it_is_down_fire_once(repo, crash_daemon):
    repo.routine("files", command='echo "$ROUTINE_PAYLOAD" | tail -n 1', watch=["inbox/*.md"])
    repo.routine("commits", command='echo "$ROUTINE_PAYLOAD" | head -n 1', on_commit="main")
    tips = [repo.git("rev-parse", "HEAD")]
    for name in ("files", "commits"):
        repo.routines("enable", name)
    for number in (1, 2):
        repo.write(f"inbox/{number}.md", "new")
        tips.append(repo.commit({"code": str(number)}))
        repo.routines("daemon", "start")
        repo.ended("files", number)
        repo.ended("commits", number)
        crash_daemon()
    assert [run["summary"] for run in repo.history("files")] == ["inbox/1.md", "inbox/2.md"]
    ranges = [run["summary"] for run in repo.history("commits")]
    assert ranges == [f"{tips[0]}..{tips[1]}", f"{tips[1]}..{tips[2]}"]


def test_a_gated_queue_is_worked_once_through(repo, crash_daemon, latch):
    repo.routine("_base", command=f"{latch.command}; echo $ROUTINE_ITEM", frequency="1s")
    repo.routine("r", extends="_base", gate="test -e queue", for_each="cat queue")
    repo.routines("enable", "r", "--no-warmup")
    eventually(lambda: any(run["reason"] == "gate" for run in repo.history("r")))
    repo.write("next", "a\nb\nc\n").rename(repo.root / "queue")
    latch.wait()
    crash_daemon()
    latch.open()
    repo.routines("daemon", "start")
    eventually(lambda: any("no new item" in run["summary"] for run in repo.history("r")))
    assert [run["summary"] for run in succeeded(repo, "r")] == ["a", "b", "c"]


def test_a_pipeline_keeps_its_queue_its_approvals_and_its_drafts(repo, crash_daemon, latch):
    repo.routine("plan", command='echo "$ROUTINE_PAYLOAD"')
    repo.routine("build", command=f'{latch.command}; echo "$ROUTINE_PAYLOAD"', after="plan")
    keys = {"after": "build", "approval": "required", "notify": "desktop", "send": "review"}
    repo.routine("ship", command='echo "$ROUTINE_PAYLOAD"', **keys)
    for name in ("build", "ship"):
        repo.routines("enable", name)
    for text in ("one", "two"):
        repo.trigger("plan", "--text", text)
    latch.wait()
    assert [run["status"] for run in repo.history("build")] == ["running", "queued"]
    crash_daemon()
    latch.open()
    eventually(lambda: repo.history("ship"))
    repo.routines("daemon", "start")
    repo.ended("build", 2)
    first, second = repo.history("ship")
    repo.routines("deny", first["id"])
    repo.routines("approve", second["id"])
    repo.ended("ship", 2)
    repo.routines("daemon", "restart")
    [shipped] = succeeded(repo, "ship")
    assert (shipped["summary"], shipped["deliveries"][0]["state"]) == ("two", "draft")


def test_later_reminders_loops_and_pacing_outlast_it(repo, claude, crash_daemon):
    repo.routine("once", command="true")
    repo.routine("paced", command="echo Routine-Next: 1s", frequency="auto:1s-2s")
    repo.routines("enable", "paced", "--warmup", "0s")
    repo.ended("paced")
    repo.routines("pause")
    repo.trigger("once", "--in", "1s")
    reminder = repo.json("remind", "in 1 second", "@stub say Reminded")["routine"]
    crash_daemon()
    restarted = datetime.now(UTC)
    paced = len(repo.history("paced"))
    repo.routines("resume")
    repo.routines("daemon", "start")
    loop = repo.json("loop", "@stub say Routine-Next: 30m")["name"]
    assert [run["trigger"] for run in repo.ended("once")] == ["later"]
    assert repo.ended(reminder)[0]["summary"] == "Reminded"
    repo.ended(loop)
    eventually(lambda: any(run["status"] == "succeeded" for run in repo.history("paced")[paced:]))
    repo.routines("daemon", "restart")
    due = datetime.fromisoformat(repo.json("show", loop)["next_run"])
    assert 29 * 60 < (due - restarted).total_seconds() < 3600
    assert len(repo.history(loop)) == 1
