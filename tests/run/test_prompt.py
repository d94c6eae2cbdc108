"""What an agent is told. After a change, read the new prompts and copy them into `prompts/`."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from routines_runner.models.outcomes import Reason, failed
from routines_runner.models.plan import Allowance, Memory, RunPlan
from routines_runner.models.replies import Reply, Speaker, Turn
from routines_runner.models.runs import Item, PreviousAttempt, Request, Run
from routines_runner.models.triggers import Trigger
from routines_runner.models.work import Conflict, Standing, Start, Work
from routines_runner.run.prompt import compose
from routines_runner.settings import Settings

NOW = datetime(2027, 1, 4, 2, tzinfo=UTC)
COMMIT = "1f0c9e7a52b8d3460e1f0c9e7a52b8d3460e1f0c"
MAIN = Start("main", COMMIT)
UNFINISHED = Start("main", COMMIT, unfinished="a" * 40, unfinished_run="5ead27d625")
TESTED = "worktree: true\nverify: uv run pytest"
SANDBOXED = f"{TESTED}\nsetup: uv sync\npermissions: full\nsandbox: true\nnetwork: pypi.org"
DELETED = (
    "CONFLICT (modify/delete): tests/test_zones.py deleted in the newer side and modified in "
    "yours.  Version yours of tests/test_zones.py left in tree."
)
CONFLICTS = (
    Conflict("CHANGES.md", "9c4e1b7d20" * 4, Standing.OPEN),
    Conflict("tests/test_zones.py", "9c4e1b7d20" * 4, Standing.OPEN, DELETED),
)
RED = failed(Reason.VERIFY, "`verify` exited with 1: FAILED tests/test_cron.py::test_aliases")


@pytest.fixture
def prompt(folder):
    def prompt(keys, body="Go.", *, trigger=Trigger.SCHEDULE, pending=None, request=None, **plan):
        routine = folder.load(f"---\n{keys}\n---\n{body}\n").valid()
        request = Request(**request or {})
        run = Run(
            project="project",
            routine="job",
            trigger=trigger,
            occurrence="",
            due_at=NOW,
            not_before=NOW,
            attempts=2 if request.previous else 1,
            request=request,
        )
        plan.setdefault("start", MAIN if routine.worktree else None)
        plan |= {"project": folder.project, "origin": "", "settings": Settings(), "now": NOW}
        return compose(RunPlan(run=run, routine=routine, **plan), folder.project.root, pending)

    return prompt


KINDS = {
    "review": {
        "keys": "worktree: true\npermissions: read-only\nbudget: 2\ngate: git log",
        "body": "Review these commits.\n\n{{ gate_output }}\n\nReport only real faults.",
        "request": {"gate_output": "1f0c9e7 Add the aliases"},
    },
    "in-the-checkout": {"keys": "memory: true", "body": "Sort the notes in TODO.md."},
    "edit": {
        "keys": f"{TESTED}\nmax_turns: 40\nfor_each: ls src",
        "body": "Add tests for {{ item }}, and change nothing else.",
        "request": {"item": Item("cron.py", "cron.py")},
    },
    "sandbox": {
        "keys": f"{SANDBOXED}\nbudget: 5",
        "body": "Add the tests that are most needed.",
        "pending": "Test the aliases\n tests/test_cron.py | 12 ++++++++++++",
        "memory": Memory(
            rejections=("1. Test the time zones",), reasons=("1. The tests were never run",)
        ),
    },
    "retry": {
        "keys": f"{SANDBOXED}\npaths: [src, '!src/tests']",
        "body": "Add the aliases.",
        "request": {
            "previous": PreviousAttempt(RED, "1 failed", Work(MAIN, COMMIT, commit="a" * 40), False)
        },
    },
    "after-a-cut-off": {
        "keys": f"{SANDBOXED}\nbudget: 5",
        "body": "Move the tests from unittest to pytest.",
        "start": UNFINISHED,
        "memory": Memory(cut_off="It reached its `budget`.\nNext is tests/test_cron.py."),
    },
    "reply-after-a-failure": {
        "keys": SANDBOXED,
        "trigger": Trigger.REPLY,
        "request": {"reply": Reply("5ead27d625", Speaker.OWNER, "That test expects UTC.")},
        "resume_session": "a-session",
        "start": UNFINISHED,
        "memory": Memory(thread=(Turn(None, "", RED.summary, had_session=True),)),
    },
    "with-conflicts": {
        "keys": TESTED,
        "body": "Add the tests that are most needed.",
        "pending": "Test the aliases\n tests/test_cron.py | 12 ++++++++++++",
        "start": Start("main", COMMIT, unfinished="a" * 40, conflicts=CONFLICTS),
    },
    "later-step-on-codex": {
        "keys": f"{TESTED}\nengine: codex",
        "body": "Build what the plan describes.",
        "trigger": Trigger.AFTER,
        "request": {"payload": "The plan is in docs/aliases.md."},
        "start": Start("main", COMMIT, made_on="b" * 40),
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_prompt_is_as_kept(prompt, kind, tmp_path):
    new = tmp_path / f"{kind}.txt"
    new.write_text(prompt(**KINDS[kind]))
    kept = Path(__file__).with_name("prompts") / new.name
    assert new.read_text() == kept.read_text(), f"if it is right: cp {new} {kept}"


def test_the_smaller_of_the_two_budgets_is_told(prompt):
    assert "after 30m or $0.40 of usage." in prompt("budget: 2", allowance=Allowance(0.4, NOW, 5))


def test_a_routine_that_only_reports_hears_that_its_changes_are_not_kept(prompt):
    text = prompt(f"{SANDBOXED}\ndeliver: none")
    assert "thrown away" in text and "proposed" not in text and "are kept" not in text


def test_a_reply_to_a_report_hears_of_no_proposal(prompt):
    request = {"reply": Reply("5ead27d625", Speaker.OWNER, "One more.")}
    assert "proposal" not in prompt(f"{SANDBOXED}\ndeliver: none", request=request)


def test_no_last_words_are_announced_for_a_run_that_said_nothing(prompt):
    text = prompt(TESTED, start=UNFINISHED, memory=Memory(cut_off="Stopped after 30m."))
    assert "Stopped after 30m." in text and "last words" not in text


def test_a_retry_is_not_told_that_its_work_is_another_runs(prompt):
    request = {"previous": PreviousAttempt(RED, "", Work(UNFINISHED, COMMIT, commit="b" * 40))}
    text = prompt(TESTED, request=request, start=UNFINISHED, memory=Memory(cut_off="Stopped."))
    assert "The changes of the last one" in text and "not committed" not in text


def test_a_reply_to_finished_work_hears_that_its_proposal_has_gone(prompt):
    request = {"reply": Reply("5ead27d625", Speaker.OWNER, "One more.")}
    memory = Memory(thread=(Turn(None, "Done.", is_done=True),))
    assert "No proposal of yours is pending" in prompt(TESTED, request=request, memory=memory)


@pytest.mark.parametrize(
    ("cli", "given", "told"),
    [
        ("claude", "Add @hourly, @daily.", "Add @hourly, @daily."),
        ("claude", "Update @types/node", "Update @types/node"),
        ("claude", "See @notes.txt, @NOTES.txt#L1", r"See \@notes.txt, \@NOTES.txt#L1"),
        ("claude", '@/etc/hosts @~/a @x/../../a @"a"', r'\@/etc/hosts \@~/a \@x/../../a \@"a"'),
        ("claude", "@agent-helper @server:file", r"\@agent-helper \@server:file"),
        ("gemini", "Add @hourly", r"Add \@hourly"),  # it searches for similar names
    ],
)
def test_an_input_is_escaped_only_where_it_could_inline_a_file(prompt, folder, cli, given, told):
    folder.project.root.mkdir()
    (folder.project.root / "notes.txt").touch()
    keys = f"engine: {cli}\ninputs: {{idea: none}}"
    text = prompt(keys, "{{ inputs.idea }}", request={"inputs": {"idea": given}})
    assert text.partition("\n")[0] == told
