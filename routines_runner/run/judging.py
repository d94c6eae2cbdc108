"""Decide the outcome of an agent or a command that has exited cleanly."""

import re

from msgspec import Struct

from routines_runner.models.outcomes import NOTHING_TO_SAY, Outcome, Reason, Status, failed
from routines_runner.models.routine import Routine
from routines_runner.models.threads import only_asks, without_tags
from routines_runner.run.answer import Answer
from routines_runner.run.statuses import Declared, declared_status
from routines_runner.system.text import last_line, one_line

_REASONS = {Declared.QUIET: Reason.QUIET, Declared.ASK: Reason.QUESTION}
_REASONS_OF_A_REPLY = _REASONS | {Declared.EXPLAINED: Reason.EXPLAINED}
_OPTION = re.compile(r"\s*([-*•]|\(?\w[.)])\s")
_SENTENCE_BREAK = re.compile(r"(?<=[.!])\s+")
_LONGEST_SUMMARY = 300
_MOST_SENTENCES = 100


class Judgement(Struct, frozen=True):
    outcome: Outcome
    warning: str | None = None


def judge(
    routine: Routine, answer: Answer, *, was_denied: bool = False, reply: str | None = None
) -> Judgement:
    """Judge an answer. `was_denied` says that a tool was, and `reply` is what it answers."""
    text = without_tags(answer.text)
    status = declared_status(answer.status or "")
    if not routine.is_agent:  # only its exit code can fail it
        return Judgement(_success(status, answer.summary or last_line(text), reply))
    summary = answer.summary or text.strip().partition("\n")[0].lstrip("# ")
    if answer.status is None:
        return _without_status(answer, summary, was_denied, reply)
    if status is Declared.ASK:
        summary = answer.summary or _closing_question(text) or summary
    if status not in (None, Declared.FAILED):
        return Judgement(_success(status, summary, reply))
    reason = Reason.BLOCKED if was_denied else Reason.REPORTED
    outcome = failed(reason, one_line(summary) or "It did not say why.")
    if status is None:
        written = one_line(answer.status, 60)
        return Judgement(outcome, f"its status, '{written}', is not understood, so it has failed")
    return Judgement(outcome)


def _without_status(answer: Answer, summary: str, was_denied: bool, reply: str | None) -> Judgement:
    if reply and only_asks(reply):  # in doubt, it is for whoever asked
        return Judgement(_success(Declared.EXPLAINED, summary, reply))
    if question := _closing_question(answer.text):
        return Judgement(_success(Declared.ASK, question, reply))
    if was_denied:
        said = f" It said: {one_line(summary)}" if summary else ""
        return Judgement(failed(Reason.BLOCKED, f"Tools that it asked for were denied.{said}"))
    outcome = _success(Declared.OK, summary, reply)
    return Judgement(outcome, "the agent did not say whether it had done the job")


def _success(status: Declared | None, summary: str, reply: str | None) -> Outcome:
    reasons = _REASONS if reply is None else _REASONS_OF_A_REPLY
    reason = reasons.get(status or Declared.OK)
    silence = NOTHING_TO_SAY
    if status is Declared.ASK:
        silence = "It asks, but did not say what."
    return Outcome(Status.SUCCEEDED, reason, one_line(summary) or silence)


def _closing_question(text: str) -> str | None:
    """Return the question that the text ends with, and any options that are listed under it."""
    lines = [line for line in text.split("\n") if line.strip()]
    options: list[str] = []
    while lines and _OPTION.match(lines[-1]) and not _is_a_question(lines[-1]):
        options.insert(0, lines.pop())
    if not (lines and _is_a_question(lines[-1])) or lines[-1].startswith(("#", ">", "    ")):
        return None
    sentences = _SENTENCE_BREAK.split(lines[-1])[-_MOST_SENTENCES:]
    while len(sentences) > 1 and len(" ".join(sentences)) > _LONGEST_SUMMARY:
        sentences.pop(0)
    return " ".join([*sentences, *options])


def _is_a_question(line: str) -> bool:
    return line.rstrip("*_) ").endswith(("?", "？"))
