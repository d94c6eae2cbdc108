"""Read git's patch: at once into files, and into lines only as far as they are wanted.

`unidiff` cannot take its place: it fails on a path such as `a b/c`, and parses every line.
"""

import ast
import re
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from routines_runner.repo.diffs import GITLINK, SYMLINK
from routines_runner.system.text import hashed

_EXECUTABLE = "100755"
_SPECIAL_MODES = {_EXECUTABLE: "executable", SYMLINK: "symbolic link", GITLINK: "submodule"}
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class LineKind(StrEnum):
    SAME = "same"
    ADDED = "added"
    REMOVED = "removed"
    HUNK = "hunk"
    REMARK = "remark"  # that the file ends without a newline


class FileChange(StrEnum):
    CHANGED = "changed"
    NEW = "new"
    DELETED = "deleted"
    RENAMED = "renamed"


class PatchLine(Struct, frozen=True):
    kind: LineKind
    text: str  # without its sign
    old: int | None = None
    new: int | None = None


class FilePatch(Struct, frozen=True):
    header: str
    body: str  # each of its lines comes after a newline

    @property
    def key(self) -> str:
        """An id for this very change to this file. The header has the ids of both versions."""
        return hashed(self.header)[:12]

    @property
    def path(self) -> str:
        if renamed := self._field("rename to"):
            return _unquoted(renamed)
        both = self.header.partition("\n")[0]  # "a/PATH b/PATH"
        return _unquoted(both[: len(both) // 2]).removeprefix("a/")

    @property
    def old_path(self) -> str | None:
        """The path from which it was renamed."""
        renamed = self._field("rename from")
        return _unquoted(renamed) if renamed else None

    @property
    def change(self) -> FileChange:
        if self._field("new file mode"):
            return FileChange.NEW
        if self._field("deleted file mode"):
            return FileChange.DELETED
        return FileChange.RENAMED if self.old_path else FileChange.CHANGED

    @property
    def is_binary(self) -> bool:
        return self._field("Binary files") is not None

    @property
    def blobs(self) -> tuple[str, str] | None:
        """The ids of its contents before and after."""
        ids = re.match(r"(\w+)\.\.(\w+)", self._field("index") or "")
        return (ids[1], ids[2]) if ids else None

    @property
    def added(self) -> int:
        return self.body.count("\n+")

    @property
    def removed(self) -> int:
        return self.body.count("\n-")

    @property
    def length(self) -> int:
        return self.body.count("\n")

    @property
    def has_mixed_line_ends(self) -> bool:
        lines = self.added + self.removed + self.body.count("\n ")
        return 0 < len(re.findall(r"(?m)^[-+ ].*\r$", self.body)) < lines

    def remarks(self) -> list[str]:
        """Say what its lines do not show."""
        remarks = []
        if self.is_binary:
            remarks.append("binary")
        if special := _SPECIAL_MODES.get(self._mode()):
            remarks.append(f"now {special}" if self._field("old mode") else special)
        elif self._field("old mode") == _EXECUTABLE:
            remarks.append("no longer executable")
        if self._changes_only_line_ends():
            remarks.append("only its line ends change")
        return remarks

    def lines(self) -> Iterator[PatchLine]:
        old = 0
        new = 0
        for found in re.finditer(r"\n(.)(.*)", self.body):
            sign, text = found.groups()
            if hunk := _HUNK.match(sign + text):
                old = int(hunk[1])
                new = int(hunk[2])
                yield PatchLine(LineKind.HUNK, sign + text)
            elif sign == "\\":
                yield PatchLine(LineKind.REMARK, text.strip())
            elif sign == "+":
                yield PatchLine(LineKind.ADDED, text, new=new)
                new += 1
            elif sign == "-":
                yield PatchLine(LineKind.REMOVED, text, old=old)
                old += 1
            else:
                yield PatchLine(LineKind.SAME, text, old, new)
                old += 1
                new += 1

    def _field(self, name: str) -> str | None:
        found = re.search(rf"\n{name} (.*)", self.header)
        return found[1] if found else None

    def _mode(self) -> str:
        """Return its mode if that is new, or if the file is no ordinary one."""
        if mode := self._field("(?:new|new file|deleted file) mode"):
            return mode
        unchanged = (self._field("index") or "").partition(" ")[2]
        return "" if unchanged == _EXECUTABLE else unchanged

    def _changes_only_line_ends(self) -> bool:
        if "\r" not in self.body:
            return False
        removed = re.findall(r"\n-(.*)", self.body)
        added = re.findall(r"\n\+(.*)", self.body)
        return added != removed and _without_line_ends(added) == _without_line_ends(removed)


def files_of(patch: str) -> list[FilePatch]:
    files = []
    for piece in f"\n{patch}".removesuffix("\n").split("\ndiff --git ")[1:]:
        header, marker, rest = piece.partition("\n@@")
        files.append(FilePatch(header, marker + rest))
    return files


def _unquoted(path: str) -> str:
    """Undo the quoting of an odd name. git's escapes are those of C, which Python reads too."""
    return str(ast.literal_eval(path)) if path.startswith('"') else path


def _without_line_ends(lines: list[str]) -> list[str]:
    return [line.removesuffix("\r") for line in lines]
