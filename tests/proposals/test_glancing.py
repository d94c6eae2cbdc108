"""Commands that only show things, and how long they wait for the remote."""

import os
import re

import pytest

from routines_runner.operations import glancing
from routines_runner.system import locks

pytestmark = pytest.mark.slow


@pytest.fixture
def requests(job, repo, tmp_path):
    """With three pushed proposals. Calling it lists what git has asked the remote since."""
    job.define(deliver="push", for_each="printf 'x\\ny\\nz\\n'")
    repo.git("push", "-q")
    job.run("echo a > a")
    trace = tmp_path / "trace"
    trace.touch()
    os.environ["GIT_TRACE"] = str(trace)
    return lambda: re.findall(r"built-in: git (fetch|ls-remote|push)", trace.read_text())


def test_a_silent_remote_is_asked_once_and_under_no_lock(repo, requests, monkeypatch):
    monkeypatch.setattr(glancing, "PATIENCE_SECONDS", 1)
    repo.git("config", "remote.origin.uploadpack", "sleep 60 #")
    with locks.locked(repo.root / ".git/routines/worktrees.lock"):  # which a fetch would take
        shown = repo.routines("inbox")
    assert requests() == ["ls-remote"]
    assert shown.out.count("proposal\tjob") == 3
    assert re.search(r"was last heard .*(ago|now), so this may be behind", shown.err)


def test_a_base_is_fetched_once_for_all_proposals(repo, requests, colleague):
    colleague.push("main", {"b": "b"})
    before = len(requests())
    assert repo.routines("inbox").err == ""
    assert requests()[before:] == ["ls-remote", "fetch"]


def test_a_diff_is_still_a_patch_when_the_remote_is_gone(repo, requests):
    repo.git("remote", "set-url", "origin", "gone")
    shown = repo.routines("diff", "job", "--item", "x")
    assert (shown.out.startswith("diff --git"), "may be behind" in shown.err) == (True, True)


def test_showing_a_proposal_says_that_the_remote_is_gone(repo, requests):
    proposal = repo.json("inbox")[0]["id"]
    repo.git("remote", "set-url", "origin", "gone")
    assert "may be behind" in repo.routines("show", proposal).err


def test_a_proposal_that_was_merged_by_hand_is_not_shown_as_waiting(job, repo):
    job.define()
    job.run("echo a > a")
    [entry] = repo.json("inbox")
    repo.git("merge", "-q", entry["branch"])
    assert "routines accept" not in repo.routines("show", entry["id"]).out
