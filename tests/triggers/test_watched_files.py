"""Among many files, `watch` goes by the system's reports, and finds what a scan would."""

import os
import shutil

import pytest
import watchfiles

from routines_runner.repo.project import find_project
from routines_runner.system import globs
from routines_runner.triggers import watched_files
from routines_runner.triggers.watched_files import WatchedFiles
from tests.support.waiting import eventually

FILES = "a.md .b.md src/a.md src/b.txt src/deep/c.md src/.hidden/d.md .github/e.md far/f.md"


@pytest.fixture
def listening(repo, monkeypatch):
    """Gives a function that looks until it agrees with a scan. No scan comes by the clock."""
    monkeypatch.setattr(watched_files, "SLOW_SCAN", 0)
    monkeypatch.setattr(watched_files, "REST_FACTOR", 10**9)
    for name in FILES.split():
        repo.write(name, "old")
    (repo.root / "link").symlink_to("far")

    def start(*patterns):
        project = find_project(repo.root)
        files = WatchedFiles()
        files.look(project, patterns)
        files.look(project, patterns)

        def agrees():
            scanned = WatchedFiles()
            scanned.look(project, patterns)
            files.look(project, patterns)
            return files.stamps == scanned.stamps

        return files, agrees

    return start


@pytest.mark.whole_program
@pytest.mark.parametrize(
    "pattern", ["**", "**/*.md", "src", "./*/*.md", "{src,.github}/*.md", "link/*"]
)
def test_reports_give_what_a_scan_gives(repo, listening, monkeypatch, pattern):
    files, agrees = listening(pattern)
    with monkeypatch.context() as patch:
        scans = []
        find_files = globs.find_files
        patch.setattr(globs, "find_files", lambda *a: scans.append(a) or find_files(*a))
        before = dict(files.stamps)
        for name in FILES.split():
            repo.write(name, "changed")
            repo.write(f"{name}.new.md", "")
        (repo.root / "src/a.md").unlink()
        eventually(lambda: files.look(find_project(repo.root), (pattern,)))
        assert files.stamps != before and not scans
    eventually(agrees)

    shutil.rmtree(repo.root / "src")
    repo.write("src/made/again.md", "")
    repo.write("src/a.md", "")
    eventually(agrees)
    repo.write("src/made/again.md", "changed")
    repo.write("src/a.md", "changed")
    eventually(agrees)


@pytest.mark.linux("a name that is not UTF-8")
def test_a_name_that_cannot_be_reported_is_found_by_a_scan(repo, listening):
    _, agrees = listening("**")
    repo.write(os.fsdecode(b"src/\xff"), "")
    eventually(agrees)


def test_of_too_many_folders_the_ignored_ones_are_left_to_the_scans(repo, listening, monkeypatch):
    repo.write(".gitignore", "node_modules\n")
    repo.write("node_modules/a.js", "old")
    monkeypatch.setattr(watched_files, "MOST_FOLDERS", 5)
    files, agrees = listening("**")
    repo.write("node_modules/a.js", "changed")
    repo.write("src/deep/c.md", "changed")
    eventually(lambda: agrees() or files.stamps["src/deep/c.md"][1] == len("changed"))
    assert not agrees()
    monkeypatch.setattr(watched_files, "REST_FACTOR", 0)
    assert agrees()


def test_at_the_systems_limit_it_scans(repo, listening, monkeypatch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", refuse)
    files, agrees = listening("**")
    repo.write("a.md", "changed")
    assert agrees() and not files.will_listen
