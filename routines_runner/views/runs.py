"""How a run stands, how it ended, and what a person can do about it."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from routines_runner.cadence.durations import format_duration
from routines_runner.errors import command
from routines_runner.models.decisions import Wait
from routines_runner.models.outcomes import Reason
from routines_runner.models.records import Delivery, Message, MessageKind
from routines_runner.models.runs import Run
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.run import log
from routines_runner.scheduling.allocate import Conditions, allocate
from routines_runner.store.context import Context
from routines_runner.supervisor.caller import is_over
from routines_runner.system import clock
from routines_runner.views.report import Action, Line, Report, Step

_NEWEST = 50  # how far back a run that has just ended is looked for


def waiting_for(ctx: Context, run: Run) -> str | None:
    """Say what keeps a queued run from starting."""
    now = clock.now()
    if run.request.put_off and run.not_before > now:
        return run.request.put_off
    conditions = Conditions.read(ctx.store, ctx.settings, now)
    verdicts = {r.id: verdict for r, verdict in allocate(ctx.store.runs.queue(now), conditions)}
    verdict = verdicts.get(run.id)
    return verdict.cause if isinstance(verdict, Wait) else None


def coming_warmup(ctx: Context, name: str) -> Run | None:
    """Return the routine's warmup, if that has not ended."""
    unfinished = ctx.store.runs.unfinished(ctx.project.id, name)
    return next((run for run in unfinished if run.trigger is Trigger.WARMUP), None)


def in_place_of(ctx: Context, run: Run) -> Run | None:
    """Return the newer automatic run for which this one was cancelled, if it was."""
    if run.reason is not Reason.SUPERSEDED:
        return None
    newest_first = ctx.store.runs.history(run.project, run.routine, _NEWEST)
    newer = takewhile(lambda other: other.id != run.id, newest_first)
    automatic = [other for other in newer if other.traits.automatic]
    return automatic[-1] if automatic else None


def ending(run: Run) -> str:
    """Return a line such as "digest succeeded in 4s: Three commits.", and one for each warning."""
    run = run.as_shown
    line = run.routine
    if run.item_id:
        line += f" ({run.item_id})"
    line += f" {run.verdict}"
    if seconds := round(run.duration or 0, 2):
        line += f" in {format_duration(seconds)}"
    if run.cost_usd is not None:
        line += f" for {run.cost}"
    return f"{line}: {run.summary_and_warnings}"


def outcome(ctx: Context, run: Run) -> Report[Path | None] | None:
    """Report how a run ended, with its log's file. Return None until it is over."""
    if not is_over(run):
        return None
    return Report(log.file_of(run), [ending(run), *what_it_left(ctx, run)])


def what_it_left(ctx: Context, run: Run) -> Iterator[Line]:
    """Yield a run's drafts, lost messages, changes and question, each with its next step."""
    for message in ctx.store.messages.of_run(run.id):
        if message.state is Delivery.DRAFT or (message.errand and message.error):
            yield about_waiting(message)
        elif message.errand and message.state is Delivery.SENT:
            yield f"Its action {message.channel} {message.action.terms.action.once_done}."
        elif message.error and message.state is Delivery.PENDING:
            problem = f"Its {message.kind} {message.miss}: {message.error}"
            yield f"{problem}. It will be tried again."
        elif message.error and message.kind is not MessageKind.PUSH:
            yield f"Its {message.kind} {message.miss}: {message.error}."
    yield from _changes(ctx, run)
    if run.asking:
        yield Step("It waits for your answer", "give it with {}", Action.REPLY, run.id)


def about_waiting(message: Message) -> Step:
    """Say what a draft or an action waits for in the inbox."""
    if message.errand:
        situation = f"It asks for {message.channel}"
        if message.error:
            situation = f"Its action {message.miss}: {message.error}"
        return Step(situation, "see {}", Action.SHOW, message.entry_id)
    situation = f"Its message to {message.channel} awaits your approval"
    if message.error:
        situation = f"Its message {message.miss}: {message.error}"
    return Step(situation, "{} sends it", Action.APPROVE, message.run)


def _changes(ctx: Context, run: Run) -> Iterator[Step]:
    proposal = ProposalBranch.of(ctx, run).pending()
    if proposal and proposal.run == run.id:
        where = f"Proposal: {proposal.pull_request or proposal.branch}"
        yield Step(where, "see {}", Action.SEE_CHANGES, run.id, run.routine, run.item_id)
    elif run.commit:
        saved = "Its changes are saved"
        if run.succeeded and not _was_proposed(ctx, run):
            saved += ", and in no proposal"
        yield Step(saved, "see {}", Action.SEE_CHANGES, run.id)
    elif run.in_the_checkout:
        advice = f"see {command('diff', run.id)}, or undo that with {{}}"
        yield Step(run.in_the_checkout, advice, Action.PUT_BACK, run.id)


def _was_proposed(ctx: Context, run: Run) -> bool:
    return any(run.commit in each.commits for each in ctx.store.proposals.of_project(run.project))
