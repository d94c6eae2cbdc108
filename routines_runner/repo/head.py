"""The commit that a checkout is on."""

import os
from contextlib import suppress

from routines_runner.models.project import Project
from routines_runner.repo.git import OBJECT_ID, GitError, git_of


def head_commit(project: Project) -> str | None:
    """Every run asks before it starts, so the usual case is read from git's files."""
    with suppress(OSError):
        folder = project.top / ".git"
        found = os.fsdecode((folder / "HEAD").read_bytes()).strip()
        if found.startswith("ref: "):
            found = os.fsdecode((folder / found.removeprefix("ref: ")).read_bytes()).strip()
        if OBJECT_ID.fullmatch(found):
            return found
    with suppress(GitError):  # a routine without a worktree needs neither git nor a repository
        return git_of(project).resolve("HEAD")
    return None
