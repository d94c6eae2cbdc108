"""Compare a proposal with its base, and merge it without touching a file."""

import os
from pathlib import Path

from routines_runner.models.project import Project
from routines_runner.repo import branches
from routines_runner.repo.git import RUNNER_IDENTITY, Git, GitError, git_of

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-apply": "`git am`",
}


class ConflictError(GitError):
    pass


def merged_tree(git: Git, ours: str, theirs: str, since: str | None = None) -> str:
    """With `since`, what each side has changed from that commit, whatever their histories."""
    if since:  # `merge-tree --merge-base` needs git 2.40
        ours, theirs = (git.commit(git.tree(side), [since], "side") for side in (ours, theirs))
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    done = git.run("merge-tree", *options, ours, theirs)
    tree, *files = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    if done.returncode == 0:
        return tree
    if done.returncode == 1 and tree:
        raise ConflictError(f"they conflict in {some_of(files)}")
    complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    too_old = "; proposals need git 2.38 or newer" if "--write-tree" in complaint else ""
    raise GitError(f"git could not merge ({complaint}){too_old}")


def merge(git: Git, ours: str, theirs: str, message: str, since: str | None = None) -> str:
    return git.commit(merged_tree(git, ours, theirs, since), [ours, theirs], message)


def is_merged(git: Git, tip: str, base: str) -> bool:
    """Whether `base` has the changes of `tip`, be they merged, rebased or squashed."""
    fork = git.ask("merge-base", base, tip)
    if fork in (None, tip):
        return fork is not None
    assert fork
    try:
        if merged_tree(git, base, tip) == git.tree(base):
            return True
    except ConflictError:
        pass
    # The base may have changed those lines again since, so look for the same patches in it.
    squashed = git.commit(git.tree(tip), [fork], "squashed")
    return any("+" not in git("cherry", base, commit) for commit in (squashed, tip))


def diff(git: Git, base: str, tip: str, *options: str) -> str:
    """What `tip` has changed since it left `base`."""
    text = git("diff", "--no-ext-diff", "--no-textconv", *options, f"{base}...{tip}", "--")
    return os.fsencode(text).decode(errors="replace")


def merge_commit(
    project: Project, into: str, tip: str, message: str, *, squash_from: str | None = None
) -> str:
    """A commit that follows `into` and has the changes of `tip`, made in the user's name.

    With `squash_from`, the commits of `tip` which that base lacks become one.
    """
    git = Git(project.root, {})
    if not git.ask("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"):
        git = Git(project.root, RUNNER_IDENTITY)
    if squash_from:
        fork = git("merge-base", squash_from, tip)
        if git.is_ancestor(fork, into):
            return git.commit(merged_tree(git, into, tip), [into], message)
        # `into` is behind its remote, whose commits are no part of the squash.
        tip = git.commit(git.tree(tip), [fork], message)
    return tip if git.is_ancestor(into, tip) else merge(git, into, tip, message)


def advance(project: Project, branch: str, *, old: str, new: str) -> None:
    """Fast-forward a branch and, if it is checked out, its files. Changes nothing if it cannot."""
    folder = branches.checkout_of(project, branch)
    if folder is None:
        branches.move(project, branch, old=old, new=new)
        return
    git = Git(folder)
    state = Path(git("rev-parse", "--absolute-git-dir"))
    for marker, operation in _UNFINISHED.items():
        if (state / marker).exists():
            raise GitError(f"a {operation} is in progress in {folder}; finish or abort it first")
    status = git.names("status", "--porcelain", "--no-renames", "--untracked-files=all")
    if both := {entry[3:] for entry in status} & set(git_of(project).changed_files(old, new)):
        raise GitError(f"you have local edits in {some_of(sorted(both))}; commit or stash them")
    safely = ("--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash")
    git("merge", "--ff-only", "-q", *safely, new)


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(names[:5]) + more
