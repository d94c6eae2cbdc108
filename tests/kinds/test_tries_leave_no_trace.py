"""A try is no part of a routine's life."""

import os

import pytest

from routines_runner.operations import manual_runs, tries
from routines_runner.operations.projects import open_project
from routines_runner.scheduling import retention
from routines_runner.scheduling.claim import start_ready
from routines_runner.supervisor.caller import Caller
from routines_runner.system import paths
from tests.proposals.job import checkout_state, worktrees
from tests.support import awkward
from tests.support.repo import ROUTINES, log_of
from tests.support.world import let_time_pass

pytestmark = pytest.mark.slow

JOB = """
echo "$ROUTINE_ITEM $word" >> done.txt
echo "<routine-notes>$ROUTINE_NOTES+$ROUTINE_ITEM</routine-notes>"
echo "Did $ROUTINE_ITEM, knowing '$ROUTINE_NOTES'"
"""
LIFE = ("list", "history", "stats", "inbox", "why job", "items job", "memory job")


def life(repo, remote, listener):
    """All that a person, a remote or a channel can see of the routine."""
    refs = repo.git("for-each-ref", "refs/heads", "refs/remotes", "refs/routine-memory")
    return {
        "refs": refs,
        "remote": repo.git("ls-remote", remote),
        "channel": list(listener.received),
        "checkout": checkout_state(repo),
        "logs and reports": {
            file: file.read_bytes() for file in repo.root.glob("documents/**/*") if file.is_file()
        },
        "switches": open_project(repo.root).store.switches.all(),
        **{command: repo.json(*command.split(), code=None) for command in LIFE},
    }


def test_tries_and_replays_leave_all_as_it_was(repo, crank, listener, home, tmp_path):
    remote, listed = tmp_path / "remote.git", home / "items"
    repo.git("init", "-q", "--bare", "-b", "main", remote)
    repo.git("remote", "add", "origin", remote)
    keys = {
        "for_each": f"cat {listed}",
        "worktree": True,
        "frequency": "weekly",
        "memory": True,
        "notify": "team",
        "output": "digest",
        "deliver": "push",
        "verify": "test -s done.txt",
    }
    crank.enable("job", command=f"word=old\n{JOB}", **keys)
    crank.enable("follower", command="true", after="job", on="finished")
    repo.git("push", "-q", "-u", "origin", "main")
    for items in ("a", "a\nb"):
        listed.write_text(items)
        repo.routines("trigger", "job")
    crank.turn()
    repo.routines("reject", "job", "--item", "b")
    a, b = repo.history("job")
    assert (len(repo.history("follower")), len(listener.at("/team"))) == (2, 2)
    listed.write_text("a\nb\nc\nd")
    file = repo.root / ".claude/routines/job.md"
    before = life(repo, remote, listener)

    same = repo.json("try", "job", "--last", 5)
    assert [(c["then"]["id"], c["same_as"], c["now"]["verify"]) for c in same] == [
        (a["id"], {"run": a["id"], "review": "pending"}, "passed"),
        (b["id"], {"run": b["id"], "review": "rejected"}, "passed"),
    ]
    assert [c["now"]["summary"] for c in same] == ["Did a, knowing ''", "Did b, knowing '+a'"]

    saved = file.read_text()
    file.write_text(saved.replace("word=old", "word=new"))
    shown = repo.routines("try", "job").out
    assert "Did c, knowing '+a+b'" in shown and "+c new" in shown
    [again] = repo.json("try", "job", "--item", "a")  # which builds on its pending proposal
    assert " a old\n+a new" in repo.routines("diff", again["now"]["id"]).out
    assert "trigger: try" in log_of(again["now"])

    file.write_text(saved.replace("word=old", "exit 3"))
    table = repo.routines("try", "job", "--rejected", "--repeat", 3, code=1).out
    assert "1 run that had succeeded now fails." in table
    file.write_text(saved)
    crank.turn()

    assert life(repo, remote, listener) == before
    assert [run["trigger"] for run in repo.json("history", "--tries")] == ["try"] * 7
    assert "is a try" in repo.routines("reply", again["now"]["id"], "More", code=2).err
    assert "is a try" in repo.routines("accept", again["now"]["id"], code=2).err
    assert worktrees() == []

    repo.git("gc", "-q", "--prune=now")
    assert "+a new" in repo.routines("diff", again["now"]["id"]).out
    ctx = open_project(repo.root)
    retention.trim_history(ctx.store, ctx.settings, let_time_pass(days=91))
    kept = repo.git("for-each-ref", "--format=%(refname)", "refs/routine-[rs]*/**").split()
    assert {ref.split("/")[2] for ref in kept} == {a["id"], b["id"]}
    assert ctx.store.situations.get(a["id"]) is None
    assert list(paths.state_folder("tries").iterdir()) == []


