"""Decide which of the files that an ignore pattern matches are part of a run's work.

`git add --all` passes over such a file unless the index has it already.
"""

import filecmp
import os
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

from routines_runner.repo.git import Git
from routines_runner.repo.worktree import Worktree

_TRACKED_AND_IGNORED = ("--cached", "--ignored", "--exclude-standard")
_HALF = 0.5


def follow_the_run(worktree: Worktree, git: Git) -> None:
    """Make the index of `git` track the ignored files that the run has kept, added or moved."""
    before = set(git.names("ls-files", *_TRACKED_AND_IGNORED))
    staged = _staged(worktree)
    if staged is None:
        staged = before
    known = before | staged
    present = {path for path in known if _is_a_file(worktree.folder / path)}
    moved = _moved_by_hand(git, sorted(before - present))
    if dropped := (before - staged) & present:
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(dropped))
    if added := ((staged - before) & present) | moved:
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin="\0".join(added))


def _staged(worktree: Worktree) -> set[str] | None:
    """Return the ignored files in the run's own index, or None if it has wrecked that."""
    if not worktree.runs_index.is_file():
        return None
    listed = worktree.git_with_runs_index.ask("ls-files", "-z", *_TRACKED_AND_IGNORED)
    return None if listed is None else set(listed.split("\0")[:-1])


def _moved_by_hand(git: Git, gone: list[str]) -> set[str]:
    """Return the ignored files that took the place of those tracked ones, as by a plain `mv`."""
    if not gone:
        return set()
    others = git.names("ls-files", "--others", "--ignored", "--exclude-standard")
    candidates = [path for path in others if not path.endswith("/")]
    moved: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        earlier = git.within(git.folder, GIT_LFS_SKIP_SMUDGE="1")
        earlier.ask("checkout-index", f"--prefix={folder}/", "--", *gone)
        for path in gone:
            if copy := _copy_of(Path(folder, path), git.folder, candidates):
                moved.add(copy)
                candidates.remove(copy)
    return moved


def _copy_of(original: Path, top: Path, candidates: list[str]) -> str | None:
    """Return the file with the same content, or else one of the same name that is much alike."""
    if original.is_symlink() or not original.is_file():
        return None
    files = [path for path in candidates if not (top / path).is_symlink()]
    namesakes = [path for path in files if path.rpartition("/")[2] == original.name]
    is_empty = original.stat().st_size == 0  # as a great many files are
    for path in namesakes if is_empty else [*namesakes, *files]:
        if filecmp.cmp(original, top / path, shallow=False):
            return path
    return next((path for path in namesakes if _are_much_alike(original, top / path)), None)


def _are_much_alike(one: Path, other: Path) -> bool:
    """Whether they share half of their lines, as git asks of a renamed file."""
    lines = SequenceMatcher(None, one.read_bytes().splitlines(), other.read_bytes().splitlines())
    return lines.quick_ratio() >= _HALF


def _is_a_file(path: Path) -> bool:
    """Whether git sees a file there. It takes a link for one, and sees nothing behind a link."""
    is_behind_a_link = Path(os.path.realpath(path.parent)) != path.parent
    return not is_behind_a_link and (os.path.islink(path) or os.path.isfile(path))  # noqa: PTH113, PTH114
