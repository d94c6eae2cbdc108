import pytest

from routines_runner.system import text


def test_cleaning_leaves_only_text_tabs_and_newlines():
    raw = "\x1b[31ma\x1b[0m\x1b]0;title\x07\tb\r\nc\rd\0\u202e\udcff é"
    assert text.clean(raw) == "a\tb\nc\nd é"


def test_one_line_is_cut_with_a_mark():
    assert text.one_line(" one\n two three", 8) == "one two…"


def test_a_cut_by_bytes_splits_no_character():
    assert text.head("aéé", 4) == "aé"
    assert text.tail("ééa", 4) == "éa"


def test_a_tail_of_no_bytes_is_empty():
    assert text.tail("a", 0) == ""


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(None, "unknown"), (0, "$0.00"), (0.0042, "$0.0042"), (1234.5, "$1,234.50")],
)
def test_dollars_are_written_for_people(amount, shown):
    assert text.dollars(amount) == shown


@pytest.mark.parametrize(("count", "shown"), [(1, "1 run"), (1000, "1,000 runs")])
def test_a_count_agrees_with_its_noun(count, shown):
    assert text.counted(count, "run") == shown
