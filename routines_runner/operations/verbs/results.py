"""The verbs for a run's own result: an answer, a failure, or changes that are in no proposal."""

from typing import ClassVar

from routines_runner.operations import inbox, run_changes
from routines_runner.operations.verbs.base import Found, Options, Verb, Verbs
from routines_runner.views.report import Report


class AnswerVerbs(Verbs):
    labels: ClassVar = {Verb.ACCEPT: "Useful", Verb.REPLY: "Reply", Verb.REJECT: "Not useful"}
    noun = "An answer, which was not useful"
    is_rated = True

    def accept(self, found: Found, options: Options) -> Report[object]:
        inbox.mark_read(found.ctx, found.run)
        return Report(None, [f"The answer of run {found.entry.run} counts as useful."])

    def reject(self, found: Found, options: Options) -> Report[object]:
        inbox.mark_read(found.ctx, found.run)
        return Report(None, [f"The answer of run {found.entry.run} counts as not useful."])


class FailureVerbs(Verbs):
    labels: ClassVar = {Verb.ACCEPT: "Mark as read", Verb.REPLY: "Reply"}
    noun = "A failure"

    def accept(self, found: Found, options: Options) -> Report[object]:
        return inbox.mark_entry_read(found.ctx, found.entry)

    def reject(self, found: Found, options: Options) -> Report[object]:
        return inbox.mark_entry_read(found.ctx, found.entry)


class UnfinishedVerbs(Verbs):
    labels: ClassVar = {
        Verb.ACCEPT: "Leave it for the next run",
        Verb.REPLY: "Reply",
        Verb.REJECT: "Drop its changes",
    }
    noun = "Unfinished changes, which were dropped"

    def accept(self, found: Found, options: Options) -> Report[object]:
        inbox.mark_read(found.ctx, found.run)
        return Report(None, [f"The next run carries on from the changes of run {found.entry.run}."])

    def reject(self, found: Found, options: Options) -> Report[object]:
        return run_changes.drop_unfinished(found.ctx, found.run)


class CheckoutVerbs(Verbs):
    labels: ClassVar = {
        Verb.ACCEPT: "Keep the changes",
        Verb.REPLY: "Reply",
        Verb.REJECT: "Put the files back",
    }
    noun = "Changes in the owner's folder, which were undone"
    is_rated = True

    def accept(self, found: Found, options: Options) -> Report[object]:
        inbox.mark_read(found.ctx, found.run)
        kept = f"Run {found.entry.run} counts as useful. Your files stay as they are."
        return Report(None, [kept])

    def reject(self, found: Found, options: Options) -> Report[object]:
        return run_changes.undo(found.ctx, found.run)
