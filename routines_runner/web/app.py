"""The routes."""

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from routines_runner.errors import RoutinesError
from routines_runner.operations.projects import update_registries
from routines_runner.views.addresses import FIRE_PATH, WEBHOOK_PATH
from routines_runner.web import actions, editor, guard, inbox, pages, proposals, runs, triggers
from routines_runner.web.answers import Endpoint
from routines_runner.web.failures import failure
from routines_runner.web.site import Site, site_of
from routines_runner.web.zone import InTheBrowsersZone

_PROJECT = "/projects/{project}"
_ROUTINE = f"{_PROJECT}/routines/{{name}}"
_PROPOSAL = f"{_PROJECT}/proposals/{{proposal}}"
_ENTRY = f"{_PROJECT}/entries/{{entry}}"
_RUN = "/runs/{run}"

_PAGES = {
    "/": pages.routines,
    "/week": pages.seven_days,
    "/inbox": inbox.all_inboxes,
    "/new": editor.new,
    "/login": guard.log_in,
    "/events": runs.events,
    _ROUTINE: pages.routine,
    f"{_ROUTINE}/edit": editor.edit,
    f"{_ROUTINE}/delete": pages.before_deleting,
    _PROPOSAL: proposals.proposal,
    f"{_PROPOSAL}/lines": proposals.changed_lines,
    _RUN: runs.run,
    f"{_RUN}/lines": runs.changed_lines,
    f"{_RUN}/log": runs.log,
    f"{_RUN}/events": runs.events,
}
_ACTIONS: dict[str, Endpoint] = {
    FIRE_PATH: triggers.fire,
    WEBHOOK_PATH: triggers.github,
    "/inbox/read": inbox.mark_all_read,
    "/start-daemon": actions.start_daemon,
    "/resume": actions.resume,
    "/logout": actions.log_out,
    f"{_PROJECT}/preview": editor.preview,
    f"{_PROJECT}/save": editor.save,
    f"{_PROJECT}/compare": editor.compare,
    f"{_PROJECT}/merge": editor.merge,
    f"{_PROJECT}/try/offer": editor.offer_try,
    f"{_PROJECT}/try": editor.start_try,
    f"{_ROUTINE}/delete": actions.delete,
    f"{_ROUTINE}/enable": actions.enable,
    f"{_ROUTINE}/disable": actions.disable,
    f"{_ROUTINE}/trigger": actions.trigger,
    f"{_ROUTINE}/guidance/remove": actions.remove_guidance,
    f"{_ROUTINE}/guidance/approve": actions.approve_guidance,
    f"{_PROPOSAL}/accept": proposals.accept,
    f"{_PROPOSAL}/reject": proposals.reject,
    f"{_PROPOSAL}/reply": proposals.reply,
    f"{_PROPOSAL}/drop": proposals.drop,
    f"{_PROPOSAL}/mend": proposals.mend,
    f"{_ENTRY}/accept": inbox.accept,
    f"{_ENTRY}/reject": inbox.reject,
    f"{_ENTRY}/reply": inbox.reply,
    f"{_ENTRY}/read": inbox.mark_read,
    f"{_RUN}/cancel": actions.cancel,
    f"{_RUN}/approve": actions.approve,
    f"{_RUN}/deny": actions.deny,
    f"{_RUN}/reject": actions.undo,
    f"{_RUN}/reply": actions.reply,
    f"{_RUN}/dismiss": actions.dismiss,
}


def create_app(site: Site) -> Starlette:
    app = Starlette(
        routes=[
            *(Route(path, endpoint) for path, endpoint in _PAGES.items()),
            *(_action(path, endpoint) for path, endpoint in _ACTIONS.items()),
            Mount("/static", StaticFiles(packages=[("routines_runner.web", "static")])),
        ],
        middleware=[Middleware(guard.Guard), Middleware(InTheBrowsersZone)],
        exception_handlers=dict.fromkeys((HTTPException, RoutinesError, OSError, 500), failure),
    )
    app.state.site = site
    return app


def _action(path: str, endpoint: Endpoint) -> Route:
    async def act(request: Request) -> Response:
        response = await endpoint(request)
        await run_in_threadpool(update_registries, site_of(request).store)
        return response

    return Route(path, act, methods=["POST"])
