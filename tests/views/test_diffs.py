"""A diff hides nothing from its reviewer."""

import pytest

from routines_runner.errors import RoutinesError
from routines_runner.repo import diffs
from routines_runner.repo.git import git_of
from routines_runner.views.pages.diffs import PAGE, Room, read_diff, read_file
from tests.cli.test_queries import on_a_terminal
from tests.support.world import World


@pytest.fixture
def git(repo):
    return git_of(World(repo).project)


@pytest.fixture
def patch(repo, git):
    def patch(before, after):
        """A file that is None afterwards is deleted."""
        old = repo.commit(before)
        for name in [name for name, text in after.items() if text is None]:
            repo.git("rm", "-q", name)
        new = repo.commit({name: text for name, text in after.items() if text is not None})
        return diffs.patch(git, old, new)

    return patch


@pytest.fixture
def diff(patch, git):
    return lambda before, after, room=PAGE: read_diff(patch(before, after), room, git)


def marked(line):
    return "".join(f"[{s.text}]" if s.is_changed else s.text for s in line.spans).replace("][", "")


def coloured(line):
    return {span.text.strip(): span.colour for span in line.spans if span.colour}


def test_lines_that_look_like_headers_or_reorder_code_are_shown_as_they_are(diff):
    after = "one\n++ diff --git\nsafe\u202eedoc\n"
    [file] = diff({"a b.txt": "one\n-- two\n"}, {"a b.txt": after}).files
    assert (file.name, file.patch.added, file.patch.removed) == ("a b.txt", 2, 1)
    assert [(line.kind, line.text, line.old, line.new) for line in file.lines[1:]] == [
        ("same", "one", 1, 1),
        ("removed", "-- two", 2, None),
        ("added", "++ diff --git", None, 2),
        ("added", "safe<U+202E>edoc", None, 3),
    ]


def test_odd_names_are_read_as_they_are(diff):
    names = ["a b/c", 'say "é"\\.txt', "two\nlines"]
    files = diff({"x": ""}, dict.fromkeys(names, "new\n")).files
    assert [file.patch.path for file in files] == names


def test_a_rename_has_both_its_names(diff):
    [file] = diff({"a b/old": "same\n"}, {"a b/old": None, "x b/new": "same\n"}).files
    assert (file.patch.change, file.old_name, file.name) == ("renamed", "a b/old", "x b/new")


def test_a_binary_file_is_named_as_one_and_has_no_lines(diff):
    [file] = diff({"x": ""}, {"logo.png": b"\x89PNG\0\1"}).files
    assert (file.patch.change, file.patch.remarks(), file.lines) == ("new", ["binary"], [])


def test_a_new_mode_is_put_in_words(repo, git):
    old = repo.commit({"run.sh": "true\n"})
    (repo.root / "run.sh").chmod(0o755)
    (repo.root / "link").symlink_to("run.sh")
    repo.git("add", ".")
    files = read_diff(diffs.patch(git, old, repo.commit({})), PAGE, git).files
    assert [file.patch.remarks() for file in files] == [["symbolic link"], ["now executable"]]


def test_a_generated_or_large_file_is_folded_and_hides_none_after_it(diff):
    attributes = "api.txt linguist-generated\nmine.lock -linguist-generated\n"
    after = {"a/uv.lock": "x\n" * 6000, "api.txt": "x\n", "big": "x\n" * 600, "mine.lock": "x\n"}
    files = diff({".gitattributes": attributes}, after).files
    assert [(file.fold, len(file.lines)) for file in files] == [
        ("generated", 0),
        ("generated", 0),
        ("large", 0),
        (None, 2),
    ]


def test_a_proposal_cannot_mark_its_own_files_as_generated(repo, patch, git):
    text = patch({"x": ""}, {".gitattributes": "* linguist-generated\n", "a.py": "x\n"})
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert [file.fold for file in read_diff(text, PAGE, git).files] == [None, None]


def test_a_cut_diff_has_the_counts_of_the_whole_and_says_what_it_leaves_out(diff):
    room = Room(files=2, lines=30, files_with_lines=2)
    cut = diff(dict.fromkeys("abc", "old\n" * 4), dict.fromkeys("abc", "new\n" * 20), room)
    assert [(f.name, len(f.lines), f.lines_left_out) for f in cut.files] == [
        ("a", 25, 0),
        ("b", 0, 25),
    ]
    assert (cut.files_left_out, cut.added, cut.removed) == (1, 60, 12)


def test_a_long_file_is_fetched_in_pieces_that_leave_out_nothing(patch, git):
    text = patch({"x": ""}, {"big": "".join(f"{n}\n" for n in range(1, 2501))})
    [file] = read_diff(text, PAGE, git).files
    lines = []
    while file.lines_left_out:
        file = read_file(text, file.patch.key, file.stop, git)
        lines += file.lines
    assert [(line.new, line.text) for line in lines[1:]] == [(n, str(n)) for n in range(1, 2501)]


def test_a_file_that_has_changed_since_it_was_listed_is_not_fetched(diff, patch, git):
    [file] = diff({"f": "a\n"}, {"f": "b\n"}).files
    with pytest.raises(RoutinesError, match="has changed since"):
        read_file(patch({"f": "a\n"}, {"f": "c\n"}), file.patch.key, 0, git)


def test_the_words_that_changed_are_marked_in_an_edited_line_only(diff):
    after = "something quite new\ntotal = price * count + tax\n"
    [file] = diff({"f": "total = cost * count\n"}, {"f": after}).files
    assert [marked(line) for line in file.lines[1:]] == [
        "total = [cost] * count",
        "something quite new",
        "total = [price] * count[ + tax]",
    ]


def test_a_changed_word_is_marked_in_a_line_whose_words_repeat(diff):
    words = "0, " * 200
    [file] = diff({"f": f"{words}old {words}0\n"}, {"f": f"{words}new {words}0\n"}).files
    assert marked(file.lines[2]) == f"{words}[new] {words}0"


def test_a_hunk_that_starts_inside_a_string_has_the_colours_of_the_whole_file(diff):
    start = 'def f():\n    """Start.\n\n' + "    if not\n" * 9 + '    """\n'
    [file] = diff({"f.py": f"{start}    return 1\n"}, {"f.py": f"{start}    return 2\n"}).files
    assert coloured(file.lines[1]) == {"if not": "string"}
    assert coloured(file.lines[-2]) == {"return": "keyword", "1": "constant"}
    assert coloured(file.lines[-1]) == {"return": "keyword", "2": "constant"}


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
    assert ([line.end for line in file.lines[1:]], file.patch.remarks()) == (ends, remarks)


def test_a_long_line_says_how_much_of_it_is_missing(diff):
    [file] = diff({"f": ""}, {"f": "x" * 2001 + "\n"}).files
    assert file.lines[1].text.endswith("x … and 1 more character")


def test_a_terminal_shows_a_change_of_line_ends_too(repo):
    repo.routine("job", command=r"printf 'A project.\r\n' > README.md", worktree=True)
    repo.trigger("job")
    assert r"+A project.\r" in on_a_terminal(repo, "diff", "job")
