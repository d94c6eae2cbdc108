"""A diff as a page shows it. The counts are of all of it, however little is shown."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.repo import contents
from routines_runner.repo.git import Git
from routines_runner.system.text import counted, hashed
from routines_runner.views.pages import colours
from routines_runner.views.pages.colours import Span, Syntax
from routines_runner.views.pages.patches import FileChange, FilePatch, LineKind, PatchLine, files_of

_LARGE_FILE = 500  # lines of its diff
_LINES_FETCHED = 1000
_LONGEST_LINE = 2000
_LONGEST_LEAD_IN = 150_000  # the bytes before a change that are read to colour it
_SIGNS = str.maketrans(" \t", "·→")
_GENERATED = re.compile(
    r"(\.lock|\.lockfile|-lock\.(json|yaml)|\.lock\.(json|hcl)|\.min\.(js|css)|\.(js|css)\.map"
    r"|\.pb\.go|_pb2\.py|(^|/)(go\.sum|npm-shrinkwrap\.json|Package\.resolved))$"
)
_CHANGES = (LineKind.ADDED, LineKind.REMOVED)


class Room(Struct, frozen=True):
    """How much of a diff comes with a page. The lines of other listed files are fetched later."""

    files: int
    lines: int
    files_with_lines: int


PAGE = Room(files=1000, lines=1000, files_with_lines=20)
CARD = Room(files=8, lines=40, files_with_lines=4)


class DiffLine(Struct, frozen=True):
    kind: LineKind
    spans: list[Span]
    old: int | None = None
    new: int | None = None
    end: str = ""  # signs for the white space that ends it, where that may be the change

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


class FileDiff(Struct, frozen=True):
    patch: FilePatch
    fold: str | None  # why it is folded
    lines: list[DiffLine]
    start: int = 0  # how many of its lines come before those

    @property
    def name(self) -> str:
        return _visible(self.patch.path)

    @property
    def old_name(self) -> str:
        return _visible(self.patch.old_path or "")

    @property
    def stop(self) -> int:
        return self.start + len(self.lines)

    @property
    def lines_left_out(self) -> int:
        return self.patch.length - self.stop


class Diff(Struct, frozen=True):
    files: list[FileDiff]
    files_left_out: int
    added: int
    removed: int

    @property
    def folders(self) -> list[tuple[str, list[FileDiff]]]:
        """The files in their order, with each stretch that shares a folder under its name."""
        stretches = groupby(self.files, lambda file: file.name.rpartition("/")[0])
        return [(folder, list(files)) for folder, files in stretches]

    @property
    def key(self) -> str:
        return hashed("".join(file.patch.key for file in self.files))[:12]


def read_diff(patch: str, room: Room, git: Git | None = None) -> Diff:
    """Return the diff with the lines of as many files as fit. `git` is its repository, if any."""
    patches = files_of(patch)
    listed = patches[: room.files]
    marked = contents.marked_as_generated(git, [each.path for each in listed]) if git else {}
    files = []
    lines_left = room.lines
    files_left = room.files_with_lines
    for each in listed:
        fold = _why_folded(each, marked)
        lines = []
        if not fold and files_left and 0 < each.length <= lines_left:
            lines = _shown_lines(each, list(each.lines()), git)
            lines_left -= len(lines)
            files_left -= 1
        files.append(FileDiff(each, fold, lines))
    return Diff(
        files,
        files_left_out=len(patches) - len(listed),
        added=sum(each.added for each in patches),
        removed=sum(each.removed for each in patches),
    )


def whole_diff(patch: str) -> Diff:
    """Return a short diff with nothing folded or left out."""
    files = [FileDiff(p, None, _shown_lines(p, list(p.lines()), None)) for p in files_of(patch)]
    added = sum(file.patch.added for file in files)
    removed = sum(file.patch.removed for file in files)
    return Diff(files, 0, added, removed)


def read_file(patch: str, key: str, start: int, git: Git | None) -> FileDiff:
    """Return some lines of one of the patch's files, after the first `start`."""
    [file] = files_with_keys(patch, [key])
    lines = list(islice(file.lines(), start, start + _LINES_FETCHED))
    return FileDiff(file, None, _shown_lines(file, lines, git), start)


