"""Keep unreviewed agent settings from taking effect in a worktree."""

from collections.abc import Iterable

from routines_runner.repo import diffs
from routines_runner.repo.diffs import ABSENT, GITLINK
from routines_runner.repo.worktree import Worktree
from routines_runner.system.files import remove_tree

# At any depth, since an engine reads those of its own directory and of the ones above it.
_SETTINGS = {
    *(".claude", ".mcp.json", ".agents", ".codex", ".gemini"),
    *("opencode.json", "opencode.jsonc", ".opencode", ".env"),
}


def mask_settings(
    worktree: Worktree, reviewed: str, commit: str, also: Iterable[str]
) -> dict[str, tuple[str, str]]:
    """Put back the reviewed copies of the settings. Return the modes and ids that `commit` has."""
    git, named = worktree.git, set(also)
    changes = diffs.changes(git, reviewed, commit)
    masked = {p: entries for p, entries in changes.items() if p in named or _is_setting(p)}
    if not masked:
        return {}
    for path, (_, new) in masked.items():
        if new.mode == GITLINK:
            remove_tree(worktree.folder / path)
        elif new.mode != ABSENT:
            (worktree.folder / path).unlink()
    restored = "\0".join(path for path, (old, _) in masked.items() if old.mode != ABSENT)
    worktree.private_index(worktree.folder, reviewed)(
        "checkout-index", "-f", "-z", "--stdin", stdin=restored
    )
    # So that the agent's own `git status` and `git commit -a` pass over them.
    tracked = "\0".join(path for path, (_, new) in masked.items() if new.mode != ABSENT)
    git("update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked)
    return {path: (new.mode, new.id) for path, (_, new) in masked.items()}


def _is_setting(path: str) -> bool:
    """No engine reads the routine files, and a routine that mends them must see its proposal."""
    path = path.lower()  # as a file system that ignores case would find it
    return not _SETTINGS.isdisjoint(path.split("/")) and ".claude/routines/" not in path
