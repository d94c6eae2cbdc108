"""The inbox of all projects, as its page shows it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.kinds import routine_of
from routines_runner.models.project import Project
from routines_runner.models.routine import Routine
from routines_runner.models.runs import Run
from routines_runner.store.context import Context
from routines_runner.views import descriptions
from routines_runner.views.entries import has_changes
from routines_runner.views.inbox import Entry, EntryKind, entries_of_all, has_older_unread
from routines_runner.views.pages.dashboard import Page, page_of
from routines_runner.views.pages.diffs import CARD, Diff
from routines_runner.views.pages.proposal import ShownProposal, shown_proposal
from routines_runner.views.pages.run import short_diff
from routines_runner.views.threads import Rerun, rerun_by_a_reply, where_it_ran
from routines_runner.views.under_way import replies_in_thread, replies_to


class Intent(Struct, frozen=True):
    """What a run that awaits approval would do."""

    routine: Routine
    power: str  # what it may do, and where


class Card(Struct, frozen=True, kw_only=True):
    project: Project
    entry: Entry
    run: Run | None
    rerun: Rerun | None
    replying: list[Run]  # the replies to it that have not ended
    proposal: ShownProposal | None = None
    diff: Diff | None = None  # the run's changes, where they are in no proposal
    intent: Intent | None = None


class InboxPage(Struct, frozen=True):
    cards: Page[Card]
    has_unread: bool
    is_capped: bool


def inbox_page(projects: Sequence[Context], number: int) -> InboxPage:
    entries = entries_of_all(projects)
    page = page_of(entries, number)
    cards = [_card(ctx, entry) for ctx, entry in page.things]
    return InboxPage(
        cards=Page(cards, page.number, page.total),
        has_unread=any(entry.is_only_to_read for _, entry in entries),
        is_capped=any(map(has_older_unread, projects)),
    )


def _card(ctx: Context, entry: Entry) -> Card:
    run = ctx.store.runs.get(entry.run)
    card = Card(
        project=ctx.project,
        entry=entry,
        run=run,
        rerun=rerun_by_a_reply(ctx, run) if run else None,
        replying=replies_in_thread(ctx, run) if run else [],
    )
    if evidence := entry.evidence:
        shown = shown_proposal(ctx, evidence, CARD)
        return replace(card, proposal=shown, replying=replies_to(ctx, evidence.proposal))
    if run and entry.about is EntryKind.APPROVAL:
        return replace(card, intent=_intent_of(ctx, run), replying=[])
    if run and has_changes(ctx, entry):
        return replace(card, diff=short_diff(ctx, run))
    return card


def _intent_of(ctx: Context, run: Run) -> Intent | None:
    """Return None if the file that the run would follow is gone or invalid."""
    routine = routine_of(where_it_ran(ctx, run), run)
    if routine is None:
        return None
    return Intent(routine, next(descriptions.powers(ctx.project, routine)))
