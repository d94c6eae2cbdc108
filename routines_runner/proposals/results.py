"""Keep what a successful run leaves in the repository: its notes and its proposal."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.memory import keep_notes
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.replies import Speaker
from routines_runner.models.work import Work
from routines_runner.proposals import branch, delivery
from routines_runner.proposals.rejections import same_as_rejected
from routines_runner.repo import branches
from routines_runner.repo.commits import restyle
from routines_runner.repo.git import git_of
from routines_runner.repo.names import run_ref
from routines_runner.store.context import Context
from routines_runner.store.database import StoreError
from routines_runner.system import clock
from routines_runner.system.text import one_line


def keep_results(ctx: Context, plan: RunPlan, result: RunResult) -> RunResult:
    """Safe to repeat. A step that fails only adds a warning to the summary."""
    if result.outcome.status is not Status.SUCCEEDED:
        return result
    warnings: list[RoutinesError | OSError] = []
    with _as_warning(warnings):
        keep_notes(ctx, plan, result)
    work, summary = result.work, result.outcome.summary
    asks = not result.outcome.is_done  # so its work stays on its ref, for the reply
    if work and work.commit and not asks:
        with _as_warning(warnings):
            work = _restyled(ctx, plan, work, work.commit)
            is_asked_for = plan.run.speaker is Speaker.OWNER
            if not is_asked_for and (rejected := same_as_rejected(ctx, plan.run, work)):
                work = replace(work, was_rejected=True)
                raise RoutinesError(
                    f"the same change was rejected on {clock.stamp(rejected.updated_at)}, so it is "
                    f"not proposed again; it is at {run_ref(plan.run.id, plan.run.attempts)}"
                )
            branch.propose(ctx, plan.run, work, summary)
    if work and not asks:
        with _as_warning(warnings):
            delivery.deliver(ctx, plan, result.answer)
    # A change that awaits review is news, whatever the agent called it.
    is_news = warnings or (work and work.commit)
    reason = None if is_news and not asks else result.outcome.reason
    if any(isinstance(warning, delivery.UndeliveredError) for warning in warnings):
        reason = Reason.UNDELIVERED
    summary += "".join(f" Warning: {one_line(str(w), 900).rstrip('.')}." for w in warnings)
    return replace(
        result, work=work, outcome=replace(result.outcome, reason=reason, summary=summary)
    )


@contextmanager
def _as_warning(warnings: list[RoutinesError | OSError]) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except (RoutinesError, OSError) as error:
        warnings.append(error)


def _restyled(ctx: Context, plan: RunPlan, work: Work, commit: str) -> Work:
    """This is not part of saving, since a fleet worker does not have the user's identity."""
    base = branches.resolve_base(ctx.project, work.start.base)
    known = [work.handed_over, "--remotes", *filter(None, [base])]
    new = restyle(ctx.project, commit, known, plan.routine.commit, all_of_them=True)
    if new != commit:
        git_of(ctx.project)("update-ref", run_ref(plan.run.id, plan.run.attempts), new)
    return replace(work, commit=new)
