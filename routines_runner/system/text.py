"""Make other people's text safe to show, cut it to size, and write amounts for people."""

import hashlib
import re

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-~]"
# All controls but tab and newline, and the marks that reorder a line or cannot be encoded.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# A seal follows `[redacted]` in stored text; see `hiding.py`. One that was cut short has no end.
SEAL_START = "\x1b]seal;"
SEAL_END = "\x07"
SEAL = re.compile(rf"{re.escape(SEAL_START)}([A-Za-z0-9_=-]*){SEAL_END}?")
_UNPRINTABLE = re.compile(f"{SEAL.pattern}|{_ESCAPE_SEQUENCE}|{CONTROL}")


def clean(text: str) -> str:
    """Return the text without seals, escape sequences and control characters."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 300) -> str:
    """Return the text clean and on one line, cut to `limit` characters with an ellipsis."""
    line = " ".join(clean(text).split())
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…"


def whole_words(text: str, limit: int) -> str:
    """Like `one_line`, but cut between words. A first word that is too long is kept whole."""
    line = " ".join(clean(text).split())
    if len(line) <= limit:
        return line
    kept = line[:limit].rpartition(" ")[0]
    if kept:
        return kept.rstrip(",;:") + "…"
    word, space, _ = line.partition(" ")
    if not word.isascii():  # a script that puts no spaces between its words
        return one_line(line, limit)
    return f"{word}…" if space else word


def script_on_one_line(script: str, limit: int = 300) -> str:
    """Like `one_line`, but mark where each line ended, or two commands would read as one."""
    return one_line(" ⏎ ".join(clean(script).strip().splitlines()), limit)


def head(text: str, size: int) -> str:
    """Return at most `size` bytes from the start. Seals are not seen, so they do not count."""
    for seal in SEAL.finditer(text):
        if seal.start() <= size:
            size += len(seal[0])
    return text.encode(errors="replace")[:size].decode(errors="ignore")


def first_lines(text: str, size: int) -> str:
    """Return the whole lines that fit in `size` bytes. Half of a path would pass for a path."""
    start = head(text, size)
    if start == text or text[len(start) : len(start) + 1] == "\n":
        return start
    return start.rpartition("\n")[0]


def abridged(text: str, size: int) -> str:
    """Return prose in about `size` bytes. A last line says so if it was cut."""
    start = head(text, size)
    if start == text:
        return text
    return f"{first_lines(text, size) or start}\n[The rest is cut.]"


def describe_cut(subject: str, kept: str, limit: str) -> str:
    """Say that a text is over its limit, and how much of it is left."""
    if not kept:
        return f"{subject} is left out, as its first line is over {limit}"
    lines = counted(kept.count("\n") + 1, "line")
    return f"{subject} is cut after {lines}, as it is over {limit}"


def tail(text: str, size: int) -> str:
    """Return at most `size` bytes from the end."""
    if size == 0:
        return ""
    encoded = text[-size:].encode(errors="replace")
    return encoded[-size:].decode(errors="ignore")


def last_line(text: str) -> str:
    return one_line(clean(text).strip().rpartition("\n")[2])


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.01:
        return f"${amount:.4f}"
    return f"${amount:,.2f}"


def some_of(names: list[str]) -> str:
    """List the first five names, and say how many more there are."""
    if len(names) <= 5:
        return ", ".join(names)
    return f"{', '.join(names[:5])} and {len(names) - 5} more"
