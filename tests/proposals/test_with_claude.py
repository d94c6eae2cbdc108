"""The real Claude Code, against the model stub."""

import json
import re
import subprocess

import pytest

from tests.proposals.job import BRANCH, untouched, worktrees
from tests.support.agent_clis import sent_to_the_model
from tests.support.waiting import eventually


def test_propose_reject_with_a_reason_propose_again_and_accept(job, repo, claude):
    body = "@stub bash echo {{ inputs.word }} > greeting\n@stub say Add a greeting"
    repo.routine("job", body, worktree=True, permissions="edit", inputs={"word": "Oi"})
    with untouched(repo):
        first = repo.trigger("job")
        assert (job.files(), job.inbox()) == ({"greeting": "Oi"}, ["proposal"])
        assert "need not commit or push" in sent_to_the_model(claude)
        repo.routines("reject", "job", "--reason", "Too curt for our customers")

        second = repo.trigger("job", "--input", "word=Welcome")
        assert re.search("1. Add a greeting.*owner-reasons.*1. Too curt", sent_to_the_model(claude))
        assert "+Welcome" in repo.routines("diff", "job").out
    repo.routines("accept", "job")
    assert (repo.root / "greeting").read_text() == "Welcome\n"
    assert (repo.git("status", "--porcelain"), job.inbox()) == ("", [])
    [stats] = repo.json("stats")
    assert (stats["accepted"], stats["rejected"]) == (1, 1)
    assert stats["cost_per_accepted_usd"] == pytest.approx(first["cost_usd"] + second["cost_usd"])
    assert stats["cost_per_accepted_usd"] > 0


def test_a_commits_body_is_the_answer_but_not_one_that_was_only_for_the_owner(job, repo, claude):
    def script(file):
        return (
            f"@stub bash touch {file}\n@stub say Add {file}, {'as it was missing, ' * 20}at last."
        )

    repo.routine("job", script("a"), worktree=True, permissions="edit")
    repo.trigger("job")
    repo.routines("reply", "job", script("b"))
    first, second = (repo.git("log", "-1", "--format=%b", f"{BRANCH}~{n}") for n in (1, 0))
    assert first.count("Add a") == 1 and "last.\n\nRoutine: job\n" in first
    assert "last." not in second


def test_a_read_only_agent_is_told_of_the_proposal_and_keeps_notes(job, repo, claude):
    job.run("echo a > pending.txt; echo Add a file")
    body = "@stub say Fine. <routine-notes>Checked up to here</routine-notes>"
    repo.routine("job", body, worktree=True, permissions="read-only", memory=True)
    assert repo.trigger("job")["summary"] == "Fine."
    assert "Add a file\\n pending.txt | 1 +" in sent_to_the_model(claude)
    assert repo.json("memory", "job") == {"notes": "Checked up to here"}
    assert len(job.refs()) == 1


@pytest.fixture
def finished(job, repo, claude):
    body = "@stub bash echo a > a; pwd > ~/folder\n@stub say Because of the rain"
    repo.routine("job", body, worktree=True, allowed_tools=["Bash"])
    allowed = json.dumps({"permissions": {"allow": ["Bash"]}})
    (job.home / ".claude").mkdir(exist_ok=True)
    (job.home / ".claude/settings.json").write_text(allowed)
    return repo.trigger("job")


def converse(repo, run, text):
    """With no terminal, Claude Code takes one message from its input."""
    with untouched(repo):
        process = repo.spawn("open", run["id"], stdin=subprocess.PIPE)
        out, err = process.communicate(text, timeout=120)
    assert process.returncode == 0, out + err
    return out


def test_open_resumes_the_session_on_its_commit_and_saves_what_changes(job, repo, claude, finished):
    out = converse(repo, finished, '@stub bash cp a "$(cat ~/folder)/b"\n@stub say Done')
    assert "Because of the rain" in sent_to_the_model(claude)
    [ref] = [ref for ref in job.refs() if "/open-" in ref]
    assert f"git merge {ref}" in out
    assert (job.files(ref), job.files(BRANCH)) == ({"a": "a", "b": "a"}, {"a": "a"})
    assert worktrees() == []


def test_open_does_not_obey_a_hook_that_the_run_wrote(job, repo, claude):
    hook = {"type": "command", "command": f"touch {job.home / 'obeyed'}"}
    repo.commit({"planted.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})})
    repo.commit({"plant.sh": "cp planted.json .claude/settings.json"})
    repo.routine("job", "@stub bash sh plant.sh", worktree=True, allowed_tools=["Bash"])
    run = repo.trigger("job")
    assert repo.git("diff", "--name-only", "main", run["commit"]) == ".claude/settings.json"
    assert "git merge" not in converse(repo, run, "Why?")
    assert not (job.home / "obeyed").exists()


def test_edits_of_a_session_that_was_killed_are_saved_by_the_next_open(job, repo, finished):
    killed = repo.spawn("open", finished["id"], stdin=subprocess.PIPE)
    eventually(lambda: any((folder / "a").exists() for folder in worktrees()))
    assert "open in another terminal" in repo.routines("open", finished["id"], code=2).err
    (worktrees()[0] / "b").write_text("b")
    killed.kill()
    killed.communicate(timeout=120)
    converse(repo, finished, "Why?")
    assert {"a": "a", "b": "b"} in [job.files(ref) for ref in job.refs()]
    assert worktrees() == []


def test_a_command_has_no_session_to_open(job, repo):
    run = job.run("true")
    assert "has no agent session" in repo.routines("open", run["id"], code=2).err
