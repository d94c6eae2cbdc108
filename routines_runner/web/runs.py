"""One run, and the stream of server-sent events that keeps a page live."""

import asyncio
import json
from collections.abc import AsyncIterator

from msgspec.structs import asdict
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse

from routines_runner.operations import access, inbox
from routines_runner.system import clock
from routines_runner.views import logs
from routines_runner.views.pages import frame
from routines_runner.views.pages.run import changed_file, new_output, run_page
from routines_runner.web.rendering import lines, page, render
from routines_runner.web.site import named_run, number, site_of, wanted_lines

_POLL_SECONDS = 0.25


def run(request: Request) -> Response:
    ctx, run = named_run(request)
    inbox.mark_read(ctx, run)
    before = max(number(request, "before"), 0) or None
    shown = run_page(ctx, run, before)
    return page(request, "run.html", blocks=logs.blocks(shown.excerpt.text), **asdict(shown))


def changed_lines(request: Request) -> Response:
    return lines(request, changed_file(*named_run(request), *wanted_lines(request)))


def log(request: Request) -> Response:
    _, run = named_run(request)
    file = logs.file_to_serve(run)
    if file is None:
        raise HTTPException(404, "this run has no log")
    stat = file.stat()
    response = FileResponse(file, media_type="text/plain", filename=file.name, stat_result=stat)
    if not run.ended:  # it may grow while it is sent
        del response.headers["content-length"]
    return response


def events(request: Request) -> Response:
    """Stream `changed` when the page is out of date and, for a run, `output` with its new lines."""
    return StreamingResponse(_stream(_Watch(request)), media_type="text/event-stream")


class _Watch:
    def __init__(self, request: Request) -> None:
        self._site = site_of(request)
        self._session = request.cookies[self._site.cookie]
        self._run = named_run(request) if "run" in request.path_params else None
        self._offset = max(number(request, "after"), 0)
        self._revision = ""

    def news(self) -> str | None:
        """Return the events since the last call, or None once the stream must end."""
        store = self._site.store
        now = clock.now()
        if self._site.stopping() or not access.is_logged_in(store, self._session, now):
            return None
        revision = frame.revision(store, self._site.settings(), now) + self._site.merges.revision()
        news = self._output()
        if revision != self._revision:
            news += _event("changed")
            self._revision = revision
        return news

    def _output(self) -> str:
        if self._run is None:
            return ""
        ctx, run = self._run
        excerpt = new_output(ctx, run, self._offset)
        if not excerpt.text:
            return ""
        self._offset = excerpt.end
        html = render("output.html", run=run, blocks=logs.blocks(excerpt.text))
        return _event("output", html=html, start=excerpt.start, end=excerpt.end)


async def _stream(watch: _Watch) -> AsyncIterator[str]:
    while (news := await run_in_threadpool(watch.news)) is not None:
        if news:
            yield news
        await asyncio.sleep(_POLL_SECONDS)


def _event(name: str, **data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
