"""Keep a person's verdict on a run's result, for `stats` and for later runs."""

from routines_runner.errors import UsageError
from routines_runner.models.feedback import Feedback
from routines_runner.models.replies import Speaker
from routines_runner.store.context import Context
from routines_runner.system.text import clean
from routines_runner.views.inbox import Entry

_LONGEST_REASON = 2000


def checked_reason(reason: str) -> str | None:
    if len(reason) > _LONGEST_REASON:
        raise UsageError(f"a reason may have {_LONGEST_REASON:,} characters at most")
    return clean(reason).strip() or None


def record(
    ctx: Context,
    entry: Entry,
    noun: str,
    *,
    useful: bool | None,
    reason: str | None = None,
    speaker: Speaker = Speaker.OWNER,
) -> None:
    """Store a verdict, in place of an earlier one. `noun` is what later runs hear the entry was."""
    if useful is None and reason is None:
        return
    item = f", on the item {entry.item}" if entry.item else ""
    feedback = Feedback(
        id=entry.id,
        project=ctx.project.id,
        routine=entry.routine,
        at=ctx.now,
        about=f"{noun}{item}: {entry.summary}",
        useful=useful,
        reason=reason,
        reason_relayed=speaker is not Speaker.OWNER,
    )
    ctx.store.feedback.put(feedback)
