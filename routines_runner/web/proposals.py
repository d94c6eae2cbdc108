"""A proposal's page, and what its buttons do."""

from msgspec import Struct
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.errors import UsageError
from routines_runner.models.records import Proposal, Review
from routines_runner.models.replies import Speaker
from routines_runner.models.runs import Run
from routines_runner.operations import memory, mending, review, verbs
from routines_runner.operations.accepting import Progress
from routines_runner.operations.line_comments import LineComment, as_one_reply
from routines_runner.store.context import Context
from routines_runner.system import clock
from routines_runner.views.pages import proposal as view
from routines_runner.views.report import Report
from routines_runner.views.under_way import replies_to, require_no_reply
from routines_runner.web.answers import Done, Nothing, action, present
from routines_runner.web.rendering import lines, page
from routines_runner.web.site import named_project, proposal_url, site_of, wanted_lines


class Verdict(Struct):
    seen: str
    reason: str = ""
    squash: bool = False
    skips_verify: bool = False
    files: dict[str, bool] = {}  # by its key, whether each file is ticked


class Dropping(Struct):
    seen: str
    run: str


class Comments(Struct):
    text: str
    comments: list[LineComment] = []
    keep: bool = False


def proposal(request: Request) -> Response:
    ctx = named_project(request)
    notices = review.refresh(ctx)
    shown = view.proposal_page(ctx, _named(ctx, request), has_diff="x-has-diff" in request.headers)
    return page(request, "proposal.html", notices=notices, **asdict(shown))


def changed_lines(request: Request) -> Response:
    ctx = named_project(request)
    return lines(request, view.changed_file(ctx, _pending(ctx, request), *wanted_lines(request)))


@action(Verdict)
def accept(request: Request, verdict: Verdict) -> Done:
    ctx, shown = _as_seen(request, verdict.seen)
    require_no_reply(replies_to(ctx, shown))  # at once, or it would stay as a failed merge
    only = _ticked_paths(ctx, shown, verdict.files)

    def merge(progress: Progress) -> Report[object]:
        options = verbs.Options(
            seen=verdict.seen,
            squash=verdict.squash,
            only=only,
            skips_verify=verdict.skips_verify,
            progress=progress,
        )
        return verbs.accept(ctx.at(clock.now()), shown.entry_id, options=options)

    report = site_of(request).merges.start(shown, verdict.seen, merge)
    under_way = Report(None, [f"{shown.branch} is being accepted; its card shows how that goes."])
    return present(report or under_way, go=proposal_url(shown) if only else None)


@action(Verdict)
def reject(request: Request, verdict: Verdict) -> Done:
    ctx, shown = _as_seen(request, verdict.seen)
    options = verbs.Options(seen=verdict.seen, reason=verdict.reason)
    return present(verbs.reject(ctx, shown.entry_id, options=options))


@action(Dropping)
def drop(request: Request, asked: Dropping) -> Done:
    ctx, shown = _as_seen(request, asked.seen)
    return present(review.drop(ctx, asked.run, seen=asked.seen), go=proposal_url(shown))


@action(Comments)
def reply(request: Request, said: Comments) -> Done:
    """Reply to its latest run, whichever that is by now. One that is reviewed takes replies too."""
    ctx = named_project(request)
    shown = _named(ctx, request)
    text = as_one_reply(said.text, said.comments)
    if said.keep:
        return present(memory.add_guidance(ctx, shown.routine, Speaker.OWNER, text))
    to = shown.entry_id if shown.state is Review.PENDING else shown.run
    report = verbs.reply(verbs.recipient(ctx, to), Speaker.OWNER, text)
    return _sent(report)


@action(Nothing)
def mend(request: Request, _: Nothing) -> Done:
    ctx = named_project(request)
    return _sent(mending.mend(ctx, _pending(ctx, request).entry_id, Speaker.OWNER))


def _sent(reply: Report[Run]) -> Done:
    """Answer in few words, since the page itself shows that the reply is under way."""
    return present(Report(None, ["Your reply is sent."], warnings=reply.warnings))


def _ticked_paths(ctx: Context, shown: Proposal, files: dict[str, bool]) -> list[str]:
    """Return the files to accept, or none if that is all of them."""
    if all(files.values()):
        return []
    if not any(files.values()):
        raise UsageError("no file is ticked; tick those that you want")
    return view.paths_of(ctx, shown, [key for key, is_ticked in files.items() if is_ticked])


def _as_seen(request: Request, seen: str) -> tuple[Context, Proposal]:
    ctx = named_project(request)
    shown = _pending(ctx, request)
    view.require_unchanged(ctx, shown, seen)
    return ctx, shown


def _pending(ctx: Context, request: Request) -> Proposal:
    shown = _named(ctx, request)
    if shown.state is not Review.PENDING:
        raise HTTPException(404, f"that proposal has been {shown.state}")
    return shown


def _named(ctx: Context, request: Request) -> Proposal:
    shown = view.proposal_by_id(ctx, request.path_params["proposal"])
    if shown is None:
        raise HTTPException(404, "there is no such proposal; one that is emptied leaves no record")
    return shown
