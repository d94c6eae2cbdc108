"""The verbs for an action that a run has asked for."""

from typing import ClassVar

from routines_runner.errors import UsageError, command
from routines_runner.operations import actions, feedback
from routines_runner.operations.verbs.base import Found, Options, Verb, Verbs
from routines_runner.views.inbox import Entry
from routines_runner.views.report import Report


class ActionVerbs(Verbs):
    labels: ClassVar = {
        Verb.ACCEPT: "Do it",
        Verb.REPLY: "Ask for a change",
        Verb.REJECT: "Decline",
    }
    is_editable = True

    def accept(self, found: Found, options: Options) -> Report[object]:
        return actions.accept(found.ctx, found.entry, options.text)

    def reject(self, found: Found, options: Options) -> Report[object]:
        reason = feedback.checked_reason(options.reason)
        return actions.decline(found.ctx, found.entry, reason, options.speaker)

    def remember(self, found: Found, verb: Verb, options: Options) -> None:
        """Keep nothing, as its closed key has the verdict and its reason."""

    def preface(self, entry: Entry) -> str:
        assert entry.request
        return f"About your request `{entry.request.label}`: "


class DoubtVerbs(ActionVerbs):
    """Its try was cut off, and only a person can see whether it had worked."""

    labels: ClassVar = {Verb.ACCEPT: "Do it again", Verb.REJECT: "It was done"}

    def accept(self, found: Found, options: Options) -> Report[object]:
        if not found.is_by_own_id:  # or a repeated command would do it twice
            fix = f"if it was not, run {command('accept', found.entry.id)}"
            raise UsageError(f"{found.entry.id} may have been done already; {fix}")
        return super().accept(found, options)

    def reject(self, found: Found, options: Options) -> Report[object]:
        return actions.count_as_done(found.ctx, found.entry)
