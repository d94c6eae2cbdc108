"""Build the run that carries on from another, with what was said back to it."""

from msgspec.structs import replace

from routines_runner.models.records import Proposal
from routines_runner.models.replies import Reply, ReviewThread, Speaker
from routines_runner.models.runs import Request, Run, new_run_id
from routines_runner.models.triggers import Trigger
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.scheduling.queue import new_run
from routines_runner.store.context import Context
from routines_runner.system.hiding import to_show


def new_reply(
    ctx: Context,
    to: Run,
    speaker: Speaker,
    text: str,
    check_logs: str | None = None,
    news: tuple[str, ...] = (),
    threads: tuple[ReviewThread, ...] = (),
) -> Run:
    """Return a run that replies to another. It is not stored yet.

    It has that run's item and data, and starts where the pending proposal did.
    """
    proposal = pending_proposal(ctx, to)
    asked = to.request
    made = _request_to_start_from(ctx, to, proposal)
    worker = None
    engine = None
    for turn in ctx.store.runs.thread(to):
        if turn.session_id:  # the last such turn has the session to resume
            worker = turn.worker
            engine = turn.engine
    url = proposal.pull_request if proposal else None
    said = to_show(Reply(to.id, speaker, text, check_logs, url, worker, engine, news, threads))
    request = Request(
        inputs=asked.inputs,
        payload=asked.payload,
        gate_output=asked.gate_output,
        gate_failed=asked.gate_failed,
        cuts=asked.cuts,
        force=asked.force,
        item=asked.item,
        start_commit=made.start_commit,
        start_ref=made.start_ref,
        start_base=made.start_base,
        reply=said,
    )
    trigger = Trigger.FOLLOW_UP if speaker is Speaker.PULL_REQUEST else Trigger.REPLY
    run = new_run(ctx, to.routine, trigger, new_run_id(), ctx.now, request)
    return replace(run, thread=to.thread_id)


def _request_to_start_from(ctx: Context, to: Run, proposal: Proposal | None) -> Request:
    if proposal:
        author = ctx.store.runs.get(proposal.run) or to
        return author.request
    if _was_reviewed(ctx, to):
        return Request()  # its commit may hold another routine's work, which was turned down too
    return to.request


def _was_reviewed(ctx: Context, run: Run) -> bool:
    latest = ProposalBranch.of(ctx, run).latest()
    if latest is None:
        return False
    return any(turn.id == latest.run for turn in ctx.store.runs.thread(run))


def pending_proposal(ctx: Context, run: Run) -> Proposal | None:
    return ProposalBranch.of(ctx, run).pending()


def author_of(ctx: Context, proposal: Proposal) -> Run | None:
    """Return the run that last changed it or, if the history has lost that, the latest."""
    if run := ctx.store.runs.get(proposal.run):
        return run
    return ctx.store.runs.last_to_answer(proposal.project, proposal.routine, proposal.item)


def latest_turn(ctx: Context, run: Run) -> Run:
    """Return the last run of its thread that has started."""
    turns = reversed(ctx.store.runs.thread(run))
    return next((turn for turn in turns if turn.as_it_ran.started_at), run)
