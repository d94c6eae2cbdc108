"""What the three verbs do to one kind of inbox entry."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from routines_runner.errors import UsageError, command
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import feedback, replies
from routines_runner.operations.accepting import Progress
from routines_runner.store.context import Context
from routines_runner.views.changes import run_diff
from routines_runner.views.inbox import Entry
from routines_runner.views.lookup import require_run
from routines_runner.views.report import Report


class Verb(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    REPLY = "reply"


class Found(Struct, frozen=True):
    """The entry that a person means."""

    ctx: Context  # of its project
    entry: Entry
    is_by_name: bool = False  # so it means the routine's work as it is now, whichever run did it

    is_by_own_id: bool = False

    @property
    def run(self) -> Run:
        return require_run(self.ctx, self.entry.run)


class Options(Struct, frozen=True, kw_only=True):
    """What may come with `accept` or `reject`."""

    speaker: Speaker = Speaker.OWNER
    reason: str = ""  # for a rejection; later runs are told
    note: str | None = None  # for a run that is approved
    text: str | None = None  # for a draft or an action, in place of the one that its run wrote
    seen: str | None = None  # the tip of the proposal that was shown
    squash: bool = False
    only: Sequence[str] = ()
    skips_verify: bool = False
    progress: Progress = Progress()  # of the `verify` that a merge may need


class Verbs:
    """The verbs of one kind of entry. A subclass overrides those that differ."""

    labels: ClassVar[Mapping[Verb, str]]  # of those that are offered, as for a button
    noun: ClassVar[str]  # what later runs are told that it was, if it is rejected for a reason
    is_rated: ClassVar[bool] = False  # `stats` counts the verdict as useful or not
    is_editable: ClassVar[bool] = False  # a person may change its text as they accept it
    converses: ClassVar[bool] = True  # a reply is a new turn of its thread, which can be watched

    def accept(self, found: Found, options: Options) -> Report[object]:
        raise NotImplementedError

    def reject(self, found: Found, options: Options) -> Report[object]:
        raise NotImplementedError

    def check(self, found: Found, options: Options) -> None:
        """Raise if an option is for another kind of entry."""
        entry = found.entry
        if options.squash or options.only:
            fix = f"{command('show', entry.id)} says what it is"
            raise UsageError(f"--squash and --only are for a proposal, unlike {entry.id}; {fix}")

    def preface(self, entry: Entry) -> str:
        """Return what to put before a reply, where its run has several entries of this kind."""
        return ""

    def remember(self, found: Found, verb: Verb, options: Options) -> None:
        """Keep a verdict that has been carried out, for `stats` and for later runs."""
        feedback.record(
            found.ctx,
            found.entry,
            self.noun,
            useful=(verb is Verb.ACCEPT) if self.is_rated else None,
            reason=feedback.checked_reason(options.reason) if verb is Verb.REJECT else None,
            speaker=options.speaker,
        )

    def recipient(self, found: Found) -> tuple[Context, Run]:
        """Return the run that a reply goes to, with its project. Raise if it takes none."""
        return replies.target(found.ctx, found.entry.run)

    def reply(self, ctx: Context, to: Run, speaker: Speaker, text: str) -> Report[Run]:
        """Reply without waiting, and return the run that will deal with it."""
        return replies.reply_detached(ctx, to, speaker, text)

    def diff(self, found: Found, *options: str) -> Report[str]:
        """Give the changes that it is about. `options` are those of `git diff`."""
        return Report(run_diff(found.ctx, found.run, *options))