def test_a_routine_without_a_worktree_is_tried_on_a_copy_of_the_checkout(repo):
    repo.commit({".gitignore": ".env\n", "app/old": "", "app/edited": "1\n"})
    repo.routine("job", command="cat edited new ../.env; ls; echo x > made; rm edited", cwd="app")
    repo.write("app/edited", "2\n"), repo.write("app/new", "3\n"), repo.write(".env", "4\n")
    (repo.root / "app/old").unlink()
    repo.git("init", "-q", "app/nested")
    before = checkout_state(repo)
    [tried] = repo.json("try", "job", "--copy", ".env")
    assert (tried["then"], tried["now"]["answer"].split()) == (
        None,
        ["2", "3", "4", "edited", "new"],
    )
    assert tried["now"]["files"] == ["app/edited", "app/made"]
    assert "It lacks app/nested/" in log_of(tried["now"])
    assert (checkout_state(repo), repo.history()) == (before, [])


def test_a_try_starts_no_real_run(repo):
    repo.routine("other", command="true")
    repo.routine("job", command=f"{' '.join(ROUTINES)} -C {repo.root} trigger other")
    assert "must not start a real run of other" in repo.routines("try", "job", code=1).out
    assert repo.history() == []


def test_a_run_cannot_give_a_try_another_engine(repo):
    repo.routine("job", "Do it.")
    os.environ["ROUTINE_RUN_ID"] = "0123456789"
    assert "only a person" in repo.routines("try", "job", "--engine", "codex", code=2).err


def test_a_try_neither_holds_up_a_real_run_nor_counts_against_it(world):
    world.arm(daily_budget=5)
    with Caller.open() as caller:
        batch = tries.prepare(
            world.ctx, world.ctx.library.require("job"), tries.TryOptions(repeat=4)
        )
        tries.queue(world.ctx, batch, caller)
        start_ready(world.ctx, lambda run, lock: None, caller.name)
        world.advance(hours=1)
        assert world.verdicts() == ["running"] * 5
        for reason in ("error", "error", "error", "auth"):
            world.finish(reason, cost=1.25)
    assert (world.switch().strikes, world.alerts(), world.store.holds.all()) == (0, [], [])
    world.finish()
    world.advance(hours=1)
    assert world.verdicts()[4:] == ["succeeded", "skipped (budget)"]


def test_the_team_hears_nothing_of_a_try_and_nobody_is_asked_its_question(repo, crank, tmp_path):
    repo.git("init", "-q", "--bare", "-b", "main", tmp_path / "remote.git")
    repo.git("remote", "add", "origin", tmp_path / "remote.git")
    command = "echo Which one?; echo Routine-Status: ask"
    repo.routine("job", command=command, shared=True, frequency="weekly", timezone="UTC")
    repo.git("push", "-q", "-u", "origin", "main")
    repo.routines("enable", "job", "--no-warmup")
    before = repo.git("ls-remote", "origin")
    assert "succeeded (question)" in repo.routines("try", "job").out
    assert (repo.git("ls-remote", "origin"), repo.json("inbox")) == (before, [])


def test_a_try_neither_sees_nor_changes_the_sandboxs_cache(repo, sandbox):
    note = 'mkdir -p "$XDG_CACHE_HOME"; cd "$XDG_CACHE_HOME"'
    sandbox(f"{note}; echo $ROUTINE_TRIGGER >> seen; cat seen")
    assert repo.json("try", "job")[0]["now"]["answer"].split() == ["try"]
    assert repo.trigger("job")["summary"] == "manual"
    [seen] = paths.state_dir().glob("sandbox*/**/seen")
    assert seen.read_text() == "manual\nmanual\n"


def test_a_try_keeps_no_worktree_and_forget_takes_its_refs(repo):
    awkward.add_submodule(repo)
    repo.routine("job", command="echo > made; echo > lib/unsaved")
    assert "a real run would keep its worktree" in repo.routines("try", "job").out
    assert worktrees() == [] and repo.git("for-each-ref", "refs/routine-*/**")
    repo.routines("forget", repo.root)
    assert repo.git("for-each-ref", "refs/routine-*/**") == ""
    assert list(paths.state_folder("tries").iterdir()) == []


def test_cancelling_a_routine_cancels_its_tries(world):
    world.arm()
    with Caller.open() as caller:
        batch = tries.prepare(
            world.ctx, world.ctx.library.require("job"), tries.TryOptions(repeat=2)
        )
        tries.queue(world.ctx, batch, caller)
        assert [run.verdict for run in manual_runs.cancel(world.ctx, "job").result] == [
            "cancelled"
        ] * 2
