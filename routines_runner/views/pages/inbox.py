"""The inbox of all projects, and one proposal, as the pages show them."""

from collections.abc import Sequence

from msgspec import Struct

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.evidence import evidence_of
from routines_runner.repo.git import git_of
from routines_runner.store.context import Context
from routines_runner.views.inbox import (
    Entry,
    EntryKind,
    entries_of_all,
    has_older_unread,
    proposal_warnings,
)
from routines_runner.views.pages.dashboard import Page, page_of
from routines_runner.views.pages.diffs import CARD, PAGE, Diff, FileDiff, Room, read_diff, read_file
from routines_runner.views.threads import Rerun, rerun_by_a_reply


class ShownProposal(Struct, frozen=True):
    """A proposal as a person sees it. Only this `tip` can be accepted."""

    proposal: Proposal
    tip: str | None
    diff: Diff | None
    warnings: tuple[str, ...]
    error: str | None = None


class Card(Struct, frozen=True):
    project: Project
    entry: Entry
    run: Run | None
    proposal: ShownProposal | None
    rerun: Rerun | None


class InboxPage(Struct, frozen=True):
    cards: Page[Card]
    has_unread: bool
    is_capped: bool


def inbox_page(projects: Sequence[Context], number: int) -> InboxPage:
    entries = entries_of_all(projects)
    page = page_of(entries, number)
    cards = [_card(ctx, entry) for ctx, entry in page.things]
    read_to_clear = (EntryKind.FAILURE, EntryKind.ANSWER)
    return InboxPage(
        cards=Page(cards, page.number, page.total),
        has_unread=any(entry.kind in read_to_clear for _, entry in entries),
        is_capped=any(map(has_older_unread, projects)),
    )


def proposal_by_id(ctx: Context, proposal_id: str) -> Proposal | None:
    """Return one of the project's proposals."""
    proposal = ctx.store.proposals.get(proposal_id)
    if proposal is None or proposal.project != ctx.project.id:
        return None
    return proposal


def require_unchanged(ctx: Context, proposal: Proposal, seen: str) -> None:
    if ProposalBranch.holding(ctx, proposal).tip() != seen:
        raise RoutinesError(f"{proposal.branch} has changed; reload the page to see what it holds")


def shown_proposal(ctx: Context, proposal: Proposal, room: Room = PAGE) -> ShownProposal:
    branch = ProposalBranch.holding(ctx, proposal)
    # The tip is read first: if the branch then moves, accepting fails rather than takes more.
    tip = branch.tip()
    warnings = proposal_warnings(ctx, evidence_of(ctx, proposal))
    try:
        patch = branch.diff()
    except RoutinesError as error:
        return ShownProposal(proposal, tip, None, warnings, str(error))
    return ShownProposal(proposal, tip, read_diff(patch, room, git_of(ctx.project)), warnings)


def changed_file(ctx: Context, proposal: Proposal, key: str, start: int) -> FileDiff:
    patch = ProposalBranch.holding(ctx, proposal).diff()
    return read_file(patch, key, start, git_of(ctx.project))


def _card(ctx: Context, entry: Entry) -> Card:
    shown = None
    if entry.kind is EntryKind.PROPOSAL:
        proposal = ProposalBranch(ctx, entry.routine, entry.item or "").pending()
        if proposal:
            shown = shown_proposal(ctx, proposal, CARD)
    run = ctx.store.runs.get(entry.run)
    rerun = rerun_by_a_reply(ctx, run) if run else None
    return Card(ctx.project, entry, run, shown, rerun)
