"""The verbs for a proposal, and for one that could not be taken off the remote."""

from typing import ClassVar

from routines_runner.models.runs import Run
from routines_runner.operations import inbox, replies, review
from routines_runner.operations.verbs.base import Found, Options, Verb, Verbs
from routines_runner.store.context import Context
from routines_runner.views.report import Report


class ProposalVerbs(Verbs):
    labels: ClassVar = {Verb.ACCEPT: "Merge", Verb.REPLY: "Ask for a change", Verb.REJECT: "Reject"}

    def accept(self, found: Found, options: Options) -> Report[object]:
        return review.accept(
            found.ctx,
            found.entry.routine,
            found.entry.item,
            squash=options.squash,
            seen=options.seen,
            only=options.only,
            skips_verify=options.skips_verify,
            progress=options.progress,
            last_run=_last_run(found),
        )

    def reject(self, found: Found, options: Options) -> Report[object]:
        return review.reject(
            found.ctx,
            found.entry.routine,
            found.entry.item,
            reason=options.reason,
            seen=options.seen,
            speaker=options.speaker,
            last_run=_last_run(found),
        )

    def check(self, found: Found, options: Options) -> None:
        """Take every option."""

    def remember(self, found: Found, verb: Verb, options: Options) -> None:
        """Keep nothing, as the proposal's own record has the verdict and its reason."""

    def recipient(self, found: Found) -> tuple[Context, Run]:
        entry = found.entry
        if found.ctx.store.runs.get(entry.run):
            return super().recipient(found)
        return replies.target(found.ctx, entry.routine, entry.item)  # the history has lost it

    def diff(self, found: Found, *options: str) -> Report[str]:
        return review.diff(found.ctx, found.entry.routine, found.entry.item, *options)


def _last_run(found: Found) -> str | None:
    return None if found.is_by_name else found.entry.run


class WithdrawalVerbs(Verbs):
    """The runner keeps trying whatever a person says, so either verb only clears the entry."""

    labels: ClassVar = {Verb.ACCEPT: "Mark as read"}
    noun = "A failure"

    def accept(self, found: Found, options: Options) -> Report[object]:
        return inbox.mark_entry_read(found.ctx, found.entry)

    def reject(self, found: Found, options: Options) -> Report[object]:
        return inbox.mark_entry_read(found.ctx, found.entry)
