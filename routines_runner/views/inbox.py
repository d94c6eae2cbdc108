"""What awaits a person."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.actions.job import present_terms
from routines_runner.debts import sending
from routines_runner.models.actions import ActionRequest
from routines_runner.models.entry_ids import Part, entry_id
from routines_runner.models.outcomes import Status
from routines_runner.models.project import Project
from routines_runner.models.records import IN_DOUBT, Delivery, Message, Proposal
from routines_runner.models.replies import MOST_IN_A_ROW
from routines_runner.models.runs import Run
from routines_runner.proposals import debts, description
from routines_runner.proposals.branch import pending_proposals
from routines_runner.proposals.evidence import Evidence, evidence_of_all
from routines_runner.store.context import Context
from routines_runner.store.runs import LeftOut
from routines_runner.store.state import Store
from routines_runner.system.text import one_line

NEWEST_UNREAD = 1000  # older ones show as these are read
_LONGEST_TITLE = 300  # as a run's summary
_STOPPED = (
    f"it has stopped following up, after {MOST_IN_A_ROW} runs with no word from a person; "
    "a comment or a reply starts it again."
)


class EntryKind(StrEnum):
    """In the order in which they are listed: what blocks something comes first."""

    QUESTION = "question"
    APPROVAL = "approval"
    DRAFT = "draft"
    ACTION = "action"
    PROPOSAL = "proposal"
    FAILURE = "failure"
    ANSWER = "answer"
    # These are listed as one of those, and have verbs of their own.
    UNFINISHED = "unfinished"
    CHECKOUT = "checkout"
    WITHDRAWAL = "withdrawal"
    DOUBT = "doubt"  # an action that may have been done


# What ends the id. The other kinds are a run's own result, of which it has one.
_ID_PARTS = {
    EntryKind.QUESTION: Part.QUESTION,
    EntryKind.APPROVAL: Part.APPROVAL,
    EntryKind.DRAFT: Part.DRAFT,
    EntryKind.PROPOSAL: Part.PROPOSAL,
    EntryKind.WITHDRAWAL: Part.WITHDRAWAL,
}


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    kind: EntryKind  # what it is listed as
    about: EntryKind  # what the verbs act on
    routine: str
    run: str
    at: datetime
    summary: str
    warnings: tuple[str, ...] = ()
    text: str = ""  # the answer, the draft, or what fired a run that awaits approval
    item: str = ""
    branch: str | None = None
    diffstat: str | None = None
    pull_request: str | None = None
    evidence: Evidence | None = None  # of a proposal
    request: ActionRequest | None = None  # of an action
    effect: str | None = None  # what accepting an action does, such as "start the routine fix"
    item_text: str | None = None  # what an action responds to, such as a message and its sender

    @property
    def is_only_to_read(self) -> bool:
        """Whether it holds nothing up, so that reading it clears it."""
        return self.kind in (EntryKind.FAILURE, EntryKind.ANSWER)


def id_of(kind: EntryKind, run_id: str) -> str:
    return entry_id(run_id, _ID_PARTS.get(kind, ""))


def entries_of(ctx: Context) -> list[Entry]:
    """Return a project's inbox, with its proposals as they were last refreshed."""
    return entries_where(ctx, lambda _: True)


def entries_of_routine(ctx: Context, name: str, item: str | None = None) -> list[Entry]:
    """Return a routine's part of the inbox, or one item's."""
    return entries_where(ctx, lambda each: each.routine == name and item in (None, each.item))


def entries_where(ctx: Context, is_wanted: Callable[[Entry | Proposal], bool]) -> list[Entry]:
    pending = pending_proposals(ctx)
    found = [*_about_runs(ctx.store, ctx.project.id, pending), *_overdue_withdrawals(ctx)]
    found += _actions(ctx)
    entries = [entry for entry in found if is_wanted(entry)]
    wanted = [proposal for proposal in pending if is_wanted(proposal)]
    entries += [entry_for_proposal(ctx, evidence) for evidence in evidence_of_all(ctx, wanted)]
    lost = ctx.store.messages.lost_in(ctx.project.id)
    entries = [_with_loss(entry, lost.get(entry.run, ())) for entry in entries]
    return sorted(entries, key=_rank)


