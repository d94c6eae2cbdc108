"""Tell whether a reply's answer is only for the person who asked, or for others too."""

import re
from collections.abc import Collection, Sequence

from routines_runner.models.outcomes import Outcome, Reason, Status
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.system.text import last_line

# The tags start and end a line, so that an answer can speak of them.
_DRAFT = re.compile(r"^<routine-draft>(.*?)</routine-draft>[ \t]*$", re.MULTILINE | re.DOTALL)
_IN_A_THREAD = re.compile(
    r"""^<routine-answer thread=["']?(\d{1,20})["']?>(.*?)</routine-answer>[ \t]*$""",
    re.MULTILINE | re.DOTALL,
)
_QUESTION = re.compile(r"(why|what|how|which|where|when|who)\b(?! not| about).*\?", re.IGNORECASE)


def only_asks(reply: str) -> bool:
    """Whether it ends with a question such as "Why did it fail?", and not with a polite request."""
    return _QUESTION.fullmatch(last_line(reply)) is not None


def draft_in(answer: str) -> str | None:
    """Return the new draft that a reply's answer gives, if it gives one."""
    drafts: list[str] = _DRAFT.findall(answer)
    if not drafts:
        return None
    return drafts[-1].strip() or None


def without_tags(answer: str) -> str:
    answer = _IN_A_THREAD.sub(lambda part: part[2].strip(), answer)
    return _DRAFT.sub(lambda draft: draft[1].strip(), answer)


def answers_by_thread(answer: str, asked: Collection[int]) -> tuple[dict[int, str], str]:
    """Return a follow-up's answer to each of these threads of a review, and the rest of it."""
    answers: dict[int, str] = {}

    def take(part: re.Match[str]) -> str:
        thread = int(part[1])
        text = part[2].strip()
        if thread not in asked or not text:
            return text
        answers[thread] = f"{answers.get(thread, '')}\n\n{text}".strip()
        return ""

    rest = _IN_A_THREAD.sub(take, answer)
    return answers, rest.strip()


def is_done(run: Run) -> bool:
    return Outcome(run.status, run.reason, run.summary).is_done


def gives_a_description(run: Run, answer: str) -> bool:
    """Whether this is an answer to a person's reply that has a new description in it."""
    return run.speaker in (Speaker.OWNER, Speaker.AGENT) and bool(draft_in(answer))


def speaks_of_the_whole(run: Run) -> bool:
    """Whether its words may title the proposal. A follow-up's are about one remark on that."""
    return run.speaker is not Speaker.PULL_REQUEST


def does_the_job(run: Run, thread: Sequence[Run]) -> bool:
    """Whether the run, if it is done, is the one that has done the routine's job.

    A reply does the job only if a question or a failure held it up, and no turn has done it since.
    """
    if run.thread is None:
        return True
    others = [turn.as_it_ran for turn in thread if turn.id != run.id]
    return any(map(_holds_up, others)) and not any(map(is_done, others))


def _holds_up(turn: Run) -> bool:
    return turn.status is Status.FAILED or turn.reason is Reason.QUESTION or turn.was_dropped


def text_for_others(run: Run, answer: str, thread: Sequence[Run]) -> str | None:
    """Return what a run that is done has for a channel or a pull request's description."""
    if run.thread and (draft := draft_in(answer)):
        return draft
    return answer if does_the_job(run, thread) else None
