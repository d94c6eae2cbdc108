"""Keep what a successful run leaves in the repository: its notes and its proposal."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from routines_runner.errors import RoutinesError
from routines_runner.memory import keep_notes
from routines_runner.models.outcomes import Reason, Status
from routines_runner.models.plan import RunPlan, RunResult
from routines_runner.models.replies import Speaker
from routines_runner.proposals.branch import ProposalBranch
from routines_runner.proposals.delivery import UndeliveredError
from routines_runner.proposals.rejections import same_as_rejected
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
    branch = ProposalBranch.of(ctx, plan.run)
    asks = not result.outcome.is_done  # so its work stays on its ref, for the reply
    if work and work.commit and not asks:
        with _as_warning(warnings):
            work = branch.restyle(plan.run, work, plan.routine.commit)
            is_asked_for = plan.run.speaker is Speaker.OWNER
            if not is_asked_for and (rejected := same_as_rejected(ctx, plan.run, work)):
                work = replace(work, was_rejected=True)
                raise RoutinesError(
                    f"the same change was rejected on {clock.stamp(rejected.updated_at)}, so it is "
                    f"not proposed again; it is at {run_ref(plan.run.id, plan.run.attempts)}"
                )
            # What a follow-up says is about a remark on the proposal, and not the whole of it.
            is_follow_up = plan.run.speaker is Speaker.PULL_REQUEST
            branch.add(plan.run, work, summary, keeps_summary=is_follow_up)
    if work and not asks:
        with _as_warning(warnings):
            branch.deliver(plan, result.answer)
    # A change that awaits review is news, whatever the agent called it.
    is_news = warnings or (work and work.commit)
    reason = None if is_news and not asks else result.outcome.reason
    if any(isinstance(warning, UndeliveredError) for warning in warnings):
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
