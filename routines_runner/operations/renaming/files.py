"""Move a routine's file, and put its new name in the files that name it."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.line_ends import encoded_like, plain_text
from routines_runner.definition.rewriting import with_name_changed
from routines_runner.definition.sources import SIZE_LIMIT, Folder, folded, is_routine, name_of
from routines_runner.errors import UsageError
from routines_runner.system.files import write_atomically

NAMING_KEYS = ("after", "extends")  # whose values name other routines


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
    if "/" in current and move.source.name.lower() == "skill.md":  # its folder is its name
        move = Move(move.source.parent, move.target.with_suffix(""))
        inside = (p for p in folder.paths() if p.startswith(current.rpartition("/")[0] + "/"))
        if any(p != current and p.lower().endswith(".md") and is_routine(p) for p in inside):
            raise _by_hand(move, "holds other routines too")
    if move.source.is_symlink() and move.source.parent != move.target.parent:
        raise _by_hand(move, "is a link, which may not work from another folder")
    if os.path.lexists(move.target) and folded(str(move.source)) != folded(str(move.target)):
        raise UsageError(f"{move.target} exists already; move it, or choose another name")
    return move


def _by_hand(move: Move, cause: str) -> UsageError:
    return UsageError(f"{move.source} {cause}; move the file by hand, then run this again")


def rewrite_mentions(folder: Folder, old: str, new: str, keys: Collection[str]) -> list[str]:
    """Return the files that were changed. Each keeps every other byte."""
    changed = []
    for path in (path for paths in folder.files.values() for path in paths):
        if name_of(path) == new:
            continue
        try:
            before = folder.read(path)
        except OSError:  # `check` reports it
            continue
        text = plain_text(before.decode(errors="surrogateescape"))
        rewritten = with_name_changed(text, keys, old, new)
        if rewritten == text:
            continue
        file = Path(os.path.realpath(folder.folder / path))
        if _is_ours_to_change(folder, file):
            after = encoded_like(before, rewritten, errors="surrogateescape")
            write_atomically(file, after, mode=file.stat().st_mode & 0o777, durable=True)
            changed.append(folder.shown(path))
    return changed


def _is_ours_to_change(folder: Folder, file: Path) -> bool:
    """Say whether to rewrite a file. One outside the folder may serve other projects too."""
    is_inside = file.is_relative_to(folder.folder.resolve())
    return is_inside and file.is_file() and file.stat().st_size <= SIZE_LIMIT
