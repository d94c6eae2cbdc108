"""Find the comments on a pull request that no run has been given yet, each with its thread.

What people with write access say is the reply. All else that a thread holds is only context.
"""

import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import cache

from routines_runner.models.records import Proposal
from routines_runner.models.replies import News, ReviewThread
from routines_runner.models.runs import LONGEST_TEXT
from routines_runner.repo.pull_request import Comment, Details, PullRequest
from routines_runner.run import tool_calls
from routines_runner.store.context import Context
from routines_runner.system.text import abridged, clean, one_line, tail

_EARLIER_COMMENTS = 6  # of one thread
_EARLIER_BYTES = 6000  # of each
_HUNK_BYTES = 4000
_CLOCK_SKEW = timedelta(minutes=1)
_COMMENTING = re.compile(
    r"\bgh (pr comment|pr review|issue comment|api .*\bbody=)"
    r"|^mcp__\S*(add|create|submit)\w*_(comment|review)"
)


class Comments:
    def __init__(
        self, ctx: Context, proposal: Proposal, pull: PullRequest, details: Details
    ) -> None:
        self._ctx = ctx
        self._proposal = proposal
        self._details = details
        self._may_write = cache(pull.may_write)
        self._all = pull.comments()

    def new(self, handled: Collection[str]) -> News:
        """Return as many new comments as fit in one reply. The rest are found the next time."""
        keys: list[str] = []
        taken: list[Comment] = []
        for comment in self._all:
            if comment.node_id in handled:
                continue
            if self._counts(comment):
                if taken and self._news_of([*taken, comment], []).size > LONGEST_TEXT:
                    break
                taken.append(comment)
            keys.append(comment.node_id)
        return self._news_of(taken, keys)

    def _news_of(self, taken: list[Comment], keys: list[str]) -> News:
        texts = [_quoted(_heading(comment), comment.body or "") for comment in taken]
        threads = [
            ReviewThread(id, "\n\n".join(self._context([c for c in taken if c.thread == id])))
            for id in dict.fromkeys(comment.thread for comment in taken)
        ]
        return News(tuple(keys), "\n\n".join(texts), threads=tuple(threads))

    def _counts(self, comment: Comment) -> bool:
        """Whether a person with write access has written it."""
        user = comment.user
        if user is None or user.type != "User" or comment.is_by_a_routine:
            return False
        if user == self._details.user and self._agent_was_commenting(comment.at):
            return False
        return self._may_write(user.login)

    def _agent_was_commenting(self, at: datetime) -> bool:
        """Whether an agent commented at that time, as `gh` lets it do under the owner's name."""
        runs = self._ctx.store.runs.under_way_since(self._proposal.project, at - _CLOCK_SKEW)
        suspects = (run for run in runs if run.was_under_way(at, _CLOCK_SKEW))
        calls = (call for run in suspects for call in tool_calls.read(run))
        return any(_COMMENTING.search(str(call)) for call in calls)

    def _context(self, new: list[Comment]) -> Iterator[str]:
        """Give the lines that a thread is about, and what its new comments answer."""
        last = new[-1]
        if last.diff_hunk:
            yield _quoted("The diff, down to its last line", tail(last.diff_hunk, _HUNK_BYTES))
        answered = {each.node_id for comment in new for each in self._answered_by(comment)}
        earlier = [each for each in self._all if each.node_id in answered and each not in new]
        del earlier[1 : 1 - _EARLIER_COMMENTS]  # the first says what it is all about
        for comment in earlier:
            if self._was_changed_by_a_stranger(comment, since=last.at):
                yield f"{_login(comment)} has edited a comment since, so it is left out."
            else:
                yield _quoted(_login(comment), abridged(comment.body or "", _EARLIER_BYTES))

    def _answered_by(self, comment: Comment) -> list[Comment]:
        """Return all of its thread before it.

        The foot has no threads, so there it is the last comment, and the last of each who is named.
        """
        before = [c for c in self._all[: self._all.index(comment)] if c.thread == comment.thread]
        if comment.thread:
            return before
        named = re.findall(r"@([\w-]+)", (comment.body or "").lower())
        last_of = {_login(each).lower().removesuffix("[bot]"): each for each in before}
        return [*before[-1:], *(last_of[name] for name in named if name in last_of)]

    def _was_changed_by_a_stranger(self, comment: Comment, since: datetime) -> bool:
        """Whether "do what it says" was said of other words than these."""
        if comment.updated_at is None or comment.updated_at <= since:
            return False
        user = comment.user
        return user is None or (user.type == "User" and not self._may_write(user.login))


def _login(comment: Comment) -> str:
    return comment.user.login if comment.user else "ghost"  # as GitHub shows a deleted account


def _heading(comment: Comment) -> str:
    if comment.path is None:
        return _login(comment)
    place = f"{one_line(comment.path)}{_lines(comment)}"
    return f"{_login(comment)} on {place}, in thread {comment.thread}"


def _lines(comment: Comment) -> str:
    if comment.subject_type == "file":
        return ""
    if comment.line is None:
        span = _span(comment.original_start_line, comment.original_line)
        return f"{span} (of an earlier version)"
    span = _span(comment.start_line, comment.line)
    return f"{span} (of the base)" if comment.side == "LEFT" else span


def _span(first: int | None, last: int | None) -> str:
    if last is None:
        return ""
    return f":{last}" if first in (None, last) else f":{first}-{last}"


def _quoted(heading: str, text: str) -> str:
    """Return the text below its heading. Every line is quoted, so none can pose as another's."""
    lines = clean(text).strip().split("\n")
    return "\n".join([f"{heading}:", *(f"> {line}" for line in lines)])
