"""The commits that a gate and a run are told of, and `fetch`."""

import pytest

from tests.support.repo import log_of

NEW = 'git log --format=%s "$ROUTINE_COMMIT" --not "${ROUTINE_LAST_COMMIT:--1}" | grep .'


@pytest.fixture
def new_commits(repo):
    """Runs a routine that lists them in its gate, and answers with that list."""
    keys = {"command": 'echo "$ROUTINE_GATE_OUTPUT"', "worktree": True, "fetch": True}
    repo.routine("it", gate=NEW, **keys)

    def run():
        run = repo.trigger("it")
        assert run["status"] != "failed", run
        return run["log"] and repo.routines("logs", run["id"], "--answer").out.split()

    return run


def test_each_commit_is_listed_once_whoever_made_it_and_however(
    repo, new_commits, remote, colleague
):
    def push(subject, *rewind):
        colleague.git("fetch", "-q")
        colleague.git("reset", "-q", "--hard", *(rewind or ["origin/main"]))
        colleague.commit({subject: ""}, subject)
        colleague.git("push", "-q", "--force")

    repo.commit({"a": ""}, "unpushed")
    assert (new_commits(), new_commits()) == (["unpushed"], None)
    repo.git("push", "-q")
    mine = repo.commit({"b": ""}, "diverged")
    push("theirs")
    assert new_commits() == ["theirs"]
    push("rewritten", "origin/main~")
    assert new_commits() == ["rewritten"]
    push("while-offline")
    remote.root.rename(away := remote.root.with_name("away"))
    assert new_commits() is None
    away.rename(remote.root)
    assert new_commits() == ["while-offline"]
    assert repo.git("rev-parse", "main") == mine


def test_a_last_commit_that_git_has_collected_counts_as_none(repo, new_commits):
    repo.commit({"a": ""}, "leak")
    assert new_commits() == ["leak"]
    repo.git("commit", "--amend", "-m", "clean")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert new_commits() == ["clean"]


def test_a_commit_that_comes_after_the_gate_is_left_for_the_next_run(repo):
    slip_in = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m late"
    repo.routine("it", gate=f"{NEW}; {slip_in}", command='echo "$ROUTINE_GATE_OUTPUT"')
    assert "late" not in repo.trigger("it")["summary"]
    assert repo.trigger("it")["summary"] == "late"


def test_the_prompt_gets_both_commits(repo, claude):
    repo.routine("it", "From {{ last_commit }} to {{ commit }}.")
    first = repo.git("rev-parse", "HEAD")
    assert f"From (none) to {first}." in log_of(repo.trigger("it"))
    second = repo.commit({"a": ""})
    assert f"From {first} to {second}." in repo.routines("trigger", "it", "--dry-run").out


def test_a_proposal_goes_on_when_fetch_moves_it_to_the_remotes_copy(repo, remote, colleague):
    repo.routine("it", command="echo x >> notes", worktree=True, fetch=True)
    repo.git("push", "-q")
    repo.trigger("it")
    colleague.git("pull", "-q")
    colleague.commit({"theirs": ""})
    colleague.git("push", "-q")
    assert "base: origin/main at" in log_of(repo.trigger("it"))
    assert "theirs" not in repo.routines("diff", "it").out
    repo.routines("accept", "it")
    assert (repo.root / "notes").read_text() == "x\nx\n" and (repo.root / "theirs").exists()
