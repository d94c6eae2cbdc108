"""Find the comments and failed checks on a pull request that no run has been given yet."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.models.records import Proposal
from routines_runner.models.runs import LONGEST_TEXT
from routines_runner.repo.forge import RateLimitError
from routines_runner.repo.pull_request import Check, Comment, Details, PullRequest
from routines_runner.run import tool_calls
from routines_runner.store.context import Context
from routines_runner.system.text import clean, one_line, tail

_LOGS = 5
_LOG_BYTES = 8192
_PATIENCE = timedelta(minutes=30)  # for the other checks, once one has failed
_CLOCK_SKEW = timedelta(minutes=1)
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_COMMENTING = re.compile(
    r"\bgh (pr comment|pr review|issue comment|api .*\bbody=)"
    r"|^mcp__\S*(add|create|submit)\w*_(comment|review)"
)


class News(Struct, frozen=True):
    keys: tuple[str, ...] = ()  # of all that was looked at, and need not be again
    text: str = ""
    logs: str | None = None


def new_comments(
    ctx: Context, proposal: Proposal, pull: PullRequest, details: Details, handled: Collection[str]
) -> News:
    """Return as many new comments as fit in one reply. The rest are found the next time."""
    may_write = cache(pull.may_write)
    keys: list[str] = []
    texts: list[str] = []
    for comment in pull.comments():
        if comment.node_id in handled:
            continue
        user = comment.user
        if user and _is_by_a_person(ctx, proposal, details, comment) and may_write(user.login):
            text = _with_author(comment, user.login)
            if texts and sum(map(len, texts)) + len(text) > LONGEST_TEXT:
                break
            texts.append(text)
        keys.append(comment.node_id)
    return News(tuple(keys), "\n\n".join(texts))


def _is_by_a_person(ctx: Context, proposal: Proposal, details: Details, comment: Comment) -> bool:
    if comment.user is None or comment.user.type != "User" or comment.is_by_a_routine:
        return False
    if comment.user == details.user:
        return not _agent_was_commenting(ctx, proposal, comment.at)
    return True


def failed_checks(pull: PullRequest, commit: str, handled: Collection[str], now: datetime) -> News:
    """Return the commit's failed checks, with their logs.

    A commit is dealt with once, so this waits a while for all of its checks to end.
    """
    if commit in handled:
        return News()
    checks = pull.checks(commit)
    failed = [check for check in checks if check.failed]
    overdue = any(check.ended_at and now - check.ended_at > _PATIENCE for check in failed)
    all_ended = all(check.ended_at for check in checks)
    if not failed or not (all_ended or overdue):
        return News()
    logs = [f"## {one_line(check.name)}\n{_end_of_log(pull, check)}" for check in failed[:_LOGS]]
    if others := [check.name for check in failed[_LOGS:]]:
        logs.append(one_line(f"## Also failed: {', '.join(others)}", 2000))
    # Their names are with the logs, since anything that can report a check chooses those too.
    text = f"{len(failed)} of {len(checks)} checks failed on {commit[:10]}."
    return News((commit,), text, "\n\n".join(logs))


def _agent_was_commenting(ctx: Context, proposal: Proposal, at: datetime) -> bool:
    """Whether an agent commented at that time, as `gh` lets it do under the owner's name."""
    runs = ctx.store.runs.under_way_since(proposal.project, at - _CLOCK_SKEW)
    suspects = (run for run in runs if run.was_under_way(at, _CLOCK_SKEW))
    calls = (call for run in suspects for call in tool_calls.read(run))
    return any(_COMMENTING.search(str(call)) for call in calls)


def _with_author(comment: Comment, login: str) -> str:
    """Return the comment below its author. Every line is quoted, so none can pose as another's."""
    heading = login
    if comment.path:
        heading += f" on {one_line(comment.path)}"
        if number := comment.line or comment.original_line:
            heading += f":{number}"
    lines = clean(comment.body or "").strip().split("\n")
    return "\n".join([f"{heading}:", *(f"> {line}" for line in lines)])


def _end_of_log(pull: PullRequest, check: Check) -> str:
    try:
        log = clean(pull.job_log(check.job) if check.job else check.report)
    except RateLimitError:
        raise
    except RoutinesError as error:  # it has expired, or the login may not read it
        log = f"{clean(check.report)}\n(Its log could not be read: {error})"
    # After the last error, a job only tidies up.
    before, error_mark, after = log.rpartition("##[error]")
    if error_mark:
        log = before + error_mark + after.partition("\n")[0]
    log = _TIMESTAMP.sub("", tail(log, 4 * _LOG_BYTES))
    return tail(log, _LOG_BYTES).strip()
