"""The verbs for entries that hold something up: a question, an approval and a draft."""

from typing import ClassVar

from msgspec.structs import replace

from routines_runner.errors import UsageError, command
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import actions, approvals, replies
from routines_runner.operations.verbs.base import Found, Options, Verb, Verbs
from routines_runner.store.context import Context
from routines_runner.views.report import Report


class QuestionVerbs(Verbs):
    labels: ClassVar = {Verb.REPLY: "Answer", Verb.REJECT: "Dismiss"}
    noun = "A question, which was dismissed"

    def accept(self, found: Found, options: Options) -> Report[object]:
        fix = f"answer it with {command('reply', found.entry.id)}"
        raise UsageError(f"{found.entry.id} is a question, so there is nothing to accept; {fix}")

    def reject(self, found: Found, options: Options) -> Report[object]:
        return replies.dismiss(found.ctx, found.entry.run)


class ApprovalVerbs(Verbs):
    labels: ClassVar = {
        Verb.ACCEPT: "Approve",
        Verb.REPLY: "Approve with a note",
        Verb.REJECT: "Deny",
    }
    noun = "A run, which was not allowed to start"
    converses = False

    def accept(self, found: Found, options: Options) -> Report[object]:
        return approvals.approve_run(found.ctx, found.run, options.note, options.speaker)

    def reject(self, found: Found, options: Options) -> Report[object]:
        return approvals.deny_run(found.ctx, found.run)

    def recipient(self, found: Found) -> tuple[Context, Run]:
        return found.ctx, found.run

    def reply(self, ctx: Context, to: Run, speaker: Speaker, text: str) -> Report[Run]:
        report = approvals.approve_run(ctx, to, text, speaker)
        return replace(report, lines=[*report.lines, "Your text is its instruction."])


class DraftVerbs(Verbs):
    labels: ClassVar = {Verb.ACCEPT: "Send", Verb.REPLY: "Ask for a change", Verb.REJECT: "Discard"}
    noun = "A draft, which was not sent"
    is_editable = True

    def accept(self, found: Found, options: Options) -> Report[object]:
        if options.note is not None:
            fix = f"to have it rewritten, use {command('reply', found.entry.id)}"
            raise UsageError(f"a draft is sent as it is, so it takes no note; {fix}")
        text = None if options.text is None else actions.edited_text(options.text, found.entry)
        return approvals.send_drafts(found.ctx, found.run, text)

    def reject(self, found: Found, options: Options) -> Report[object]:
        return approvals.discard_drafts(found.ctx, found.run)
