"""Decide which of the files that an ignore pattern matches are part of a run's work.

`git add --all` passes over such a file unless the index has it already.
"""

import filecmp
import os
import tempfile
from collections.abc import Collection
from difflib import SequenceMatcher
from pathlib import Path

from routines_runner.repo.git import Git
from routines_runner.repo.worktree import Staged

_HALF = 0.5


def follow_the_run(git: Git, staged: Staged) -> None:
    """Make the index of `git` track the ignored files that the run has kept, added or moved."""
    ignored = set(git.names("ls-files", "--cached", "--ignored", "--exclude-standard"))
    added = staged.added | staged.unmerged
    present = {path for path in ignored | added if _is_a_file(git.folder / path)}
    moved = _moved_by_hand(git, sorted(ignored - present))
    remove(git, ignored & present & staged.removed)
    _add(git, (added & present) | moved)


def remove(git: Git, files: Collection[str]) -> None:
    """Stop tracking those files, and leave them on disk."""
    if files:
        git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(files))


def _add(git: Git, files: Collection[str]) -> None:
    if files:
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin="\0".join(files))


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
