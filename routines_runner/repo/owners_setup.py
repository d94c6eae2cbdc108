"""Give a run outside the sandbox copies of the owner's remotes, git config and hooks."""

import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from routines_runner.repo import private_git
from routines_runner.repo.config import IN_FILES, OF_THE_REPOSITORY
from routines_runner.repo.git import GitError, git_dir
from routines_runner.repo.worktree import Worktree
from routines_runner.system.environment import matches_any
from routines_runner.system.paths import expanded

# These describe the owner's git directory and checkout. Includes have been read already.
_NOT_COPIED = """
    core.bare core.worktree core.repositoryformatversion core.sparsecheckout* index.sparse
    extensions.objectformat extensions.refstorage extensions.worktreeconfig include.* includeif.*
"""
_HOOKS = "core.hookspath"


def lend(worktree: Worktree) -> None:
    """Make the worktree's private git directory, in which git behaves as in the checkout."""
    local = worktree.config.settings(OF_THE_REPOSITORY)
    settings = [(key, value) for key, value in local if not matches_any(key, _NOT_COPIED.split())]
    shared_hooks = _shared_hooks(worktree)
    if shared_hooks:
        settings.append((_HOOKS, str(worktree.private / "hooks")))
    private_git.lend(worktree, ["refs"], settings)
    _copy_hooks(worktree, shared_hooks)
    _copy_reflogs(worktree)


def pass_on_remote_news(worktree: Worktree, moved: Mapping[str, str]) -> None:
    """Tell the repository where the run's fetches and pushes found the remotes' branches.

    Otherwise commits that it fetched would pass for its own, and its pushes for a teammate's.
    """
    if not worktree.private.is_dir():
        return
    _share_promised_objects(worktree)
    lent = private_git.lent_refs(worktree)
    for ref, commit in moved.items():
        if not ref.startswith(private_git.REMOTES):
            continue
        how = private_git.came_from_a_remote(worktree, ref, commit)
        if how and _is_the_owners_remote(worktree, ref):
            with suppress(GitError):  # the repository has had later news
                private_git.fetch(worktree, [commit])
                worktree.refs("update-ref", "-m", how, ref, commit, lent.get(ref, ""))


def _share_promised_objects(worktree: Worktree) -> None:
    """Link the run's objects into the repository, if it has fetched into a partial clone.

    git cannot send commits whose files it has only been promised.
    """
    source = worktree.private / "objects"
    target = git_dir(worktree.project) / "objects"
    if not (any(source.glob("pack/*.promisor")) and any(target.glob("pack/*.promisor"))):
        return
    # git takes a pack for complete once its index is there.
    packs = sorted(source.glob("pack/pack-*"), key=lambda file: file.suffix == ".idx")
    for file in [*packs, *source.glob("??/*")]:
        link = target / file.relative_to(source)
        link.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            link.hardlink_to(file)


def _is_the_owners_remote(worktree: Worktree, ref: str) -> bool:
    key = f"remote.{ref.split('/')[2]}.url"
    url = worktree.config.get(key)
    return url is not None and url == private_git.inside(worktree).ask("config", key)


def _shared_hooks(worktree: Worktree) -> Path | None:
    """Return the folder that `core.hooksPath` names, unless each worktree has its own."""
    folder = expanded(worktree.config.get(_HOOKS, IN_FILES) or "")
    return folder if folder.is_absolute() else None


def _copy_hooks(worktree: Worktree, shared: Path | None) -> None:
    """Copy the hooks. One that lives elsewhere may need the files beside it, so it runs there."""
    source = shared or git_dir(worktree.project) / "hooks"
    target = worktree.private / "hooks"
    target.mkdir()
    for hook in source.glob("*"):
        copy = target / hook.name
        if hook.is_dir():
            shutil.copytree(hook, copy, ignore_dangling_symlinks=True)
        elif hook.is_file() and (shared or hook.is_symlink()):
            copy.write_text(f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n', encoding="utf-8")
            shutil.copymode(hook, copy)
        elif hook.is_file() and hook.suffix != ".sample":
            shutil.copy(hook, copy)


def _copy_reflogs(worktree: Worktree) -> None:
    """Let `main@{yesterday}` name an earlier commit."""
    with suppress(OSError):  # there are none, or the owner has just deleted a branch
        reflogs = "logs/refs/heads"
        shutil.copytree(git_dir(worktree.project) / reflogs, worktree.private / reflogs)
