"""Move a routine's file, and put its new name in the files that name it."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from routines_runner.definition.document import parse_document
from routines_runner.definition.keys import canonical_key
from routines_runner.definition.sources import SIZE_LIMIT, Folder, folded, is_routine, name_of
from routines_runner.errors import UsageError
from routines_runner.system.files import write_atomically

_NO_NAME = r"\s#.*|\bon:\s*\S+"  # a comment, or the ending that `after` waits for
_BEFORE_A_NAME = r"""(?:[:,\[]|^\s*-|^)\s*["']?"""
_AFTER_A_NAME = r"""["']?(?:\s*[,\]}]|\s+#|\s*$)"""


class Move(Struct, frozen=True):
    source: Path
    target: Path

    def apply(self) -> None:
        self.target.parent.mkdir(parents=True, exist_ok=True)
        self.source.rename(self.target)


def plan_move(folder: Folder, old: str, path: str) -> Move | None:
    """`path` is the new one within the folder. None if the file is there already."""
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
        file = Path(os.path.realpath(folder.folder / path))
        if name_of(path) == new or not _is_ours_to_change(folder, file):
            continue
        text = file.read_bytes().decode(errors="surrogateescape")
        if (rewritten := _with_new_name(text, old, new, keys)) != text:
            data, mode = rewritten.encode(errors="surrogateescape"), file.stat().st_mode & 0o777
            write_atomically(file, data, mode=mode, durable=True)
            changed.append(folder.shown(path))
    return changed


def _is_ours_to_change(folder: Folder, file: Path) -> bool:
    """What a link leads to elsewhere may serve other projects too."""
    is_inside = file.is_relative_to(folder.folder.resolve())
    is_usable = file.is_file() and os.access(file, os.R_OK) and file.stat().st_size <= SIZE_LIMIT
    return is_inside and is_usable


def _with_new_name(text: str, old: str, new: str, keys: Collection[str]) -> str:
    """`extends` may give the name as a path, such as ./team/review.md."""
    name = r"(?:\./)?" + re.escape(old).replace(r"\-", "[-/]") + r"(?:\.md)?"
    if not re.search(name, text, re.IGNORECASE):
        return text
    mention = re.compile(f"{_NO_NAME}|({_BEFORE_A_NAME}){name}(?={_AFTER_A_NAME})", re.IGNORECASE)
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    entries = parse_document(text.removeprefix("\ufeff"), "").entries
    starts = {entry.place.line - 1: canonical_key(entry.key) for entry in entries}
    key = None
    for number, line in enumerate(lines):
        if key and line.startswith("---"):
            break
        key = starts.get(number, key)
        if key in keys and not line.startswith("#"):
            lines[number] = mention.sub(lambda m: m[0] if m[1] is None else m[1] + new, line)
    return "".join(lines)
