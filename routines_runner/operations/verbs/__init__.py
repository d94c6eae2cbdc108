"""Accept, reject or reply to any entry of the inbox. Every front end comes through here.

To add a kind of entry, list it in `views/inbox.py`, and give it a subclass of `Verbs` and a row in
`_VERBS`.
"""

from collections.abc import Mapping

from msgspec import Struct

from routines_runner.errors import UsageError
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import feedback, inbox, replies, review
from routines_runner.operations.authority import require_a_person
from routines_runner.operations.verbs.actions import ActionVerbs, DoubtVerbs
from routines_runner.operations.verbs.base import Found, Options, Verb, Verbs
from routines_runner.operations.verbs.finding import find, find_by_own_id, find_to_approve
from routines_runner.operations.verbs.proposals import ProposalVerbs, WithdrawalVerbs
from routines_runner.operations.verbs.results import (
    AnswerVerbs,
    CheckoutVerbs,
    FailureVerbs,
    UnfinishedVerbs,
)
from routines_runner.operations.verbs.waiting import ApprovalVerbs, DraftVerbs, QuestionVerbs
from routines_runner.store.context import Context
from routines_runner.views.inbox import Entry, EntryKind
from routines_runner.views.report import Report

__all__ = ["Found", "Options", "Verb", "find", "find_by_own_id"]

_VERBS: dict[EntryKind, Verbs] = {
    EntryKind.QUESTION: QuestionVerbs(),
    EntryKind.APPROVAL: ApprovalVerbs(),
    EntryKind.DRAFT: DraftVerbs(),
    EntryKind.ACTION: ActionVerbs(),
    EntryKind.DOUBT: DoubtVerbs(),
    EntryKind.PROPOSAL: ProposalVerbs(),
    EntryKind.FAILURE: FailureVerbs(),
    EntryKind.ANSWER: AnswerVerbs(),
    EntryKind.UNFINISHED: UnfinishedVerbs(),
    EntryKind.CHECKOUT: CheckoutVerbs(),
    EntryKind.WITHDRAWAL: WithdrawalVerbs(),
}
_PLAIN = Options()


def labels(entry: Entry) -> Mapping[Verb, str]:
    """Return the verbs that an entry offers, each with the words for its button."""
    return _VERBS[entry.about].labels


def require_editable(entry: Entry) -> None:
    if not _VERBS[entry.about].is_editable:
        raise UsageError(f"only a draft or an action can be edited, and {entry.id} is neither")


def accept(
    ctx: Context, given: str, item: str | None = None, options: Options = _PLAIN
) -> Report[object]:
    """Say yes to an entry. `given` is its id or, where that is clear, its run or its routine."""
    require_a_person(ctx.store, "accept what a run has done")
    return _accept(find(ctx, given, item), options)


def reject(
    ctx: Context, given: str, item: str | None = None, options: Options = _PLAIN
) -> Report[object]:
    """Say no to an entry."""
    require_a_person(ctx.store, "reject what a run has done")
    return _reject(find(ctx, given, item), options)


def approve(ctx: Context, given: str, options: Options = _PLAIN) -> Report[object]:
    """Accept a waiting run or a draft, and never another kind of entry."""
    require_a_person(ctx.store, "approve a run or a message")
    return _accept(find_to_approve(ctx, given), options)


def deny(ctx: Context, given: str) -> Report[object]:
    """Reject a waiting run or a draft, and never another kind of entry."""
    require_a_person(ctx.store, "deny a run or a message")
    return _reject(find_to_approve(ctx, given), _PLAIN)


class Recipient(Struct, frozen=True):
    """The run that a reply goes to. It is found first, so that no text is typed in vain."""

    ctx: Context
    run: Run
    verbs: Verbs
    preface: str = ""  # says which of the run's entries the reply is about


def recipient(ctx: Context, given: str, item: str | None = None) -> Recipient:
    """Find it by an entry's id. Any run can be replied to, so also by a run's id or a name."""
    require_a_person(ctx.store, "reply")
    if found := find_by_own_id(ctx, given, item):
        verbs = _VERBS[found.entry.about]
        return Recipient(*verbs.recipient(found), verbs, verbs.preface(found.entry))
    return Recipient(*replies.target(ctx, given, item), _VERBS[EntryKind.ANSWER])


def reply(to: Recipient, speaker: Speaker, text: str) -> Report[Run]:
    """Reply without waiting, and return the run that will deal with it."""
    return to.verbs.reply(to.ctx, to.run, speaker, to.preface + replies.checked_text(text))


def mark_read(ctx: Context, given: str) -> Report[None]:
    """Take one answer or failure out of the inbox, with no verdict on it."""
    require_a_person(ctx.store, "mark an entry as read")
    found = find(ctx, given)
    return inbox.mark_entry_read(found.ctx, found.entry)


def diff(ctx: Context, given: str, item: str | None = None, *options: str) -> Report[str]:
    """Give the changes of an entry, of one run, or of a routine's proposal."""
    if found := find_by_own_id(ctx, given, item):
        return _VERBS[found.entry.about].diff(found, *options)
    return review.diff(ctx, given, item, *options)


def _accept(found: Found, options: Options) -> Report[object]:
    verbs = _VERBS[found.entry.about]
    verbs.check(found, options)
    if options.text is not None:
        require_editable(found.entry)
    report = verbs.accept(found, options)
    verbs.remember(found, Verb.ACCEPT, options)
    return report


def _reject(found: Found, options: Options) -> Report[object]:
    verbs = _VERBS[found.entry.about]
    feedback.checked_reason(options.reason)  # before anything is done
    report = verbs.reject(found, options)
    verbs.remember(found, Verb.REJECT, options)
    return report
