"""Compare many pairs of commits in one call of git."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from routines_runner.repo.diffs import ABSENT, Entry
from routines_runner.repo.git import Git
from routines_runner.system.text import counted

Span = tuple[str, str]  # the ids of an older and of a newer commit

_EACH = ("diff-tree", "--stdin", "-r", "--find-renames", "--ignore-submodules=none")
_BLOBS = re.compile(r"index (\w+)\.\.(\w+)")


class FileChange(Struct, frozen=True):
    path: str
    old_path: str  # the same, unless it was renamed
    old: Entry
    new: Entry
    added: int = 0  # lines
    removed: int = 0
    is_binary: bool = False

    @property
    def is_new(self) -> bool:
        return self.old.mode == ABSENT

    @property
    def is_deleted(self) -> bool:
        return self.new.mode == ABSENT


class Hunk(Struct, frozen=True):
    """Adjacent lines that have changed."""

    removed: list[str]
    added: list[str]


def files_of(git: Git, spans: Sequence[Span]) -> list[list[FileChange]]:
    """Return the changed files of each span."""
    if not spans:
        return []
    listed = git.without_index()(
        *_EACH, "--always", "-z", "--raw", "--numstat", stdin=_as_input(spans)
    )
    fields = iter(listed.split("\0")[:-1])
    # For each span git gives its commit, then every file's entries, then every file's counts.
    found: list[tuple[list[tuple[str, str, Entry, Entry]], list[tuple[int, int, bool]]]] = []
    for field in fields:
        if field.startswith(":"):
            found[-1][0].append(_read_entries(field, fields))
        elif "\t" in field:
            found[-1][1].append(_read_counts(field, fields))
        else:
            found.append(([], []))
    return [
        [FileChange(*entry, *count) for entry, count in zip(entries, counts, strict=True)]
        for entries, counts in found
    ]


def names_of(git: Git, spans: Sequence[Span]) -> list[set[str]]:
    """Return the paths that differ in each span. No file is read for that."""
    if not spans:
        return []
    listed = git.without_index()(*_EACH, "--always", "-z", "--no-renames", stdin=_as_input(spans))
    fields = iter(listed.split("\0")[:-1])
    found: list[set[str]] = []
    for field in fields:
        if field.startswith(":"):
            found[-1].add(next(fields))
        else:
            found.append(set())
    return found


def hunks_of(
    git: Git, spans: Sequence[Span], files: Collection[FileChange]
) -> dict[FileChange, list[Hunk]]:
    """Return the changed lines of some of the spans' files."""
    if not files:
        return {}
    paths = {f":(literal){path}" for file in files for path in (file.path, file.old_path)}
    form = ("--patch", "--unified=0", "--full-index", "--no-commit-id")
    patch = git.without_index()(*_EACH, *form, "--", *sorted(paths), stdin=_as_input(spans))
    by_blobs = dict(_read_patch(patch))
    return {file: by_blobs.get((file.old.id, file.new.id), []) for file in files}


def diffstat(files: Sequence[FileChange]) -> str:
    """Return git's own words, such as "1 file changed, 2 insertions(+)"."""
    if not files:
        return ""
    added = sum(file.added for file in files)
    removed = sum(file.removed for file in files)
    parts = [f"{counted(len(files), 'file')} changed"]
    if added or not removed:
        parts.append(f"{counted(added, 'insertion')}(+)")
    if removed or not added:
        parts.append(f"{counted(removed, 'deletion')}(-)")
    return ", ".join(part.replace(",", "") for part in parts)


def _as_input(spans: Sequence[Span]) -> str:
    return "".join(f"{newer} {older}\n" for older, newer in spans)


def _read_entries(field: str, rest: Iterator[str]) -> tuple[str, str, Entry, Entry]:
    old_mode, new_mode, old_id, new_id, status = field.removeprefix(":").split()
    old_path = next(rest)
    path = next(rest) if status.startswith("R") else old_path
    return path, old_path, Entry(old_mode, old_id), Entry(new_mode, new_id)


def _read_counts(field: str, rest: Iterator[str]) -> tuple[int, int, bool]:
    added, removed, path = field.split("\t", 2)
    if not path:  # a renamed file's two names follow
        next(rest)
        next(rest)
    if added == "-":
        return 0, 0, True
    return int(added), int(removed), False


def _read_patch(patch: str) -> Iterator[tuple[tuple[str, str], list[Hunk]]]:
    """Yield the ids of each file's two versions, with its hunks."""
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, *bodies = section.split("\n@@ ")
        if blobs := _BLOBS.search(header.partition("\n")[2]):
            yield (blobs[1], blobs[2]), [_read_hunk(body) for body in bodies]


def _read_hunk(body: str) -> Hunk:
    lines = body.split("\n")[1:]
    return Hunk(
        removed=[line[1:] for line in lines if line.startswith("-")],
        added=[line[1:] for line in lines if line.startswith("+")],
    )
