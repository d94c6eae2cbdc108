"""How a run stands."""

from routines_runner.models.decisions import Wait
from routines_runner.models.runs import Run
from routines_runner.scheduling.allocate import Conditions, allocate
from routines_runner.store.context import Context
from routines_runner.system import clock


def waiting_for(ctx: Context, run: Run) -> str | None:
    """What keeps a queued run from starting."""
    now = clock.now()
    if run.request.put_off and run.not_before > now:
        return run.request.put_off
    conditions = Conditions.read(ctx.store, ctx.settings, now)
    verdicts = {r.id: verdict for r, verdict in allocate(ctx.store.runs.queue(now), conditions)}
    verdict = verdicts.get(run.id)
    return verdict.cause if isinstance(verdict, Wait) else None
