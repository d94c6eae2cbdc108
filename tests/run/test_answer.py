import pytest

from routines_runner.run.answer import Answer, describe_denials, judge, read_answer


def read(raw):
    return read_answer(raw, with_notes=True)


@pytest.mark.parametrize(
    "ending",
    [
        "Routine-Status: failed\nRoutine-Summary: No `db` here\n",
        "routine-summary: No `db` here\r\n\r\nROUTINE-STATUS: Failed.",
        "**Routine-Status:** failed\n**Routine-Summary**: No `db` here",
        "**Routine-Status: failed**\n**Routine-Summary: No `db` here**",
        "- Routine-Status: `failed`\n- Routine-Summary: No `db` here",
        "> Routine-Status: failed\n> Routine-Summary: No `db` here",
        "```text\nRoutine-Status: failed\nRoutine-Summary: No `db` here\n```",
        "---\nRoutine-Status: failed\nRoutine-Summary: No `db` here",
        "Routine-Status: failed\nRoutine-Summary: No\n  `db`\n  here",
        "Routine-Status: ok\nRoutine-Status: failed\nRoutine-Summary: No `db` here",
    ],
)
def test_trailers_are_read_and_removed_however_they_are_dressed(ending):
    body = "Done:\n```\nx\n```\n\n    indented"
    assert read(f"{body}\n\n{ending}") == Answer(body, "failed", "No `db` here")


def test_trailers_count_only_at_the_end():
    raw = "The log says:\nRoutine-Status: failed\nbut that was last week."
    assert read(raw) == Answer(raw)


@pytest.mark.parametrize(
    ("raw", "wish"), [("20m", "20m"), ("in 5m (it is slow)", "5m"), ("`Stop`.", "stop"), ("", None)]
)
def test_the_next_wait_is_a_trailer(raw, wish):
    assert read(f"Routine-Next: {raw}").next == wish


@pytest.mark.parametrize("raw", ["Hi.\n{}\nRoutine-Status: ok", "Hi.\nRoutine-Status: ok\n{}"])
def test_notes_are_taken_out_wherever_they_stand(raw):
    notes = "<routine-notes>\nRoutine-Status: failed\n</routine-notes>"
    assert read(raw.format(notes)) == Answer("Hi.", "ok", notes="Routine-Status: failed")


def test_empty_notes_clear_and_unclosed_ones_change_nothing():
    assert read("<routine-notes></routine-notes>").notes == ""
    assert read("<routine-notes>half").notes is None


def test_without_memory_notes_are_only_text():
    raw = "<routine-notes>a</routine-notes>"
    assert read_answer(raw, with_notes=False) == Answer(raw)


@pytest.mark.parametrize(
    ("keys", "raw", "expected"),
    [
        ("", "# All well\nMore.", ("succeeded", None, "All well")),
        ("", "", ("succeeded", None, "Finished with nothing to say.")),
        ("", "Nothing.\nRoutine-Status: quiet", ("succeeded", "quiet", "Nothing.")),
        ("", "x\nRoutine-Status: failed\nRoutine-Summary: No.", ("failed", "reported", "No.")),
        ("", "Stuck.\nRoutine-Status: blocked", ("failed", "reported", "Stuck.")),
        ("command: x", "a\nb\nRoutine-Status: failed", ("succeeded", None, "b")),
    ],
)
def test_an_answer_comes_to_an_outcome(folder, keys, raw, expected):
    outcome = judge(folder.routine(keys), read(raw), [])
    assert (outcome.status, outcome.reason, outcome.summary) == expected


@pytest.mark.parametrize(("status", "reason"), [("ok", None), ("quiet", "quiet"), ("", "blocked")])
def test_with_tools_denied_only_ok_or_quiet_is_a_success(folder, status, reason):
    answer = read(f"Hi.\nRoutine-Status: {status}")
    outcome = judge(folder.routine("allowed_tools: Read"), answer, ["Bash(make *)"] * 2)
    assert outcome.reason == reason


def test_the_fix_for_denied_tools_is_the_whole_line_to_write(folder):
    routine = folder.routine("allowed_tools: Read")
    denied = ["Bash(make *)"] * 2
    fix = "write `allowed_tools: Read, Bash(make *)`"
    assert fix in describe_denials(routine, denied, [])
    assert fix in judge(routine, read("Hi."), denied).summary


@pytest.mark.parametrize("rules", ['["Bash(echo a: b)"]', ", ".join(f"T{n}" for n in range(200))])
def test_a_line_that_would_not_survive_pasting_is_not_offered(folder, rules):
    outcome = judge(folder.routine(f"allowed_tools: {rules}"), read("Hi."), ["Bash(make)"])
    assert "add `Bash(make)` to `allowed_tools`" in outcome.summary
