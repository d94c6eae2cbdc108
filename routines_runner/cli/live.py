"""Print runs' output as it is written."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence

from routines_runner.cli.output import ending, quote, say, warn
from routines_runner.errors import command
from routines_runner.models.outcomes import Status
from routines_runner.models.records import Delivery, MessageKind
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.run.log import PROMPT, file_of
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import is_over
from routines_runner.views.logs import LogTail
from routines_runner.views.runs import waiting_for

_OUTPUT_LINE = re.compile(rf"^\d\d:\d\d:\d\d (?!{PROMPT} ).*\n", re.MULTILINE)


class LiveView:
    """The output of runs without the rest of their logs, and how each ends."""

    def __init__(self, ctx: Context, *, silent: bool = False) -> None:
        self._ctx, self._silent = ctx, silent
        self._tails: dict[str, LogTail] = defaultdict(LogTail)
        self._reported: set[str] = set()
        self._said_wait: str | None = None

    def update(self, runs: Sequence[Run]) -> None:
        if all(run.status is Status.QUEUED for run in runs):
            self._explain_wait(runs[0])
        for run in runs:
            if not self._silent and run.id not in self._reported:
                for block in self._tails[run.id].read(run):
                    sys.stdout.write("".join(_OUTPUT_LINE.findall(block)))
                    sys.stdout.flush()
                if is_over(run):
                    self._report(run)

    def _explain_wait(self, run: Run) -> None:
        cause = waiting_for(self._ctx, run)
        if cause and cause != self._said_wait:
            warn(f"Waiting for {cause.rstrip('.')}.")
        self._said_wait = cause or self._said_wait

    def _report(self, run: Run) -> None:
        self._reported.add(run.id)
        store = self._ctx.store
        say(*([""] if self._tails[run.id].offset else []), ending(run))
        for message in store.messages.of_run(run.id):
            if message.state is Delivery.DRAFT:
                say(f"Its message to {message.channel} awaits {command('approve', run.id)}.")
            elif message.error and message.kind is not MessageKind.PUSH:
                say(f"Its {message.kind} did not reach {message.channel}: {message.error}.")
        proposal = ProposalBranch.of(self._ctx, run).pending()
        if proposal and proposal.run == run.id:
            diff = command("diff", run.routine, *(("--item", run.item_id) if run.item_id else ()))
            say(f"Proposal: {proposal.pull_request or proposal.branch}; see {diff}.")
        elif run.commit:
            state = "saved, and in no proposal" if run.succeeded else "saved"
            say(f"Its changes are {state}; see {command('diff', run.id)}.")
        elif run.checkout_changes:
            diff, reject = command("diff", run.id), command("reject", run.id)
            say(f"{run.in_the_checkout}; see {diff}, or undo that with {reject}.")
        if run.asking:
            say(f"It waits for your answer: {command('reply', run.id)}.")
        if file := file_of(run):
            quote(f"Log: {file}")