def entries_of_all(projects: Sequence[Context]) -> list[tuple[Context, Entry]]:
    """Return the inboxes of several projects as one. Within a kind, the newest comes first."""
    found = [(ctx, entry) for ctx in projects for entry in entries_of(ctx)]
    return sorted(found, key=lambda pair: (_rank(pair[1]), -pair[1].at.timestamp()))


def count(store: Store, project: Project) -> int:
    """Count a project's entries, without asking git or the forge."""
    pending = store.proposals.pending(project.id)
    entries = _awaiting_a_decision(store, project.id)
    shown = _already_shown(entries, pending)
    unread = store.runs.count_newest_unread(project.id, NEWEST_UNREAD, shown)
    others = len(store.debts.unread(project.id)) + len(waiting_actions(store, project.id))
    return len(pending) + len(entries) + unread + others


def has_older_unread(ctx: Context) -> bool:
    """Say whether there are more unread runs than the inbox lists."""
    return ctx.store.activity.has_more_unread(ctx.project.id, NEWEST_UNREAD)


def _rank(entry: Entry) -> int:
    return list(EntryKind).index(entry.kind)


def _about_runs(store: Store, project: str, pending: Sequence[Proposal]) -> list[Entry]:
    """Return all entries but the proposals."""
    entries = _awaiting_a_decision(store, project)
    unread = store.runs.newest_unread(project, NEWEST_UNREAD, _already_shown(entries, pending))
    return [*entries, *map(entry_for_result, unread)]


def entry_for_result(run: Run) -> Entry:
    kind = EntryKind.ANSWER if run.as_it_ran.succeeded else EntryKind.FAILURE
    entry = _entry(kind, run, run.as_shown.summary, run.answer)
    if run.checkout_changes:
        return replace(entry, about=EntryKind.CHECKOUT)
    if run.hands_on:
        return replace(entry, about=EntryKind.UNFINISHED)
    return entry


def _awaiting_a_decision(store: Store, project: str) -> list[Entry]:
    return [*_questions(store, project), *_approvals(store, project), *_drafts(store, project)]


def _already_shown(entries: Sequence[Entry], pending: Sequence[Proposal]) -> LeftOut:
    """Return the runs for which an entry or a proposal stands, so that none is listed twice."""
    return LeftOut(
        ids=[entry.run for entry in entries] + [proposal.run for proposal in pending],
        commits=[commit for proposal in pending for commit in proposal.commits],
    )


def _entry(kind: EntryKind, run: Run, summary: str, text: str) -> Entry:
    return Entry(
        id=id_of(kind, run.id),
        kind=kind,
        about=kind,
        routine=run.routine,
        run=run.id,
        at=run.finished_at or run.due_at,
        summary=summary,
        warnings=run.warnings,
        text=text,
        item=run.item_id,
        diffstat=run.in_the_checkout,
    )


def _with_loss(entry: Entry, lost: Sequence[Message]) -> Entry:
    """Say which channels its message did not reach. That makes an answer a failure."""
    if not lost:
        return entry
    kind = EntryKind.FAILURE if entry.kind is EntryKind.ANSWER else entry.kind
    misses = ", and ".join(message.miss for message in lost)
    return replace(entry, kind=kind, summary=f"It {misses}: {entry.summary}")


def _questions(store: Store, project: str) -> Iterator[Entry]:
    for run in store.runs.questions(project):
        yield _entry(EntryKind.QUESTION, run, run.summary, run.answer)


def _approvals(store: Store, project: str) -> Iterator[Entry]:
    for run in store.runs.unfinished_in(project):
        if run.status is not Status.WAITING:
            continue
        cause = run.request.cause
        gist = cause.partition("\n")[0] if run.traits.has_headline else cause
        summary = one_line(gist) or f"Its {run.trigger} run is due."
        yield _entry(EntryKind.APPROVAL, run, summary, cause)


