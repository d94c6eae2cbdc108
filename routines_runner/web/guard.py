"""Who gets in. The view can run commands as the user, so everything passes here first."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routines_runner.errors import RoutinesError
from routines_runner.operations import access
from routines_runner.settings import EVERY_INTERFACE
from routines_runner.system import clock
from routines_runner.views import addresses
from routines_runner.web.failures import api_error, failure, refusal
from routines_runner.web.site import Site, site_of

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TRIGGERS = re.compile(f"{addresses.FIRE_PATH}|{addresses.WEBHOOK_PATH}".format(id="[^/]+"))
_HOST = re.compile(r"(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# A tunnel may rewrite Host to the local address, but it says that it was there.
_BY_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        try:
            turned_away = await run_in_threadpool(_refusal, request)
        except RoutinesError as error:
            turned_away = failure(request, error)
        await (turned_away or self._app)(scope, receive, send_with_headers)


def log_in(request: Request) -> Response:
    site = site_of(request)
    response = RedirectResponse("/", 303)
    session = access.log_in(site.store, request.query_params.get("token", ""), clock.now())
    if session:
        life = int(access.SESSION_LIFE.total_seconds())
        response.set_cookie(site.cookie, session, life, httponly=True, samesite="lax")
    elif not _is_logged_in(request):
        message = "that link was used already or has expired; run `routines web` for a new one"
        return refusal(request, 401, message)
    return response


def _refusal(request: Request) -> Response | None:
    site = site_of(request)
    path = request.scope["path"]
    host = request.headers.get("host", "")
    match = _HOST.fullmatch(host.lower())
    name = match["ipv6"] or match["name"] if match else ""
    is_public = name == urlsplit(site.settings().web.public_url or "").hostname
    if not (is_public or _is_own(site, name)):
        return api_error(400, "this host is not known; for a tunnel, set `public_url` under [web]")
    origin = request.headers.get("origin")
    if origin not in (None, f"http://{host}"):
        return api_error(403, "requests from other sites are refused")
    if _TRIGGERS.fullmatch(path):
        return None
    if is_public or any(header in request.headers for header in _BY_A_PROXY):
        return api_error(404, "only the trigger routes answer here")
    if path == "/login" or path.startswith("/static/"):
        return None
    if not _is_logged_in(request):
        return refusal(request, 401, "run `routines web` in a terminal, and it logs you in")
    if origin is None and request.method not in ("GET", "HEAD"):
        return api_error(403, "a request that changes something needs an Origin header")
    return None


def _is_logged_in(request: Request) -> bool:
    site = site_of(request)
    return access.is_logged_in(site.store, request.cookies.get(site.cookie, ""), clock.now())


def _is_own(site: Site, name: str) -> bool:
    """Say whether a host is ours. Another site can point a name here, but not an address."""
    if name in (*_LOOPBACK, site.host.lower()):
        return True
    if site.host not in EVERY_INTERFACE:
        return False
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return name == socket.gethostname().lower()
