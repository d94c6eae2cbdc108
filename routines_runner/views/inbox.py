"""What awaits a person."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Status
from routines_runner.models.project import Project
from routines_runner.models.records import Delivery, Message, Proposal
from routines_runner.models.replies import STOPPED
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import ProposalBranch, pending_proposals, refresh_proposals
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.system.text import one_line

NEWEST_UNREAD = 1000  # older ones show as these are read


class Kind(StrEnum):
    QUESTION = "question"
    APPROVAL = "approval"
    DRAFT = "draft"
    PROPOSAL = "proposal"
    FAILURE = "failure"
    ANSWER = "answer"


class Entry(Struct, frozen=True, kw_only=True):
    kind: Kind
    routine: str
    run: str
    at: datetime
    summary: str
    text: str = ""  # the answer, the draft, or what fired a run that awaits approval
    item: str | None = None
    branch: str | None = None
    diffstat: str | None = None
    pull_request: str | None = None


def inbox(ctx: Context) -> list[Entry]:
    """What blocks something comes first. A run shows once."""
    refresh_proposals(ctx)
    pending = pending_proposals(ctx)
    entries = [*_questions(ctx), *_approvals(ctx), *_drafts(ctx)]
    entries += (_proposal(ctx, each) for each in pending)
    shown = {entry.run for entry in entries}
    proposed = {commit for proposal in pending for commit in proposal.commits}
    unread = [
        _entry(Kind.ANSWER if run.succeeded else Kind.FAILURE, run, run.summary, run.answer)
        for run in ctx.store.runs.unread(ctx.project.id, NEWEST_UNREAD)
        if run.id not in shown and not (run.succeeded and run.commit in proposed)
    ]
    lost = ctx.store.messages.lost_in(ctx.project.id)
    entries, unread = ([_with_loss(e, lost.get(e.run)) for e in part] for part in (entries, unread))
    return entries + sorted(unread, key=lambda entry: entry.kind is Kind.ANSWER)


def count(store: Store, project: Project) -> int:
    """How many entries `inbox` has, without asking git or the forge."""
    return store.activity.awaiting_a_person(project.id, NEWEST_UNREAD)


def has_older_unread(ctx: Context) -> bool:
    """Whether there are more unread runs than `inbox` lists."""
    return ctx.store.activity.has_more_unread(ctx.project.id, NEWEST_UNREAD)


def _entry(kind: Kind, run: Run, summary: str, text: str) -> Entry:
    return Entry(
        kind=kind,
        routine=run.routine,
        run=run.id,
        at=run.finished_at or run.due_at,
        summary=summary,
        text=text,
        item=run.item_id or None,
        diffstat=run.in_the_checkout,
    )


def _with_loss(entry: Entry, channels: str | None) -> Entry:
    """An answer that did not reach its channels is a failure."""
    if channels is None:
        return entry
    kind = Kind.FAILURE if entry.kind is Kind.ANSWER else entry.kind
    return replace(entry, kind=kind, summary=f"It did not reach {channels}: {entry.summary}")


def _questions(ctx: Context) -> Iterator[Entry]:
    for run in ctx.store.runs.questions(ctx.project.id):
        yield _entry(Kind.QUESTION, run, run.summary, run.answer)


def _approvals(ctx: Context) -> Iterator[Entry]:
    for run in ctx.store.runs.unfinished_in(ctx.project.id):
        if run.status is Status.WAITING:
            cause = run.request.reply.text if run.request.reply else run.request.payload or ""
            gist = cause.partition("\n")[0] if run.kind.has_headline else cause
            summary = one_line(gist) or f"Its {run.trigger} run is due."
            yield _entry(Kind.APPROVAL, run, summary, cause)


def _drafts(ctx: Context) -> Iterator[Entry]:
    by_run: dict[str, list[Message]] = {}
    for message in ctx.store.messages.in_state(Delivery.DRAFT):
        by_run.setdefault(message.run, []).append(message)
    for run_id, drafts in by_run.items():
        if (run := ctx.store.runs.get(run_id)) and run.project == ctx.project.id:
            summary = f"To {', '.join(draft.channel for draft in drafts)}: {run.summary}"
            if errors := [draft.error for draft in drafts if draft.error]:
                summary = f"Not sent, as {errors[0]}. {summary}"
            yield _entry(Kind.DRAFT, run, summary, drafts[0].body)


def _proposal(ctx: Context, proposal: Proposal) -> Entry:
    branch = ProposalBranch.holding(ctx, proposal)
    try:
        diffstat = branch.diff("--shortstat").strip()
    except RoutinesError as error:
        diffstat = str(error)
    run = ctx.store.runs.get(proposal.run)
    summary = run.summary if run else proposal.summary  # the run's has its warnings
    if stale := branch.stale_copy_warning():
        summary = f"Warning: {stale}. {summary}"
    record = ctx.store.follow_ups.of(proposal)
    if record.stopped:
        summary = f"{STOPPED} A comment or a reply starts it again. {summary}"
    elif record.trouble:
        summary = f"It cannot follow up ({record.trouble}). {summary}"
    return Entry(
        kind=Kind.PROPOSAL,
        routine=proposal.routine,
        run=proposal.run,
        at=proposal.updated_at,
        summary=summary,
        text=run.answer if run else "",
        item=proposal.item or None,
        branch=proposal.branch,
        diffstat=diffstat,
        pull_request=proposal.pull_request,
    )