def _drafts(store: Store, project: str) -> Iterator[Entry]:
    by_run: dict[str, list[Message]] = {}
    for message in store.messages.in_state(Delivery.DRAFT):
        if message.is_a_draft:
            by_run.setdefault(message.run, []).append(message)
    for run_id, drafts in by_run.items():
        run = store.runs.get(run_id)
        if run is None or run.project != project:
            continue
        summary = f"To {', '.join(draft.channel for draft in drafts)}: {run.summary}"
        if tried := next((draft for draft in drafts if draft.error), None):
            state = "In doubt" if tried.is_in_doubt else "Not sent"
            summary = f"{state}, as {tried.error}. {summary}"
        yield _entry(EntryKind.DRAFT, run, summary, drafts[0].body)


def waiting_actions(store: Store, project: str) -> list[Message]:
    """Return the open requests, less those that the runner is about to do or is doing."""

    def waits(message: Message) -> bool:
        if message.state is Delivery.SENDING:
            return not sending.is_under_way()
        return message.state is Delivery.DRAFT or message.error is not None

    return list(filter(waits, store.messages.open_errands(project)))


def _actions(ctx: Context) -> Iterator[Entry]:
    for message in waiting_actions(ctx.store, ctx.project.id):
        if run := ctx.store.runs.get(message.run):
            errand = message.action
            terms = present_terms(ctx, run, message) or errand.terms
            summary = f"{errand.request.name}: {message.gist}"
            yield replace(
                _entry(EntryKind.ACTION, run, summary, message.body),
                id=message.entry_id,
                about=EntryKind.DOUBT if errand.needs_a_look else EntryKind.ACTION,
                warnings=(*_trouble_with(message), *run.warnings),
                diffstat=None,
                request=errand.request,
                effect=terms.action.effect(errand.request, run.item_id),
                item_text=_item_text(run),
            )


def _item_text(run: Run) -> str | None:
    item = run.request.item
    return item.text if item and item.text != item.id else None


def _trouble_with(action: Message) -> Iterator[str]:
    if action.state is Delivery.SENDING:
        yield f"its sender died, so {IN_DOUBT}."
    elif action.error:
        state = "" if action.is_in_doubt else "it is not done: "
        yield f"{state}{action.error}."
    if action.state is Delivery.PENDING:
        yield "the daemon will try it again."
    if action.action.needs_a_look:
        yield "look whether it was done, before you have it done again."


def _overdue_withdrawals(ctx: Context) -> Iterator[Entry]:
    for debt in ctx.store.debts.unread(ctx.project.id):
        if record := debts.subject_of(ctx, debt):
            yield Entry(
                id=id_of(EntryKind.WITHDRAWAL, record.run),
                kind=EntryKind.FAILURE,
                about=EntryKind.WITHDRAWAL,
                routine=debt.routine,
                run=record.run,
                at=debt.backoff.since,
                summary=debts.describe(debt, record),
                item=record.item,
                pull_request=record.pull_request,
            )


def entry_for_proposal(ctx: Context, evidence: Evidence) -> Entry:
    proposal = evidence.proposal
    run = ctx.store.runs.get(proposal.run)
    return Entry(
        id=proposal.entry_id,
        kind=EntryKind.PROPOSAL,
        about=EntryKind.PROPOSAL,
        routine=proposal.routine,
        run=proposal.run,
        at=proposal.updated_at,
        summary=description.title(evidence, _LONGEST_TITLE),
        warnings=proposal_warnings(ctx, evidence),
        text=run.answer if run else "",
        item=proposal.item,
        branch=proposal.branch,
        diffstat=evidence.diffstat,
        pull_request=proposal.pull_request,
        evidence=evidence,
    )


def proposal_warnings(ctx: Context, evidence: Evidence) -> tuple[str, ...]:
    """Return what is amiss with a proposal now, and then the warnings of its runs."""
    proposal = evidence.proposal
    warnings = []
    record = ctx.store.follow_ups.of(proposal)
    if record.stopped:
        warnings.append(_STOPPED)
    elif record.trouble:
        warnings.append(f"it cannot follow up ({record.trouble}).")
    if evidence.stale_copy:
        warnings.append(f"{evidence.stale_copy}.")
    debt = ctx.store.debts.get(proposal.id)
    if debt and debt.error:
        warnings.append(f"{debts.describe(debt, proposal).rstrip('.')}.")
    return (*warnings, *description.warnings(evidence))
