"""A try beside the run that it is like, for the editor to show."""

from contextlib import suppress

from msgspec import Struct
from starlette.requests import Request

from routines_runner.errors import RoutinesError
from routines_runner.models.outcomes import Status
from routines_runner.operations import review
from routines_runner.store.context import Context
from routines_runner.views.comparisons import Comparison, Side, compare
from routines_runner.views.runs import waiting_for
from routines_runner.web.diffs import Diff, read_diff
from routines_runner.web.site import site_of

_DIFF_LINES = 200


class ThenAndNow(Struct, frozen=True):
    comparison: Comparison
    diffs: dict[str, Diff | None]  # by run
    waiting_for: str | None


def named_try(request: Request) -> ThenAndNow | None:
    """The one in the page's address, so that it comes up to date as the rest of the page does."""
    site = site_of(request)
    run = site.store.runs.get(request.query_params.get("try", ""))
    if run is None or run.kind.is_real:
        return None
    ctx = site.project(run.project)
    [comparison] = compare(ctx, [run])
    sides = filter(None, [comparison.then, comparison.now])
    diffs = {side.run.id: _diff(ctx, side) for side in sides}
    wait = waiting_for(ctx, run) if run.status is Status.QUEUED else None
    return ThenAndNow(comparison, diffs, wait)


def _diff(ctx: Context, side: Side) -> Diff | None:
    with suppress(RoutinesError):  # it changed nothing, or `gc` has taken its commit
        return read_diff(review.diff(ctx, side.run.id), _DIFF_LINES)
    return None
