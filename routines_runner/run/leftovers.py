"""Tell what `setup` and the tests leave in a worktree from the run's own work."""

import re
from contextlib import suppress

from routines_runner.models.work import Work
from routines_runner.repo import diffs
from routines_runner.repo.diffs import ABSENT, Entry
from routines_runner.repo.snapshot import Snapshot
from routines_runner.repo.worktree import Worktree
from routines_runner.system.files import start_of

# Only a test runner or a compiler writes these, whoever starts it.
_BY_PRODUCT = re.compile(
    r"(^|/)(\.coverage(\..+\.\d+\.\w+)?|__pycache__/.*\.pyc|\.nyc_output/.*|\.eslintcache"
    r"|[^/]*\.(tsbuildinfo|profraw))$"
)
# With another name, it may be the agent's own file, which a formatter in `verify` has rewritten.
_REPORT = re.compile(
    r"\.(log|out|lcov|tap)$|(^|/)(coverage|htmlcov)/.*\.(html|css|info|json|xml)$|lcov-report/"
    r"|(cov|junit|report|results)[^/]*\.(xml|json|html|txt|info)$"
)


def trees_of_setup(worktree: Worktree, before: str, after: str) -> tuple[str, str]:
    """Return the tree after `setup`, less and with all that it has changed and not staged."""
    changes = diffs.changes(worktree.refs, before, after)
    if not changes:
        return after, after
    index = worktree.staged(after)
    unstaged = index.added | index.removed | index.changed
    earlier = {path: old for path, (old, _) in changes.items() if path in unstaged}
    return diffs.tree_with(worktree.refs, after, earlier), after


def of_setup(worktree: Worktree, work: Work, files: Snapshot) -> dict[str, Entry]:
    """Return the earlier entries of the files that are still as `setup` left them."""
    if work.left_by_setup is None:
        return {}
    less, with_them = work.left_by_setup
    if less == with_them:
        return {}
    changed_since = diffs.changes(worktree.refs, with_them, files.tree)
    left = diffs.changes(worktree.refs, less, with_them)
    return {path: old for path, (old, _) in left.items() if path not in changed_since}


def of_tests(work: Work, files: Snapshot) -> dict[str, Entry]:
    """Return empty entries for the new files that are by-products, or that `verify` wrote again."""
    rewritten = set(work.left_by_verify)
    return {
        path: old
        for path, (old, _) in files.changes.items()
        if old.mode == ABSENT and (path in rewritten or _BY_PRODUCT.search(path))
    }


class Reports:
    """Watches the new files that look like a report or a build, to see which `verify` writes."""

    def __init__(self, worktree: Worktree, files: Snapshot) -> None:
        self._folder = worktree.folder
        self._written_at = {
            path: self._time_of(path)
            for path, (old, _) in files.changes.items()
            if old.mode == ABSENT and _may_be_one(worktree, path)
        }

    def rewritten(self) -> tuple[str, ...]:
        earlier = self._written_at
        return tuple(path for path in earlier if self._time_of(path) not in (earlier[path], None))

    def _time_of(self, path: str) -> int | None:
        with suppress(OSError):
            return (self._folder / path).lstat().st_mtime_ns
        return None


def _may_be_one(worktree: Worktree, path: str) -> bool:
    return bool(_REPORT.search(path)) or b"\0" in start_of(worktree.folder / path)