def files_with_keys(patch: str, keys: Sequence[str]) -> list[FilePatch]:
    """Return the files that a page has listed. Raise if one is no longer as it was."""
    by_key = {file.key: file for file in files_of(patch)}
    if not by_key.keys() >= set(keys):
        raise RoutinesError("that file has changed since the page was opened; reload the page")
    return [by_key[key] for key in keys]


def _why_folded(file: FilePatch, marked: dict[str, bool]) -> str | None:
    if marked.get(file.path, _GENERATED.search(file.path)):
        return "generated"
    if file.length > _LARGE_FILE:
        return "large"
    return None


def _shown_lines(file: FilePatch, lines: list[PatchLine], git: Git | None) -> list[DiffLine]:
    shows_crlf = file.has_mixed_line_ends
    texts = [_code_of(line) for line in lines]
    syntax = _syntax(file, lines, texts, git)
    changed = dict(_changed_words(lines, texts))
    shown = []
    for index, line in enumerate(lines):
        spans = colours.spans(texts[index], syntax.get(index, ()), changed.get(index, ()))
        end = _white_space_at_the_end(line).translate(_SIGNS)
        if shows_crlf and line.text.endswith("\r"):
            end += "CRLF"
        shown.append(DiffLine(line.kind, spans, line.old, line.new, end))
    return shown


def _code_of(line: PatchLine) -> str:
    return _visible(line.text.removesuffix("\r").removesuffix(_white_space_at_the_end(line)))


def _white_space_at_the_end(line: PatchLine) -> str:
    if line.kind not in _CHANGES or len(line.text) > _LONGEST_LINE:
        return ""
    text = line.text.removesuffix("\r")
    return text[len(text.rstrip(" \t")) :]


def _syntax(
    file: FilePatch, lines: list[PatchLine], texts: list[str], git: Git | None
) -> dict[int, Syntax]:
    """Return the colours of the lines, by index. Each takes those of the version that it is in."""
    old_blob, new_blob = file.blobs or ("", "")
    versions = [(new_blob, {line.new: n for n, line in enumerate(lines) if line.new})]
    if any(line.kind is LineKind.REMOVED for line in lines):
        versions.insert(0, (old_blob, {line.old: n for n, line in enumerate(lines) if line.old}))
    found = {}
    for blob, indexes in versions:
        source = {number: texts[index] for number, index in indexes.items()}
        # A hunk can start inside a string or a comment, which only the lines before it tell.
        if git and file.change not in (FileChange.NEW, FileChange.DELETED):
            source = _first_lines(git, blob, max(source, default=0)) | source
        numbers = sorted(source)
        syntax = colours.syntax_of(file.path, tuple(source[number] for number in numbers))
        by_number = dict(zip(numbers, syntax, strict=True))
        found.update({index: by_number[number] for number, index in indexes.items()})
    return found


def _first_lines(git: Git, blob: str, count: int) -> dict[int, str]:
    """Return the start of a file by line number, or nothing if that would be too much."""
    lines = contents.start_of_blob(git, blob, _LONGEST_LEAD_IN).split("\n")
    if len(lines) < count:
        return {}
    return dict(enumerate(lines[:count], start=1))


def _changed_words(lines: list[PatchLine], texts: list[str]) -> Iterator[tuple[int, list[range]]]:
    """Yield the index of each line that was edited, with the columns that differ."""
    for is_a_change, block in groupby(range(len(lines)), lambda n: _is_in_a_change(lines[n])):
        if not is_a_change:
            continue
        indexes = list(block)
        removed = [n for n in indexes if lines[n].kind is LineKind.REMOVED]
        added = [n for n in indexes if lines[n].kind is LineKind.ADDED]
        pairs = colours.edited_lines([texts[n] for n in removed], [texts[n] for n in added])
        for old, new in pairs:
            in_old, in_new = colours.changed_words(texts[removed[old]], texts[added[new]])
            yield removed[old], in_old
            yield added[new], in_new


def _is_in_a_change(line: PatchLine) -> bool:
    return line.kind not in (LineKind.SAME, LineKind.HUNK)


def _visible(line: str) -> str:
    """Spell out the characters that would hide or reorder code, and cut a long line."""
    text = line[:_LONGEST_LINE]
    rest = len(line) - _LONGEST_LINE
    if not text.isprintable():
        text = "".join(c if c.isprintable() or c == "\t" else f"<U+{ord(c):04X}>" for c in text)
    return f"{text} … and {counted(rest, 'more character')}" if rest > 0 else text
