"""A file's line ends and byte-order mark, which an editor does not show and must not change."""

import re
from codecs import BOM_UTF8
from difflib import SequenceMatcher


def with_newlines(text: str) -> str:
    """Return the text with `\\n` for every line end."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain_text(text: str) -> str:
    """Return the text without a byte-order mark, and with `\\n` for every line end."""
    return with_newlines(text.removeprefix("\ufeff"))


def encoded_like(old: bytes, text: str, errors: str = "strict") -> bytes:
    """Encode the text with the byte-order mark and the line ends that `old` has.

    Where `old` mixes them, a new line ends as the one that it replaces or follows did.
    """
    mark = BOM_UTF8 if old.startswith(BOM_UTF8) else b""
    old = old.removeprefix(mark)
    new = plain_text(text).encode(errors=errors)
    ends = re.findall(rb"\r\n|\r|\n", old) or [b"\n"]
    if len(set(ends)) == 1:
        return mark + new.replace(b"\n", ends[0])
    *lines, unended = new.split(b"\n")
    stretches = SequenceMatcher(None, old.splitlines(), lines).get_opcodes()
    for _, old_start, old_stop, start, stop in stretches:
        for step in range(stop - start):
            nearest = min(old_start + step, old_stop - 1, len(ends) - 1)
            lines[start + step] += ends[max(nearest, 0)]
    return b"".join([mark, *lines, unended])
