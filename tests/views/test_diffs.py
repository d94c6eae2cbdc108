"""A diff hides nothing from its reviewer."""

import pytest

from routines_runner.repo import diffs
from routines_runner.repo.git import git_of
from routines_runner.views.pages.diffs import read_diff
from tests.cli.test_queries import on_a_terminal
from tests.support.world import World


@pytest.fixture
def diff(repo):
    world = World(repo)

    def diff(before, after, most_lines=100):
        old, new = world.repo.commit(before), world.repo.commit(after)
        return read_diff(diffs.patch(git_of(world.project), old, new), most_lines)

    return diff


def test_lines_that_look_like_headers_or_reorder_code_are_shown_as_they_are(diff):
    after = "one\n++ diff --git\nsafe\u202eedoc\n"
    [file] = diff({"a b.txt": "one\n-- two\n"}, {"a b.txt": after}).files
    assert (file.name, file.added, file.removed) == ("a b.txt", 2, 1)
    assert [(line.kind, line.text, line.old, line.new) for line in file.lines[1:]] == [
        ("same", " one", 1, 1),
        ("removed", "--- two", 2, None),
        ("added", "+++ diff --git", None, 2),
        ("added", "+safe<U+202E>edoc", None, 3),
    ]


def test_a_cut_diff_has_the_counts_of_the_whole_and_says_what_it_leaves_out(diff):
    cut = diff(dict.fromkeys("abc", "old\n" * 4), dict.fromkeys("abc", "new\n" * 20), 10)
    assert [(f.name, f.added, f.removed, len(f.lines), f.lines_left_out) for f in cut.files] == [
        ("a", 20, 4, 10, 15),
        ("b", 20, 4, 0, 25),
    ]
    assert (cut.files_left_out, cut.lines_left_out) == (1, 65)


@pytest.mark.parametrize(
    ("before", "after", "ends", "remarks"),
    [
        ("a\n", "a\r\n", ["", "CRLF"], ["only its line ends change"]),
        ("a\r\n", "a\n", ["CRLF", ""], ["only its line ends change"]),
        ("a\n", "b\r\n", ["", "CRLF"], []),
        ("a\r\n", "b\r\n", ["", ""], []),
        ("a\n", "a \t\n", ["", "·→"], []),
    ],
)
def test_a_change_at_the_ends_of_lines_can_be_seen(diff, before, after, ends, remarks):
    [file] = diff({"f": before}, {"f": after}).files
    assert ([line.end for line in file.lines[1:]], file.remarks) == (ends, remarks)


def test_a_long_line_says_how_much_of_it_is_missing(diff):
    [file] = diff({"f": ""}, {"f": "x" * 2000 + "\n"}).files
    assert file.lines[1].text.endswith("x … and 1 more character")


def test_a_terminal_shows_a_change_of_line_ends_too(repo):
    repo.routine("job", command=r"printf 'A project.\r\n' > README.md", worktree=True)
    repo.trigger("job")
    assert r"+A project.\r" in on_a_terminal(repo, "diff", "job")
