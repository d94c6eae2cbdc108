"""The pages about routines: the list, one routine, and the week."""

from starlette.requests import Request
from starlette.responses import Response

from routines_runner.operations import tokens
from routines_runner.system import clock
from routines_runner.views import descriptions, stats, status, why
from routines_runner.views import switches as switch_views
from routines_runner.views.pages import dashboard, editor, week
from routines_runner.views.switches import growth, version_of
from routines_runner.web.rendering import page
from routines_runner.web.site import named_routine, number, site_of

_CHARTED_RUNS = 40
_FARTHEST_WEEK = 520


def routines(request: Request) -> Response:
    site, now = site_of(request), clock.now()
    return page(
        request,
        "routines.html",
        spent_today=site.store.spending.on_day_of(now),
        spent_lately=site.store.spending.between(
            now - dashboard.COST_PERIOD, clock.end_of_day(now)
        ),
        **_listing(request)[1],
    )


def routine(request: Request) -> Response:
    ctx, name = named_routine(request)
    overview = status.show(ctx, name)
    # Its buttons switch on the copy that automatic runs follow, so that is the one to show.
    offered = None if overview.enabled else switch_views.offered(ctx, name)
    shown = offered.routine if offered and offered.routine else overview.routine
    token = ctx.store.tokens.of_routine(ctx.project.id, name)
    recent = ctx.store.runs.by_start(ctx.project.id, name, 5 * _CHARTED_RUNS)
    charted = [run for run in recent if run.duration is not None][:_CHARTED_RUNS][::-1]
    links_outside = editor.links_outside(ctx.library, name)
    return page(
        request,
        "routine.html",
        row=dashboard.Row(ctx, overview),
        routine=shown,
        origin=offered and offered.origin,
        seen=shown and version_of(shown),
        growth=shown and growth(overview.switch, shown),
        powers=list(descriptions.powers(ctx.project, shown)) if shown else [],
        limits=shown and descriptions.spending_limits(shown),
        why=why.why(ctx, name),
        links_outside=links_outside,
        has_file=editor.has_file(ctx.library, name),
        fire_url=token and tokens.url_of(ctx, token),
        charted=charted,
        edited_before=stats.edited_before(charted),
        history=dashboard.history_page(ctx, name, number(request, "page")),
    )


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
    projects = site_of(request).projects()
    search, chosen = request.query_params.get("q", "").strip(), request.query_params.get("project")
    within = [ctx for ctx in projects if ctx.project.id == chosen] or projects
    rows = dashboard.routines_page(within, number(request, "page"), search, also)
    return rows, {"rows": rows, "projects": projects, "search": search, "chosen": chosen}
