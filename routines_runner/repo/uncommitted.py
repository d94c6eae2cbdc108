"""Commit what a checkout holds, and leave its files, its index and its refs as they are."""

import tempfile
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo.git import git_of

LARGEST_NEW_FILE = 10_000_000


def commit_checkout(project: Project, head: str) -> tuple[str, list[str]]:
    """Return a commit after `head`, or `head` if nothing differs, and the paths left out of it."""
    git = git_of(project)
    entries = git.names("status", "--porcelain", "--no-renames", "-uall", "--ignore-submodules")
    untracked = [entry[3:] for entry in entries if entry.startswith("??")]
    left_out = [path for path in untracked if _is_bulk(project.top / path)]
    paths = sorted({entry[3:] for entry in entries} - set(left_out))
    if not paths:
        return head, left_out
    with tempfile.TemporaryDirectory() as folder:
        git = git.within(git.folder, GIT_INDEX_FILE=f"{folder}/index")
        git("read-tree", head)
        flags = ("--add", "--remove", "--replace", "-z", "--stdin")
        git("update-index", *flags, stdin="".join(f"{path}\0" for path in paths))
        return git.commit(git("write-tree"), [head], "Uncommitted changes"), left_out


def _is_bulk(path: Path) -> bool:
    """Whether it is a large file or a repository. git lists no other folder by its name."""
    if path.is_symlink():
        return False
    return path.is_dir() or path.stat().st_size > LARGEST_NEW_FILE
