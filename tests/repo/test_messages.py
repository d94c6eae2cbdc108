import pytest

from routines_runner.repo.messages import as_body, commit_message

TRAILERS = "Routine: job\nRoutine-Run: 1\n"


def test_a_short_summary_is_the_subject_alone():
    assert commit_message("Add a", "job", "1") == f"Add a\n\n{TRAILERS}"


@pytest.mark.parametrize(
    ("summary", "subject"),
    [
        (f"{'a' * 60} brief, unmistakable", f"{'a' * 60} brief…"),
        (f"{'a' * 59} elevenchars more", f"{'a' * 59} elevenchars…"),
        (f"{'a' * 80} more", f"{'a' * 80}…"),
        ("字" * 80, f"{'字' * 71}…"),
    ],
)
def test_a_long_one_is_cut_between_words_and_is_whole_in_the_body(summary, subject):
    assert commit_message(summary, "job", "1") == f"{subject}\n\n{summary}\n\n{TRAILERS}"


def test_a_part_that_was_taken_is_named_in_a_trailer():
    assert commit_message("Add", "job", "1", only="a") == f"Add\n\nRoutine-Only: a\n{TRAILERS}"


@pytest.mark.parametrize("answer", ["Add a\n\nBecause.", "Because."])
def test_the_body_does_not_repeat_the_subject(answer):
    message = commit_message("Add a", "job", "1", body=as_body(answer))
    assert message == f"Add a\n\nBecause.\n\n{TRAILERS}"


def test_a_bodys_prose_is_wrapped_and_its_code_is_not():
    words = " ".join(["word"] * 16)
    wrapped = f"- {' '.join(['word'] * 14)}\n  word word"
    assert as_body(f"- {words}\n---\n```\n{words}\n```") == f"{wrapped}\n```\n{words}\n```"
