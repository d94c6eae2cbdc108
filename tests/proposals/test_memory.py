"""What carries over from one run to the next."""

import os
from pathlib import Path

import pytest

from tests.proposals.job import untouched
from tests.support.repo import warnings_of

NOTES = "refs/routine-memory/job"


def note(text):
    return f"echo '<routine-notes>{text}</routine-notes>'"


def prompt_of_an_agent(job, **keys):
    job.repo.routine("job", "Do the job.", worktree=True, **keys)
    return job.repo.routines("trigger", "job", "--dry-run").out


@pytest.fixture
def remembering(job):
    job.define(memory=True)
    return job


def test_by_default_only_the_last_five_rejections_carry_over(job, repo):
    for number in range(6):
        job.run(f"echo {number} > a; {note('a secret')}; echo Try {number}")
        repo.routines("reject", "job", "--reason", f"No {number}")
    prompt = prompt_of_an_agent(job)
    for text in ("Try", "No"):
        assert "\n".join(f"{6 - n}. {text} {n}" for n in (5, 4, 3, 2, 1)) in prompt
    assert not any(text in prompt for text in ("No 0", "a secret", "last-run", "commits since"))
    assert job.refs(NOTES) == []


def test_with_memory_the_prompt_has_notes_the_last_summary_and_the_new_commits(remembering, repo):
    remembering.run("echo a > a")
    then = repo.commit({"b": "b"})
    remembering.run(f"{note('Skip vendor/')}; echo Looked around")
    prompt = prompt_of_an_agent(remembering, memory=True)
    new_commits = f"successful run: {then}..{repo.git('rev-parse', 'main')}"
    for text in ("Skip vendor/", "succeeded: Looked around", new_commits):
        assert text in prompt


def test_notes_are_replaced_and_versioned_outside_the_branches(remembering, repo):
    remembering.run(note("one"))
    assert remembering.run(f'{note("two")}; echo "Had $ROUTINE_NOTES"')["summary"] == "Had one"
    assert "over 16 KB, so the earlier" in warnings_of(remembering.run(note("é" * 8193)))
    assert repo.routines("memory", "job").out == "two\n"
    assert repo.git("show", f"{NOTES}^:notes.md") == "one"
    assert remembering.refs("refs/heads") == ["refs/heads/main"]


def test_a_person_edits_and_clears_the_notes(remembering, repo):
    os.environ["EDITOR"] = r"printf '\357\273\277Mine\r\nalone\r\n' >"
    with untouched(repo):
        assert repo.json("memory", "job", "--edit") == {"notes": "Mine\nalone"}
        assert repo.routines("memory", "job", "--clear").out == "job has no notes.\n"
    assert repo.git("show", f"{NOTES}^:notes.md") == "Mine\nalone"


def test_guidance_is_shown_above_the_notes(remembering, repo):
    repo.routines("reply", "job", "--keep", "Be brief")
    guidance = "Your guidance (--guidance --edit changes it):\nBe brief\n\n"
    assert repo.routines("memory", "job").out == f"{guidance}job has no notes.\n"
    remembering.run(note("one"))
    assert repo.routines("memory", "job").out == f"{guidance}Its notes:\none\n"


def test_asking_for_guidance_that_is_missing_says_how_to_add_some(remembering, repo):
    said = repo.routines("memory", "job", "--guidance").out
    assert said == "job has no guidance; `routines reply job --keep` adds some.\n"


def test_an_edit_that_is_too_long_is_refused_and_not_lost(remembering, repo):
    os.environ["EDITOR"] = "seq 10000 >"
    said = repo.routines("memory", "job", "--edit", code=2).err
    draft = Path(said.partition("your text is in ")[2].strip())
    assert "16 KB at most" in said
    assert draft.read_text().endswith("\n10000\n")
    draft.unlink()
