"""Read a final answer's trailers and notes, and decide the outcome."""

import re
from collections.abc import Sequence

from msgspec import Struct

from routines_runner.models.outcomes import Outcome, Reason, Status, failed
from routines_runner.models.routine import Permissions, Routine
from routines_runner.models.threads import without_draft_tags
from routines_runner.system.text import clean, last_line, one_line

# Models like to dress these lines in Markdown.
_TRAILER = re.compile(r"([\s*_`>-]{0,8})routine-(status|summary|next)([*_`]*:[*_`]*)(.*)", re.I)
_DECORATION = re.compile(r"(```\w*|-{3,})?")
_OPEN_NOTES = "<routine-notes>"
_CLOSE_NOTES = "</routine-notes>"
_WORD = re.compile(r"[a-z]+")
_ASIDE = re.compile(r"[(,;:–—-]|\.\s")
_FAILURE_WORDS = ("failed", "fail", "failure", "error", "blocked")
_SHELL_TOOL = re.compile(r"\b(Bash|bash|run_shell_command)\b")
_OR_ANY_COMMAND = "; or allow any command, in a sandbox, with `permissions: full`"
_REASONS = {"quiet": Reason.QUIET, "ask": Reason.QUESTION}
_REASONS_OF_A_REPLY = _REASONS | {"explained": Reason.EXPLAINED}
_NOTHING = "Finished with nothing to say."
_LONGEST_FIX = 500  # a summary is cut at 1,000 characters


class Answer(Struct, frozen=True):
    text: str
    status: str | None = None
    summary: str | None = None
    next: str | None = None
    notes: str | None = None


def read_answer(raw: str, *, with_notes: bool) -> Answer:
    text = clean(raw)
    notes = None
    before, closed, after = text.rpartition(_CLOSE_NOTES)
    if with_notes and closed and _OPEN_NOTES in before:
        before, _, notes = before.rpartition(_OPEN_NOTES)
        text = before + after
        notes = notes.strip()
    text, trailers = _split_off_trailers(text)
    status = _WORD.search(trailers.get("status", "").lower())
    wish = _without_remarks(trailers.get("next", ""))
    return Answer(
        text=text,
        status=status[0] if status else None,
        summary=trailers.get("summary"),
        next=wish or None,
        notes=notes,
    )


def _without_remarks(wish: str) -> str:
    """Strip the words that an agent puts around a wait, as in `in 5m (the build is slow)`."""
    wish = wish.strip("*_`. ").lower().removeprefix("in ")
    return _ASIDE.split(wish)[0].strip("*_` ")


def _split_off_trailers(text: str) -> tuple[str, dict[str, str]]:
    lines = text.split("\n")
    trailers = dict[str, str]()
    kept = len(lines)
    continued = list[str]()
    for index in reversed(range(len(lines))):
        line = lines[index]
        if trailer := _TRAILER.fullmatch(line):
            value = " ".join([_undressed(trailer), *reversed(continued)])
            trailers.setdefault(trailer[2].lower(), value.strip())
            kept = index
            continued = []
        elif line.startswith((" ", "\t")) and not _DECORATION.fullmatch(line.strip()):
            continued.append(line.strip())  # as in git, an indented line goes on from the last
        elif continued or not _DECORATION.fullmatch(line.strip()):
            break
    text = "\n".join(lines[:kept]).rstrip().lstrip("\n")
    if trailers and text.count("```") % 2:  # the fence that they stood in
        text = re.sub(r"```\w*$", "", text).rstrip()
    if trailers:
        text = text.removesuffix("\n---").rstrip()
    return text, trailers


def _undressed(trailer: re.Match[str]) -> str:
    """Return the value, without the end of emphasis that wraps the whole line."""
    lead, _, colon, value = trailer.groups()
    opened = re.split(r"[\s>-]", lead)[-1] if colon == ":" else ""
    return str(value).strip().removesuffix(opened[::-1])


def judge(
    routine: Routine,
    answer: Answer,
    denied: Sequence[str],
    remedies: Sequence[str] = (),
    *,
    is_reply: bool = False,
) -> Outcome:
    """Return the outcome of a process that exited cleanly. See `Reader` for the two sequences."""
    reasons = _REASONS_OF_A_REPLY if is_reply else _REASONS
    text = without_draft_tags(answer.text)
    first_line = text.strip().partition("\n")[0].lstrip("# ")
    fallback = first_line if routine.is_agent else last_line(text)
    silence = "It asks, but did not say what." if answer.status == "ask" else _NOTHING
    summary = one_line(answer.summary or fallback or silence)
    fix = describe_denials(routine, denied, remedies)
    if fix and answer.status not in ("ok", *reasons):
        if routine.permissions is not Permissions.FULL and _SHELL_TOOL.search(fix):
            fix += _OR_ANY_COMMAND
            if not routine.sandbox:
                fix += " and `sandbox: true`"
        return failed(Reason.BLOCKED, f"Tools that it asked for were denied; {fix}")
    if routine.is_agent and answer.status in _FAILURE_WORDS:
        return failed(Reason.REPORTED, summary)
    return Outcome(Status.SUCCEEDED, reasons.get(answer.status or ""), summary)


def describe_denials(routine: Routine, denied: Sequence[str], remedies: Sequence[str]) -> str:
    """Say what would have let the denied calls through. Empty if there were none."""
    fixes = list(dict.fromkeys(remedies))
    if denied:
        fixes.append(_how_to_allow(routine, denied))
    return "; ".join(fixes)


def _how_to_allow(routine: Routine, denied: Sequence[str]) -> str:
    """Say what to put in `allowed_tools`: whole rules only, in a form that YAML reads back."""
    line = ", ".join(dict.fromkeys([*routine.allowed_tools, *denied]))
    if len(line) <= _LONGEST_FIX and not re.search(r": | #|`", line):
        return f"to allow them, write `allowed_tools: {line}`"
    rules = list(dict.fromkeys(denied))
    while len(rules) > 1 and len(", ".join(rules)) > _LONGEST_FIX:
        rules.pop()
    return f"to allow them, add `{', '.join(rules)}` to `allowed_tools`"
