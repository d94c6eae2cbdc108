"""The pages about routines: the list, one routine, and the week."""

from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response

from routines_runner.operations import memory, routine_files
from routines_runner.system import clock
from routines_runner.views import teams
from routines_runner.views.pages import dashboard, week
from routines_runner.views.pages.frame import spending
from routines_runner.views.pages.routine import routine_page
from routines_runner.web.rendering import page
from routines_runner.web.site import named_routine, number, site_of

_FARTHEST_WEEK = 520


def routines(request: Request) -> Response:
    query = _Query(request)
    today, lately = spending(site_of(request).store, clock.now(), query.chosen)
    return page(
        request,
        "routines.html",
        query=query,
        spent_today=today,
        spent_lately=lately,
        deleted=dashboard.deleted(query.within, query.rows, query.search),
    )


def routine(request: Request) -> Response:
    ctx, name = named_routine(request)
    shown = routine_page(ctx, name, number(request, "page"))
    return page(
        request,
        "routine.html",
        guidance=memory.guidance_paragraphs(ctx, name),
        team_guidance=memory.team_guidance(ctx, name),
        notices=teams.unheard([ctx], name),
        **asdict(shown),
    )


def seven_days(request: Request) -> Response:
    ahead = min(max(number(request, "week"), -_FARTHEST_WEEK), _FARTHEST_WEEK)
    shown = week.Week.around(clock.now(), ahead)
    query = _Query(request, shown.generated_in)
    lanes = list(week.lanes(query.listing.page.things, shown))
    return page(
        request,
        "week.html",
        week=shown,
        ahead=ahead,
        lanes=lanes,
        one_offs=week.one_offs(lanes, shown),
        query=query,
    )


class _Query:
    """The routines that the address asks for."""

    def __init__(self, request: Request, also: dashboard.MoreNames = lambda _: ()) -> None:
        self.projects = site_of(request).projects()
        self.search = request.query_params.get("q", "").strip()
        self.health = request.query_params.get("health", "")
        asked = request.query_params.get("project")
        chosen = [ctx for ctx in self.projects if ctx.project.id == asked]
        self.chosen = asked if chosen else None
        self.within = chosen or self.projects
        self.rows = dashboard.rows_of(self.within, self.search, also)
        self.listing = dashboard.listing(self.rows, number(request, "page"), self.health)
        self.notices = teams.unheard(self.within)


def before_deleting(request: Request) -> Response:
    """Show what deleting a routine would do."""
    ctx, name = named_routine(request)
    return page(
        request,
        "delete.html",
        project=ctx.project,
        what=routine_files.consequences_of_deleting(ctx, name),
        definition=ctx.library.require(name),
        is_personal=ctx.library.folder_of(name).personal,
    )
