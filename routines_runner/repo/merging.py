"""Compare a proposal with its base, and merge it without touching a file."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice, takewhile
from pathlib import Path

from msgspec import Struct

from routines_runner.models.project import Project
from routines_runner.repo import branches
from routines_runner.repo.commits import Commit, copy_commit, read_commits
from routines_runner.repo.git import Git, GitError, git_dir, git_of
from routines_runner.system.text import some_of

# A rebase copies every commit, and each run's ref keeps its copies. So a long branch is merged.
_LONGEST_REBASE = 10
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-apply": "`git am`",
}


class ConflictError(GitError):
    def __init__(self, files: list[str]) -> None:
        super().__init__(f"they conflict in {some_of(files)}")
        self.files = files


@contextmanager
def leaving_no_objects(project: Project) -> Iterator[Git]:
    """Give git for trying merges out. What it writes goes with the block, so is never synced."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "info").mkdir()
        Path(folder, "info/alternates").write_bytes(os.fsencode(git_dir(project) / "objects"))
        git = git_of(project).with_setting("core.fsync=none")
        yield git.within(git.folder, GIT_OBJECT_DIRECTORY=folder)


class MergedFiles(Struct, frozen=True):
    """What git makes of a merge. A file in conflict has markers, if it can have any."""

    tree: str
    is_clean: bool
    files: list[str]  # those in conflict
    notes: list[tuple[list[str], str]]  # git's words about each conflict, after the paths in them


def merge_files(git: Git, ours: str, theirs: str, since: str | None = None) -> MergedFiles:
    """Merge two commits as far as they go together.

    With `since`, it merges what each side has changed from that commit, whatever their histories.
    """
    if since:  # `merge-tree --merge-base` needs git 2.40
        ours = git.commit(git.tree(ours), [since], "side")
        theirs = git.commit(git.tree(theirs), [since], "side")
    command = ("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
    done = git.run(*command)
    if done.returncode == 1:  # one side may only have changed the line ends
        again = git.with_setting("merge.renormalize=true").run(*command)
        if again.returncode == 0:
            done = again
    fields = iter(os.fsdecode(done.stdout).split("\0"))
    tree = next(fields)
    if done.returncode not in (0, 1) or not tree:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        too_old = "; proposals need git 2.38 or newer" if "--write-tree" in complaint else ""
        raise GitError(f"git could not merge ({complaint}){too_old}")
    files = list(takewhile(bool, fields))
    notes = list(_notes(fields, {ours: "the newer side", theirs: "yours"}))
    return MergedFiles(tree, done.returncode == 0, files, notes)


def _notes(fields: Iterator[str], sides: dict[str, str]) -> Iterator[tuple[list[str], str]]:
    """Read the messages of `merge-tree -z`. Each has a count, so many paths, a type and a text."""
    for count in takewhile(str.isdecimal, fields):
        paths = list(islice(fields, int(count)))
        kind, text = islice(fields, 2)
        for commit, name in sides.items():
            text = re.sub(rf"(?<!~){commit}", name, text)  # after a `~` it is part of a file's name
        if kind.startswith("CONFLICT"):
            yield paths, text.strip()


def merged_tree(git: Git, ours: str, theirs: str, since: str | None = None) -> str:
    """Return the tree of that merge, or raise `ConflictError`."""
    merged = merge_files(git, ours, theirs, since)
    if not merged.is_clean:
        raise ConflictError(merged.files)
    return merged.tree


def merge(git: Git, ours: str, theirs: str, message: str, since: str | None = None) -> str:
    return git.commit(merged_tree(git, ours, theirs, since), [ours, theirs], message)


def is_merged(git: Git, tip: str, base: str) -> bool:
    """Whether `base` has the changes of `tip`, be they merged, rebased or squashed."""
    # For `A...B` git prints B, then A, and then each merge base after a `^`.
    said = git.ask("rev-parse", f"{base}^{{tree}}", f"{tip}^{{tree}}", f"{base}...{tip}") or ""
    forks = [line[1:] for line in said.split() if line.startswith("^")]
    if not forks:
        return False
    base_tree, tip_tree, *_ = said.split()
    if forks[0] == tip:
        return True
    if forks[0] == base:  # it has had no commit since
        return base_tree == tip_tree
    with suppress(ConflictError):
        if merged_tree(git, base, tip) == base_tree:
            return True
    # The base may have changed those lines again since, so look for the same patches in it.
    squashed = git.commit(tip_tree, [forks[0]], "squashed")
    return any("+" not in git("cherry", base, commit) for commit in (squashed, tip))


def carry(git: Git, tip: str, onto: str, forks: list[str], message: str) -> str:
    """Return a commit on top of `onto` with what `tip` added after `forks`. Raises on a conflict.

    What `forks` hold and `onto` lacks is left behind, in the files and in the history.
    """
    dropped = [fork for fork in forks if not git.is_ancestor(fork, onto)]
    if not dropped and git.is_ancestor(onto, tip):
        return tip
    own = read_commits(git, "--cherry-pick", "--right-only", f"{onto}...{tip}", "--not", *forks)
    # A rebase would lose what was resolved in a merge commit.
    has_merges = any(len(commit.parents) > 1 for commit in own)
    if dropped or not (has_merges or len(own) > _LONGEST_REBASE):
        with suppress(ConflictError):
            replayed = _replay(git, [commit for commit in own if len(commit.parents) == 1], onto)
            if not has_merges or git.tree(replayed) == _without(git, tip, onto, dropped):
                return replayed
    if dropped:
        return git.commit(_without(git, tip, onto, dropped), [onto], message)
    return merge(git, tip, onto, message)


def _replay(git: Git, commits: list[Commit], onto: str) -> str:
    for commit in commits:
        tree = merged_tree(git, onto, commit.id, since=commit.parents[0])
        if tree != git.tree(onto):
            onto = copy_commit(git, commit, tree, [onto])
    return onto


def _without(git: Git, tip: str, onto: str, dropped: list[str]) -> str:
    """Return the tree of what `tip` changed after the dropped commits, on top of `onto`."""
    for fork in dropped:
        tip = merged_tree(git, onto, tip, since=fork)
    return tip


def advance(project: Project, branch: str, *, old: str, new: str) -> None:
    """Fast-forward a branch and, if it is checked out, its files. Changes nothing if it cannot."""
    folder = checkout_to_advance(project, branch, old=old, new=new)
    if folder is None:
        branches.move(project, branch, old=old, new=new)
        return
    safely = ("--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash")
    git_of(project).within(folder)("merge", "--ff-only", "-q", *safely, new)


def checkout_to_advance(project: Project, branch: str, *, old: str, new: str) -> Path | None:
    """Return where the branch is checked out. Raise if a person's work there is in the way."""
    folder = branches.checkout_of(project, branch)
    if folder is None:
        return None
    git = git_of(project).within(folder)
    state = Path(git("rev-parse", "--absolute-git-dir"))
    for marker, operation in _UNFINISHED.items():
        if (state / marker).exists():
            raise GitError(f"a {operation} is in progress in {folder}; finish or abort it first")
    status = git.names("status", "--porcelain", "--no-renames", "--untracked-files=all")
    edited = {entry[3:] for entry in status}
    if both := edited.intersection(git_of(project).changed_files(old, new)):
        raise GitError(f"you have local edits in {some_of(sorted(both))}; commit or stash them")
    return folder
