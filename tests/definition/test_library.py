import os

import pytest

from routines_runner.definition.library import Library
from routines_runner.errors import UsageError
from routines_runner.repo.project import find_project
from routines_runner.settings import Settings


def test_a_name_is_the_path_below_the_folder(folder):
    for path in ("a.md", "team/b.MD", "c/SKILL.md", "обзор кода.md", "cafe\u0301.md"):
        folder.write(path, "Go.")
    assert folder.library().names() == ["a", "c", "café", "team-b", "обзор кода"]
    assert folder.library().require("ОБЗОР КОДА").file == ".claude/routines/обзор кода.md"


def test_some_files_are_not_routines(folder):
    for path in ("README.md", "a/readme.md", "_b.md", "_c/d.md", ".e.md", "f.txt", "\x01...md"):
        folder.write(path, "Go.")
    assert folder.library().names() == []


def test_two_files_with_one_name_are_an_error_for_that_name_alone(folder):
    for path in ("a-b.md", "A/b.md", "c.md"):
        folder.write(path, "Go.")
    assert "a-b.md has the same name" in folder.library().require("a-b").errors[0].message
    assert folder.library().require("c").valid().body == "Go."


def test_a_pipe_or_a_broken_link_is_an_error_and_no_hang(folder):
    folder.write("a.md", "Go.")
    os.mkfifo(folder.project.routines / "pipe.md")
    (folder.project.routines / "link.md").symlink_to("gone")
    library = folder.library()
    assert [name for name in library.names() if library.require(name).errors] == ["link", "pipe"]


def test_a_mistyped_name_gets_a_suggestion(folder):
    folder.write("nightly.md", "Go.")
    with pytest.raises(UsageError, match="did you mean 'nightly'"):
        folder.library().require("nigthly")


def bodies(repo):
    """What automatic runs follow, and what `trigger` runs."""
    library = Library(find_project(repo.root), Settings())
    return [d and d.valid().body.strip() for d in (library.automatic("é"), library.on_disk("é"))]


def test_on_the_default_branch_the_file_on_disk_counts(repo):
    repo.routine("é", "Committed.")
    repo.write(".claude/routines/é.md", "Edited.")
    assert bodies(repo) == ["Edited.", "Edited."]


@pytest.mark.parametrize("checkout", [["-b", "other"], ["--detach"]])
def test_elsewhere_the_default_branchs_copy_counts_with_its_base(repo, checkout):
    repo.routine("_base", "Main.")
    repo.routine("é", extends="base")
    repo.git("checkout", "-q", *checkout)
    repo.routine("_base", "Other.")
    assert bodies(repo) == ["Main.", "Other."]


def test_an_old_branch_does_not_stop_a_routine(repo):
    repo.git("branch", "old")
    repo.routine("é", "Main.")
    repo.git("checkout", "-q", "old")
    assert bodies(repo) == ["Main.", None]


def test_a_routine_that_the_default_branch_never_had_follows_the_disk(repo):
    repo.git("checkout", "-q", "-b", "other")
    repo.routine("é", "New.")
    assert bodies(repo) == ["New.", "New."]


def test_an_old_branch_does_not_bring_a_removed_routine_back(repo):
    repo.routine("é", "Old.")
    repo.git("branch", "old")
    repo.git("rm", "-q", ".claude/routines/é.md")
    repo.git("commit", "-q", "-m", "Remove it")
    repo.git("checkout", "-q", "old")
    assert bodies(repo) == [None, "Old."]


def test_each_of_many_files_on_the_default_branch_keeps_its_own_text(repo):
    texts = {f"job-{number}": f"Line {number}.\n" * number + "0 blob 7" for number in range(12)}
    repo.commit({f".claude/routines/{name}.md": text for name, text in texts.items()})
    (repo.root / ".claude/routines/job-5-link.md").symlink_to("job-9.md")
    (repo.root / ".claude/routines/job-5-broken.md").symlink_to("gone.md")
    repo.git("add", "-A")
    repo.git("commit", "-qm", "Add links")
    repo.git("checkout", "-qb", "feature")
    library = Library(find_project(repo.root), Settings())
    assert {name: library.automatic(name).valid().body for name in texts} == texts
    assert library.automatic("job-5-link").valid().body == texts["job-9"]
    assert "links to a file that is not committed" in str(library.automatic("job-5-broken").errors)
