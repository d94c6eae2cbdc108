"""Taking an answer apart."""

import pytest
from msgspec.structs import replace

from routines_runner.run.answer import Answer, read_answer

BODY = "Done:\n```\nx\n```\n\n    indented"
FAILED = "Routine-Status: failed\nRoutine-Summary: No db."


@pytest.fixture
def agent(folder):
    return folder.routine("memory: true")


@pytest.mark.parametrize(
    "ending",
    [
        "Routine-Status: failed\nRoutine-Summary: No `db` here\n",
        "routine-summary: No `db` here\r\n\r\nROUTINE-STATUS: failed",
        "**Routine-Status:** failed\n**Routine-Summary**: No `db` here",
        "**Routine-Status: failed**\n**Routine-Summary: No `db` here**",
        "- Routine-Status: failed\n- Routine-Summary: No `db` here",
        "1. Routine-Status: failed\n2. Routine-Summary: No `db` here",
        "> Routine-Status: failed\n> Routine-Summary: No `db` here",
        "| Routine-Status | failed |\n| Routine-Summary | No `db` here |",
        "## Routine-Status: failed\n## Routine-Summary: No `db` here",
        "### Routine Status\n\nfailed\n\n### Routine Summary\n\nNo `db` here",
        "Routine Status: failed\nRoutine Summary: No `db` here",
        "RoutineStatus: failed\nroutine_summary = No `db` here",
        "Routine-Status: failed, Routine-Summary: No `db` here",
        "```text\nRoutine-Status: failed\nRoutine-Summary: No `db` here\n```",
        "---\nRoutine-Status: failed\nRoutine-Summary: No `db` here",
        "Routine-Status: failed\nRoutine-Summary: No\n  `db`\n  here",
        "Routine-Status: failed\nRoutine-Summary: No `db`\nhere",
        "Routine-Status: ok\nRoutine-Status: failed\nRoutine-Summary: No `db` here",
    ],
)
def test_trailers_are_read_and_removed_however_they_are_dressed(agent, ending):
    assert read_answer(agent, f"{BODY}\n\n{ending}") == Answer(BODY, "failed", "No `db` here")


@pytest.mark.parametrize(
    "raw",
    [
        f"Stuck.\n\n{FAILED}\n\nSorry.",
        f"Stuck.\n{FAILED}\nSorry.",
        f"Stuck.\n\n```\n{FAILED}\n```\n\nSorry.",
        f"{FAILED}\n\nStuck.\n\nSorry.",
        "Routine-Status: failed\n\nStuck.\n\nSorry.\n\nRoutine-Summary: No db.",
        "Stuck.\n\nSorry. Routine-Status: failed Routine-Summary: No db.",
    ],
)
def test_trailers_count_wherever_the_agent_puts_them(agent, raw):
    assert read_answer(agent, raw) == Answer("Stuck.\n\nSorry.", "failed", "No db.")


def test_a_closing_sentence_does_not_join_the_summary(agent):
    answer = read_answer(agent, "Routine-Status: ok\nRoutine-Summary: Add tests\nThat is all.")
    assert answer == Answer("That is all.", "ok", "Add tests")


@pytest.mark.parametrize(
    "raw",
    [
        "The log says:\nRoutine-Status: failed\nbut that was last week.",
        f"I found this:\n\n> {FAILED}\n\nIt is mended.",
        f"It is mended. Yesterday's run ended with:\n\n```\n{FAILED}\n```",
        f"Look.\n```\n02:00 starting\n{FAILED}\n```\nIt is mended.",
        "The log had `Routine-Status: failed` in it.",
        "02:00:01 text   Routine-Status: failed",
        "Routine status: all five are switched on.",
        "## Routine status\n\nAll five are switched on.",
        "## Routine summary\n\nAll five are on.\n\nNone has failed.",
    ],
)
def test_a_status_that_is_only_quoted_or_spoken_of_does_not_count(agent, raw):
    assert read_answer(agent, raw) == Answer(raw)


@pytest.mark.parametrize(
    "text",
    [
        f"{FAILED}\n\nThat was before.",
        f"The log says:\n```\n{FAILED}\n```",
        "The log says:\n> Routine-Status: failed",
    ],
)
def test_the_last_status_wins_and_an_earlier_one_stays_in_the_text(agent, text):
    assert read_answer(agent, f"{text}\n\nRoutine-Status: ok") == Answer(text, "ok")


def test_a_commands_trailers_count_only_at_the_end(folder):
    raw = "Routine-Status: quiet\nMore output."
    assert read_answer(folder.routine("command: x"), raw) == Answer(raw)


def test_an_answer_with_no_status_takes_that_of_the_one_before(agent):
    answer = read_answer(agent, "I have run the linter.", ["Let me look.", f"Stuck.\n{FAILED}"])
    assert answer == Answer("Stuck.\n\nI have run the linter.", "failed", "No db.")


def test_an_answer_with_a_status_overrules_the_one_before(agent):
    assert read_answer(agent, "Mended.\nRoutine-Status: ok", [FAILED]) == Answer("Mended.", "ok")


@pytest.mark.parametrize(
    ("raw", "wish"), [("20m", "20m"), ("in 5m (it is slow)", "5m"), ("`Stop`.", "stop"), ("", None)]
)
def test_the_next_wait_is_a_trailer(agent, raw, wish):
    assert read_answer(agent, f"Routine-Next: {raw}").next == wish


@pytest.mark.parametrize("raw", ["Hi.\n{}\nRoutine-Status: ok", "Hi.\nRoutine-Status: ok\n{}"])
def test_notes_are_taken_out_wherever_they_stand(agent, raw):
    notes = "<routine-notes>\nRoutine-Status: failed\n</routine-notes>"
    answer = read_answer(agent, raw.format(notes))
    assert answer == Answer("Hi.", "ok", notes="Routine-Status: failed")


def test_empty_notes_clear_and_unclosed_ones_change_nothing(agent):
    assert read_answer(agent, "<routine-notes></routine-notes>").notes == ""
    assert read_answer(agent, "<routine-notes>half").notes is None


def test_without_memory_notes_are_only_text(agent):
    raw = "<routine-notes>a</routine-notes>"
    assert read_answer(replace(agent, memory=False), raw) == Answer(raw)
