"""The inbox, and one proposal."""

from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.errors import RoutinesError
from routines_runner.models.project import Project
from routines_runner.models.records import Proposal, Review
from routines_runner.models.runs import Run
from routines_runner.operations.replies import Rerun, rerun_by_a_reply
from routines_runner.proposals.branch import ProposalBranch, refresh_proposals
from routines_runner.store.context import Context
from routines_runner.views.inbox import Entry, Kind, has_older_unread
from routines_runner.views.inbox import inbox as inbox_of
from routines_runner.views.pages import dashboard
from routines_runner.web.diffs import Diff, read_diff
from routines_runner.web.rendering import page
from routines_runner.web.site import named_project, number, site_of

DIFF_LINES = 5000
_DIFF_LINES_IN_THE_INBOX = 120


class Shown(Struct, frozen=True):
    """A proposal as a person sees it. Only this `tip` can be accepted."""

    proposal: Proposal
    tip: str | None
    diff: Diff | None
    error: str | None = None


class Card(Struct, frozen=True):
    project: Project
    entry: Entry
    run: Run | None
    proposal: Shown | None
    rerun: Rerun | None


def all_inboxes(request: Request) -> Response:
    order = {kind: place for place, kind in enumerate(Kind)}
    projects = site_of(request).projects()
    found = [(ctx, entry) for ctx in projects for entry in inbox_of(ctx)]
    found.sort(key=lambda pair: (order[pair[1].kind], -pair[1].at.timestamp()))
    entries = dashboard.page_of(found, number(request, "page"))
    return page(
        request,
        "inbox.html",
        cards=dashboard.Page([_card(*pair) for pair in entries.things], entries.number, len(found)),
        has_unread=bool(found) and found[-1][1].kind in (Kind.FAILURE, Kind.ANSWER),
        is_capped=any(has_older_unread(ctx) for ctx in projects),
    )


def proposal(request: Request) -> Response:
    refresh_proposals(named_project(request))
    ctx, proposal = _named_proposal(request)
    shown = _shown(ctx, proposal, DIFF_LINES)
    return page(request, "proposal.html", project=ctx.project, shown=shown)


def proposal_as_seen(request: Request, seen: str) -> tuple[Context, Proposal]:
    ctx, proposal = _named_proposal(request)
    if ProposalBranch.holding(ctx, proposal).tip() != seen:
        raise RoutinesError(f"{proposal.branch} has changed; reload the page to see what it holds")
    return ctx, proposal


def _named_proposal(request: Request) -> tuple[Context, Proposal]:
    ctx = named_project(request)
    proposal = ctx.store.proposals.get(request.path_params["proposal"])
    if proposal is None or proposal.project != ctx.project.id:
        raise HTTPException(404, "there is no such proposal")
    if proposal.state is not Review.PENDING:
        raise HTTPException(404, f"that proposal has been {proposal.state}")
    return ctx, proposal


def _card(ctx: Context, entry: Entry) -> Card:
    shown = None
    if entry.kind is Kind.PROPOSAL:
        proposal = ProposalBranch(ctx, entry.routine, entry.item or "").pending()
        shown = _shown(ctx, proposal, _DIFF_LINES_IN_THE_INBOX) if proposal else None
    run = ctx.store.runs.get(entry.run)
    return Card(ctx.project, entry, run, shown, rerun_by_a_reply(ctx, run) if run else None)


def _shown(ctx: Context, proposal: Proposal, most_lines: int) -> Shown:
    branch = ProposalBranch.holding(ctx, proposal)
    # The tip is read first: if the branch then moves, accepting fails rather than takes more.
    tip = branch.tip()
    try:
        diff = branch.diff()
    except RoutinesError as error:
        return Shown(proposal, tip, None, str(error))
    return Shown(proposal, tip, read_diff(diff, most_lines))
