"""Move a routine's file, and put its new name in the files that name it."""

import os
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.line_ends import encoded_like, plain_text
from routines_runner.definition.rewriting import with_name_changed
from routines_runner.definition.sources import SIZE_LIMIT, Folder, folded, is_routine, name_of
from routines_runner.errors import UsageError
from routines_runner.system.files import write_atomically

NAMING_KEYS = ("after", "actions", "extends")  # whose values name other routines


class Move(Struct, frozen=True):
    source: Path
    target: Path

    def apply(self) -> None:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        self.source.rename(self.target)


def plan_move(folder: Folder, old: str, path: str) -> Move | None:
    """Return the move to `path` within the folder, or None if the file is there already."""
    [current, *twins] = folder.routine_files(old)
    if twins:
        shown = f"{folder.shown(current)} and {folder.shown(twins[0])}"
        raise UsageError(f"{shown} have the same name; move one of them by hand")
    if name_of(current) == name_of(path):
        return None
    move = Move(folder.folder / current, folder.folder / path)
    if _is_named_by_its_folder(current):
        move = Move(move.source.parent, move.target.with_suffix(""))
        if _has_neighbours(folder, current):
            raise _by_hand(move, "holds other routines too")
    if move.source.is_symlink() and move.source.parent != move.target.parent:
        raise _by_hand(move, "is a link, which may not work from another folder")
    only_the_case_changes = folded(str(move.source)) == folded(str(move.target))
    if os.path.lexists(move.target) and not only_the_case_changes:
        raise UsageError(f"{move.target} exists already; move it, or choose another name")
    return move


def _is_named_by_its_folder(path: str) -> bool:
    return path.lower().endswith("/skill.md")


def _has_neighbours(folder: Folder, path: str) -> bool:
    """Whether another routine's file is in the same folder as this one, or below it."""
    parent = path.rpartition("/")[0]
    others = (other for other in folder.paths() if other.startswith(f"{parent}/") and other != path)
    return any(other.lower().endswith(".md") and is_routine(other) for other in others)


def _by_hand(move: Move, cause: str) -> UsageError:
    return UsageError(f"{move.source} {cause}; move the file by hand, then run this again")


def rewrite_mentions(folder: Folder, old: str, new: str, keys: Collection[str]) -> list[str]:
    """Put the new name under those keys in the other files, and return the ones that changed."""
    changed = []
    for path in chain.from_iterable(folder.files.values()):
        if name_of(path) != new and _rewrite(folder, path, old, new, keys):
            changed.append(folder.shown(path))
    return changed


def _rewrite(folder: Folder, path: str, old: str, new: str, keys: Collection[str]) -> bool:
    """Rewrite one file, which keeps every other byte. Return whether it changed."""
    try:
        before = folder.read(path)
    except OSError:  # `check` reports it
        return False
    text = plain_text(before.decode(errors="surrogateescape"))
    rewritten = with_name_changed(text, keys, old, new)
    if rewritten == text:
        return False
    file = Path(os.path.realpath(folder.folder / path))
    if not _is_ours_to_change(folder, file):
        return False
    after = encoded_like(before, rewritten, errors="surrogateescape")
    write_atomically(file, after, mode=file.stat().st_mode & 0o777, durable=True)
    return True


def _is_ours_to_change(folder: Folder, file: Path) -> bool:
    """Say whether to rewrite a file. One outside the folder may serve other projects too."""
    is_inside = file.is_relative_to(folder.folder.resolve())
    return is_inside and file.is_file() and file.stat().st_size <= SIZE_LIMIT
