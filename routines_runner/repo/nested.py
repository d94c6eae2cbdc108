"""Repositories inside a worktree: those that the agent made, and submodules that it changed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from routines_runner.repo.diffs import GITLINK, Changes, Entry
from routines_runner.repo.git import Git, git_of
from routines_runner.repo.submodules import gitlinks
from routines_runner.repo.worktree import Worktree


@contextmanager
def opened(git: Git) -> Iterator[bool]:
    """Hide the `.git` of untracked repositories, which git would save as pointers or refuse.

    Gives False if git has read every folder, and found nothing untracked.
    """
    folders: list[Path] = []
    try:
        while True:
            # Only `--killed` lists a repository that has taken a tracked file's place.
            listed = git.run("ls-files", "-z", "--others", "--killed", "--exclude-standard")
            names = set(os.fsdecode(listed.stdout).split("\0"))
            if not (nested := [git.folder / name for name in names if name.endswith("/")]):
                break
            for folder in nested:
                # Inside a folder named .git, which git passes over, and on the same disk.
                hiding = (folder / ".git").rename(folder / ".git-hidden")
                (folder / ".git").mkdir()
                hiding.rename(folder / ".git/hidden")
                folders.append(folder)
        yield bool(listed.stdout or listed.stderr or listed.returncode)
    finally:
        for folder in folders:
            hiding = (folder / ".git/hidden").rename(folder / ".git-hidden")
            (folder / ".git").rmdir()
            hiding.rename(folder / ".git")


def keep_commits(worktree: Worktree, folders: Mapping[str, Entry], ref: str) -> list[str]:
    """Copy the commits of the repositories in these folders to refs that start with `ref`.

    Return the folders whose commits git cannot copy, such as shallow clones.
    """
    plain = (path for path, entry in folders.items() if entry.mode != GITLINK)
    # As text at first, since a Path for each of thousands of folders is slow.
    likely = (path for path in plain if os.path.lexists(f"{worktree.folder}/{path}/.git"))
    repositories = (path for path in likely if _is_repository(worktree.folder / path))
    return [path for path in repositories if not _keep(worktree, worktree.folder / path, ref)]


def _keep(worktree: Worktree, folder: Path, ref: str) -> bool:
    git = git_of(worktree.project)
    nested = _git_in(worktree, folder)
    common = nested.ask("rev-parse", "--path-format=absolute", "--git-common-dir")
    if common in (worktree.project.git_dir, str(worktree.private)):  # it shares our refs
        heads = "HEAD"
        elsewhere = "--glob=refs/*"
    else:
        heads = "--all"
        elsewhere = "--remotes"
    own = (nested.ask("rev-list", heads, "--not", elsewhere) or "").split()
    tips = set((nested.ask("rev-list", "--no-walk", heads) or "").split()).intersection(own)
    refs = {tip: f"{ref}-nested-{tip[:10]}" for tip in tips}
    if refs:
        fetch = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        specs = (f"+{tip}:{name}" for tip, name in refs.items())
        git.run("-c", "protocol.file.allow=always", *fetch, "--", str(folder), *specs)
    return all(map(git.resolve, refs.values()))


def is_published(worktree: Worktree, path: str, commit: str) -> bool:
    """Whether a submodule's commit will still exist when the worktree has gone."""
    if not _is_repository(worktree.folder / path):
        return True  # the agent set the pointer by hand
    git = _git_in(worktree, worktree.folder / path)
    return not git.ask("rev-list", "-1", commit, "--not", "--remotes")


def changed_submodules(
    worktree: Worktree, folders: Mapping[str, Entry], changes: Changes, *, is_saved: bool
) -> list[str]:
    """Return the submodules with work in them, of which a commit could hold only a pointer.

    `folders` are those of the run's result, and `changes` how that differs from what it was given.
    A submodule that it has added counts only if that result `is_saved`.
    """
    if not worktree.exists():
        return []
    before = {path: old for path, (old, _) in changes.items()}
    given = gitlinks({**folders, **before})
    paths = dict(given)
    if is_saved:
        paths |= gitlinks(folders)
    return [
        path for path in paths if _holds_work(worktree, worktree.folder / path, given.get(path))
    ]


def _holds_work(worktree: Worktree, folder: Path, handed_over: str | None) -> bool:
    if _is_behind_a_link(folder):
        return False
    if not _is_repository(folder):  # so git cannot tell what is new in it
        return handed_over is not None and folder.is_dir() and any(folder.iterdir())
    git = _git_in(worktree, folder)
    known = ("--remotes", "--tags", *([handed_over] if handed_over else []))
    own = git.ask("rev-list", "-1", "--ignore-missing", "--all", "--reflog", "--not", *known)
    return own != "" or git.ask("status", "--porcelain", "--untracked-files=normal") != ""


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git") and not _is_behind_a_link(folder)  # noqa: PTH110


def _is_behind_a_link(folder: Path) -> bool:
    """Whether a link leads there. It is then no part of the worktree, and could be anyone's."""
    return Path(os.path.realpath(folder)) != folder


def _git_in(worktree: Worktree, folder: Path) -> Git:
    return git_of(worktree.project).within(folder, GIT_DIR=str(folder / ".git"))
