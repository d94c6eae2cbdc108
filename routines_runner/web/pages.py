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
    today, lately = spending(site_of(request).store, clock.now())
    _, values = _listing(request)
    return page(request, "routines.html", spent_today=today, spent_lately=lately, **values)


def routine(request: Request) -> Response:
    ctx, name = named_routine(request)
    shown = routine_page(ctx, name, number(request, "page"))
    guidance = memory.guidance_paragraphs(ctx, name)
    notices = teams.unheard([ctx], name)
    return page(request, "routine.html", guidance=guidance, notices=notices, **asdict(shown))


def seven_days(request: Request) -> Response:
    ahead = min(max(number(request, "week"), -_FARTHEST_WEEK), _FARTHEST_WEEK)
    shown = week.Week.around(clock.now(), ahead)
    rows, values = _listing(request, shown.generated_in)
    lanes = list(week.lanes(rows.things, shown))
    return page(
        request,
        "week.html",
        week=shown,
        ahead=ahead,
        lanes=lanes,
        one_offs=week.one_offs(lanes, shown),
        **values,
    )


def _listing(
    request: Request, also: dashboard.MoreNames = lambda _: ()
) -> tuple[dashboard.Page[dashboard.Row], dict[str, object]]:
    """Return the rows that the query asks for, and the values that a list's template needs."""
    projects = site_of(request).projects()
    search = request.query_params.get("q", "").strip()
    chosen = request.query_params.get("project")
    within = [ctx for ctx in projects if ctx.project.id == chosen] or projects
    rows = dashboard.routines_page(within, number(request, "page"), search, also)
    return rows, {
        "rows": rows,
        "projects": projects,
        "search": search,
        "chosen": chosen,
        "notices": teams.unheard(within),
    }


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
