import pytest
from hypothesis import given
from hypothesis import strategies as st

from routines_runner.system.line_merge import merged

TEXTS = st.lists(st.sampled_from(["a", "b", "c", ""]), max_size=8).map("\n".join)


def of_letters(*texts):
    return merged(*("\n".join(text) for text in texts)).replace("\n", "")


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        ("aBcd", "abCd", "aBCd"),
        ("acd", "abCd", "aCd"),
        ("abXcd", "abYcd", "abXYcd"),
        ("abXcd", "aBcd", "aBXcd"),
        ("aBCd", "aBcd", "aBCd"),
        ("acd", "acdX", "acdX"),
    ],
)
def test_edits_that_do_not_overlap_are_both_kept_whoever_wins(one, other, both):
    assert of_letters("abcd", one, other) == of_letters("abcd", other, one) == both


@pytest.mark.parametrize(
    ("winner", "other", "result"),
    [("aXcd", "aYZd", "aXZd"), ("ad", "aBcd", "ad"), ("abXcd", "abXYcd", "abXcd")],
)
def test_the_winner_has_the_lines_that_both_changed(winner, other, result):
    assert of_letters("abcd", winner, other) == result


@given(TEXTS, TEXTS)
def test_one_edit_comes_through_whole_even_if_both_made_it(base, edited):
    assert merged(base, edited, base) == merged(base, base, edited) == edited
    assert merged(base, edited, edited) == edited
