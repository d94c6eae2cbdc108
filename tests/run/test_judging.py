"""What an answer comes to."""

import pytest

from routines_runner.run.answer import read_answer
from routines_runner.run.judging import judge


@pytest.fixture
def judged(folder):
    def judged(raw, keys="", **circumstances):
        routine = folder.routine(keys)
        return judge(routine, read_answer(routine, raw), **circumstances)

    return judged


def ending(judgement):
    return judgement.outcome.status, judgement.outcome.reason, judgement.outcome.summary


@pytest.mark.parametrize(
    ("written", "status", "reason"),
    [
        ("ok", "succeeded", None),
        ("✅ Success (not tested)", "succeeded", None),
        ("`quiet`", "succeeded", "quiet"),
        ("Question.", "succeeded", "question"),
        ("**FAILED**", "failed", "reported"),
        ("blocked", "failed", "reported"),
        ("incomplete", "failed", "reported"),
    ],
)
def test_a_status_is_understood_in_other_words_too(judged, written, status, reason):
    judgement = judged(f"# The job\nMore.\nRoutine-Status: {written}")
    assert (ending(judgement), judgement.warning) == ((status, reason, "The job"), None)


@pytest.mark.parametrize("dash", "‐‑–—")
def test_a_failure_counts_with_any_dash(judged, dash):
    assert ending(judged(f"No.\nRoutine{dash}Status: failed")) == ("failed", "reported", "No.")


@pytest.mark.parametrize("written", ["partial", "not ok", "❌", "失敗", "ok | quiet | failed"])
def test_a_status_that_is_not_understood_is_a_failure(judged, written):
    judgement = judged(f"Half of it.\nRoutine-Status: {written}")
    assert ending(judgement) == ("failed", "reported", "Half of it.")
    assert f"'{written}', is not understood" in judgement.warning


@pytest.mark.parametrize(
    ("raw", "summary"),
    [
        ("", "Finished with nothing to say."),
        ("Why did it fail?\n\nA full disk.", "Why did it fail?"),
        ("Two faults.\n## What next?\n- Mend them", "Two faults."),
        ("It was this.\n```\nif (a) ?\n```", "It was this."),
    ],
)
def test_no_status_succeeds_with_a_warning(judged, raw, summary):
    judgement = judged(raw)
    assert ending(judgement) == ("succeeded", None, summary)
    assert judgement.warning == "the agent did not say whether it had done the job"


@pytest.mark.parametrize(
    ("end", "question"),
    [
        ("There are two. Which do you want?", "There are two. Which do you want?"),
        ("**May I drop the table?**", "**May I drop the table?**"),
        ("Which one?\n\n1. Postgres\n2. SQLite", "Which one? 1. Postgres 2. SQLite"),
        ("It is long. " * 30 + "A or B?", "It is long. " * 24 + "A or B?"),
        ("A or B?\nRoutine-Status: ask", "A or B?"),
    ],
)
def test_a_closing_question_is_asked(judged, end, question):
    assert ending(judged(f"I have looked.\n\n{end}")) == ("succeeded", "question", question)


def test_a_closing_question_does_not_overrule_a_status(judged):
    assert judged("Done. Anything else?\nRoutine-Status: ok").outcome.is_done


def test_only_its_exit_code_can_fail_a_command(judged):
    judgement = judged("a\nb?\nRoutine-Status: failed", "command: x")
    assert (ending(judgement), judgement.warning) == (("succeeded", None, "b?"), None)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("ok", ("succeeded", None, "No pytest.")),
        ("quiet", ("succeeded", "quiet", "No pytest.")),
        ("failed", ("failed", "blocked", "No pytest.")),
        ("", ("failed", "blocked", "Tools that it asked for were denied. It said: No pytest.")),
    ],
)
def test_with_tools_denied_the_agents_words_stay(judged, status, expected):
    assert ending(judged(f"No pytest.\nRoutine-Status: {status}", was_denied=True)) == expected
