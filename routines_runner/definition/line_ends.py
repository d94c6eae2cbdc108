"""A file's line ends and byte-order mark, which an editor does not show and must not change."""

from codecs import BOM_UTF8
from difflib import SequenceMatcher


def plain_text(text: str) -> str:
    """Without a byte-order mark, and with one kind of line end."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoded_like(old: bytes, text: str) -> bytes:
    """Each line ends as it did in `old`, or as the one that it replaces or follows did."""
    mark, new = BOM_UTF8 if old.startswith(BOM_UTF8) else b"", plain_text(text).encode()
    whole_lines = old.removeprefix(mark).splitlines(keepends=True)
    old_lines = [line.rstrip(b"\r\n") for line in whole_lines]
    ends = [end for line in whole_lines if (end := line[len(line.rstrip(b"\r\n")) :])] or [b"\n"]
    if len(set(ends)) == 1:
        return mark + new.replace(b"\n", ends[0])
    *lines, unended = new.split(b"\n")
    for _, start, stop, first, last in SequenceMatcher(None, old_lines, lines).get_opcodes():
        for n in range(last - first):
            lines[first + n] += ends[max(min(start + n, stop - 1, len(ends) - 1), 0)]
    return b"".join([mark, *lines, unended])
