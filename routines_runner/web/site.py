"""What the routes share: the state, the address, and finding what a URL names."""

from collections.abc import Callable
from urllib.parse import quote, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from routines_runner.errors import TooLargeError, UsageError
from routines_runner.models.records import Proposal
from routines_runner.models.runs import Run
from routines_runner.models.steps import cause_of
from routines_runner.settings import Settings, reload_settings
from routines_runner.store.context import Context
from routines_runner.store.state import Store
from routines_runner.views import lookup
from routines_runner.views.lookup import routine_name
from routines_runner.web.merges import Merges


class Site:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        host: str,
        address: str,
        stopping: Callable[[], bool],
    ) -> None:
        self.store = store
        self.host = host
        self.address = address
        self.stopping = stopping
        self.merges = Merges(stopping)
        self._settings = settings
        # A browser keeps one set of cookies for all the ports of a host.
        self.cookie = f"routines-{urlsplit(address).port}"

    def settings(self) -> Settings:
        self._settings = reload_settings(self._settings)
        return self._settings

    def projects(self) -> list[Context]:
        return lookup.present_projects(self.store, self.settings())


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def named_project(request: Request) -> Context:
    site = site_of(request)
    ctx = lookup.project_by_id(site.store, site.settings(), request.path_params["project"])
    if ctx is None:
        raise HTTPException(404, "there is no such project; run `routines web` in it")
    if gone := lookup.why_gone(ctx):
        raise HTTPException(404, gone)
    return ctx


def named_routine(request: Request) -> tuple[Context, str]:
    ctx = named_project(request)
    try:
        return ctx, routine_name(ctx, request.path_params["name"])
    except UsageError as error:
        raise HTTPException(404, cause_of(error)) from None


def named_run(request: Request) -> tuple[Context, Run]:
    site = site_of(request)
    found = lookup.project_and_run(site.store, site.settings(), request.path_params["run"])
    if found is None:
        raise HTTPException(404, "there is no such run; old ones leave the history")
    return found


def number(request: Request, name: str) -> int:
    """Return a number from the query, or 0 if it has none."""
    text = request.query_params.get(name, "")
    if text.removeprefix("-").isdecimal() and len(text) < 16:
        return int(text)
    return 0


def wanted_lines(request: Request) -> tuple[str, int]:
    """Return the key of a file in a diff, and how many of its lines the page has."""
    return request.query_params.get("file", ""), max(number(request, "start"), 0)


async def read_body(request: Request, limit: int) -> bytes:
    """It stops reading at the limit."""
    too_large = TooLargeError(f"the body may have {limit:,} bytes at most")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise UsageError("the connection closed before the body ended") from None
    return bytes(body)


def routine_url(project: str, name: str) -> str:
    return f"/projects/{project}/routines/{quote(name, safe='')}"


def entry_url(project: str, entry_id: str) -> str:
    return f"/projects/{project}/entries/{entry_id}"


def run_url(run_id: str) -> str:
    return f"/runs/{run_id}"


def proposal_url(proposal: Proposal) -> str:
    return f"/projects/{proposal.project}/proposals/{proposal.id}"
