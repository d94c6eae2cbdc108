"""Keep unreviewed agent settings from taking effect in a worktree."""

import posixpath
from collections.abc import Iterable, Iterator

from routines_runner.repo import diffs
from routines_runner.repo.diffs import ABSENT, GITLINK, SYMLINK
from routines_runner.repo.git import Git
from routines_runner.repo.worktree import Worktree
from routines_runner.system.files import remove_tree

# At any depth, since an engine reads those of its own directory and of the ones above it.
AGENT_SETTINGS = {
    *(".claude", ".mcp.json", ".agents", ".codex", ".gemini"),
    *("opencode.json", "opencode.jsonc", ".opencode", ".env"),
}


def mask_settings(
    worktree: Worktree, reviewed: str, commit: str, also: Iterable[str]
) -> dict[str, tuple[str, str]]:
    """Put back the reviewed copies of the settings. Return the modes and ids that `commit` has."""
    git = worktree.git
    named = tuple(f"{path}/" for path in (*also, *_link_targets(git, reviewed)))
    changes = diffs.changes(git, reviewed, commit).items()
    masked = {
        path: entries
        for path, entries in changes
        if is_setting(path) or f"{path}/".startswith(named)
    }
    if not masked:
        return {}
    for path, (_, new) in masked.items():
        if new.mode == GITLINK:
            remove_tree(worktree.folder / path)
        elif new.mode != ABSENT:
            (worktree.folder / path).unlink()
    restored = "\0".join(path for path, (old, _) in masked.items() if old.mode != ABSENT)
    as_reviewed = worktree.private_index(worktree.folder, reviewed)
    as_reviewed("checkout-index", "-f", "-z", "--stdin", stdin=restored)
    # So that the agent's own `git status` and `git commit -a` pass over them.
    tracked = "\0".join(path for path, (_, new) in masked.items() if new.mode != ABSENT)
    git("update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked)
    return {path: (new.mode, new.id) for path, (_, new) in masked.items()}


def _link_targets(git: Git, commit: str) -> Iterator[str]:
    """Give the files and folders that settings link to."""
    for entry in git.names("ls-tree", "-r", commit):
        about, _, path = entry.partition("\t")
        if about.startswith(SYMLINK) and is_setting(path):
            target = git("cat-file", "blob", about.split()[2])
            yield posixpath.normpath(posixpath.join(posixpath.dirname(path), target))


def is_setting(path: str) -> bool:
    path = path.lower()  # as a file system that ignores case would find it
    # No engine reads the routine files, and a routine that mends them must see its proposal.
    if ".claude/routines/" in path:
        return False
    return not AGENT_SETTINGS.isdisjoint(path.split("/"))
