"""Ask a remote for a few refs, and hear nothing of its others.

`git ls-remote` would be sent them all, such as a forge's two for each pull request. A fetch is sent
only those that it names. What it brings goes into a folder apart, so that the clone gains no refs
and no objects. That keeps the latest record, which is then not sent again.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import CompletedProcess

from routines_runner.models.project import Project
from routines_runner.repo import remotes
from routines_runner.repo.git import (
    NETWORK_SECONDS,
    Git,
    GitError,
    git_dir,
    git_of,
    repository_lock,
)
from routines_runner.system.text import hashed, one_line

Tips = dict[str, str]  # commits, by ref

_OBJECTS_OF_A_RECORD = 3  # a commit, its tree and one file
_AS_LOOSE_OBJECTS = ("fetch.unpackLimit=100", "fetch.writeCommitGraph=false")


def with_objects_in(git: Git, project: Project, folder: Path | str) -> Git:
    """Return git that reads the clone's objects, and writes new ones into the folder."""
    own = str(git_dir(project) / "objects").replace("\\", "\\\\").replace('"', '\\"')
    return git.within(
        project.top,
        GIT_OBJECT_DIRECTORY=str(folder),
        GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{own}"',
    )


def tips_of(project: Project, remote: str, branch: str, records: Sequence[str]) -> Tips:
    """Return where the branch and the records are on the remote."""
    with fetched(project, remote, branch, records) as (_, tips):
        return tips


@contextmanager
def fetched(
    project: Project, remote: str, branch: str, records: Sequence[str]
) -> Iterator[tuple[Git, Tips]]:
    """Give the tips of those refs that the remote has, and a git that has their objects."""
    refs = [branch, *records]
    name = f"records-{hashed(project.prefix)[:12]}"
    if len(records) == 1:
        name = f"record-{hashed(records[0])[:12]}"
    # To git it is a linked worktree's directory: it has the clone's config, and its own FETCH_HEAD.
    folder = git_dir(project) / "routines" / name
    objects = folder / "objects"
    with repository_lock(project, name):
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        (folder / "HEAD").write_text("ref: refs/heads/none\n")
        (folder / "commondir").write_text("../..\n")
        git = with_objects_in(git_of(project), project, objects)
        git = git.within(project.top, GIT_DIR=str(folder))
        is_worth_keeping = False
        try:
            found = _fetch(project, git.with_setting(*_AS_LOOSE_OBJECTS), remote, refs)
            lines = (folder / "FETCH_HEAD").read_bytes().splitlines() if found else []
            tips = [line.split()[0].decode() for line in lines]
            yield git, dict(zip(found, tips, strict=True))
            is_worth_keeping = len(list(objects.glob("*/*"))) <= _OBJECTS_OF_A_RECORD * len(records)
        finally:
            if not is_worth_keeping:
                shutil.rmtree(folder)


def _fetch(project: Project, git: Git, remote: str, refs: list[str]) -> list[str]:
    """Fetch the refs, and return those that the remote has."""

    def attempt() -> CompletedProcess[bytes]:
        arguments = (*remotes.FETCH, "--write-fetch-head", "--", remote, *refs)
        return git.run(*arguments, seconds=NETWORK_SECONDS)

    # At first without the lock, so that a silent remote keeps no run from its worktree.
    done = attempt()
    if done.returncode != 0 and b"worktrees/" in done.stderr:  # one was half made
        with repository_lock(project):
            done = attempt()
    if done.returncode == 0:
        return refs
    complaint = os.fsdecode(done.stderr)
    present = [ref for ref in refs if f"couldn't find remote ref {ref}\n" not in complaint]
    if present != refs:
        return _fetch(project, git, remote, present) if present else []
    cause = complaint.partition("fatal: Could not read from remote")[0]  # the rest is advice
    cause = one_line(cause).removeprefix("fatal: ").rstrip(".")
    raise GitError(f"{remote} cannot be reached: {cause}")
