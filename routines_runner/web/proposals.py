"""The inbox, and one proposal."""

from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.models.records import Proposal, Review
from routines_runner.operations import glancing, review
from routines_runner.store.context import Context
from routines_runner.views.pages import inbox
from routines_runner.web.rendering import lines, page
from routines_runner.web.site import named_project, number, site_of, wanted_lines


def all_inboxes(request: Request) -> Response:
    projects = site_of(request).projects()
    notices = glancing.at_proposals(projects)
    shown = inbox.inbox_page(projects, number(request, "page"))
    return page(request, "inbox.html", notices=notices, **asdict(shown))


def proposal(request: Request) -> Response:
    ctx = named_project(request)
    notices = review.refresh(ctx)
    shown = inbox.shown_proposal(ctx, _named_proposal(ctx, request))
    return page(request, "proposal.html", project=ctx.project, shown=shown, notices=notices)


def changed_lines(request: Request) -> Response:
    ctx = named_project(request)
    file = inbox.changed_file(ctx, _named_proposal(ctx, request), *wanted_lines(request))
    return lines(request, file)


def proposal_as_seen(request: Request, seen: str) -> tuple[Context, Proposal]:
    ctx = named_project(request)
    proposal = _named_proposal(ctx, request)
    inbox.require_unchanged(ctx, proposal, seen)
    return ctx, proposal


def _named_proposal(ctx: Context, request: Request) -> Proposal:
    proposal = inbox.proposal_by_id(ctx, request.path_params["proposal"])
    if proposal is None:
        raise HTTPException(404, "there is no such proposal")
    if proposal.state is not Review.PENDING:
        raise HTTPException(404, f"that proposal has been {proposal.state}")
    return proposal
