"""Find the failed checks on a pull request that no run has been given yet."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta

from routines_runner.errors import RoutinesError
from routines_runner.models.replies import News
from routines_runner.repo.checks import Check
from routines_runner.repo.gh_errors import RateLimitError
from routines_runner.repo.pull_request import PullRequest
from routines_runner.system.text import clean, one_line, tail

_LOGS = 5
_LOG_BYTES = 8192
_PATIENCE = timedelta(minutes=30)  # for the other checks, once one has failed
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


def failed_checks(pull: PullRequest, commit: str, handled: Collection[str], now: datetime) -> News:
    """Return the commit's failed checks, with their logs.

    A commit is dealt with once, so this waits a while for all of its checks to end.
    """
    if commit in handled:
        return News()
    checks = pull.checks.of(commit)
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


def _end_of_log(pull: PullRequest, check: Check) -> str:
    try:
        log = clean(pull.checks.log(check.job) if check.job else check.report)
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
