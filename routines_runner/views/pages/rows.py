"""The editor's rows: another view of the file's text, in which a change is a change to the text."""

from collections.abc import Mapping

from routines_runner.definition import rewriting
from routines_runner.definition.keys import KEYS
from routines_runner.definition.line_ends import plain_text
from routines_runner.definition.sources import SIZE_LIMIT
from routines_runner.errors import UsageError

PROMPT = "prompt"
COMMAND = "command"


def values_in(text: str) -> dict[str, str]:
    return rewriting.written_values(text) | {
        PROMPT: rewriting.written_prompt(text),
        COMMAND: rewriting.written_script(text, COMMAND),
    }


def changed(
    text: str, changes: Mapping[str, str], crossed: Mapping[str, str], emptied: Mapping[str, str]
) -> str:
    """Return the text with the rows' new values, unless its frontmatter is broken.

    `crossed` has the earlier value of each row that was typed in at the same time as the file.
    `emptied` has the text that still had the key, for each row that was emptied before that.
    """
    if len(text) + sum(map(len, changes.values())) > 2 * SIZE_LIMIT:
        raise UsageError("a routine's file may have 1 MB at most")
    if unknown := changes.keys() - {PROMPT, *KEYS}:
        raise UsageError(f"'{unknown.pop()}' is not a key")
    text = plain_text(text)  # a pasted mark would hide the frontmatter from the rows
    if rewriting.obstacle(text):
        return text
    in_file = values_in(text)
    for key, value in changes.items():
        if key in KEYS and crossed.get(key) in (None, in_file.get(key, "")):
            if key in emptied and value.strip():
                text = rewriting.with_key_back(text, key, plain_text(emptied[key]))
            write = rewriting.with_script if key == COMMAND else rewriting.with_value
            text = write(text, key, value)
    if PROMPT in changes:
        before = crossed.get(PROMPT, in_file[PROMPT])
        text = rewriting.with_prompt(text, _merged(before, in_file[PROMPT], changes[PROMPT]))
    return text


def _merged(before: str, one: str, other: str) -> str:
    """Apply both edits of a text. Where they overlap, what each has typed is kept."""
    if one in (before, other):
        return other
    edits = sorted(_edit(before, after) for after in (one, other))
    (start, end, typed), (next_start, next_end, typed_next) = edits
    return (
        before[:start] + typed + before[end:next_start] + typed_next + before[max(end, next_end) :]
    )


def _edit(before: str, after: str) -> tuple[int, int, str]:
    """Return the stretch that was replaced, and by what."""
    start = _same_start(before, after)
    same_end = _same_start(before[start:][::-1], after[start:][::-1])
    return start, len(before) - same_end, after[start : len(after) - same_end]


def _same_start(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    return next((n for n in range(shorter) if one[n] != other[n]), shorter)
