"""One run, and the stream of server-sent events that keeps a page live."""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Status
from routines_runner.operations import inbox, review, web_access
from routines_runner.operations.replies import rerun_by_a_reply
from routines_runner.proposals.branch import pending_proposals
from routines_runner.system import clock
from routines_runner.views import logs
from routines_runner.views.pages import dashboard
from routines_runner.views.runs import waiting_for
from routines_runner.web import markup
from routines_runner.web.diffs import read_diff
from routines_runner.web.proposals import DIFF_LINES
from routines_runner.web.rendering import page, render
from routines_runner.web.replies import thread_of
from routines_runner.web.site import named_run, number, site_of

_POLL_SECONDS = 0.25


def run(request: Request) -> Response:
    ctx, run = named_run(request)
    inbox.mark_read(ctx, run)
    diff, diff_error = None, None
    if run.has_changes:
        try:
            diff = read_diff(review.diff(ctx, run.id), DIFF_LINES)
        except RoutinesError as error:
            diff_error = str(error)
    before = max(number(request, "before"), 0) or None
    excerpt = logs.excerpt(ctx.project, run, before=before)
    pending = pending_proposals(ctx, run.routine)
    return page(
        request,
        "run.html",
        project=ctx.project,
        run=run,
        waiting_for=waiting_for(ctx, run) if run.status is Status.QUEUED else None,
        messages=ctx.store.messages.of_run(run.id),
        proposal=next((proposal for proposal in pending if proposal.run == run.id), None),
        thread=thread_of(ctx, run),
        rerun=rerun_by_a_reply(ctx, run),
        diff=diff,
        diff_error=diff_error,
        has_log=logs.log_file(run) is not None,
        excerpt=excerpt,
        blocks=markup.blocks(excerpt.text),
        is_latest=before is None,
    )


def log(request: Request) -> Response:
    _, run = named_run(request)
    if file := logs.log_file(run):
        response = FileResponse(
            file, media_type="text/plain", filename=file.name, stat_result=file.stat()
        )
        if not run.ended:  # it may grow while it is sent
            del response.headers["content-length"]
        return response
    raise HTTPException(404, "this run has no log")


def events(request: Request) -> Response:
    """`changed` says that the page is out of date. For a run, `output` brings its new lines."""
    return StreamingResponse(_stream(_Watch(request)), media_type="text/event-stream")


class _Watch:
    def __init__(self, request: Request) -> None:
        self._site = site = site_of(request)
        self._session = request.cookies[site.cookie]
        self._run = named_run(request) if "run" in request.path_params else None
        self._offset = max(number(request, "after"), 0)
        self._revision = ""

    def news(self) -> str | None:
        """None once it is over."""
        store, now, news = self._site.store, clock.now(), ""
        if self._site.stopping() or not web_access.is_logged_in(store, self._session, now):
            return None
        revision = dashboard.revision(store, now)
        if self._run:
            ctx, run = self._run
            excerpt = logs.excerpt(ctx.project, store.runs.fresh(run), after=self._offset)
            if excerpt.text:
                html = render("output.html", blocks=markup.blocks(excerpt.text))
                news += _event("output", html=html, start=excerpt.start, end=excerpt.end)
                self._offset = excerpt.end
        if revision != self._revision:
            news, self._revision = news + _event("changed"), revision
        return news


async def _stream(watch: _Watch) -> AsyncIterator[str]:
    while (news := await run_in_threadpool(watch.news)) is not None:
        if news:
            yield news
        await asyncio.sleep(_POLL_SECONDS)


def _event(name: str, **data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
